import { deepStrictEqual, equal } from 'node:assert/strict';
import type { NostrEvent } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { newcomer, owner, times } from '../load/venue.ts';
import { expectEvents, type Feature, newest } from './feature.ts';
import { invites, LOBBY, office, rooms, SIZE, scratch, square, staff, threads } from './world.ts';

export const HTTP: Feature[] = [
  {
    name: 'http-query',
    about: '`POST /query` for n notes',
    n: 200,
    async run({ world, n, time }) {
      const { venue, notes } = await square(world);
      const body = [{ kinds: [1], limit: n }];
      expectEvents(await time(() => venue.call<NostrEvent[]>('/query', { body }), 11), newest(notes, n));
    },
  },
  {
    name: 'http-publish',
    about: 'n times `POST /events` with a token, each on a new connection',
    n: 30,
    async run({ world, n, time }) {
      const [venue, as] = [await scratch(world), newcomer()];
      await time(async () => {
        for (const body of times(n, () => as.sign())) await venue.call('/events', { as, body });
      });
      deepStrictEqual(await venue.call('/count', { body: [{ authors: [as.pubkey] }] }), { count: n });
    },
  },
  {
    name: 'threads',
    about: 'a page of 50 top-level messages with summaries, under n replies',
    n: SIZE.messages,
    async run({ world, n, time }) {
      const [venue, { roots }] = [await office(world), await threads(world)];
      const body = [
        { '#h': [LOBBY], kinds: [Kind.message], top_level: true, include_summaries: true, include_aux: true },
      ];
      const page = await time(() => venue.call<NostrEvent[]>('/query', { as: owner, body }), 3);
      expectEvents(page.slice(0, 50), newest(roots, 50));
      const summaries = page.filter(({ kind }) => kind === Kind.groupPins);
      deepStrictEqual(
        summaries.map(({ content }) => JSON.parse(content).reply_count),
        times(50, () => n / roots.length),
      );
    },
  },
  {
    name: 'member-list',
    about: '`listallowedpubkeys` for n members',
    n: SIZE.members,
    async run({ world, n, time }) {
      const [venue] = [await office(world), await staff(world)];
      equal((await time(() => venue.manage<unknown[]>('listallowedpubkeys'), 5)).length, n + 1);
    },
  },
  {
    name: 'invite-list',
    about: '`listinvites` for n invites',
    n: SIZE.invites,
    async run({ world, n, time }) {
      const [venue] = [await office(world), await invites(world)];
      equal((await time(() => venue.manage<unknown[]>('listinvites'), 5)).length, n);
    },
  },
  {
    name: 'ban',
    about: '`banpubkey` and `unbanpubkey` of one of n members, each followed by `can`',
    n: SIZE.members,
    fixed: true,
    async run({ world, time }) {
      const [venue, members] = [await office(world), await staff(world), await rooms(world)];
      await time(async (i) => {
        const { pubkey } = members[i + 1];
        for (const [method, allowed] of Object.entries({ banpubkey: false, unbanpubkey: true })) {
          await venue.manage(method, pubkey);
          equal((await venue.manage<{ allowed: boolean }>('can', pubkey, 'read')).allowed, allowed);
        }
      }, 21);
    },
  },
];
