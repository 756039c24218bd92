import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Checker } from '../../../perf/faults/checker.ts';
import { Crowd } from '../../../perf/faults/crowd.ts';
import { seededRandom } from '../../../perf/load/random.ts';
import { runningServer } from '../../../subsystems/postgres/embedded/cluster.ts';
import { ACCEPTED, EVENTUALLY } from '../support/acceptance.ts';
import { Client } from '../support/client.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';
import { TRANSPORTS } from '../support/deployment.ts';
import { call } from '../support/http.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { childrenOf, copyDatabase, createDataDir } from '../support/postgres.ts';
import { startProxy } from '../support/proxy.ts';
import { meridian, startRelay } from '../support/relay-process.ts';
import { EPHEMERAL, readyz, send } from './helpers.ts';

const QUIET = { MERIDIAN_CONSUMERS: 'none' };

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster.stop());

test('on SIGTERM a pod turns unready, answers what it took, and closes connections over the period', async () => {
  const pod = await cluster.addPod({ env: { MERIDIAN_DRAIN_SECONDS: '2' } });
  const community = await cluster.community();
  const writer = await community.connect(pod);
  const idle = await Promise.all(Array.from({ length: 9 }, () => community.connect(pod)));
  await send(writer, community.owner, 1);
  const events = Array.from({ length: 3 }, () => community.owner.sign());
  pod.database.hold();
  const answers = Promise.all(events.map((event) => writer.publish(event)));
  await writer.settle();

  const began = Date.now();
  const closings = idle.map(({ closed }) => closed.then(({ code }) => ({ code, after: Date.now() - began })));
  const stopped = pod.process.stop();
  await expect.poll(() => readyz(pod.port), EVENTUALLY).toBe('503 not ready: the pod is stopping');
  await expect(community.connect(pod)).rejects.toThrow('503');
  await Promise.race(closings);
  pod.database.release();

  expect(await answers, pod.process.output()).toEqual(events.map(() => ACCEPTED));
  const closed = await Promise.all(closings);
  expect(closed.map(({ code }) => code)).toEqual(idle.map(() => 1001));
  // None goes before its turn, however slow the machine.
  for (const [i, after] of closed
    .map(({ after }) => after)
    .sort((p, q) => p - q)
    .entries())
    expect(after).toBeGreaterThan(200 * (i + 1));
  expect(await stopped).toBe(0);
});

test('a pod that needs more memory than it may use turns new connections away, and says so', async () => {
  const pod = await cluster.addPod({ env: { ...QUIET, MERIDIAN_MEMORY_MB: '64' }, direct: true });
  await expect.poll(() => readyz(pod.port), { timeout: 15_000 }).toBe('503 not ready: the pod is short of memory');
  await expect((await cluster.community()).connect(pod)).rejects.toThrow('503');
  expect(pod.process.output()).toContain('MERIDIAN_MEMORY_MB');
  await pod.process.kill();
});

test('replacing the pods one by one, under load and behind a round-robin balancer, loses nothing', async () => {
  const options = { env: { ...QUIET, MERIDIAN_DRAIN_SECONDS: '0.5' }, direct: true };
  const pods = await cluster.addPods(3, options);
  let turn = 0;
  // It is told nothing: a client that it sends to a stopping pod is refused, and tries again.
  const balancer = await startProxy(() => pods[turn++ % pods.length].port);
  const checker = new Checker();
  const crowd = new Crowd(await cluster.community('members'), checker, seededRandom('rolling'), 3);
  onTestFinished(() => crowd.stop().then(balancer.close));
  await crowd.prepare(balancer);
  for (let i = 0; i < 6; i++) crowd.addWriter(balancer);
  for (let i = 0; i < 6; i++) crowd.addListener(balancer, `listener ${i}`, i < 3 ? 'everything' : 'channel');

  for (const pod of pods) {
    await crowd.listening();
    await crowd.progress([balancer], 12);
    expect(await pod.process.stop()).toBe(0);
    await pod.start();
    await crowd.audit(pods, 0, 15_000);
  }
  expect(checker.violations).toEqual([]);
  expect(checker.counts.subscriptions).toBeGreaterThanOrEqual(12);
  // An event that went in was answered: no writer was left in doubt.
  expect([...checker.writes.values()].filter(({ stored, acknowledged }) => stored && !acknowledged)).toEqual([]);
  await Promise.all(pods.map((pod) => pod.process.kill()));
});

describe('--pods', () => {
  test.each([
    [TRANSPORTS.at(-1), 'embedded', 'Redis'],
    ['ws', 'outside', 'Redis'],
    ['ws', 'embedded', 'no Redis'],
  ])(
    'on %s with an %s database and %s, they share a port, and one that dies is replaced',
    async (transport, database, bus) => {
      const folder = database === 'embedded' ? await createDataDir() : undefined;
      const host = folder ? 'localhost' : (await cluster.community()).host;
      const env = {
        ...(folder ? { MERIDIAN_DATA_DIR: folder } : cluster.env),
        REDIS_URL: bus === 'Redis' ? cluster.redis.url : undefined,
      };
      const relay = await startRelay(
        { ...env, ...QUIET, MERIDIAN_TRANSPORT: transport, MERIDIAN_DRAIN_SECONDS: '0' },
        { flags: ['--pods', '2'] },
      );
      onTestFinished(async () => {
        await relay.stop();
        if (folder) rmSync(folder, { recursive: true });
      });
      const pids = () => [...relay.output().matchAll(/"pid":(\d+).*The bus is up/g)].map(([, pid]) => Number(pid));
      await expect.poll(pids, EVENTUALLY).toHaveLength(2);
      expect(childrenOf(relay.pid)).toEqual(expect.arrayContaining(pids()));

      const clients = await Promise.all(Array.from({ length: 24 }, () => Client.connect(relay.port, { host })));
      await Promise.all(clients.map((client) => client.subscribe('live', { kinds: [1, EPHEMERAL] })));
      const key = newKey();
      const events = [await send(clients[0], key, 1), await send(clients[0], key, EPHEMERAL)];
      for (const client of clients) expect([await client.next('live'), await client.next('live')]).toEqual(events);

      process.kill(pids()[0], 'SIGKILL');
      await Promise.race(clients.map(({ closed }) => closed));
      await expect.poll(pids, EVENTUALLY).toHaveLength(3);
      const survivor = clients.find(({ socket }) => socket.readyState === socket.OPEN) as Client;
      expect(idsOf(await survivor.query({ kinds: [1] }))).toEqual([events[0].id]);

      expect(await relay.stop()).toBe(0);
      expect((await survivor.closed).code).toBe(1001);
      for (const pid of pids()) expect(() => process.kill(pid, 0)).toThrow('ESRCH');
      if (folder) expect(runningServer(join(folder, 'postgres'))).toBeUndefined();
    },
  );

  test('it needs a sensible count', async () => {
    expect((await meridian(['serve', '--pods', '0'], cluster.database.env)).status).toBe(2);
  });

  test('without Redis they share what is stored and who is present, and admit no other pod', async () => {
    const { env } = await copyDatabase();
    await meridian(['community', 'create', 'localhost', '--mode', 'open', '--owner', newKey().pubkey], env);
    const relay = await startRelay({ ...env, ...QUIET, MERIDIAN_TRANSPORT: 'ws' }, { flags: ['--pods', '2'] });
    onTestFinished(async () => void (await relay.stop()));
    // The supervisor hands connections to its pods in turn.
    const clients = [await Client.connect(relay.port), await Client.connect(relay.port)];
    const key = newKey();
    for (const [writer, reader] of [clients, clients.toReversed(), clients]) {
      const { id } = await send(writer, key, 1);
      expect(idsOf(await reader.query({ kinds: [1] }))).toContain(id);
    }
    await clients[0].auth(key);
    expect(await clients[0].publish(key.sign({ kind: 20_001, content: 'away' }))).toEqual(ACCEPTED);
    const body = [{ kinds: [20_001], authors: [key.pubkey] }];
    const presence = async () => (await call(relay.port, '/query', { host: 'localhost', body, as: key })).json;
    const onBoth = () => Promise.all([presence(), presence()]);
    await expect.poll(onBoth, EVENTUALLY).toMatchObject([[{ content: 'away' }], [{ content: 'away' }]]);
    for (const REDIS_URL of [undefined, cluster.redis.url]) {
      const other = await meridian(['serve'], { ...env, REDIS_URL });
      expect(other).toMatchObject({ status: 78, stderr: expect.stringContaining('set REDIS_URL') });
    }
  });
});

test('beside a pod without REDIS_URL no other starts, but its restart after kill -9 does', async () => {
  const env = { ...(await copyDatabase()).env, ...QUIET };
  const first = await startRelay(env);
  onTestFinished(async () => void (await first.kill()));
  for (const REDIS_URL of [undefined, cluster.redis.url]) {
    const second = await meridian(['serve'], { ...env, REDIS_URL });
    expect(second).toMatchObject({ status: 78, stderr: expect.stringContaining('set REDIS_URL') });
  }
  await first.kill();
  expect(await (await startRelay(env)).stop()).toBe(0);
});
