// What a client asks a public relay as it opens.
import { Kind } from '../../schema/kinds.ts';
import { seededRandom } from '../load/random.ts';
import { newcomer, owner, pTags, publish, times, Venue } from '../load/venue.ts';
import { expectEvents, type Feature, newest } from './feature.ts';
import { connectWarm, REPEATS } from './reads.ts';
import { lazy, secondOf } from './world.ts';

const PEOPLE = 500;
/** A profile and a relay list. */
const LIST_KINDS = [Kind.profile, 10_002];

/** Each of its people has a profile, a relay list, two notes, four reactions and two gift wraps. */
const town = lazy(async ({ stage, name, scale }) => {
  const venue = await Venue.create(stage, `town-${name}`, 'open');
  const random = seededRandom(name);
  const people = times(PEOPLE * scale, newcomer);
  let serial = 0;
  const created = () => secondOf(serial++, 10 * people.length);
  const anyone = () => people[random(people.length)];
  const lists = people.flatMap((key) => LIST_KINDS.map((kind) => key.sign({ kind, created_at: created() })));
  const notes = times(2 * people.length, () => anyone().sign({ created_at: created() }));
  const reactions = times(4 * people.length, () => {
    const { id, pubkey } = notes[random(notes.length)];
    const tags = Object.entries({ e: id, p: pubkey });
    return anyone().sign({ kind: Kind.reaction, created_at: created(), tags, content: '+' });
  });
  const wraps = times(2 * people.length, (i) => {
    const tags = pTags([i % 50 === 0 ? owner : anyone()]);
    return newcomer().sign({ kind: Kind.giftWrap, created_at: created(), tags, content: 'A'.repeat(1500) });
  });
  await publish(await venue.connect(), [...lists, ...notes, ...reactions, ...wraps]);
  await venue.caughtUp();
  return { venue, people, lists, notes, reactions, wraps };
});

type Question = (data: Awaited<ReturnType<typeof town>>, n: number) => { filter: object; expected: typeof data.notes };

function opening(name: string, about: string, n: number, question: Question): Feature {
  const run: Feature['run'] = async ({ world, n, time }) => {
    const data = await town(world);
    const [client, { filter, expected }] = [await connectWarm(data.venue, owner), question(data, n)];
    expectEvents(await time(() => client.query(filter), REPEATS), expected);
  };
  return { name, about, n, run };
}

export const OPENING: Feature[] = [
  opening('open-profiles', 'the profiles and relay lists of n authors', 50, ({ people, lists }, n) => ({
    filter: { kinds: LIST_KINDS, authors: people.slice(0, n).map(({ pubkey }) => pubkey), limit: 2 * n },
    expected: lists.slice(0, 2 * n).reverse(),
  })),
  opening('open-reactions', 'the reactions to n notes, and their reposts', 10, ({ notes, reactions }, n) => {
    const ids = notes.slice(-n).map(({ id }) => id);
    return {
      filter: { kinds: [Kind.repost, Kind.reaction], '#e': ids, limit: 500 },
      expected: newest(reactions, 500, ({ tags }) => ids.includes(tags[0][1])),
    };
  }),
  opening('open-wraps', "a key's n gift wraps, after AUTH", 20, ({ wraps }, n) => ({
    filter: { kinds: [Kind.giftWrap], '#p': [owner.pubkey], limit: n },
    expected: newest(wraps, n, ({ tags }) => tags[0][1] === owner.pubkey),
  })),
];
