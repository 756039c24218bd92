import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { finalizeEvent, generateSecretKey, getPublicKey, type NostrEvent } from 'nostr-tools/pure';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import WebSocket from 'ws';
import { runningServer } from '../../subsystems/postgres/embedded/cluster.ts';
import { adminUrl, childrenOf, createDataDir, freePort, newDatabaseEnv } from './support/postgres.ts';
import {
  type Env,
  type LaunchOptions,
  launch,
  meridian,
  type RelayProcess,
  startRelay,
} from './support/relay-process.ts';
import { need } from './support/tools.ts';

const PATIENT = { timeout: 30_000, interval: 20 };
const key = generateSecretKey();

beforeAll(() => need('PostgreSQL'));

function embedded(dataDir: string) {
  onTestFinished(() => rmSync(dataDir, { recursive: true, force: true }));
  return {
    dataDir,
    env: { MERIDIAN_DATA_DIR: dataDir },
    serverPid: () => runningServer(join(dataDir, 'postgres'))?.pid,
  };
}

async function start(env: Env, options?: LaunchOptions) {
  const relay = await startRelay(env, options);
  onTestFinished(async () => void (await relay.stop()));
  return relay;
}

/** The first reply, other than a challenge, on a new connection. */
async function ask({ url }: RelayProcess, message: unknown[]) {
  const socket = new WebSocket(url).on('open', () => socket.send(JSON.stringify(message)));
  return new Promise<unknown[]>((resolve, reject) => {
    socket.on('error', reject).on('message', (data) => {
      const reply = JSON.parse(String(data));
      if (reply[0] !== 'AUTH') resolve(reply);
    });
  }).finally(() => socket.terminate());
}

async function publish(relay: RelayProcess) {
  const event = finalizeEvent({ kind: 1, created_at: 1_700_000_000, tags: [], content: crypto.randomUUID() }, key);
  expect(await ask(relay, ['EVENT', event])).toEqual(['OK', event.id, true, '']);
  return event;
}

async function expectStored(relay: RelayProcess, { id, content }: NostrEvent) {
  expect(await ask(relay, ['REQ', 's', { ids: [id] }])).toMatchObject(['EVENT', 's', { id, content }]);
}

test('a first start that is killed during initdb is finished by the next, and Ctrl-C leaves no process', async () => {
  const { dataDir, env, serverPid } = embedded(mkdtempSync(join(tmpdir(), 'meridian-')));
  const first = launch(['serve'], env, { detached: true });
  const initdbBegan = () => readdirSync(dataDir).some((name) => existsSync(join(dataDir, name, 'PG_VERSION')));
  await vi.waitUntil(initdbBegan, PATIENT);
  process.kill(-Number(first.pid), 'SIGKILL');
  await once(first, 'exit');
  expect(readdirSync(dataDir)).not.toContain('postgres');
  const secret = readFileSync(join(dataDir, 'secret'), 'utf8');

  const relay = await start(env, { detached: true });
  await publish(relay);
  expect(readdirSync(dataDir).filter((name) => name.startsWith('draft'))).toEqual([]);
  expect(readFileSync(join(dataDir, 'secret'), 'utf8')).toBe(secret);
  expect(statSync(join(dataDir, 'secret')).mode & 0o777).toBe(0o600);
  expect(statSync(join(dataDir, 'postgres')).uid).not.toBe(0);

  const server = Number(serverPid());
  expect(childrenOf(relay.pid)).toContain(server);
  const processes = [server, ...childrenOf(server)];
  process.kill(-relay.pid, 'SIGINT');
  expect(await relay.exited).toBe(0);
  await vi.waitFor(() => {
    for (const pid of processes) expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  }, PATIENT);
  expect(readFileSync(join(dataDir, 'postgres.log'), 'utf8')).toContain('database system is shut down');
});

test('a start after kill -9 replaces the orphaned server, and a second relay is refused', async () => {
  const { env, serverPid } = embedded(await createDataDir());
  const killed = await start(env);
  const event = await publish(killed);
  await killed.kill();

  const relay = await start(env);
  expect(childrenOf(relay.pid)).toContain(serverPid());
  expect(await meridian(['serve'], env)).toMatchObject({
    status: 78,
    stderr: expect.stringContaining('Another relay'),
  });
  await expectStored(relay, event);
});

test('Postgres comes back when it is killed under the relay, or with it', async () => {
  const { env, serverPid } = embedded(await createDataDir());
  const relay = await start(env);
  const before = await publish(relay);
  const killed = Number(serverPid());
  process.kill(killed, 'SIGKILL');
  await vi.waitUntil(() => (serverPid() ?? killed) !== killed, PATIENT);
  const after = await vi.waitFor(() => publish(relay), PATIENT);

  await relay.kill();
  process.kill(Number(serverPid()), 'SIGKILL');
  const next = await start(env);
  await expectStored(next, before);
  await expectStored(next, after);
});

test('a command starts the server for its duration, even one that is interrupted', async () => {
  const { dataDir, env, serverPid } = embedded(await createDataDir());
  const interrupted = launch(['community', 'list'], env);
  const exited = once(interrupted, 'exit');
  await vi.waitUntil(() => existsSync(join(dataDir, 'postgres.log')), { ...PATIENT, interval: 1 });
  interrupted.kill('SIGINT');
  await exited;
  expect(readFileSync(join(dataDir, 'postgres.log'), 'utf8')).toContain('database system is shut down');

  const created = await meridian(['community', 'create', 'a.example', '--owner', getPublicKey(key)], env);
  expect(created).toMatchObject({ status: 0 });
  expect(serverPid()).toBeUndefined();
});

test('db init prepares an outside Postgres for serve', async () => {
  const env = newDatabaseEnv();
  expect(await meridian(['serve'], env)).toMatchObject({ status: 78, stderr: expect.stringContaining('db init') });

  const asAdmin = { ...env, MERIDIAN_ADMIN_DATABASE_URL: adminUrl() };
  const init = await meridian(['db', 'init', '--json'], asAdmin);
  expect(JSON.parse(init.stdout).applied[0]).toMatch(/^001_/);
  expect(JSON.parse((await meridian(['db', 'migrate', '--json'], asAdmin)).stdout)).toEqual({
    applied: [],
    shards: {},
  });

  await meridian(['community', 'create', 'localhost', '--owner', getPublicKey(key), '--mode', 'open'], env);
  const relay = await start(env);
  await expectStored(relay, await publish(relay));
});

test('a start that cannot work says why, with 78 for a setting and 75 for an absent Postgres', async () => {
  const away = newDatabaseEnv({ port: await freePort(), cluster: '' });
  for (const [env, status, cause] of [
    [{ MERIDIAN_PORT: 'many' }, 78, 'MERIDIAN_PORT'],
    [{ MERIDIAN_DATA_DIR: '/dev/null/data' }, 78, 'MERIDIAN_DATA_DIR'],
    [away, 75, 'cannot be reached'],
  ] as const) {
    expect(await meridian(['serve'], env)).toMatchObject({ status, stderr: expect.stringContaining(cause) });
  }
});
