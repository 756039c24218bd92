import { hash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createCommunity } from '../../../../relay/core/tenants/create.ts';
import { Archiver } from '../../../../relay/features/archive/archiver.ts';
import { vaultsOf } from '../../../../relay/runtime/archive/keyring.ts';
import { openStore } from '../../../../relay/runtime/database.ts';
import { readSettings } from '../../../../relay/runtime/settings.ts';
import { createDatabase, startPostgres, type TestDatabase } from '../../../../relay/test/support/postgres.ts';
import type { SegmentReader } from '../../../../schema/archive.ts';
import { deletionOf } from '../../../../schema/deletion.ts';
import { type NostrEvent, nowSeconds, serializeEvent } from '../../../../schema/event.ts';
import { type Filter, makeFilter } from '../../../../schema/filter.ts';
import { ArchiveStore } from '../../../archive/index.ts';
import { type CommunityStore, type Store, UNSEEN_MS } from '../../index.ts';

const MIB = 2 ** 20;
const SEED = 20_270_104;
const hexOf = (text: string) => hash('sha256', text);
const AUTHORS = Array.from({ length: 12 }, (_, i) => hexOf(`author ${i}`));
/** Ids share their first digits, so many events of one second tie in sort key. */
const idOf = (n: number) => `0000${hexOf(`event ${n}`).slice(4)}`;

let database: TestDatabase;
let hosts = 0;

function open(cacheBytes: number, { env } = database, segments?: SegmentReader) {
  const store = openStore(
    { connection: { url: env.DATABASE_URL, options: {} }, secret: Buffer.alloc(32) },
    cacheBytes,
    segments,
  );
  onTestFinished(() => store.close());
  return store;
}

function newCommunity(store: Store, { env } = database) {
  const community = { hosts: [`c${hosts++}.test`], mode: 'open' as const, owner: undefined };
  return createCommunity(store.directory, Buffer.from(env.MERIDIAN_SECRET, 'hex'), community);
}

/** The store checks no signature. Some events replace others, some delete, and now and then an author vanishes. */
function eventOf(n: number, removing = true): NostrEvent {
  const [a, b, c, d] = hash('sha256', `dice ${n}`, 'buffer');
  const kind = !removing ? 1 : a < 30 ? 5 : a < 60 ? 30_023 : a === 60 && b < 40 ? 62 : a < 90 ? 7 : 1;
  const targets = Array.from({ length: kind === 5 ? 20 : c % 2 }, (_, i) => ['e', idOf(Math.max(0, n - d - i))]);
  const tags = [['t', `${b % 5}`], ['d', `${c % 3}`], ['relay', 'ALL_RELAYS'], ...targets];
  const pubkey = AUTHORS[b % AUTHORS.length];
  return { id: idOf(n), pubkey, sig: '0'.repeat(128), created_at: 1000 + d, kind, tags, content: '' };
}

async function put(store: CommunityStore, events: NostrEvent[]) {
  const draft = { audience: 0, implied: [], unkept: false };
  await store.commit(
    null,
    events.map((event) => ({ ...draft, event, json: serializeEvent(event), deletion: deletionOf(event, []) })),
  );
  await store.eraser.finish();
}

const notes = (from: number, count: number) => Array.from({ length: count }, (_, i) => eventOf(from + i, false));

/** The numbers in a filter's first two blocks. */
async function read(store: CommunityStore, filter: Filter) {
  const cursor = store.cursor(filter, []);
  const { entries } = await cursor.next(filter.limit);
  if (!cursor.done) entries.push(...(await cursor.next(filter.limit)).entries);
  return entries.map(({ seq }) => seq);
}

const NEWEST = makeFilter({ limit: 5 });
const ABSENT = makeFilter({ tags: [{ name: 't', values: new Set(['absent']) }], limit: 5 });

async function askUntilCached(store: Store, community: CommunityStore, filter: Filter) {
  const { answered } = store.indexCache;
  for (const before = answered.cache; answered.cache === before; ) await read(community, filter);
}

const setOf = <T>(item: fc.Arbitrary<T>) => fc.array(item, { minLength: 1, maxLength: 4 }).map((all) => new Set(all));
const anyId = fc.nat(6000).map(idOf);
const anySecond = fc.option(fc.integer({ min: 990, max: 1260 }), { nil: undefined, freq: 2 });
const anyFilter = fc
  .tuple(
    fc.oneof(
      fc.constant({}),
      fc.record({ ids: setOf(anyId) }),
      fc.record({ authors: setOf(fc.constantFrom(...AUTHORS)) }),
      fc.record({ kinds: setOf(fc.constantFrom(1, 5, 7, 30_023, 9)) }),
      setOf(fc.constantFrom('0', '1', '4', 'absent')).map((values) => ({ tags: [{ name: 't', values }] })),
      setOf(anyId).map((values) => ({ tags: [{ name: 'e', values }] })),
    ),
    fc.record({ since: anySecond, until: anySecond, limit: fc.constantFrom(1, 3, 20, 200) }),
  )
  .map(([conditions, range]) => makeFilter({ ...conditions, ...range }));

beforeAll(async () => {
  database = await createDatabase();
});

test.each([
  { name: 'alone, with room for all', alone: true, bytes: 64 * MIB },
  { name: 'among other pods, with room for a part', alone: false, bytes: 4 * MIB },
])('a pod $name reads what Postgres holds, whoever adds and removes events', async ({ alone, bytes }) => {
  const [pod, other] = [open(bytes), open(0)];
  if (alone) pod.indexCache.standAlone();
  const community = await newCommunity(other);
  const [cached, plain] = [pod.of(community), other.of(community)];
  let next = 0;
  // The largest writes take more than one statement to catch up on.
  for (const [step, count] of [3000, 1, 40, 2, 1500, 3, 200, 1, 1200, 10].entries()) {
    await put(
      step % 2 ? cached : plain,
      Array.from({ length: count }, () => eventOf(next++)),
    );
    if (alone && step % 2 === 0) await sleep(UNSEEN_MS);
    const filters = fc.sample(anyFilter, { seed: SEED + step, numRuns: 80, unbiased: true });
    for (const filter of filters) expect(await read(cached, filter)).toEqual(await read(plain, filter));
    await askUntilCached(pod, cached, NEWEST);
    expect(pod.indexCache.bytes).toBeLessThanOrEqual(bytes / 4);
  }
  expect(pod.indexCache.answered.cache).toBeGreaterThan(100);
});

test('an index reads what Postgres holds after events are archived, and archived ones are deleted', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'meridian-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const vaults = vaultsOf(readSettings({ ...database.env, MERIDIAN_DATA_DIR: folder }));
  const [pod, other] = [open(64 * MIB, database, vaults.segments), open(0, database, vaults.segments)];
  const community = await newCommunity(other);
  const [cached, plain] = [pod.of(community), other.of(community)];
  const archive = new ArchiveStore(other.router(community.id).writes, community);
  await archive.addGeneration(vaults.mint(community, 1, undefined));
  const archived = async () => (await archive.status()).events;
  const archiveBefore = async (second: number) => {
    const settings = { hotDays: (nowSeconds() - second) / 86_400 };
    const before = await archived();
    await archive.restart();
    while ((await new Archiver(archive, vaults.segments, { ...community, settings }).turn()) !== 'done');
    expect(await archived()).toBeGreaterThan(before);
  };
  // To the end, since a block is shorter for each erased event that its segment still holds.
  const readAll = async (store: CommunityStore, filter: Filter) => {
    const seqs: number[] = [];
    for (const cursor = store.cursor(filter, []); !cursor.done; ) {
      seqs.push(...(await cursor.next(100)).entries.map(({ seq }) => seq));
    }
    return seqs;
  };
  const everyId = makeFilter({ ids: new Set(Array.from({ length: 700 }, (_, n) => idOf(n))), limit: 1 });
  const filters = [NEWEST, everyId, ...fc.sample(anyFilter, { seed: SEED, numRuns: 25, unbiased: true })];
  const compare = async () => {
    await askUntilCached(pod, cached, ABSENT);
    const before = pod.indexCache.answered.cache;
    for (const filter of filters) expect(await readAll(cached, filter)).toEqual(await readAll(plain, filter));
    expect(pod.indexCache.answered.cache - before).toBeGreaterThan(15);
  };

  await put(plain, notes(0, 400));
  await compare();
  await archiveBefore(1100);
  await compare();
  // The index has seen none of these while they were hot.
  await put(plain, notes(400, 200));
  await archiveBefore(1200);
  await compare();
  const before = await archived();
  const tags = Array.from({ length: 600 }, (_, n) => ['e', idOf(n)]);
  await put(plain, [{ ...eventOf(600, false), kind: 5, created_at: 2000, tags }]);
  expect(await archived()).toBeLessThan(before);
  await compare();
});

test('a pod that is alone shows its own write at once, and what it has seen the head pass', async () => {
  const [pod, other] = [open(64 * MIB), open(0)];
  pod.indexCache.standAlone();
  const community = await newCommunity(other);
  const [cached, plain] = [pod.of(community), other.of(community)];
  await askUntilCached(pod, cached, ABSENT);
  for (let n = 0; n < 30; n++) {
    await put(n % 2 ? cached : plain, [{ ...eventOf(n, false), created_at: n }]);
    if (n % 2 === 0) await pod.router(community.id).head();
    expect(await read(cached, makeFilter({ limit: 100 }))).toHaveLength(n + 1);
  }
});

test('communities share the memory, and none reads the cards of another', async () => {
  const pod = open(8 * MIB);
  const stores = [];
  for (let i = 0; i < 4; i++) {
    stores.push(pod.of(await newCommunity(pod)));
    await put(stores[i], notes(0, 3000));
  }
  const expected = await Promise.all(stores.map((store) => read(store, NEWEST)));
  expect(new Set(expected.flat()).size).toBe(expected.flat().length);
  for (const store of stores) await askUntilCached(pod, store, NEWEST);
  for (let round = 0; round < 60; round++) {
    await Promise.all(stores.map((store) => read(store, ABSENT)));
    expect(await Promise.all(stores.map((store) => read(store, NEWEST)))).toEqual(expected);
    expect(pod.indexCache.bytes).toBeLessThanOrEqual(2 * MIB);
  }
});

test('a part of an index stops growing under a stream of misses, and answers though one key has nothing', async () => {
  const pod = open(4 * MIB);
  const community = await newCommunity(pod);
  const cached = pod.of(community);
  await put(cached, notes(0, 6000));
  const sizes: number[] = [];
  const miss = async () => {
    for (let i = 0; i < 60; i++) sizes.push(await read(cached, ABSENT).then(() => pod.indexCache.bytes));
  };
  await Promise.all(Array.from({ length: 32 }, miss));
  expect(sizes.at(-1)).toBeGreaterThan(MIB / 2);
  expect(sizes).toEqual(sizes.toSorted((a, b) => a - b));
  // The key of what is posted in channels is empty.
  const ofKind = (limit: number) => makeFilter({ kinds: new Set([1]), limit });
  await askUntilCached(pod, cached, ofKind(5));
  // Each of these begins in the index, and ends in Postgres.
  const plain = open(0).of(community);
  for (const filter of [ofKind(2500), makeFilter({ limit: 2500 })]) {
    await askUntilCached(pod, cached, ofKind(5));
    const before = { ...pod.indexCache.answered };
    expect(await read(cached, filter)).toEqual(await read(plain, filter));
    const { cache, postgres } = pod.indexCache.answered;
    expect([cache > before.cache, postgres > before.postgres]).toEqual([true, true]);
  }
});

test('an index catches up on a backlog that is small beside it, and otherwise starts over', async () => {
  const pod = open(64 * MIB);
  const cached = pod.of(await newCommunity(pod));
  await put(cached, notes(0, 2500));
  await askUntilCached(pod, cached, ABSENT);
  const shrank: boolean[] = [];
  for (const [from, count] of [
    [2500, 1100],
    [3600, 3000],
  ]) {
    const before = pod.indexCache.bytes;
    await put(cached, notes(from, count));
    const expected = await read(cached, NEWEST);
    // An index that has started over soon grows back, so its size is watched all the way.
    const { answered } = pod.indexCache;
    let least = pod.indexCache.bytes;
    for (const hits = answered.cache; answered.cache === hits; least = Math.min(least, pod.indexCache.bytes)) {
      expect(await read(cached, NEWEST)).toEqual(expected);
    }
    shrank.push(least < before);
  }
  expect(shrank).toEqual([false, true]);
});

test('an index that outgrew the memory is not read in and dropped again', async () => {
  // Its tables double at 4,096 events, from under three quarters of this bound to over it.
  const pod = open(3.75 * MIB);
  const cached = pod.of(await newCommunity(pod));
  await put(cached, notes(0, 6000));
  const isDroppedByMisses = async () => {
    await askUntilCached(pod, cached, NEWEST);
    for (let n = 0; n < 200 && pod.indexCache.bytes > 0; n++) await read(cached, ABSENT);
    return pod.indexCache.bytes === 0;
  };
  expect([await isDroppedByMisses(), await isDroppedByMisses()]).toEqual([true, false]);
});

test('a large erasure is cleared from the index a part at a time, while Postgres answers', async () => {
  const pod = open(64 * MIB);
  const cached = pod.of(await newCommunity(pod));
  const theirs = notes(0, 5000).map((event) => ({ ...event, pubkey: AUTHORS[0], tags: [] }));
  await put(cached, [...theirs, { ...eventOf(5000, false), pubkey: AUTHORS[1], created_at: 1 }]);
  await askUntilCached(pod, cached, ABSENT);
  // In steps that the index can follow without starting over.
  for (let step = 1; step <= 7; step++) {
    const vanish = { id: idOf(5000 + step), kind: 62, created_at: 1000 + 40 * step, tags: [['relay', 'ALL_RELAYS']] };
    await put(cached, [{ ...theirs[0], ...vanish }]);
    await askUntilCached(pod, cached, ABSENT);
  }
  const { answered } = pod.indexCache;
  const { postgres, cache } = answered;
  const left = makeFilter({ kinds: new Set([1]), limit: 5 });
  for (let n = 0; n < 2; n++) expect(await read(cached, left)).toHaveLength(1);
  expect(answered.postgres).toBeGreaterThan(postgres);
  expect(answered.cache).toBeGreaterThan(cache);
});

test('after a restart of Postgres, events that it no longer has are not offered', async () => {
  const server = await startPostgres();
  onTestFinished(() => server.destroy());
  const own = await createDatabase(server);
  const pod = open(64 * MIB, own);
  const cached = pod.of(await newCommunity(pod, own));
  await put(cached, notes(0, 10));
  await askUntilCached(pod, cached, NEWEST);
  // As when a standby that lacks the last commits takes over: the log tells of no removal.
  await own.admin`delete from events`;
  expect(await read(cached, NEWEST)).not.toEqual([]);
  await server.stop();
  await server.start();
  await vi.waitFor(() => askUntilCached(pod, cached, NEWEST), 15_000);
  expect(await read(cached, NEWEST)).toEqual([]);
});
