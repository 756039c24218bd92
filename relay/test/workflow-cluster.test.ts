import { randomInt } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { tagValue } from '../../schema/event.ts';
import { type Deployment, deploy } from './support/deployment.ts';
import { startEndpoint } from './support/endpoint.ts';
import { startRedis, type TestRedis } from './support/redis.ts';
import { type RelayProcess, startRelay } from './support/relay-process.ts';
import { eventually, LOOPBACK, ON_MESSAGE, room, say, yamlOf } from './support/workflows.ts';

let redis: TestRedis;
let d: Deployment;
/** The clients' pod is `d.relay`. These two are the ones that die. */
let pods: RelayProcess[];
const start = () => startRelay(d.env);

beforeAll(async () => {
  redis = await startRedis();
  d = await deploy({ ...LOOPBACK, REDIS_URL: redis.url, MERIDIAN_DRAIN_SECONDS: '0', MERIDIAN_CONSUMERS: 'workflows' });
  pods = await Promise.all([start(), start()]);
});
afterAll(async () => {
  await Promise.all([d.stop(), ...pods.map((pod) => pod.kill())]);
  await redis.kill();
});

test('a schedule, with three pods and two communities, fires once a tick for each community', async () => {
  const source = yamlOf({ on: 'schedule', cron: '* * * * * *' }, [say('{{trigger.timestamp}}')]);
  const rehearse = async () => {
    const r = await room(d);
    await r.define(source, r.admin, 'same-id');
    await eventually(async () => expect((await r.events(9)).length).toBeGreaterThanOrEqual(3));
    await r.define(`${source}enabled: false\n`, r.admin, 'same-id');
    await eventually(async () =>
      expect(await d.database.admin`select from jobs where community = ${r.id}`).toHaveLength(0),
    );
    const ticks = await r.said();
    expect([new Set(ticks).size, (await r.runs('same-id')).length]).toEqual([ticks.length, ticks.length]);
  };
  await Promise.all([rehearse(), rehearse()]);
});

test('with pods killed at random steps, runs finish, messages are posted once, and webhooks keep their keys', async () => {
  const [RUNS, ROUNDS] = [10, 3];
  const sql = d.database.admin;
  const r = await room(d);
  let fuse = 0;
  let blow = () => {};
  const server = await startEndpoint((response) => (--fuse === 0 ? blow() : response.end()));
  const call = (step: string) => ({
    action: 'call_webhook',
    url: `${server.url}/{{trigger.text}}/${step}`,
    timeout_secs: 300,
  });
  const says = (step: string) => say(`{{trigger.text}} ${step}`);
  const steps = [
    says('a'),
    call('1'),
    says('b'),
    { action: 'delay', duration: '1h' },
    call('2'),
    { action: 'send_dm', to: r.member.pubkey, text: '{{trigger.text}} c' },
    call('3'),
    says('d'),
  ];
  const { id } = await r.define(yamlOf(ON_MESSAGE, steps));
  await Promise.all(Array.from({ length: RUNS }, (_, i) => r.post(`${i}`)));
  // From here on only the pods that are killed can take the runs.
  await d.relay.stop();
  // The dead pods' leases end, without the wait.
  const lapse = () => sql.batch([sql`update jobs set due = now() where held`, sql`update leases set expires = now()`]);
  await lapse();

  let interrupted = 0;
  for (let round = 0; round < ROUNDS; round++) {
    // Each round ends in some webhook's call, while the other runs are at whatever steps they have reached.
    fuse = randomInt(1, 9);
    let blown = false;
    blow = () => {
      blown = true;
      for (const pod of pods) void pod.kill();
    };
    await eventually(async () => {
      await r.pass(1);
      expect(
        blown || (await sql`select from workflow_runs where community = ${r.id} and ended > 0`).length === RUNS,
      ).toBe(true);
    });
    if (!blown) break;
    await Promise.all(pods.map((pod) => pod.exited));
    interrupted += (await sql`select from jobs where held`).length;
    // The last leases are left to run out by themselves.
    if (round < ROUNDS - 1) await lapse();
    fuse = 0;
    pods = await Promise.all([start(), start()]);
  }
  fuse = 0;
  const completed = async () => {
    await r.pass(1);
    return (await sql`select from workflow_runs where community = ${r.id} and status = 'completed'`).length;
  };
  await expect.poll(completed, { timeout: 60_000, interval: 400 }).toBe(RUNS);
  await r.settled();

  const client = await r.connect(r.member, { port: pods[0].port });
  const numbers = Array.from({ length: RUNS }, (_, i) => i);
  const posted = await client.query({ kinds: [9], authors: [r.self] });
  expect(posted.map(({ content }) => content).sort()).toEqual(
    numbers.flatMap((i) => [...'abcd'].map((s) => `${i} ${s}`)).sort(),
  );
  const endings = await client.query({ kinds: [46005, 46006, 46007], '#d': [id] });
  expect([endings.length, new Set(endings.map((event) => tagValue(event, 'run'))).size]).toEqual([RUNS, RUNS]);
  const calls = server.received.map(({ url, headers }) => [url, headers['idempotency-key']]);
  const distinct = (of: (call: unknown[]) => unknown) => new Set(calls.map(of)).size;
  expect([distinct(([url]) => url), distinct(([, key]) => key), distinct(String)]).toEqual(Array(3).fill(3 * RUNS));
  expect(calls.length).toBeGreaterThan(3 * RUNS);
  expect(interrupted).toBeGreaterThan(0);
}, 180_000);
