import { execFileSync } from 'node:child_process';
import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import postgres, { type Sql } from 'postgres';
import { readStrays } from '../../../subsystems/postgres/admin/catalogue.ts';
import { init } from '../../../subsystems/postgres/admin/init.ts';
import { makeManifest } from '../../../subsystems/postgres/admin/manifest.ts';
import { withSession } from '../../../subsystems/postgres/client/connection.ts';
import { requireBinaries } from '../../../subsystems/postgres/embedded/binaries.ts';
import {
  initCluster,
  runningServer,
  SUPERUSER,
  spawnServer,
  stopServer,
} from '../../../subsystems/postgres/embedded/cluster.ts';
import type { ServerSettings } from '../../../subsystems/postgres/embedded/tuning.ts';
import { ROOT } from './relay-process.ts';
import { need } from './tools.ts';

/** Where a test server listens: on a loopback port, with passwords, and on a socket in its folder. */
export interface ServerAddress {
  port: number;
  cluster: string;
}

export interface TestDatabase {
  /** For `startRelay` and `meridian`. The URL logs in as the restricted runtime role. */
  env: { DATABASE_URL: string; MERIDIAN_SECRET: string };
  /** A superuser's client in this database. It closes its idle connections by itself. */
  admin: Sql;
  /** Optional: the databases go with their server. */
  drop(): Promise<void>;
}

export interface TestPostgres extends ServerAddress {
  createDatabase(): Promise<TestDatabase>;
  /** Starts it again on the same port, and resolves once it has recovered. */
  start(): Promise<void>;
  stop(): Promise<void>;
  /** kill -9 of the server and all its processes. */
  kill(): Promise<void>;
  /** Stops it and removes its files. Call it when the test ends. */
  destroy(): Promise<void>;
}

/** From 1 in a test file, and 0 elsewhere. */
const WORKER = Number(process.env.VITEST_POOL_ID ?? 0);
const PORTS_EACH = 1000;
let portsTried = randomInt(PORTS_EACH);

/** The database that `copyDatabase` copies, and its runtime role. */
const ORIGINAL = 'original';

const CACHE = join(ROOT, 'node_modules/.cache/meridian');

/** The server that global-setup.ts started for this worker. No other file uses it meanwhile. */
export function sharedServer(): ServerAddress {
  need('PostgreSQL');
  return JSON.parse(process.env.MERIDIAN_TEST_POSTGRES as string)[WORKER - 1];
}

/** Logs in as a role with CREATEDB and CREATEROLE that is no superuser, as on managed Postgres. */
export function adminUrl({ port }: ServerAddress = sharedServer()): string {
  return `postgres://admin:admin-password@127.0.0.1:${port}/postgres`;
}

/** Names a role and a database that do not exist yet. */
export function newDatabaseEnv({ port }: ServerAddress = sharedServer()): TestDatabase['env'] {
  const name = `test_${randomBytes(6).toString('hex')}`;
  return {
    DATABASE_URL: `postgres://${name}:${randomBytes(12).toString('hex')}@127.0.0.1:${port}/${name}`,
    MERIDIAN_SECRET: randomBytes(32).toString('hex'),
  };
}

/** A fresh, migrated database. */
export async function createDatabase(server = sharedServer()): Promise<TestDatabase> {
  const env = newDatabaseEnv(server);
  await init({ url: adminUrl(server), options: {} }, { url: env.DATABASE_URL, options: {} });
  return openDatabase(server, env);
}

let original: Promise<unknown> | undefined;

/** Like `createDatabase`, at a fraction of the cost. The copies share their roles, so a test must not alter those. */
export async function copyDatabase(): Promise<TestDatabase> {
  const server = sharedServer();
  const login = `postgres://${ORIGINAL}:${ORIGINAL}-password@127.0.0.1:${server.port}`;
  original ??= asSuperuser(server, `select from pg_database where datname = '${ORIGINAL}' and not datallowconn`).then(
    async ([done]) => {
      if (done) return;
      await init({ url: adminUrl(server), options: {} }, { url: `${login}/${ORIGINAL}`, options: {} });
      await asSuperuser(server, `alter database ${ORIGINAL} allow_connections false`);
    },
  );
  await original;
  const name = `test_${randomBytes(6).toString('hex')}`;
  await withSession({ options: superuser(server, 'postgres') }, '', async (sql) => {
    await sql.unsafe(`create database ${name} owner ${ORIGINAL}_owner template ${ORIGINAL} strategy file_copy`);
    await sql.unsafe(`
      revoke all on database ${name} from public;
      grant connect on database ${name} to ${ORIGINAL}, admin`);
  });
  const database = await openDatabase(server, { ...newDatabaseEnv(server), DATABASE_URL: `${login}/${name}` });
  await database.admin`update shard_identity set deployment = default`;
  return database;
}

async function openDatabase(server: ServerAddress, env: TestDatabase['env']): Promise<TestDatabase> {
  const name = new URL(env.DATABASE_URL).pathname.slice(1);
  const admin = postgres({ ...superuser(server, name), idle_timeout: 1, onnotice: () => {} });
  // As after a first restart: its numbers and epochs no longer fit in 32 bits.
  await admin`select begin_timeline(0)`;
  const drop = async () => {
    await admin.end({ timeout: 0 });
    await asSuperuser(server, `drop database ${name} with (force)`);
  };
  return { env, admin, drop };
}

/** Lets relays start on a schema that the test has added to, by recording it as a later release's. */
export async function acceptSchema({ env, admin }: TestDatabase): Promise<void> {
  const role = new URL(env.DATABASE_URL).username;
  await admin.begin(async (sql) => {
    for (const object of await readStrays(sql)) await sql.unsafe(`alter ${object} owner to ${role}_owner`);
  });
  const manifest = JSON.stringify(await makeManifest(admin, role));
  await admin`insert into migrations values ('999_test.sql', now(), ${manifest}::text::jsonb)`;
}

/** A server of the test's own, to stop, kill and start again. */
export async function startPostgres(settings: ServerSettings = {}): Promise<TestPostgres> {
  const server = await serveFolder(await createDataDir(), settings);
  await asSuperuser(server, `create role admin login createdb createrole password 'admin-password'`);
  return server;
}

/** Starts a server on the cluster in a folder's `postgres`, and owns the folder from then on. */
export async function serveFolder(folder: string, settings: ServerSettings = {}): Promise<TestPostgres> {
  const address = { port: await freePort(), cluster: join(folder, 'postgres') };
  const logFile = join(folder, 'postgres.log');
  const all = { listen_addresses: '127.0.0.1', port: address.port, max_connections: 300, ...settings };
  const abandon = () => signalServer(address.cluster, 'SIGQUIT');
  process.on('exit', abandon);

  const server: TestPostgres = {
    ...address,
    createDatabase: () => createDatabase(address),
    async start() {
      // The processes of a killed server may hold the cluster for a moment.
      for (let attempt = 0; attempt < 20; attempt++) {
        const child = spawnServer(address.cluster, logFile, all);
        while (child.exitCode === null && child.signalCode === null) {
          if (runningServer(address.cluster)?.ready) return;
          await sleep(10);
        }
        await sleep(100);
      }
      throw new Error(`Postgres did not start:\n${readFileSync(logFile, 'utf8')}`);
    },
    stop: () => stopServer(address.cluster),
    async kill() {
      const pid = signalServer(address.cluster, 'SIGSTOP');
      if (!pid) throw new Error('Postgres is not running');
      for (const each of [...childrenOf(pid), pid]) process.kill(each, 'SIGKILL');
      while (runningServer(address.cluster)) await sleep(10);
    },
    async destroy() {
      process.off('exit', abandon);
      abandon();
      while (runningServer(address.cluster)) await sleep(10);
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  await server.start();
  return server;
}

/** A folder for MERIDIAN_DATA_DIR that spares the embedded database its initdb. The caller removes it. */
export async function createDataDir(): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), 'meridian-'));
  execFileSync('cp', ['-Rp', await template(), join(folder, 'postgres')]);
  writeFileSync(join(folder, 'secret'), randomBytes(32).toString('hex'), { mode: 0o600 });
  return folder;
}

export function childrenOf(parent: number): number[] {
  need('ps');
  return execFileSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => line.trim().split(/\s+/).map(Number))
    .filter(([, ppid]) => ppid === parent)
    .map(([pid]) => pid);
}

/** A port that stays free: it is in this worker's own range, below those that the system hands out. */
export async function freePort(): Promise<number> {
  const port = 12_000 + WORKER * PORTS_EACH + (portsTried++ % PORTS_EACH);
  const probe = createServer().listen(port, '127.0.0.1');
  try {
    await once(probe, 'listening');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return freePort();
    throw error;
  }
  await once(probe.close(), 'close');
  return port;
}

function signalServer(cluster: string, signal: NodeJS.Signals): number | undefined {
  const pid = runningServer(cluster)?.pid;
  if (pid) process.kill(pid, signal);
  return pid;
}

function superuser({ port, cluster }: ServerAddress, database: string) {
  return { path: join(cluster, `.s.PGSQL.${port}`), user: SUPERUSER, database };
}

export function asSuperuser(server: ServerAddress, statement: string) {
  return withSession({ options: superuser(server, 'postgres') }, '', (sql) => sql.unsafe(statement));
}

/** initdb takes seconds and a copy does not. The rename lets several runs fill the cache at once. */
async function template(): Promise<string> {
  need('PostgreSQL');
  const path = join(CACHE, `${process.getuid?.()}${requireBinaries().replaceAll('/', '-')}`);
  if (existsSync(path)) return path;
  mkdirSync(CACHE, { recursive: true });
  const draft = mkdtempSync(`${path}-`);
  try {
    await initCluster(draft);
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { recursive: true, force: true });
    if (!existsSync(path)) throw error;
  }
  return path;
}
