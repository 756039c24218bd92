import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type Deployment, deploy } from '../support/deployment.ts';
import { startRedis, type TestRedis } from '../support/redis.ts';
import { type RelayProcess, startRelay } from '../support/relay-process.ts';
import { createBucket, S3_START_MS } from '../support/s3.ts';
import { SEALED } from '../workspace/team.ts';
import { forge, SOON } from './forge.ts';

let bucket: Awaited<ReturnType<typeof createBucket>>;
let redis: TestRedis;
let deployment: Deployment;
let second: RelayProcess;
const dataDir = mkdtempSync(join(tmpdir(), 'meridian-data-'));

/** Sees the bytes that pods send to S3. It may hold them back, or throw to cut the connection. */
let intercept: ((text: string) => unknown) | undefined;
const proxy = createServer(async (client) => {
  const server = connect(Number(new URL(bucket.settings.endpoint).port), '127.0.0.1');
  server.on('error', () => client.destroy()).pipe(client);
  try {
    for await (const chunk of client) {
      await intercept?.(chunk.toString('latin1', 0, 200));
      server.write(chunk);
    }
  } catch {}
  server.destroy();
});

/** Resolves when a pod has stored its pack and is about to store its manifest, with the function that lets it. */
const holdManifest = () =>
  new Promise<() => void>((held) => {
    intercept = (text) => {
      if (!/^PUT \S+\.json/.test(text)) return undefined;
      intercept = undefined;
      return new Promise<void>((release) => held(release));
    };
  });

const startPod = (env = {}) => startRelay({ ...deployment.env, MERIDIAN_DATA_DIR: dataDir, ...env });
const objectsOf = async ({ id }: { id: number }) => (await bucket.keys()).filter((key) => key.startsWith(`${id}-`));

beforeAll(async () => {
  [bucket, redis] = await Promise.all([createBucket(), startRedis(), once(proxy.listen(0, '127.0.0.1'), 'listening')]);
  const endpoint = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  deployment = await deploy({
    ...bucket.env,
    MERIDIAN_S3_ENDPOINT: endpoint,
    REDIS_URL: redis.url,
    MERIDIAN_DRAIN_SECONDS: '0',
    MERIDIAN_CONSUMERS: 'none',
  });
  second = await startPod({ MERIDIAN_GIT_CACHE_MB: '1' });
}, S3_START_MS);
afterEach(() => {
  intercept = undefined;
});
afterAll(async () => {
  await Promise.all([deployment.stop(), second.stop()]);
  await redis.kill();
  proxy.close();
  rmSync(dataDir, { recursive: true, force: true });
});

const twoPods = () => forge(deployment, 'members', [deployment.relay.port, second.port]);

test('a push through one pod is cloned through another, whose cache is empty and too small', async () => {
  const { ann, bob, announce, init, clone } = await twoPods();
  const { urls } = await announce(ann, 'app');
  const work = await init();
  await work.commit(3 * 1024 * 1024);
  await work.git(['push', urls[0], 'main'], { as: ann });
  const tip = await work.commit();
  await work.git(['push', urls[0], 'main'], { as: ann });
  for (const copy of await Promise.all([clone(urls[1], bob), clone(urls[1], ann)]))
    expect(await copy.git(['rev-parse', 'HEAD'])).toBe(tip);
});

test('of racing pushes to one branch exactly one wins, and those to different branches all land', async () => {
  const { ann, announce, init, clone, refs } = await twoPods();
  const { urls } = await announce(ann, 'app');
  const work = await init();
  const base = await work.commit();
  await work.git(['push', urls[0], 'main'], { as: ann });
  const tips: string[] = [];
  for (let i = 0; i < 18; i++) tips.push(await work.git(['commit-tree', '-p', base, '-m', `${i}`, `${base}^{tree}`]));
  const push = (i: number, branch: string) =>
    work.attempt(['push', urls[i % 2], `${tips[i]}:refs/heads/${branch}`], { as: ann });

  // The first has been judged on the old tip, so only the swap can stop it.
  const held = holdManifest();
  const slow = push(0, 'main');
  const release = await held;
  const racers = await Promise.all([1, 3, 5].map((i) => push(i, 'main')));
  release();
  expect(await slow).toMatchObject({ ok: false, errors: expect.stringContaining('the ref has moved') });
  expect(racers.filter(({ ok }) => ok)).toHaveLength(1);
  const expected = { 'refs/heads/main': tips[1 + 2 * racers.findIndex(({ ok }) => ok)] };

  // Enough of them that a compaction joins the race.
  const others = Array.from({ length: 12 }, (_, i) => i + 6);
  for (const { ok, errors } of await Promise.all(others.map((i) => push(i, `b${i}`)))) expect(ok, errors).toBe(true);
  for (const i of others) expected[`refs/heads/b${i}`] = tips[i];
  for (const url of urls) expect(await refs(url, ann)).toEqual(expected);
  const [state] = await ann.client.query({ kinds: [30_618] });
  expect(Object.fromEntries(state.tags)).toMatchObject(expected);
  await clone(urls[1], ann, '--mirror');
});

test('a member removed during a push cannot finish it, nor read on another pod', async () => {
  const { ann, bob, announce, init, refs, outside } = await twoPods();
  await ann.create('dev', SEALED, bob);
  const { urls } = await announce(ann, 'app', ['h', 'dev']);
  const work = await init();
  await work.commit();
  const held = holdManifest();
  const pushing = work.refusal(['push', urls[1], 'main'], { as: bob });
  const release = await held;
  await ann.postIn('dev', 9001, ['p', bob.pubkey]);
  release();
  expect(await pushing).toContain('restricted');
  expect(await outside.refusal(['ls-remote', urls[1]], { as: bob })).toContain('there is no such repository');
  expect(await refs(urls[1], ann)).toEqual({});
});

test('a pod killed in a push leaves the old state, and what it wrote is swept', async () => {
  const doomed = await startPod();
  onTestFinished(async () => void (await doomed.kill()));
  const { ann, community, announce, init, clone, sweep } = await forge(deployment, 'members', [
    second.port,
    doomed.port,
  ]);
  const { urls } = await announce(ann, 'app');
  const work = await init();
  const old = await work.commit();
  await work.git(['push', urls[1], 'main'], { as: ann });
  const before = await objectsOf(community);
  const tip = await work.commit();
  const held = holdManifest();
  const pushing = work.refusal(['push', urls[1], 'main'], { as: ann });
  await held;
  await doomed.kill();
  await pushing;
  expect(await (await clone(urls[0], ann)).git(['rev-parse', 'HEAD'])).toBe(old);
  expect(await objectsOf(community)).toHaveLength(before.length + 2);
  await sweep();
  expect(await objectsOf(community)).toEqual(before);
  await work.git(['push', urls[0], 'main'], { as: ann });
  expect(await (await clone(urls[0], ann)).git(['rev-parse', 'HEAD'])).toBe(tip);
});

test('with the store down, a push and a cold clone say so, and nothing is left', async () => {
  const { ann, community, announce, init, refs, outside } = await twoPods();
  const { urls } = await announce(ann, 'app');
  const work = await init();
  const old = await work.commit();
  await work.git(['push', urls[0], 'main'], { as: ann });
  await refs(urls[0], ann);
  const before = await objectsOf(community);
  await work.commit();
  for (const failing of [/^PUT \S+\.json/, /^/]) {
    intercept = (text) => failing.test(text) && Promise.reject(new Error('down'));
    expect(await work.refusal(['push', urls[0], 'main'], { as: ann })).toContain('the object store is unavailable');
    if (failing.source !== '^') await expect.poll(() => objectsOf(community), SOON).toEqual(before);
  }
  expect(await outside.refusal(['clone', urls[1]], { as: ann })).toContain('the object store is unavailable');
  intercept = undefined;
  expect(await refs(urls[1], ann)).toEqual({ 'refs/heads/main': old });
  expect(await objectsOf(community)).toEqual(before);
});
