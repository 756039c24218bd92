import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type NostrEvent, serializeEvent } from '../../../schema/event.ts';
import { archiveBefore, countArchived } from '../support/archive.ts';
import type { Client } from '../support/client.ts';
import { type Deployment, deploy, type TestCommunity } from '../support/deployment.ts';
import { idsOf } from '../support/keys.ts';
import { liveCheck, publishAll } from './checks.ts';
import * as model from './model.ts';
import { AWKWARD, EPOCH, filterOver, KEYS, pubkeysOf, requestOver, SEED, signPool, TIMES } from './pool.ts';
import { shuffled } from './stories.ts';

const TWINS = 40;
const POOL = signPool(340, TWINS);
/** Anonymous, a busy key, a quiet one, and several at once. */
const READERS = [[], [KEYS[0]], [KEYS[20]], [KEYS[1], KEYS[2], KEYS[7]]];
const KEYS_OF = READERS.map(pubkeysOf);

const anyReader = fc.constantFrom(0, 1, 2, 3);
/** A token proves one key. */
const httpReader = fc.constantFrom(0, 0, 1, 2);
const runs = (count: number) => ({ seed: SEED, numRuns: Math.ceil(count * TIMES), unbiased: true });

let deployment: Deployment;

beforeAll(async () => {
  // Nothing is archived until workflows and push have seen it.
  deployment = await deploy({ MERIDIAN_CONSUMERS: 'archive,workflows,push' });
});
afterAll(() => deployment.stop());

/** The pool comes in equal parts. After each, what was created before that second is archived. */
const LAYOUTS = [
  { name: 'all hot', cuts: [undefined], share: 1 },
  { name: 'in overlapping segments and hot', cuts: [EPOCH + 100, EPOCH, EPOCH + 100, undefined], share: 0.6 },
  { name: 'the older part archived', cuts: [EPOCH], share: 0.2 },
  { name: 'all archived', cuts: [EPOCH + 100], share: 0.2 },
];

describe.each(LAYOUTS)('with history $name', ({ cuts, share }) => {
  let community: TestCommunity;
  let clients: Client[];
  let held: NostrEvent[];

  beforeAll(async () => {
    community = await deployment.community();
    const writer = await community.connect();
    const unsent = shuffled(POOL, SEED);
    for (const cut of cuts) {
      await publishAll(writer, unsent.splice(0, Math.ceil(POOL.length / cuts.length)));
      if (cut === undefined) continue;
      const before = await countArchived(deployment, community);
      await archiveBefore(deployment, community, cut);
      expect(await countArchived(deployment, community)).toBeGreaterThan(before + 20);
    }
    // A relay keeps the text of what it has stored, and would read none from a segment.
    if (cuts[0] !== undefined) await deployment.restart();
    clients = await Promise.all(READERS.map((keys) => community.connect(keys)));
    held = model.stored(POOL, community.host);
  }, 120_000);

  async function ask(reader: number, filters: model.WireFilter[]) {
    const answer = await clients[reader].subscribe('history', ...filters);
    clients[reader].send('CLOSE', 'history');
    return answer;
  }

  const post = (path: string, reader: number, body: model.WireFilter[]) =>
    community.call(path, { body, as: READERS[reader][0] });

  test('REQ and COUNT give what the model gives', async () => {
    const sizes: number[] = [];
    const property = fc.asyncProperty(anyReader, requestOver(POOL), async (reader, filters) => {
      const keys = KEYS_OF[reader];
      const [{ events, closed }, count] = await Promise.all([
        ask(reader, filters),
        clients[reader].count(...filters).catch((error) => error.message.split(':')[0]),
      ]);
      const refusal = model.refusal(filters, keys);
      const expected = refusal ? [] : model.history(held, filters, keys);
      expect(closed?.split(':')[0]).toBe(refusal);
      expect(idsOf(events)).toEqual(idsOf(expected));
      expect(events).toEqual(expected);
      expect(count).toBe(refusal ?? model.matching(held, filters, keys).length);
      sizes.push(events.length);
    });
    await fc.assert(property, runs(150 * share));
    expect(sizes.filter((size) => size > 0).length).toBeGreaterThan(sizes.length / 2);
  });

  test('a limit or a page that ends between two ids with the same first 20 bits splits them in order', async () => {
    for (let i = 0; i < TWINS; i++) {
      const [first, second] = POOL.slice(2 * i, 2 * i + 2).sort(model.newestFirst);
      expect(first.id.slice(0, 5)).toBe(second.id.slice(0, 5));
      const until = first.created_at;
      const limit = model.history(held, [{ until }], KEYS_OF[3]).findIndex(({ id }) => id === first.id) + 1;
      for (const filter of [
        { until, limit },
        ...[first, second].map(({ id }) => ({ until, before_id: id, limit: 2 })),
      ]) {
        expect(idsOf((await ask(3, [filter])).events)).toEqual(idsOf(model.history(held, [filter], KEYS_OF[3])));
      }
    }
  });

  test('the hint of EOSE is true, and one filter with a limit above 0 always gets one', async () => {
    const property = fc.asyncProperty(anyReader, requestOver(POOL), async (reader, filters) => {
      fc.pre(!model.refusal(filters, KEYS_OF[reader]));
      const { events, hint } = await ask(reader, filters);
      const truth = events.length < model.matching(held, filters, KEYS_OF[reader]).length ? 'more' : 'finish';
      expect(filters.length === 1 && filters[0].limit !== 0 ? [truth] : [truth, undefined]).toContain(hint);
    });
    // One filter may send all that another's limit left out.
    const examples: [number, model.WireFilter[]][] = [[0, [{ kinds: [7], limit: 1 }, { kinds: [7] }]]];
    await fc.assert(property, { ...runs(50 * share), examples });
  });

  test('POST /query and /count give what the model gives', async () => {
    const property = fc.asyncProperty(httpReader, requestOver(POOL), async (reader, filters) => {
      // Here that filter asks who is present.
      fc.pre(!filters.some(({ authors, kinds }) => authors && `${[...new Set(kinds)]}` === '20001'));
      const keys = KEYS_OF[reader];
      const [query, count] = await Promise.all([post('/query', reader, filters), post('/count', reader, filters)]);
      const refusal = model.refusal(filters, keys);
      const status = refusal ? { 'auth-required': 401, restricted: 403 }[refusal] : 200;
      expect([query.status, count.status]).toEqual([status, status]);
      if (refusal) return;
      expect(query.json).toEqual(model.history(held, filters, keys));
      expect(count.json).toEqual({ count: model.matching(held, filters, keys).length });
    });
    await fc.assert(property, runs(25 * share));
  });

  test('keyset pages add up to every match, each once', async () => {
    const pages = fc.integer({ min: 2, max: 7 });
    const property = fc.asyncProperty(httpReader, filterOver(POOL), pages, async (reader, filter, count) => {
      const expected = model.matching(held, [filter], KEYS_OF[reader]);
      fc.pre(expected.length > 1 && !model.refusal([filter], KEYS_OF[reader]));
      const limit = Math.ceil(expected.length / count);
      const read: NostrEvent[] = [];
      for (let full = true; full && read.length <= expected.length; ) {
        const last = read.at(-1);
        const after = last && { until: last.created_at, before_id: last.id };
        const { json } = await post('/query', reader, [{ ...filter, limit, ...after }]);
        read.push(...json);
        full = json.length === limit;
      }
      expect(idsOf(read)).toEqual(idsOf(expected));
    });
    await fc.assert(property, runs(15 * share));
  });
});

test('in a fresh community, live delivery and then history give what the model gives', async () => {
  const requests = fc.array(fc.tuple(anyReader, requestOver(POOL)), { minLength: 40, maxLength: 40 });
  const size = fc.integer({ min: 20, max: POOL.length });
  const property = fc.asyncProperty(requests, fc.integer(), size, async (asked, order, count) => {
    const sent = shuffled(POOL, order).slice(0, count);
    const { connect, host } = await deployment.community();
    const readers = await Promise.all(READERS.map((keys) => connect(keys)));
    const allowed = asked.filter(([reader, filters]) => !model.refusal(filters, KEYS_OF[reader]));
    await Promise.all(allowed.map(([reader, filters], i) => readers[reader].subscribe(`${i}`, ...filters)));
    await publishAll(await connect(), sent);
    await Promise.all(readers.map((reader) => reader.settle()));

    const check = liveCheck(sent, host);
    for (const [i, [reader, filters]] of allowed.entries())
      check(readers[reader].events(`${i}`), filters, KEYS_OF[reader]);
    const kept = model.stored(sent, host);
    const answers = await Promise.all(allowed.map(([reader, filters]) => readers[reader].query(...filters)));
    expect(answers.map(idsOf)).toEqual(
      allowed.map(([reader, filters]) => idsOf(model.history(kept, filters, KEYS_OF[reader]))),
    );
    await Promise.all(readers.map((reader) => reader.close()));
  });
  await fc.assert(property, { ...runs(2), endOnFailure: true });
});

test('a private event whose p is no key reaches nobody but its author', async () => {
  const { connect, host } = await deployment.community();
  const sent = [...AWKWARD, '-1', '-2', '-3', '0x10', KEYS[1].pubkey.slice(0, 7)].flatMap((p) =>
    [4, 1059, 21_059].map((kind) => KEYS[0].sign({ kind, created_at: EPOCH, tags: [['p', p]], content: '' })),
  );
  const readers = await Promise.all(READERS.map((keys) => connect(keys)));
  await Promise.all(readers.map((reader) => reader.subscribe('live', {})));
  await publishAll(await connect(), sent);
  for (const [i, reader] of readers.entries()) {
    expect(await reader.query({})).toEqual(model.history(model.stored(sent, host), [{}], KEYS_OF[i]));
    liveCheck(sent, host)(reader.events('live'), [{}], KEYS_OF[i]);
  }
});

test('what another process stored before a client came is history, and never arrives live', async () => {
  const { id, connect, call } = await deployment.community();
  const { community, epoch } = await deployment.store.directory.access(id, 0);
  const store = deployment.store.of(community);
  const put = (events: NostrEvent[]) =>
    store.commit(
      epoch,
      events.map((event) => ({
        event,
        json: serializeEvent(event),
        audience: 0,
        implied: [],
        deletion: undefined,
        unkept: false,
      })),
    );
  const [later, ...earlier] = POOL.filter(({ kind }) => kind === 1);
  // The pod knows the community, and has no connection to it.
  await call('/count', { body: [{}] });
  await put(earlier);

  const client = await connect();
  expect((await client.subscribe('live', { limit: 1 })).events).toEqual(model.history(earlier, [{ limit: 1 }], []));
  await put([later]);
  expect(await client.next('live')).toEqual(later);
});
