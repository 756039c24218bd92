import { beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { TryAgain } from '../../../schema/jobs.ts';
import { enqueue, HeldJob, isLostLease, renewLeases, takeJobs } from '../../../subsystems/jobs/index.ts';
import type { Store } from '../../../subsystems/store/index.ts';
import { createCommunity } from '../../core/tenants/create.ts';
import { newKey } from '../../test/support/keys.ts';
import { copyDatabase, type TestDatabase } from '../../test/support/postgres.ts';
import { openStore } from '../database.ts';
import { backoff, type Handler, JobQueue } from './queue.ts';

let admin: TestDatabase['admin'];
let store: Store;
let a: number;
let b: number;

beforeAll(async () => {
  const database = await copyDatabase();
  admin = database.admin;
  store = openStore({ connection: { url: database.env.DATABASE_URL, options: {} }, secret: Buffer.alloc(32) }, 0);
  const create = (host: string) =>
    createCommunity(store.directory, Buffer.alloc(32), { hosts: [host], mode: 'open', owner: undefined });
  [a, b] = [(await create('a.test')).id, (await create('b.test')).id];
  return () => store.close();
});
beforeEach(async () => void (await admin`delete from jobs`));

const job = (key: string, more = {}) => ({ community: a, type: 'test', key, ...more });
const add = (key: string, more = {}) => enqueue(store.tables, [job(key, more)]);
const take = async (most = 10, running: number[] = []) =>
  (await takeJobs(store.tables, { types: ['test'], most, share: 8, running })).map(
    (row) => new HeldJob(store.router(row.community).tables.run, row),
  );
const pass = (time: string) => admin`update jobs set due = due - ${time}::text::interval`;
const drained = () => vi.waitFor(async () => expect(await admin`select from jobs`).toHaveLength(0), 30_000);

function work(handler: Partial<Handler>) {
  const queue = new JobQueue(store, (error) => expect.soft(error).toBeUndefined());
  queue.handle('test', { attempts: 3, backoffMs: 1, run: async () => {}, ...handler });
  const stopping = new AbortController();
  const running = queue.run(stopping.signal);
  const stop = () => {
    stopping.abort();
    return running;
  };
  onTestFinished(stop);
  return stop;
}

test('a job exists only if its transaction commits', async () => {
  const failing = store.tables.begin(async (sql) => {
    await enqueue(sql, [job('lost')]);
    throw new Error('undone');
  });
  await expect(failing).rejects.toThrow('undone');
  await store.tables.begin((sql) => enqueue(sql, [job('kept', { payload: '\0\ud800' })]));
  expect(await take()).toMatchObject([{ key: 'kept', payload: '\0\ud800' }]);
});

test('a lapsed holder can change nothing, and the next one sends the same bytes', async () => {
  await add('x');
  const [first] = await take();
  const signed = await first.outbox(async () => [newKey().sign()]);
  expect(await take()).toEqual([]);
  await pass('1 minute');
  const [second] = await take();
  await expect(first.finish((sql) => [enqueue(sql, [job('effect')])])).rejects.toSatisfy(isLostLease);
  expect(await renewLeases(store.tables, [first.row])).toEqual(new Set([first.row.id]));
  expect(await renewLeases(store.tables, [second.row])).toEqual(new Set());
  expect(await second.outbox(async () => [newKey().sign()])).toEqual(signed);
  await second.advance();
  expect(await second.outbox(async () => [])).toEqual([]);
  await second.finish();
  await drained();
});

test('a job waits for days, and its key collapses a burst without losing one that comes while it runs', async () => {
  await add('x', { delayMs: 40 * 86_400_000 });
  await pass('39 days');
  expect(await take()).toEqual([]);
  await enqueue(store.tables, [job('x'), job('x')]);
  const [first, ...others] = await take();
  await add('x');
  expect([...others, ...(await take())]).toEqual([]);
  await first.finish();
  await (await take())[0].finish();
  await drained();
});

test('communities take turns, each within its share, and a suspended one gets none', async () => {
  await enqueue(
    store.tables,
    Array.from({ length: 1500 }, (_, i) => job(`${i}`)),
  );
  for (const key of 'xyz') await add(key, { community: b });
  const communities = async (most: number, running?: number[]) => (await take(most, running)).map((j) => j.community);
  expect((await communities(4)).sort()).toEqual([a, a, b, b]);
  await admin`update communities set state = 'suspended' where id = ${b}`;
  expect(await communities(100, Array(6).fill(a))).toEqual([a, a]);
  await admin`update communities set state = 'active' where id = ${b}`;
  expect(await communities(100, Array(8).fill(a))).toEqual([b]);
});

test('tries are bounded, and back off with jitter', async () => {
  const seen: unknown[] = [];
  await add('x');
  work({
    run: async ({ attempt }) => Promise.reject(new TryAgain(`${seen.push(attempt)} failed`)),
    giveUp: async (_, error) => void seen.push((error as Error).message),
  });
  await drained();
  expect(seen).toEqual([1, 2, 3, '3 failed']);
  const waits = Array.from({ length: 50 }, () => backoff(1000, 3));
  expect([new Set(waits).size, waits.every((ms) => ms >= 2000 && ms <= 4000)]).toEqual([50, true]);
});

test('three pods run each of 500 jobs once', async () => {
  const keys = Array.from({ length: 500 }, (_, i) => `${i}`);
  const seen: string[] = [];
  for (let pod = 0; pod < 3; pod++) work({ run: async ({ key }) => void seen.push(key) });
  await enqueue(
    store.tables,
    keys.map((key) => job(key)),
  );
  await drained();
  expect(seen.sort()).toEqual(keys.sort());
});

test('a running job has its lease renewed, and a stopping pod hands it back without using a try', async () => {
  await add('x');
  const stop = work({ run: ({ signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject)) });
  const leaseEnd = async () => (await admin`select due from jobs where held`)[0].due.getTime();
  const first = await vi.waitFor(leaseEnd, 30_000);
  await vi.waitFor(async () => expect(await leaseEnd()).toBeGreaterThan(first), 30_000);
  await stop();
  expect(await take()).toMatchObject([{ attempt: 1 }]);
});
