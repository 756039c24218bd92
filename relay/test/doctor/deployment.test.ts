import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { PURPOSES } from '../../../schema/sealed.ts';
import { seal } from '../../runtime/seal.ts';
import { blossom } from '../media/blossom.ts';
import { caughtUp, eventually } from '../support/consumers.ts';
import { type Deployment, deploy, type TestCommunity } from '../support/deployment.ts';
import {
  adminUrl,
  createDatabase,
  createDataDir,
  freePort,
  startPostgres,
  type TestPostgres,
} from '../support/postgres.ts';
import { startRedis, type TestRedis } from '../support/redis.ts';
import { MAIN, meridian } from '../support/relay-process.ts';
import { createBucket, S3_START_MS } from '../support/s3.ts';
import { doctor } from './support.ts';

let d: Deployment;
let redis: TestRedis;
let durable: TestPostgres;
let community: TestCommunity;
let env: Record<string, string>;

beforeAll(async () => {
  const bucket = await createBucket();
  // The shared server does not wait for the disk.
  [redis, durable] = await Promise.all([startRedis(), startPostgres()]);
  d = await deploy(
    { ...bucket.env, REDIS_URL: redis.url, MERIDIAN_RATE_LIMITS: 'on', MERIDIAN_DRAIN_SECONDS: '0' },
    await durable.createDatabase(),
  );
  env = d.env;
  community = await d.community();
  await blossom(d.relay.port, community).upload(community.owner);
  await caughtUp(d, 'audit', community.id);
}, S3_START_MS);
afterAll(async () => {
  await d.stop();
  await Promise.all([redis.kill(), durable.destroy()]);
});

const newSecret = () => randomBytes(32).toString('hex');
const skewed = (ms: number) => ({
  NODE_OPTIONS: `--import=data:text/javascript,Date.now=(n=>()=>n()+${ms})(Date.now)`,
});

/** A database that no relay uses, with one community, so that whatever changes in it is the test's doing. */
async function idle(server?: Parameters<typeof createDatabase>[0]) {
  const { env: own, admin } = await createDatabase(server);
  const env = { ...own, MERIDIAN_DATA_DIR: d.env.MERIDIAN_DATA_DIR };
  const made = await meridian(['community', 'create', 'idle.test', '--owner', community.owner.pubkey], env);
  expect(made.status).toBe(0);
  return { env, admin, role: new URL(env.DATABASE_URL).username };
}

test('a sound cluster passes each check', async () => {
  const report = await eventually(async () => {
    const report = await doctor(env);
    // The limit on files is the machine's.
    expect(
      [...report.with('warn'), ...report.with('fail')].filter((check) => check !== 'files'),
      report.stdout,
    ).toEqual([]);
    return report;
  });
  expect(
    report
      .with('pass')
      .filter((check) => check !== 'files')
      .join(' '),
  ).toBe('settings database durability clock migrations roles secret watermark consumers bus objects usage');
  expect(report.of('bus')).toContain('listen on it: 1');
});

test('settings: each bad value is named and not quoted, and nothing else passes unseen', async () => {
  const [bad, odd] = await Promise.all([
    doctor({ ...env, MERIDIAN_SECRET: 'hunter2', MERIDIAN_PORT: 'x' }),
    doctor({ ...env, MERIDIAN_CONSUMERS: 'serach' }),
  ]);
  expect(bad.of('settings')).toMatch(/^fail MERIDIAN_PORT must.*\nfail MERIDIAN_SECRET must/);
  expect(bad.with('pass').filter((check) => check !== 'files')).toEqual([]);
  expect(odd.of('settings')).toMatch(/^fail There is no consumer named "serach"/);
});

test('what is merely unwise warns, and the exit status stays 0', async () => {
  const report = await doctor({
    ...env,
    ...skewed(-15_000),
    MERIDIAN_SECRET: `${newSecret()},${env.MERIDIAN_SECRET}`,
    MERIDIAN_TRUSTED_PROXY: '127.0.0.1',
    MERIDIAN_SERVICE_HOST: '10.0.0.1',
    MERIDIAN_RATE_LIMITS: 'off',
    MERIDIAN_ADMIN_DATABASE_URL: 'postgres://admin:hunter2@127.0.0.1/postgres',
    REDIS_URL: '',
    PATH: '/dev/null',
  });
  expect(report.with('fail')).toEqual([]);
  expect(report.of('settings')).toMatch(/reads MERIDIAN_TRUSTED_PROXY\..*\n.*Rate limits.*\n.*ADMIN.*\n.*no git/);
  expect(report.of('secret')).toMatch(/^warn A rotation/);
  expect(report.of('clock')).toMatch(/^warn This machine is \d+ s behind/);
  expect(report.of('bus')).toMatch(/^warn REDIS_URL is not set here/);
});

test('secret, clock, bus and objects: each fails when it is not the one that the deployment uses', async () => {
  const [other, bucket] = await Promise.all([startRedis(), createBucket()]);
  onTestFinished(() => other.kill());
  const report = await doctor({
    ...env,
    ...bucket.env,
    ...skewed(90_000),
    MERIDIAN_SECRET: 'ab'.repeat(32),
    REDIS_URL: other.url,
  });
  expect(report.of('secret')).toMatch(
    new RegExp(`^fail It does not open the key of ${community.host}.*\nfail It is not random`),
  );
  expect(report.of('clock')).toMatch(/^fail This machine is \d\d s ahead/);
  expect(report.of('bus')).toMatch(/^fail Of 1 running pods, 0 listen/);
  expect(report.of('objects')).toMatch(/^fail The bucket \S+ lacks objects/);
  expect(await other.command('DBSIZE')).toBe(0);
  expect(await bucket.keys()).toEqual([]);
});

test('database, bus and objects: each fails when it refuses, or is not there', async () => {
  const locked = await startRedis();
  onTestFinished(() => locked.kill());
  await locked.command('CONFIG', 'SET', 'requirepass', 'the-right-one');
  const [url, port] = [new URL(env.DATABASE_URL), await freePort()];
  url.password = 'a-wrong-one';
  const [refused, away, off] = await Promise.all([
    doctor({
      ...env,
      DATABASE_URL: url.href,
      REDIS_URL: `redis://:not-that@127.0.0.1:${locked.port}`,
      AWS_SECRET_ACCESS_KEY: 'nor-this',
    }),
    doctor({
      ...env,
      DATABASE_URL: `postgres://u:hunter2@127.0.0.1:${port}/d`,
      REDIS_URL: `redis://127.0.0.1:${port}`,
      MERIDIAN_S3_BUCKET: 'no-such-bucket',
    }),
    doctor({ ...env, MERIDIAN_S3_BUCKET: '', MERIDIAN_S3_ENDPOINT: '' }),
  ]);
  expect(refused.of('database')).toMatch(/^fail db-refused/);
  expect(refused.of('bus')).toMatch(/^fail WRONGPASS/);
  expect(refused.of('objects')).toMatch(/^fail .*SignatureDoesNotMatch/);
  expect(refused.of('watermark')).toMatch(/^warn Not checked/);
  expect(away.of('database')).toMatch(/^fail db-unreachable/);
  expect(away.of('bus')).toMatch(/^fail .*ECONNREFUSED/);
  expect(away.of('objects')).toMatch(/^fail .*NoSuchBucket/);
  expect(off.of('objects')).toMatch(/^fail There is none, but/);
});

test('files: a low limit fails, in the form for people', async () => {
  const command = ['-c', 'ulimit -n 512; exec "$@"', 'sh', process.execPath, MAIN, 'doctor'];
  const [status, stdout] = await new Promise<[unknown, string]>((resolve) => {
    execFile('/bin/sh', command, { env: { ...env, PATH: process.env.PATH } }, (error, text) =>
      resolve([error?.code, text]),
    );
  });
  expect(status).toBe(1);
  expect(stdout).toMatch(/^fail {2}files {7}The limit on open files is 512.*\n {18}Raise it/);
  expect(stdout).toMatch(/failed: 1\.\n$/);
});

test('watermark: a transaction that stays on a log or a table is named', async () => {
  const { env, admin } = await idle();
  const under = (database: typeof admin, statement: string, env: Record<string, string>) =>
    database.begin(async (sql) => {
      await sql.unsafe(statement);
      const [{ pid }] = await sql`select pg_backend_pid() as pid`;
      const line = (await doctor(env)).of('watermark');
      expect(line).toContain(`session ${pid}.`);
      return line;
    });
  const [table, log] = await Promise.all([
    under(admin, 'lock table events in share mode', env),
    under(d.database.admin, `select claim(${community.id}, null)`, d.env),
  ]);
  expect(table).toMatch(/^fail It is stalled.*the table events/);
  expect(log).toMatch(new RegExp(`^fail It is stalled.*the log of ${community.host}`));
});

test('roles, migrations, consumers and a sequence that is behind fail, and looking changes nothing', async () => {
  const server = await startPostgres({ fsync: 'off', full_page_writes: 'off', autovacuum: 'off' });
  onTestFinished(() => server.destroy());
  const { env, admin, role } = await idle(server);
  await admin.unsafe(`
    grant delete on audit_entries to ${role};
    create table extra () inherits (acts);
    alter role ${role} set synchronous_commit = off;
    select setval('ingest_seq', 1);
    update acts set at = at - interval '1 hour';
    insert into cursors (community, consumer, failures, error) select id, 'search', 3, 'boom' from communities`);
  // Any change to a row, a sequence or the schema, and any lock on a row, takes a transaction id.
  const state = async () => [
    ...(await admin`select pg_snapshot_xmax(pg_current_snapshot())::text, last_value from ingest_seq`),
    readdirSync(env.MERIDIAN_DATA_DIR, { recursive: true }),
  ];
  const before = await state();
  const report = await doctor(env);
  expect(await state()).toEqual(before);
  expect(report.of('durability')).toMatch(/^fail fsync.*\nfail full_page_writes.*\nfail synchronous_commit/);
  expect(report.of('roles')).toMatch(/fail schema-drift.*extra.*\nfail rights-excess.*audit_entries/);
  expect(report.of('watermark')).toMatch(/^fail .*the sequence is at 1,/);
  expect(report.of('consumers')).toMatch(
    /^fail A batch keeps failing in search.*\nfail Nothing runs .*audit \(3\d{3} s behind/,
  );

  await admin.unsafe(`
    delete from migrations where name like '012%';
    alter role ${role} set default_transaction_read_only = on`);
  const behind = await doctor(env);
  expect(behind.of('migrations')).toMatch(/^fail schema-behind.*012.*db migrate/);
  expect(behind.of('durability')).toContain('fail The database is read-only');
});

test('watermark: `db init` raises a sequence that is behind', async () => {
  const { env, admin } = await idle();
  await admin`select setval('ingest_seq', 1)`;
  expect((await doctor(env)).of('watermark')).toMatch(/^fail .*meridian db init/);
  expect((await meridian(['db', 'init'], { ...env, MERIDIAN_ADMIN_DATABASE_URL: adminUrl() })).status).toBe(0);
  expect((await doctor(env)).of('watermark')).toMatch(/^pass /);
});

test('each shard is checked apart, and one whose address cannot be opened fails', async () => {
  const [{ env, admin }, second] = await Promise.all([idle(durable), createDatabase()]);
  const gone = `postgres://u:hunter2@127.0.0.1:${await freePort()}/d`;
  const shards = [
    ['gone', gone, env.MERIDIAN_SECRET],
    ['loose', second.env.DATABASE_URL, env.MERIDIAN_SECRET],
    ['foreign', gone, newSecret()],
  ];
  for (const [i, [name, url, secret]] of shards.entries()) {
    const sealed = seal(Buffer.from(secret, 'hex'), Buffer.from(url), PURPOSES.shardUrl(name));
    await admin`insert into shards values (${i + 1}, ${name}, ${sealed}, '{}')`;
  }
  const report = await doctor(env);
  expect(report.of('durability')).toMatch(/^pass /);
  expect(report.of('database', 'gone')).toMatch(/^fail db-unreachable/);
  expect(report.of('durability', 'loose')).toMatch(/^fail fsync/);
  expect(report.of('shards')).toMatch(/^fail .*shard foreign/);
  for (const [, url] of shards) expect(report.stdout).not.toContain(new URL(url).password);
});

test('an embedded database is neither created nor migrated, and its secret file must be private', async () => {
  const folder = await createDataDir();
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const env = { MERIDIAN_DATA_DIR: folder };
  const [none, unprepared] = await Promise.all([doctor({ MERIDIAN_DATA_DIR: join(folder, 'none') }), doctor(env)]);
  expect(none.of('database')).toMatch(/^fail There is no database/);
  expect(unprepared.of('database')).toMatch(/^fail /);
  expect(readdirSync(folder)).not.toContain('none');

  expect((await meridian(['community', 'list'], env)).status).toBe(0);
  chmodSync(join(folder, 'secret'), 0o644);
  const report = await doctor(env);
  expect(report.with('fail').filter((check) => check !== 'files')).toEqual(['secret']);
  expect(report.of('secret')).toContain('chmod 600');
  expect(report.of('consumers')).toMatch(/^warn Nothing runs/);
  expect(report.stdout).not.toContain(readFileSync(join(folder, 'secret'), 'utf8'));
  expect(readdirSync(join(folder, 'postgres'))).not.toContain('postmaster.pid');
});
