import { deepStrictEqual, equal, ok } from 'node:assert/strict';
import { hash, randomBytes, randomUUID } from 'node:crypto';
import { Client } from '../../relay/test/support/client.ts';
import type { Key } from '../../relay/test/support/keys.ts';
import { connectStreams, type Frame, type StreamClient } from '../../relay/test/support/streams.ts';
import { type NostrEvent, nowSeconds, tagValue } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { until } from '../faults/crowd.ts';
import { seededRandom } from '../load/random.ts';
import { OPEN_NOTES, writeNote } from '../load/traffic.ts';
import { blossomToken, newcomer, owner, pTags, publish, times, type Venue } from '../load/venue.ts';
import type { OwnRelay } from '../relays/meridian.ts';

const APP_DATA = 30_078;
const TOPICS = 20;
const CHANNELS = times(5, (index) => `room-${index}`);
const [PRIVATE, BOTS] = ['telemetry', 'bots'];
const LINKED = { kinds: [1], '#t': ['linked'] };
const WORKFLOW = {
  name: 'Echo',
  trigger: { on: 'message_posted', filter: "trigger_text.startsWith('!')" },
  steps: [{ id: 'echo', action: 'send_message', text: 'heard {{trigger.text}}' }],
};
/** A value lasts an hour, unless its sender is removed. So each is removed after this many rounds. */
const ROUNDS_A_SENDER = 10;
/** Longer than three unanswered pings take. */
const SILENCE_MS = 130_000;

const random = seededRandom('soak');
const pick = <Item>(items: readonly Item[]): Item => items[random(items.length)];
const topic = (): string => `topic-${random(TOPICS)}`;
const members = times(100, newcomer);
/** They are members at both ends of the link, where the spam rules would soon stop a stranger. */
const linkedAuthors = members.slice(0, 2);
const follows = pTags(times(300, newcomer));
const listeners: Client[] = [];
/** Sockets that last the whole run: the owner's for streams, and one to the community at the link's other end. */
let standing: { streams: StreamClient; linked: Client };

function note(author: Key, about = topic()): NostrEvent {
  return author.sign(writeNote(OPEN_NOTES, random, { topic: about, createdAt: nowSeconds() }));
}

/** The members take turns, so that each version is dated after the one that it replaces. */
const inTurn = (round: number): Key => members[round % members.length];

async function expectFound(client: Client, filter: object, events: NostrEvent[]): Promise<void> {
  deepStrictEqual(await client.query(filter), events);
}

/** Waits until a reader has had these frames, and no others. */
async function expectFrames(reader: Awaited<ReturnType<StreamClient['read']>>, by: Key, sent: Frame[]): Promise<void> {
  await until('frames', () => reader.count() >= sent.length, 15_000);
  deepStrictEqual(
    reader.frames(),
    sent.map(([key, payload]) => ({ sender: by.pubkey, key, payload })),
  );
}

export interface Activity {
  perSecond: number;
  /** Throws if an answer is wrong. `client` is the activity's own, authenticated as the owner. */
  act(client: Client, venue: Venue, round: number): Promise<unknown>;
}

/** New keys, ids and filter values keep coming, so that whatever the relay keeps for each of them shows. */
export const MIX: Record<string, Activity> = {
  'ten notes': {
    perSecond: 3,
    act: (client) => publish(client, [note(newcomer()), ...times(9, () => note(pick(members)))]),
  },
  'ten ephemeral events': {
    perSecond: 3,
    act: (client) =>
      publish(client, [
        ...times(3, () => pick(members).sign({ kind: Kind.presence })),
        ...times(3, () => pick(members).sign({ kind: Kind.typing, tags: [['h', pick(CHANNELS)]] })),
        ...times(4, () => newcomer().sign({ kind: 20_100, tags: [['t', topic()]] })),
      ]),
  },
  'a follow list replaced': {
    perSecond: 0.3,
    async act(client, _, round) {
      const list = inTurn(round).sign({ kind: 3, tags: [...follows, ...pTags([newcomer()])] });
      await publish(client, [list]);
      await expectFound(client, { kinds: [3], authors: [list.pubkey] }, [list]);
    },
  },
  'a 100 KB document replaced': {
    perSecond: 1,
    act: (client, _, round) =>
      publish(client, [inTurn(round).sign({ kind: APP_DATA, content: randomUUID().repeat(2800) })]),
  },
  'a note deleted, and one that expires': {
    perSecond: 0.5,
    async act(client) {
      const [author, expiration] = [pick(members), String(nowSeconds() + 20)];
      const doomed = author.sign();
      await publish(client, [doomed, author.sign({ tags: [['expiration', expiration]] })]);
      await publish(client, [author.sign({ kind: Kind.deletion, tags: [['e', doomed.id]] })]);
      await expectFound(client, { ids: [doomed.id] }, []);
    },
  },
  'a message with a reply and a reaction, heard live': {
    perSecond: 1,
    async act(client) {
      const h = ['h', pick(CHANNELS)];
      const root = pick(members).sign({ kind: Kind.message, tags: [h] });
      const answers = [Kind.message, Kind.reaction].map((kind) =>
        pick(members).sign({ kind, tags: [h, ['e', root.id, '', 'root']] }),
      );
      await client.subscribe('thread', { '#e': [root.id] });
      await publish(client, [root, ...answers]);
      deepStrictEqual([await client.next('thread'), await client.next('thread')], answers);
    },
  },
  'a member joins a channel and leaves': {
    perSecond: 0.2,
    async act(client) {
      const [member, channel] = [pick(members), pick(CHANNELS)];
      for (const kind of [Kind.joinGroup, Kind.leaveGroup]) {
        await publish(client, [member.sign({ kind, tags: [['h', channel]] })]);
        const listed = await client.count({ kinds: [Kind.groupMembers], '#d': [channel], '#p': [member.pubkey] });
        equal(listed, Number(kind === Kind.joinGroup));
      }
    },
  },
  'a subscription closed and another opened': {
    perSecond: 6,
    async act(_client, _venue, round) {
      const listener = listeners[round % listeners.length];
      const live = pick([
        { '#t': [topic(), randomUUID()] },
        { '#h': [pick(CHANNELS)] },
        { authors: [newcomer().pubkey] },
      ]);
      listener.send('CLOSE', String(round - listeners.length));
      equal((await listener.subscribe(String(round), { ...live, limit: 0 })).closed, undefined);
      listener.frames.length = 0;
    },
  },
  'a query and a count': {
    perSecond: 2,
    async act(client, _, round) {
      const authors = times(20, () => pick(members).pubkey);
      const filter = { ...(round % 2 ? { authors } : { '#t': [topic()] }), kinds: [1], since: nowSeconds() - 120 };
      const { length } = await client.query({ ...filter, limit: 20 });
      ok(length > 0 && (await client.count(filter)) >= length);
    },
  },
  'forty queries at once, which the cached index answers': {
    perSecond: 0.5,
    async act(client) {
      const asked = times(40, (index) => (index % 4 ? topic() : randomUUID()));
      const found = await client.query(...asked.map((about) => ({ '#t': [about], limit: 1 })));
      equal(new Set(found.map(({ id }) => id)).size, found.length);
      const known = asked.filter((about) => about.startsWith('topic-'));
      deepStrictEqual(new Set(found.map((event) => tagValue(event, 't'))), new Set(known));
    },
  },
  'a search': {
    perSecond: 0.5,
    async act(client) {
      const word = randomBytes(6).toString('hex');
      const event = pick(members).sign({ content: `coffee ${word}` });
      await publish(client, [event]);
      await expectFound(client, { search: `${word} coffee` }, [event]);
    },
  },
  'HTTP: a post, a page and a management call': {
    perSecond: 0.3,
    async act(_, venue) {
      const [as, channel] = [pick(members), pick(CHANNELS)];
      const event = as.sign({ kind: Kind.message, tags: [['h', channel]] });
      await venue.call('/events', { as, body: event });
      const page = { '#h': [channel], top_level: true, include_summaries: true, include_aux: true, limit: 8 };
      ok((await venue.call<NostrEvent[]>('/query', { as, body: [page] })).some(({ id }) => id === event.id));
      ok((await venue.manage<{ allowed: boolean }>('can', as.pubkey, 'write', channel)).allowed);
    },
  },
  'a 20 KB upload': {
    perSecond: 0.2,
    async act(_, venue) {
      const body = randomBytes(10_000).toString('hex');
      const x = hash('sha256', body);
      const headers = blossomToken('upload', x, pick(members));
      const kept = await venue.call<{ sha256: string }>('/upload', { method: 'PUT', headers, body });
      equal(kept.sha256, x);
    },
  },
  'a visit with AUTH': {
    perSecond: 4,
    async act(_, venue, round) {
      const key = round % 2 ? pick(members) : newcomer();
      const visitor = await venue.connect(key);
      const { events } = await visitor.subscribe('visit', { kinds: [1], limit: 5 }, { '#p': [key.pubkey], limit: 0 });
      await visitor.close();
      equal(events.length, 5);
    },
  },
  'a hundred volatile frames in a new stream': {
    perSecond: 1,
    async act(_, venue, round) {
      const [member, channel, name] = [pick(members), pick(CHANNELS), randomUUID()];
      const visitor = await connectStreams(venue.port, venue.host, member);
      const readers = [await standing.streams.read(channel, name), await visitor.read(channel, name)];
      const frames = times(100, (): Frame => [randomUUID(), randomBytes(128).toString('hex')]);
      await (await visitor.write(channel, name)).send(...frames);
      for (const reader of readers) await expectFrames(reader, member, frames);
      readers[0].close();
      standing.streams.said.length = standing.streams.heard.length = 0;
      if (round % 2) visitor.socket.close();
      else visitor.socket.terminate();
    },
  },
  'fifty values in a new stream, which end with their sender': {
    perSecond: 0.5,
    async act(client, venue, round) {
      const [sender, name] = [inTurn(Math.floor(round / ROUNDS_A_SENDER)), randomUUID()];
      const tags = [['h', PRIVATE], ...pTags([sender])];
      if (round % ROUNDS_A_SENDER === 0) await publish(client, [owner.sign({ kind: Kind.putUser, tags })]);
      const [writing, reading] = await Promise.all(
        [sender, owner].map((key) => connectStreams(venue.port, venue.host, key)),
      );
      const writer = await writing.write(PRIVATE, name, 'conflated');
      const newest = times(50, (): Frame => [randomUUID(), randomBytes(128).toString('hex')]);
      await writer.send(...newest.map(([key]): Frame => [key, 'old']));
      await writer.send(...newest);
      writing.socket.close();
      const reader = await reading.read(PRIVATE, name);
      await expectFrames(reader, sender, newest);
      if ((round + 1) % ROUNDS_A_SENDER === 0) {
        reader.close();
        await publish(client, [owner.sign({ kind: Kind.removeUser, tags })]);
        reading.heard.length = 0;
        const late = await reading.read(PRIVATE, name);
        await (await reading.write(PRIVATE, name)).send(['', 'alone']);
        await expectFrames(late, owner, [['', 'alone']]);
      }
      reading.socket.terminate();
    },
  },
  'a note each way over a link': {
    perSecond: 1,
    async act(client, _, round) {
      const ends = [client, standing.linked];
      if (round === 0) for (const end of ends) await end.subscribe('linked', { ...LINKED, limit: 0 });
      for (const [index, from] of ends.entries()) {
        const event = linkedAuthors[index].sign({ tags: [['t', 'linked']] });
        await publish(from, [event]);
        for (const end of ends) deepStrictEqual(await end.next('linked'), event);
      }
    },
  },
  'a workflow answers a message': {
    perSecond: 0.2,
    async act(client, _, round) {
      if (round === 0) await client.subscribe('bots', { kinds: [Kind.message], '#h': [BOTS], limit: 0 });
      const asked = pick(members).sign({ kind: Kind.message, tags: [['h', BOTS]], content: `!${randomUUID()}` });
      await publish(client, [asked]);
      for (const content of [asked.content, `heard ${asked.content}`])
        equal((await client.next('bots')).content, content);
    },
  },
  'a reader that stops reading, then resets or falls silent': {
    perSecond: 0.05,
    async act(_, venue, round) {
      const reader = await venue.connect(pick(members));
      await reader.subscribe('live', { limit: 0 });
      reader.socket.pause();
      for (const id of ['a', 'b']) reader.send('REQ', id, { kinds: [APP_DATA] });
      setTimeout(() => reader.close(), round % 2 ? SILENCE_MS : 10_000).unref();
    },
  },
};

/** Makes the members, channels, first notes, workflow, link and listeners that the mix counts on. */
export async function furnish(venue: Venue, relay: OwnRelay): Promise<void> {
  const client = await venue.connect(owner);
  await publish(client, [
    owner.sign({ kind: Kind.addMember, tags: pTags(members) }),
    ...[...CHANNELS, BOTS].map((id) => owner.sign({ kind: Kind.createGroup, tags: [['h', id]] })),
    owner.sign({ kind: Kind.createGroup, tags: [['h', PRIVATE], ['private'], ['restricted']] }),
    ...members.map((member, index) => note(member, `topic-${index % TOPICS}`)),
  ]);
  const tags = Object.entries({ h: BOTS, d: randomUUID() });
  await publish(client, [owner.sign({ kind: Kind.workflow, tags, content: JSON.stringify(WORKFLOW) })]);
  // The link goes to the community that the relay made on its first start.
  await relay.command(
    'grant',
    'add',
    ...linkedAuthors.map(({ pubkey }) => pubkey),
    '--host',
    'localhost',
    '--role',
    'member',
  );
  await venue.manage('addlink', `ws://127.0.0.1:${venue.port}`, { direction: 'both', filter: LINKED });
  await until('the link', async () => (await venue.manage<{ state: string }[]>('listlinks'))[0].state === 'live');
  standing = { streams: await connectStreams(venue.port, venue.host, owner), linked: await Client.connect(venue.port) };
  listeners.push(...(await Promise.all(members.slice(0, 50).map((member) => venue.connect(member)))));
}
