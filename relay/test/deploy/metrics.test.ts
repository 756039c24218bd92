import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Client } from '../support/client.ts';
import { eventually } from '../support/consumers.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { metrics } from '../support/metrics.ts';
import { copyDatabase } from '../support/postgres.ts';
import { startRedis } from '../support/redis.ts';
import { startRelay } from '../support/relay-process.ts';
import { publishAll } from '../support/search.ts';

let d: Deployment;
beforeAll(async () => {
  d = await deploy({ MERIDIAN_METRICS_PORT: '0' });
});
afterAll(() => d.stop());

const scrape = () => metrics(d.relay.output());

test('stages, outcomes and refusals count what clients did, and name no community', async () => {
  const { connect, call, host, owner } = await d.community();
  const client = await connect();
  await client.subscribe('live', { kinds: [1] });
  const before = await scrape();
  const notes = [owner.sign({ content: 'one' }), owner.sign({ content: 'two' })];
  for (const event of [...notes, notes[0], owner.sign({ kind: 21_000 }), { ...owner.sign(), content: 'forged' }])
    await client.publish(event);
  expect(await client.query({ kinds: [1] })).toHaveLength(2);
  await expect(client.query({ kinds: 'one' })).rejects.toThrow('invalid:');
  await expect(Client.connect(d.relay.port, { host: 'nobody.test' })).rejects.toThrow('404');
  await call('/info');

  const after = await scrape();
  const rises = Object.fromEntries(Object.entries(after).map(([name, value]) => [name, value - (before[name] ?? 0)]));
  expect(rises).toMatchObject({
    'meridian_events_total{outcome="stored"}': 2,
    'meridian_events_total{outcome="unchanged"}': 1,
    'meridian_events_total{outcome="ephemeral"}': 1,
    'meridian_stage_events_total{stage="verify"}': 5,
    'meridian_stage_events_total{stage="commit"}': 3,
    'meridian_stage_events_total{stage="query"}': 2,
    'meridian_stage_seconds_count{stage="commit"}': 3,
    'meridian_stage_seconds_bucket{stage="commit",le="+Inf"}': 3,
    'meridian_refusals_total{frame="OK",reason="invalid"}': 1,
    'meridian_refusals_total{frame="CLOSED",reason="invalid"}': 1,
    'meridian_upgrades_total{status="404"}': 1,
    'meridian_http_responses_total{route="/info",status="200"}': 1,
    meridian_errors_total: 0,
  });
  expect(rises['meridian_stage_events_total{stage="fanout"}']).toBeGreaterThanOrEqual(3);
  expect(rises.meridian_sent_bytes_total).toBeGreaterThan(2 * JSON.stringify(notes).length);
  expect(after).toMatchObject({ meridian_connections: 1, meridian_subscriptions: 1, meridian_ready: 1 });
  expect(Object.keys(after).join()).not.toContain(host);
});

test('a commit that waits shows in its queue', async () => {
  const { connect, id, owner } = await d.community();
  const [client, note] = [await connect(), owner.sign()];
  const depth = async () => (await scrape())['meridian_queue_depth{queue="commit"}'];
  await d.database.admin.begin(async (sql) => {
    await sql`select claim(${id}, null)`;
    client.send('EVENT', note);
    await eventually(async () => expect(await depth()).toBe(1));
  });
  await client.ok(note.id);
  expect(await depth()).toBe(0);
});

test('a reader that stops shows in the outboxes, and in the lane that closes it', async () => {
  const { connect, owner } = await d.community();
  const [writer, slow] = [await connect(), await connect()];
  for (let i = 0; i < 40; i++) await slow.subscribe(`bulk ${i}`, { kinds: [1] });
  slow.socket.pause();
  // Each is 4 MB for the reader.
  const bulk = (...numbers: number[]) => numbers.map((n) => owner.sign({ content: String(n).repeat(100_000) }));
  await publishAll(writer, bulk(1, 2, 3));
  await eventually(async () => expect((await scrape()).meridian_outbox_bytes).toBeGreaterThan(2 ** 20));
  await publishAll(writer, bulk(4, 5, 6, 7, 8, 9));
  await eventually(async () => expect((await scrape())['meridian_slow_reader_total{lane="stored"}']).toBe(1));
});

test('with --pods, one port shows the sum over the pods, and the database once', async () => {
  const [{ env }, redis] = await Promise.all([copyDatabase(), startRedis()]);
  const settings = { REDIS_URL: redis.url, MERIDIAN_METRICS_PORT: '0', MERIDIAN_MEMORY_MB: '2000' };
  const relay = await startRelay({ ...env, ...settings }, { flags: ['--pods', '2'] });
  onTestFinished(async () => void (await relay.stop().then(redis.kill)));
  expect(await metrics(relay.output())).toMatchObject({
    meridian_memory_limit_bytes: 2000 * 2 ** 20,
    meridian_ready: 1,
    meridian_bus_up: 1,
    meridian_database_up: 1,
  });
});
