import { describe, expect, test } from 'vitest';
import {
  delivered,
  expectStored,
  newestFirst,
  openCommunity,
  publishAll,
  useDeployment,
} from './support/acceptance.ts';
import { TRANSPORTS } from './support/deployment.ts';
import { idsOf, newKey } from './support/keys.ts';

const [X, Y] = ['a'.repeat(64), 'b'.repeat(64)];

describe.each(TRANSPORTS)('filters on %s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none' });

  /** The filters must pick the hits and none of the misses: live, and then by every way of reading history. */
  async function expectMatches(filters, hits, misses) {
    const { community, client, key } = await openCommunity(deployment);
    expect(await client.subscribe('live', ...filters)).toEqual({ events: [], hint: 'finish' });
    const wanted = hits.map(key.sign);
    await publishAll(client, ...misses.map(key.sign), ...wanted);
    expect(await delivered(client, 'live')).toEqual(wanted);
    await expectStored(community, filters, wanted);
  }
  const tagged = (...tags) => ({ tags });

  test('"#d":[] beside a second filter: the first matches nothing; the second still runs', () =>
    expectMatches([{ '#d': [] }, { kinds: [7] }], [{ kind: 7 }], [tagged(['d', '']), tagged(['d', 'x']), {}]));

  test('an empty list of ids, authors or kinds matches nothing', () =>
    expectMatches([{ ids: [] }, { authors: [] }, { kinds: [] }], [], [{}]));

  test('"#e":[X] with a stored ["p",X] or ["e",Y,X]: no match', () =>
    expectMatches(
      [{ '#e': [X] }],
      [tagged(['e', X, Y])],
      [tagged(['p', X]), tagged(['e', Y, X]), tagged(['E', X]), tagged(['ee', X]), tagged(['e'])],
    ));

  test('"#t":["garden","gard"]: the union of exact matches', () =>
    expectMatches(
      [{ '#t': ['garden', 'gard'] }],
      [tagged(['t', 'garden']), tagged(['t', 'gard']), tagged(['t', 'gard'], ['t', 'garden'], ['t', 'gard'])],
      ['garde', 'gardens', 'Garden', 'gar', 'gard ', ''].map((value) => tagged(['t', value])),
    ));

  test('"#t" and "#p" in one filter: both must hold', () =>
    expectMatches(
      [{ '#t': ['a'], '#p': [X] }],
      [tagged(['p', X], ['t', 'a'])],
      [tagged(['t', 'a']), tagged(['p', X]), tagged(['t', 'a'], ['p', Y])],
    ));

  test('overlapping filters: the same union by WebSocket, HTTP, COUNT and live, with no repeats', () =>
    expectMatches(
      [{ '#t': ['A', 'B'] }, { kinds: [7] }],
      [tagged(['t', 'A']), { kind: 7, ...tagged(['t', 'B']) }, { kind: 7 }],
      [tagged(['t', 'C'])],
    ));

  test('since and until are inclusive', () =>
    expectMatches(
      [{ since: 100, until: 102 }],
      [{ created_at: 100 }, { created_at: 102 }],
      [{ created_at: 99 }, { created_at: 103 }],
    ));

  test('zero is a value, for kinds and for until', () =>
    expectMatches([{ kinds: [0] }, { until: 0 }], [{ kind: 0 }, { created_at: 0 }], [{ created_at: 1 }]));

  test('bounds that cross, or lie far ahead, are no error', () =>
    expectMatches(
      [{ since: 9, until: 1 }, { since: 1e30 }, { kinds: [7], until: 1e30 }],
      [{ kind: 7 }],
      [{ created_at: 5 }],
    ));

  test('ids, authors and kinds combine with AND', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const events = [key.sign(), key.sign({ kind: 7 }), newKey().sign()];
    await publishAll(client, ...events, key.sign());
    await expectStored(community, [{ ids: idsOf(events), authors: [key.pubkey, X], kinds: [1] }], [events[0]]);
  });

  test('limit:0: no history, EOSE, then live events', async () => {
    const { client, key } = await openCommunity(deployment);
    await publishAll(client, key.sign());
    const { events, hint, closed } = await client.subscribe('live', { limit: 0 });
    expect([events, closed]).toEqual([[], undefined]);
    expect(hint).not.toBe('finish');
    const later = [key.sign(), key.sign()];
    await publishAll(client, ...later);
    expect(await delivered(client, 'live')).toEqual(later);
  });

  test('limit:1 where the newest candidate fails another condition or is unreadable: the next match', async () => {
    const { client, key } = await openCommunity(deployment);
    const match = key.sign({
      created_at: 100,
      tags: [
        ['t', 'a'],
        ['p', X],
      ],
    });
    const decoys = Array.from({ length: 10 }, (_, i) => [
      key.sign({ created_at: 200 + i, tags: [['t', 'a']] }),
      key.sign({ created_at: 300 + i, kind: 7, tags: [['p', X]] }),
      key.sign({
        created_at: 400 + i,
        kind: i % 2 ? 4 : 1059,
        tags: [
          ['t', 'a'],
          ['p', X],
        ],
      }),
    ]);
    await publishAll(client, match, ...decoys.flat());
    expect(await client.query({ '#t': ['a'], '#p': [X], limit: 1 })).toEqual([match]);
    expect(await client.query({ authors: [key.pubkey], kinds: [1], '#p': [X], limit: 1 })).toEqual([match]);
    expect(await client.query({ limit: 1 })).toEqual([decoys[9][1]]);
  });

  test('a limit is per filter, and takes the newest, with the lowest id on a tie', async () => {
    const { client, key } = await openCommunity(deployment);
    const [notes, likes] = [1, 7].map((kind) =>
      newestFirst([1, 2, 2, 2, 2, 3].map((created_at) => key.sign({ kind, created_at }))),
    );
    await publishAll(client, ...notes.toReversed(), ...likes);
    const found = await client.query({ kinds: [1], limit: 3 }, { kinds: [7], limit: 2 });
    expect(found).toEqual(newestFirst([...notes.slice(0, 3), ...likes.slice(0, 2)]));
  });
});
