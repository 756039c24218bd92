// Each test has a server of its own, and most of its time is a wait, so they run side by side.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, type TestContext, test } from 'vitest';
import { runningServer } from '../../subsystems/postgres/embedded/cluster.ts';
import { readyz } from './cluster/helpers.ts';
import { Client } from './support/client.ts';
import { eventually } from './support/consumers.ts';
import { deploy } from './support/deployment.ts';
import { newKey } from './support/keys.ts';
import { asSuperuser, childrenOf, createDataDir, startPostgres } from './support/postgres.ts';
import { startProxy } from './support/proxy.ts';
import { type Env, meridian, startRelay } from './support/relay-process.ts';
import { startReplica } from './support/replica.ts';
import { need } from './support/tools.ts';

const QUICK = { fsync: 'off' };
const SLOW = { timeout: 90_000 };
const REFUSED = { ok: false, message: expect.stringMatching(/^error: /) };
const author = newKey();

const note = (bytes = 8) => author.sign({ content: randomBytes(bytes).toString('base64') });
const becomes = (port: number, text: RegExp) => eventually(async () => expect(await readyz(port)).toMatch(text));
const accepts = (client: Client) => eventually(async () => expect((await client.publish(note())).ok).toBe(true));

async function failures(env: Env): Promise<string> {
  const { status, stdout } = await meridian(['doctor'], env);
  expect(status).toBe(1);
  return String(stdout.match(/^fail.*/gm));
}

async function outside({ onTestFinished }: TestContext) {
  const server = await startPostgres(QUICK);
  onTestFinished(server.destroy);
  return { server, database: await server.createDatabase() };
}

async function serve({ onTestFinished }: TestContext, database, env: Env = {}) {
  const d = await deploy(env, database);
  onTestFinished(d.stop);
  const client = await (await d.community()).connect();
  await accepts(client);
  return { d, client, port: d.relay.port };
}

async function embedded({ onTestFinished }: TestContext, folder: string) {
  const env = { MERIDIAN_DATA_DIR: folder, MERIDIAN_RATE_LIMITS: 'off', MERIDIAN_DRAIN_SECONDS: '0' };
  const relay = await startRelay(env);
  const signalServer = (signal: NodeJS.Signals) => {
    const { pid } = runningServer(join(folder, 'postgres')) ?? {};
    for (const each of pid ? [pid, ...childrenOf(pid)] : []) process.kill(each, signal);
  };
  onTestFinished(async () => {
    await relay.kill();
    signalServer('SIGKILL');
  });
  const client = await Client.connect(relay.port, { host: 'localhost' });
  await accepts(client);
  return { env, relay, client, signalServer };
}

test.concurrent('sessions that only read are replaced, and the pod is not ready meanwhile', SLOW, async (context) => {
  const { server, database } = await outside(context);
  const { d, client, port } = await serve(context, database);
  const name = new URL(database.env.DATABASE_URL).username;
  await asSuperuser(server, `alter database ${name} set default_transaction_read_only = on`);
  await asSuperuser(server, `select pg_terminate_backend(pid) from pg_stat_activity where usename = '${name}'`);
  await becomes(port, /^503 not ready: the database is read-only/);
  expect(await client.publish(note())).toEqual(REFUSED);
  await eventually(() => expect(d.relay.output()).toContain('Postgres is read-only'));

  await asSuperuser(server, `alter database ${name} reset default_transaction_read_only`);
  await becomes(port, /^200 ok/);
  expect((await client.publish(note())).ok).toBe(true);
});

test.concurrent(
  'of several hosts the primary is used, also when the old one has gone silent',
  SLOW,
  async (context) => {
    const { server, database } = await outside(context);
    const [replica, way] = await Promise.all([startReplica(server, true, QUICK), startProxy(() => server.port)]);
    context.onTestFinished(() => Promise.all([replica.destroy(), way.close()]).then());
    const hosts = [replica, way].map(({ port }) => `127.0.0.1:${port}`).join();
    const DATABASE_URL = database.env.DATABASE_URL.replace(`127.0.0.1:${server.port}`, hosts);
    const { d, client, port } = await serve(context, database, { DATABASE_URL });
    const owner = ['--owner', author.pubkey];
    expect(await d.meridian(['community', 'create', 'one.test', ...owner])).toMatchObject({ status: 0 });
    await client.subscribe('live', { kinds: [1] });

    way.hold();
    await replica.promote();
    await accepts(client);
    expect((await client.next('live')).kind).toBe(1);
    await becomes(port, /^200 ok/);
    expect(await d.meridian(['community', 'create', 'two.test', ...owner])).toMatchObject({ status: 0 });
  },
);

test.concurrent('a commit that no synchronous replica has confirmed is not acknowledged', SLOW, async (context) => {
  const { server, database } = await outside(context);
  const { d, client, port } = await serve(context, database);
  const demand = async (names: string) => {
    await asSuperuser(server, `alter system set synchronous_standby_names = '${names}'`);
    await asSuperuser(server, 'select pg_reload_conf()');
  };
  await demand('absent');
  await eventually(async () =>
    expect(await database.admin`select from pg_stat_activity where wait_event = 'SyncRep'`).not.toHaveLength(0),
  );
  expect(await client.publish(note())).toEqual(REFUSED);
  await becomes(port, /^503 not ready: the database does not finish its commits/);
  expect(d.relay.output()).toContain('synchronous replicas');
  await demand('');
  await accepts(client);
});

test.concurrent('a frozen server is named, and keeps no client, command or stop waiting', SLOW, async (context) => {
  const folder = await createDataDir();
  context.onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  const { env, relay, client, signalServer } = await embedded(context, folder);
  signalServer('SIGSTOP');
  const commands = Promise.all([failures(env), meridian(['community', 'list'], env)]);

  const frozenAt = performance.now();
  const first = client.publish(note());
  await client.settle();
  // This one waits behind the commit of the first.
  expect(await Promise.all([first, client.publish(note())])).toEqual([REFUSED, REFUSED]);
  expect(performance.now() - frozenAt).toBeLessThan(10_000);
  expect(await readyz(relay.port)).toBe('503 not ready: the database does not answer');
  expect(relay.output()).toContain('it is frozen');

  expect(await relay.stop()).toBe(0);
  expect(relay.output()).not.toContain('Stopping without waiting');
  const [found, listed] = await commands;
  expect(found).toContain('db-silent');
  expect(listed).toMatchObject({ status: 75, stderr: expect.stringContaining('It is frozen') });
});

test.concurrent(
  'a command gives up on a server that falls silent in the middle of a long statement',
  SLOW,
  async (context) => {
    const { server, database } = await outside(context);
    const way = await startProxy(() => server.port);
    context.onTestFinished(way.close);
    const DATABASE_URL = database.env.DATABASE_URL.replace(`:${server.port}/`, `:${way.port}/`);
    const { listing } = await database.admin.begin(async (sql) => {
      await sql`lock table migrations`;
      const listing = meridian(['community', 'list'], { ...database.env, DATABASE_URL });
      await eventually(async () => expect(await sql`select from pg_locks where not granted`).toHaveLength(1));
      way.hold();
      return { listing };
    });
    expect(await listing).toMatchObject({ status: 75, stderr: expect.stringContaining('db-silent') });
  },
);

test.concurrent(
  'a full disk is named, no command hangs on it, and writes go on once there is space',
  SLOW,
  async (context) => {
    need('tmpfs');
    const [disk, source] = [mkdtempSync(join(tmpdir(), 'meridian-disk-')), await createDataDir()];
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=100m', 'tmpfs', disk]);
    context.onTestFinished(() => {
      execFileSync('umount', ['--lazy', disk]);
      for (const folder of [disk, source]) rmSync(folder, { recursive: true });
    });
    execFileSync('cp', ['-Rp', source, join(disk, 'data')]);
    const { env, relay, client, signalServer } = await embedded(context, join(disk, 'data'));
    const { bavail, bsize } = statfsSync(disk);
    writeFileSync(join(disk, 'ballast'), Buffer.alloc(bavail * bsize - 200_000));

    const kept = [];
    for (let event = note(30_000); (await client.publish(event)).ok; event = note(30_000)) kept.push(event.id);
    await becomes(relay.port, /^503 not ready/);
    await eventually(() => expect(relay.output()).toMatch(/The disk of .* is full/));
    expect(await failures(env)).toMatch(/The disk of .* is full/);

    // Once it has stopped, it has no room to start again.
    signalServer('SIGKILL');
    expect(() => writeFileSync(join(disk, 'rest'), Buffer.alloc(20e6))).toThrow('ENOSPC');
    await eventually(() => expect(relay.output()).toContain(`The disk of ${env.MERIDIAN_DATA_DIR} is full`));
    const [found, listed] = await Promise.all([failures(env), meridian(['community', 'list'], env)]);
    expect(found).toContain('db-full');
    expect(listed).toMatchObject({ status: 75, stderr: expect.stringContaining('db-full') });

    rmSync(join(disk, 'ballast'));
    await becomes(relay.port, /^200 ok/);
    await accepts(client);
    expect(await client.count({ ids: kept })).toBe(kept.length);
  },
);
