import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { Client } from '../support/client.ts';
import { MOVABLE_CLOCK, moveClock } from '../support/clock.ts';
import { type Cluster, startCluster, type TestPod } from '../support/cluster.ts';
import { newKey } from '../support/keys.ts';
import { meridian } from '../support/relay-process.ts';
import { PATIENT } from './support.ts';

let cluster: Cluster;
let pods: TestPod[];

beforeAll(async () => {
  cluster = await startCluster();
  pods = await cluster.addPods(2, { env: { ...MOVABLE_CLOCK, MERIDIAN_TRUSTED_PROXIES: '127.0.0.1' } });
}, 90_000);
afterAll(() => cluster.stop());

async function from({ host }, pod: TestPod, address: string) {
  const client = await Client.connect(pod.process.port, { host, headers: { 'x-forwarded-for': address } });
  onTestFinished(() => client.close());
  return client;
}

const askTop = async (c, as = c.owner) =>
  (await c.call(pods[0], '/', { as, body: { method: 'gettop', params: [] } })).json;

test('an admin sees the sum of all pods, and nothing private, repeated or from another community', async () => {
  const [c, other] = await Promise.all([cluster.community(), cluster.community()]);
  const [spammer, quiet, secretive] = [newKey(), newKey(), newKey()];
  const [first, second, third] = await Promise.all([
    from(c, pods[0], '2001:db8:0:1::1'),
    from(c, pods[1], '2001:db8:0:1::2'),
    from(c, pods[1], '192.0.2.7'),
  ]);
  const repeated = spammer.sign();
  for (const event of [repeated, repeated, spammer.sign()]) await first.publish(event);
  await second.publish(spammer.sign());
  await third.publish(quiet.sign({ kind: 7 }));
  await (await from(other, pods[0], '192.0.2.8')).publish(quiet.sign());
  const hidden = await from(c, pods[0], '192.0.2.9');
  await hidden.auth(secretive);
  for (const [kind, ...tags] of [
    [9007, ['h', 'g'], ['private']],
    [9, ['h', 'g']],
    [4, ['p', quiet.pubkey]],
  ])
    expect(await hidden.publish(secretive.sign({ kind, tags }))).toMatchObject({ ok: true });

  const top = {
    writers: [
      { pubkey: spammer.pubkey, events: 3, address: '2001:db8:0:1::/64', banned: false },
      { pubkey: quiet.pubkey, events: 1, address: '192.0.2.7', banned: false },
    ],
    kinds: [
      { kind: 1, events: 3 },
      { kind: 7, events: 1 },
    ],
    addresses: [
      { address: '2001:db8:0:1::/64', events: 3 },
      { address: '192.0.2.7', events: 1 },
    ],
    partial: false,
  };
  await expect.poll(() => askTop(c), PATIENT).toEqual({ result: top });
  expect((await askTop(c, quiet)).error).toMatch(/^restricted/);
  expect((await c.call(pods[0], `/usage/top?community=${c.id}`)).status).toBe(404);
  const env = { ...cluster.env, MERIDIAN_PORT: String(pods[1].port) };
  expect(JSON.parse((await meridian(['top', '--host', c.host, '--json'], env)).stdout)).toEqual(top);
});

test('without the shared state it says that its counts are partial, and after an hour they are gone', async () => {
  const c = await cluster.community();
  await (await from(c, pods[0], '192.0.2.7')).publish(newKey().sign());
  await cluster.redis.kill();
  await expect
    .poll(async () => (await askTop(c)).result, PATIENT)
    .toMatchObject({ partial: true, addresses: [{ events: 1 }] });
  moveClock(pods[0].process.pid, 'ahead');
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_600_000, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  await expect.poll(() => askTop(c), PATIENT).toMatchObject({ result: { writers: [], addresses: [] } });
});
