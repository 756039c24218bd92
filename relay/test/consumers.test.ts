import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { seededRandom } from '../../perf/load/random.ts';
import { createSigner, throwawayKey } from '../../perf/load/signer.ts';
import { serializeEvent } from '../../schema/event.ts';
import { BATCH_SIZE } from '../../subsystems/audit/consumer.ts';
import { caughtUp, eventually, manage, startOnly } from './support/consumers.ts';
import { type Deployment, deploy } from './support/deployment.ts';
import { metrics } from './support/metrics.ts';
import { acceptSchema, copyDatabase } from './support/postgres.ts';
import { meridian } from './support/relay-process.ts';
import { indexed, publishAll } from './support/search.ts';

const DAY = { MERIDIAN_AUDIT_SECONDS: '86400' };

let d: Deployment;
beforeAll(async () => {
  d = await deploy({ MERIDIAN_CONSUMERS: 'none', MERIDIAN_METRICS_PORT: '0' });
});
afterAll(() => d.stop());

test('a stopped consumer shows its lag everywhere, and catches up in a process of its own', async () => {
  const c = await d.community('members');
  await (await c.connect(c.owner)).publish(c.owner.sign());
  expect((await c.call('/lag')).status).toBe(401);
  const lagOf = async () => (await c.call('/lag', { as: c.owner })).json.audit;
  const lag = await lagOf();
  expect(lag).toEqual({ state: 'stopped', lag_seconds: expect.any(Number) });
  expect(lag.lag_seconds).toBeGreaterThan(0);
  const [{ seq }] = await d.database.admin`select seq::float8 from heads where community = ${c.id}`;
  const before = await metrics(d.relay.output());
  expect(before['meridian_consumer_lag_seconds{consumer="audit"}']).toBeGreaterThan(0);
  expect(before).toMatchObject({ 'meridian_consumer_cursor_seq{consumer="audit"}': 0, meridian_ingest_watermark: seq });

  const runner = await startOnly('audit', { ...d.env, ...DAY });
  onTestFinished(async () => void (await runner.kill()));
  await eventually(async () => expect(await lagOf()).toEqual({ state: 'live', lag_seconds: 0 }));
  expect(await metrics(runner.output())).toMatchObject({
    'meridian_consumer_lag_seconds{consumer="audit"}': 0,
    'meridian_consumer_cursor_seq{consumer="audit"}': seq,
    'meridian_consumer_backfill_total{consumer="audit"}': 3,
  });
  const { stdout } = await d.meridian(['consumer', 'list', '--host', c.host]);
  expect(stdout).toMatch(new RegExp(`^audit +live +0 s +${seq} +${seq} +0 +0 +\\S+:${runner.pid}:`, 'm'));
  expect(await runner.stop()).toBe(0);
  expect((await d.store.cursors.progress(['audit'], null))[0].state).toBe('stopped');
});

test('a candidate that the index still has and the relay does not show is counted', async () => {
  const c = await d.community();
  const client = await c.connect(c.owner);
  const [kept, gone] = ['word kept', 'word gone'].map((content) => c.owner.sign({ content }));
  await publishAll(client, [kept, gone]);
  await indexed(d, c.id);
  await client.publish(c.owner.sign({ kind: 5, tags: [['e', gone.id]] }));
  const rejected = async () =>
    (await metrics(d.relay.output()))['meridian_candidates_rejected_total{consumer="search"}'];
  expect(await rejected()).toBe(0);
  expect(await client.query({ search: 'word' })).toEqual([kept]);
  expect(await rejected()).toBe(1);
});

test('an unknown consumer is refused by name', async () => {
  const [flag, setting] = await Promise.all([
    d.meridian(['serve', '--only', 'audti']),
    meridian(['serve'], { ...(await copyDatabase()).env, MERIDIAN_CONSUMERS: 'audti' }),
  ]);
  expect(flag).toMatchObject({ status: 2, stderr: expect.stringContaining('no consumer named "audti"') });
  expect(setting).toMatchObject({ status: 78, stderr: expect.stringContaining('no consumer named "audti"') });
});

test('killed at random points, with two processes competing, consumers end as one clean run does', {
  timeout: 120_000,
}, async () => {
  const { admin } = d.database;
  const names = ['audit', 'search'];
  const [sign, author, random] = [createSigner('kills'), throwawayKey('kills'), seededRandom('kills')];
  // Three batches of the audit chain, in each community.
  const lines = Array.from({ length: 2 * BATCH_SIZE + 200 }, (_, i) =>
    serializeEvent(
      sign(author, { kind: i % 50 ? 1 : 0, created_at: 1e9 + i, tags: [], content: `word${i % 97} ${i}` }),
    ),
  );
  const communities = [await d.community(), await d.community()];
  for (const { host } of communities)
    expect((await d.meridian(['import', '--host', host], lines.join('\n'))).status).toBe(0);

  const tables = (await admin`select name from consumer_tables where consumer in ${admin(names)}`).map(
    ({ name }) => name,
  );
  const finish = () => Promise.all(names.flatMap((name) => communities.map(({ id }) => caughtUp(d, name, id))));
  const state = () =>
    Promise.all(
      [...tables, 'cursors'].map(async (table) => {
        const [{ rows, digest }] = await admin`
          select count(*)::int as rows, md5(string_agg(line, '' order by line)) as digest
          -- Search numbers its parts from a sequence, and takes its time over what was erased.
          from ${admin(table)} t, cast(to_jsonb(t) - '{id,part,erased,stale}'::text[] as text) line
          where community in ${admin(communities.map(({ id }) => id))}`;
        return { table, rows, digest };
      }),
    );
  const start = () => startOnly(names.join(), { ...d.env, ...DAY });

  const clean = await start();
  await finish().finally(clean.stop);
  const expected = await state();
  expect(expected.find(({ table }) => table === 'audit_entries')?.rows).toBe(6);

  // Each audit entry waits for the test to let it in, so that there is work left at every kill.
  await admin.unsafe(`
    truncate ${tables.join()}, cursors, audit_unsigned;
    create table allowance as select 0 as entries;
    create function wait_for_allowance() returns trigger language plpgsql security definer as $$ begin
      while (select count(*) from audit_entries) >= (select entries from allowance) loop perform pg_sleep(0.02); end loop;
      perform pg_sleep(random() / 20);
      return new;
    end $$;
    create trigger waits after insert on audit_entries for each row execute function wait_for_allowance()`);
  await acceptSchema(d.database);
  const runners = await Promise.all([start(), start()]);
  onTestFinished(async () => void (await Promise.all(runners.map((runner) => runner.kill()))));
  for (let round = 1; round <= 3; round++) {
    const holder = await eventually(async () => {
      const [lease] = await admin`select holder from leases where consumer = 'audit' and expires > now()`;
      const index = runners.findIndex(({ pid }) => lease?.holder.includes(`:${pid}:`));
      expect(index).toBeGreaterThanOrEqual(0);
      return index;
    });
    await admin`update allowance set entries = ${2 * round - 1}`;
    await sleep(random(150));
    await runners[holder].kill();
    // This spares the wait for the dead one's leases, and takes the living one's from under it.
    await admin`update leases set expires = now(), holder = ''`;
    runners[holder] = await start();
  }
  expect((await d.store.cursors.progress(['audit'], null))[0].behind).toBeGreaterThan(0);
  await admin`update allowance set entries = 1000`;
  await finish();
  expect(await state()).toEqual(expected);
  expect((await manage(communities[0], 'verifyaudit')).result).toMatchObject({ status: 'valid', through: 3 });
});
