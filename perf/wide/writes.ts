import { deepStrictEqual, equal } from 'node:assert/strict';
import type { NostrEvent } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { newcomer, owner, pTags, publish, times } from '../load/venue.ts';
import { expectEvents, type Feature, type Trial } from './feature.ts';
import { LOBBY, office, rooms, SIZE, scratch, secondOf, staff } from './world.ts';

/** Publishes events, which must then be the only ones that a filter counts. */
async function timePublishing({ world, time }: Trial, events: NostrEvent[], filter: object): Promise<void> {
  const client = await (await scratch(world)).connect();
  await time(() => publish(client, events));
  equal(await client.count(filter), events.length);
}

/** One request of this kind deletes n of a channel's messages. */
function deleting(kind: number): Feature['run'] {
  return async ({ world, n, time }) => {
    await staff(world);
    const client = await (await office(world)).connect(owner);
    const h = ['h', LOBBY];
    const doomed = times(n, () => owner.sign({ kind: 11, tags: [h] }));
    await publish(client, doomed);
    const request = owner.sign({ kind, tags: [h, ...doomed.map(({ id }) => ['e', id])] });
    await time(() => publish(client, [request]));
    equal(await client.count({ kinds: [11] }), 0);
  };
}

export const WRITES: Feature[] = [
  {
    name: 'authors',
    about: 'n authors publish one note each',
    n: 2000,
    run(trial) {
      const notes = times(trial.n, () => newcomer().sign({ tags: [['t', 'hello']] }));
      return timePublishing(trial, notes, { '#t': ['hello'] });
    },
  },
  {
    name: 'follows',
    about: 'a list of n follows is replaced by one with another added',
    n: 500,
    async run({ world, n, time }) {
      const [client, author] = [await (await scratch(world)).connect(), newcomer()];
      const follows = pTags(times(n + 30, newcomer));
      const lists = times(30, (i) =>
        author.sign({ kind: 3, created_at: secondOf(i, 30), tags: follows.slice(0, n + i) }),
      );
      await time((i) => publish(client, [lists[i]]), lists.length);
      expectEvents(await client.query({ kinds: [3], '#p': [follows[0][1]] }), lists.slice(-1));
    },
  },
  {
    name: 'tags',
    about: '200 events with n tags each are published',
    n: 50,
    run(trial) {
      const [author, tags] = [newcomer(), pTags(times(trial.n, newcomer))];
      const events = times(200, () => author.sign({ tags }));
      return timePublishing(trial, events, { '#p': [tags[trial.n - 1][1]] });
    },
  },
  {
    name: 'contents',
    about: '40 articles of n characters are published and read back',
    n: 20_000,
    async run({ world, n, time }) {
      const [client, author] = [await (await scratch(world)).connect(), newcomer()];
      const articles = times(40, (i) => {
        const content = times(n / 8, (word) => ` ${(word * (i + 7919)) % 9973}`.padEnd(8, 'é')).join('');
        return author.sign({ kind: 30_023, created_at: secondOf(-i, 0), tags: [['d', `${i}`]], content });
      });
      const read = await time(() => publish(client, articles).then(() => client.query({ authors: [author.pubkey] })));
      deepStrictEqual(read, articles);
    },
  },
  {
    name: 'profiles',
    about: 'n authors publish a kind 0, and one REQ asks for them all',
    n: 500,
    async run({ world, n, time }) {
      const client = await (await scratch(world)).connect();
      const profiles = times(n, (i) =>
        newcomer().sign({ kind: 0, created_at: secondOf(-i, 0), content: '{"name":"a"}' }),
      );
      const filters = times(n / 500, (i) => ({
        kinds: [0],
        authors: profiles.slice(500 * i, 500 * (i + 1)).map(({ pubkey }) => pubkey),
      }));
      expectEvents(await time(() => publish(client, profiles).then(() => client.query(...filters))), profiles);
    },
  },
  {
    name: 'vanish',
    about: 'NIP-62 erases an author of n notes',
    n: 2000,
    async run({ world, n, time }) {
      const [client, author] = [await (await scratch(world)).connect(), newcomer()];
      await publish(
        client,
        times(n, (i) => author.sign({ created_at: secondOf(i, n), tags: [['t', `topic-${i % 50}`]] })),
      );
      const request = author.sign({ kind: Kind.vanish, tags: [['relay', 'ALL_RELAYS']] });
      await time(() => publish(client, [request]));
      expectEvents(await client.query({ authors: [author.pubkey] }), [request]);
    },
  },
  {
    name: 'members',
    about: 'n members are added, and put in one channel',
    n: SIZE.members,
    async run({ world, n, time }) {
      const venue = await office(world);
      await time(() => staff(world));
      equal((await venue.manage<unknown[]>('listgrants', { channel: LOBBY })).length, n + 1);
    },
  },
  {
    name: 'channels',
    about: 'n channels are created, one after another',
    n: SIZE.channels,
    async run({ world, n, time }) {
      await staff(world);
      const { client, all } = await time(() => rooms(world));
      equal(await client.count({ kinds: [Kind.groupMetadata], '#d': all.map(({ id }) => id) }), n);
    },
  },
  { name: 'delete', about: 'one kind 5 deletes n messages', n: 500, run: deleting(Kind.deletion) },
  { name: 'moderate', about: 'one kind 9005 deletes n messages', n: 200, run: deleting(Kind.deleteEvent) },
  {
    name: 'storm',
    about: 'n members connect at once, authenticate and subscribe, and all hear a message',
    n: 200,
    async run({ world, n, time }) {
      const [venue, members] = [await office(world), await staff(world)];
      const speaker = await venue.connect(owner);
      const message = owner.sign({ kind: 12, tags: [['h', LOBBY]] });
      const clients = await time(async () => {
        const joined = await Promise.all(
          members.slice(0, n).map(async (member) => {
            const client = await venue.connect(member);
            await client.subscribe('live', { '#h': [LOBBY], kinds: [12] }, { '#p': [member.pubkey], kinds: [1059] });
            return client;
          }),
        );
        await publish(speaker, [message]);
        for (const client of joined) expectEvents([await client.next('live')], [message]);
        return joined;
      });
      await Promise.all(clients.map((client) => client.close()));
    },
  },
];
