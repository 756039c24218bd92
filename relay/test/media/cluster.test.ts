import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { EVENTUALLY, reason } from '../support/acceptance.ts';
import { type Deployment, deploy, TRANSPORTS } from '../support/deployment.ts';
import { startRedis, type TestRedis } from '../support/redis.ts';
import { type Env, startRelay } from '../support/relay-process.ts';
import { createBucket, S3_START_MS } from '../support/s3.ts';
import { CLOSED_TO_OTHERS, team } from '../workspace/team.ts';
import { blossom, someBytes } from './blossom.ts';

let bucket: Awaited<ReturnType<typeof createBucket>>;
let redis: TestRedis;
let deployment: Deployment;

beforeAll(async () => {
  [bucket, redis] = await Promise.all([createBucket(), startRedis()]);
  deployment = await deploy({
    ...bucket.env,
    REDIS_URL: redis.url,
    MERIDIAN_DRAIN_SECONDS: '0',
    MERIDIAN_CONSUMERS: 'none',
  });
}, S3_START_MS);
afterAll(async () => {
  await deployment.stop();
  await redis.kill();
});

async function otherPod(env: Env) {
  const pod = await startRelay({ ...deployment.env, ...env });
  onTestFinished(async () => void (await pod.stop()));
  return pod;
}

const keysOf = async ({ id }) => (await bucket.keys()).filter((key) => key.startsWith(`${id}-`));

test('what one pod takes another serves, and a removal holds there at once with the bus down', async () => {
  const { community, ann, bob } = await team(deployment);
  const pod = await otherPod({ MERIDIAN_TRANSPORT: 'ws' });
  const [here, there] = [deployment.relay, pod].map(({ port }) => blossom(port, community));
  await ann.create('secret', CLOSED_TO_OTHERS, bob);
  const { url, bytes } = await here.upload(ann.key, someBytes(6 * 2 ** 20));
  await ann.post(9, [['h', 'secret']], url);
  expect((await there.get(url, bob.key)).body.equals(bytes)).toBe(true);
  expect(await here.get(url, bob.key, { range: 'bytes=10-19' })).toMatchObject({
    status: 206,
    body: bytes.subarray(10, 20),
  });

  redis.freeze();
  onTestFinished(() => void redis.thaw());
  for (const [kind, status] of [
    [9001, 404],
    [9000, 200],
    [9001, 404],
  ]) {
    await ann.postIn('secret', kind, ['p', bob.pubkey]);
    expect((await there.get(url, bob.key)).status).toBe(status);
  }
  expect((await there.remove(ann.key, bytes)).status).toBe(204);
  await expect.poll(() => keysOf(community), EVENTUALLY).toEqual([]);
});

test('with a public endpoint, a reader is sent to the store, and a purge empties the bucket', async () => {
  const { community, ann, bob } = await team(deployment);
  const api = blossom((await otherPod({ MERIDIAN_S3_PUBLIC_ENDPOINT: bucket.settings.endpoint })).port, community);
  const { path, bytes, sha256 } = await api.upload(ann.key, someBytes(), { 'content-type': 'text/html' });
  expect(await api.statuses(path, bob.key, undefined)).toEqual([404, 401]);
  const { status, headers } = await api.get(path, ann.key);
  expect([status, headers['cache-control']]).toEqual([307, 'no-store']);
  expect(headers.location).toMatch(new RegExp(`${sha256}.*X-Amz-Expires=300`));
  const direct = await fetch(headers.location as string, { headers: { range: 'bytes=1-' } });
  expect([direct.status, direct.headers.get('content-disposition')]).toEqual([206, 'attachment']);
  expect(Buffer.from(await direct.arrayBuffer())).toEqual(bytes.subarray(1));

  expect(await keysOf(community)).toHaveLength(1);
  expect((await deployment.meridian(['community', 'delete', community.host, '--now'])).status).toBe(0);
  expect(await keysOf(community)).toEqual([]);
});

test.each(TRANSPORTS)('on %s, a store that fails is a 503 and leaves nothing half-written', async (transport) => {
  // Stands between the pod and the store, and cuts each connection once it has carried this many bytes.
  let allowance = Number.POSITIVE_INFINITY;
  const proxy = createServer((client: Socket) => {
    const store = connect(Number(new URL(bucket.settings.endpoint).port), '127.0.0.1');
    const cut = () => [client, store].map((socket) => socket.destroy());
    for (const socket of [client, store]) socket.on('error', cut).on('close', cut);
    client
      .on('data', () => client.bytesRead > allowance && cut())
      .pipe(store)
      .pipe(client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const endpoint = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const pod = await otherPod({ MERIDIAN_S3_ENDPOINT: endpoint, MERIDIAN_TRANSPORT: transport });
  const community = await deployment.community();
  const [api, key, bytes] = [blossom(pod.port, community), community.owner, someBytes(6 * 2 ** 20)];
  const { path } = await api.upload(key);

  const down = { status: 503, reason: reason('error', 'object store is unavailable') };
  for (allowance of [2 ** 20, 0]) expect(await api.put(key, bytes)).toMatchObject(down);
  expect(await api.get(path, key)).toMatchObject(down);
  expect((await api.list(key)).json).toHaveLength(1);
  expect(await keysOf(community)).toHaveLength(1);
  expect(pod.output()).toContain('The object store failed');

  allowance = Number.POSITIVE_INFINITY;
  expect((await api.get((await api.upload(key, bytes)).url)).body.equals(bytes)).toBe(true);
});

test('a cluster without a bucket says that media is off', async () => {
  const pod = await otherPod({ MERIDIAN_S3_BUCKET: '', MERIDIAN_S3_ENDPOINT: '' });
  const community = await deployment.community();
  expect(await blossom(pod.port, community).put(community.owner, someBytes())).toMatchObject({
    status: 501,
    reason: reason('unsupported', 'MERIDIAN_S3_BUCKET'),
  });
});
