import { equal } from 'node:assert/strict';
import type { Client } from '../../relay/test/support/client.ts';
import type { Key } from '../../relay/test/support/keys.ts';
import { type NostrEvent, tagValue } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { owner, times, type Venue } from '../load/venue.ts';
import { expectEvents, type Feature, newest } from './feature.ts';
import { chat, office, RARE, rooms, SIZE, square, type World } from './world.ts';

export const REPEATS = 21;
const WARM_MS = 700;

type Square = Awaited<ReturnType<typeof square>>;
type Question = { filters: object[]; expected: NostrEvent[] };

/** A busy second brings a community's index into memory. Until it is all there, the larger size would time that too. */
export async function connectWarm(venue: Venue, as?: Key): Promise<Client> {
  const client = await venue.connect(as);
  for (const end = performance.now() + WARM_MS; performance.now() < end; ) await client.query({ '#t': ['nowhere'] });
  return client;
}

function asking(question: (data: Square, n: number) => Question): Feature['run'] {
  return async ({ world, n, time }) => {
    const data = await square(world);
    const [client, { filters, expected }] = [await connectWarm(data.venue), question(data, n)];
    expectEvents(await time(() => client.query(...filters), REPEATS), expected);
  };
}

function rareAndAbsent(name: string, about: string, filterFor: (term: string) => object): Feature {
  const run = asking(({ notes }) => ({ filters: [RARE, 'nowhere'].map(filterFor), expected: [notes[0]] }));
  return { name, about: `${about}, among n notes`, n: SIZE.notes, fixed: true, run };
}

/** The owner's newest mentions in the channels that it can read. */
async function mentions(world: World, named: boolean): Promise<Question> {
  const [{ own }, messages] = [await rooms(world), await chat(world)];
  const filter = { kinds: [Kind.message, 40_002], '#p': [owner.pubkey], '#h': named ? own : undefined, limit: 50 };
  const test = (event: NostrEvent): boolean => event.pubkey === owner.pubkey && tagValue(event, 'p') === owner.pubkey;
  return { filters: [filter], expected: newest(messages, 50, test) };
}

function askingForMentions(named: boolean): Feature['run'] {
  return async ({ world, time }) => {
    const { filters, expected } = await mentions(world, named);
    const client = await connectWarm(await office(world), owner);
    expectEvents(await time(() => client.query(...filters), REPEATS), expected);
  };
}

export const READS: Feature[] = [
  {
    name: 'filters',
    about: 'a REQ of n filters, each for 20 notes of a topic',
    n: 5,
    run: asking(({ notes }, n) => {
      const topics = times(n, (i) => `topic-${i}`);
      const pages = new Set(topics.flatMap((topic) => newest(notes, 20, (note) => tagValue(note, 't') === topic)));
      const filters = topics.map((topic) => ({ kinds: [1], '#t': [topic], limit: 20 }));
      return { filters, expected: notes.filter((note) => pages.has(note)).reverse() };
    }),
  },
  rareAndAbsent('rare-tag', 'a rare and an absent tag', (term) => ({ kinds: [1], '#t': [term] })),
  rareAndAbsent('rare-word', 'a search for a rare and an absent word', (term) => ({ search: `coffee ${term}` })),
  {
    name: 'feed',
    about: 'the newest 100 notes of n follows, none of whom wrote lately',
    n: SIZE.authors / 5,
    run: asking(({ notes, quiet }) => ({
      filters: [{ kinds: [1, 6], authors: quiet.map(({ pubkey }) => pubkey), limit: 100 }],
      expected: newest(notes.slice(0, notes.length / 5), 100),
    })),
  },
  {
    name: 'count',
    about: 'COUNT of n notes',
    n: SIZE.notes,
    async run({ world, n, time }) {
      const client = await connectWarm((await square(world)).venue);
      equal(await time(() => client.count({ kinds: [1] }), 2 * REPEATS), n);
    },
  },
  {
    name: 'mentions',
    about: '50 mentions by `kinds` and `#p`, over n channels, half of them unreadable',
    n: SIZE.channels,
    fixed: true,
    run: askingForMentions(false),
  },
  {
    name: 'mentions-in',
    about: 'the same, with n channels named in `#h`',
    n: SIZE.channels / 2,
    run: askingForMentions(true),
  },
];

export const COLD: Feature = {
  name: 'cold',
  about: 'after a restart, the first connection, AUTH and mentions, among n members',
  n: SIZE.members,
  async run({ world, time }) {
    const [{ filters, expected }, venue] = [await mentions(world, false), await office(world)];
    await world.stage.start();
    expectEvents(await time(async () => (await venue.connect(owner)).query(...filters)), expected);
  },
};
