import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createDataDir, sharedServer } from '../../../relay/test/support/postgres.ts';
import { withSession } from '../client/connection.ts';
import { runningServer } from './cluster.ts';
import { type Embedded, openEmbedded } from './embedded.ts';

// A server prepares its buffers at each start, and has a quarter of the memory that this process may use.
beforeAll(() => {
  const memory = vi.spyOn(process, 'constrainedMemory').mockReturnValue(256 * 2 ** 20);
  return () => memory.mockRestore();
});

async function dataFolder() {
  const dataDir = await createDataDir();
  onTestFinished(() => fs.rmSync(dataDir, { recursive: true }));
  return dataDir;
}

async function open(dataDir: string, role: 'relay' | 'command', secret?: Buffer) {
  const embedded = await openEmbedded({ dataDir, secret, serving: role === 'relay', onError: console.error });
  onTestFinished(embedded.close);
  return embedded;
}

const serverPid = (dataDir: string) => runningServer(join(dataDir, 'postgres'))?.pid;
const run = ({ connection }: Embedded, statement: string) =>
  withSession(connection, '', (sql) => sql.unsafe(statement));
const refusal = (text: string) => ({ status: 78, message: expect.stringContaining(text) });

test('is durable, off the network, private, and entered as a restricted role', async () => {
  const dataDir = await dataFolder();
  const [row] = await run(
    await open(dataDir, 'relay'),
    `select current_setting('fsync') as fsync, current_setting('synchronous_commit') as commit,
       current_setting('listen_addresses') as listens, current_setting('is_superuser') as superuser`,
  );
  expect(row).toEqual({ fsync: 'on', commit: 'on', listens: '', superuser: 'off' });
  expect(fs.statSync(join(dataDir, 'postgres')).mode & 0o077).toBe(0);
});

test.each([
  ['relay', 'command'],
  ['command', 'relay'],
  ['command', 'command'],
] as const)('a %s that came first leaves the server to a %s, which stops it', async (first, second) => {
  const dataDir = await dataFolder();
  const early = await open(dataDir, first);
  const pid = serverPid(dataDir);
  const late = await open(dataDir, second);
  await early.close();
  expect(await run(late, 'select 1')).toHaveLength(1);
  expect(serverPid(dataDir)).toBe(pid);
  await late.close();
  expect(serverPid(dataDir)).toBeUndefined();
});

test('commands that come and go at once all get a server, and leave none', async () => {
  const dataDir = await dataFolder();
  const commands = [0, 1, 2, 3].map(async () => {
    for (let round = 0; round < 3; round++) {
      const embedded = await open(dataDir, 'command');
      expect(await run(embedded, 'select 1')).toHaveLength(1);
      await embedded.close();
    }
  });
  await Promise.all(commands);
  expect(serverPid(dataDir)).toBeUndefined();
});

test('a second relay is refused, and the first keeps its server', async () => {
  const dataDir = await dataFolder();
  await open(dataDir, 'relay');
  const pid = serverPid(dataDir);
  await expect(open(dataDir, 'relay')).rejects.toMatchObject(refusal(`Another relay is using ${dataDir}`));
  expect(serverPid(dataDir)).toBe(pid);
});

test('a command creates nothing, and names the folder that it tried', async () => {
  const absent = join(await dataFolder(), 'absent');
  await expect(open(absent, 'command')).rejects.toMatchObject(refusal(absent));
  expect(fs.existsSync(absent)).toBe(false);
});

test.runIf(process.platform === 'linux')('works in a folder whose path is too long for a socket', async () => {
  const dataDir = join(await dataFolder(), 'a long, "odd" name '.repeat(8));
  fs.renameSync(await createDataDir(), dataDir);
  expect(await run(await open(dataDir, 'relay'), 'select 1')).toHaveLength(1);
});

test("starts when the process id in a stale lock file now belongs to another cluster's server", async () => {
  const dataDir = await dataFolder();
  execFileSync('cp', ['-p', join(sharedServer().cluster, 'postmaster.pid'), join(dataDir, 'postgres')]);
  expect(await run(await open(dataDir, 'relay'), 'select 1')).toHaveLength(1);
});

test('never replaces or contradicts the secret', async () => {
  const dataDir = await dataFolder();
  const { secret } = await open(dataDir, 'command');
  await expect(open(dataDir, 'relay', randomBytes(32))).rejects.toMatchObject(refusal('MERIDIAN_SECRET differs'));
  fs.rmSync(join(dataDir, 'secret'));
  await expect(open(dataDir, 'relay')).rejects.toMatchObject(refusal('missing or damaged'));
  expect((await open(dataDir, 'relay', secret)).secret).toEqual(secret);
});

test('names the version that the data needs when it is not installed', async () => {
  const dataDir = await dataFolder();
  fs.writeFileSync(join(dataDir, 'postgres/PG_VERSION'), '99\n');
  await expect(open(dataDir, 'relay')).rejects.toMatchObject(refusal('PostgreSQL 99'));
});

test('keeps values out of its log, and the log small', async () => {
  const dataDir = await dataFolder();
  const log = join(dataDir, 'postgres.log');
  const embedded = await open(dataDir, 'relay');
  await expect(run(embedded, `select 'private words'::int`)).rejects.toThrow('private words');
  expect(fs.readFileSync(log, 'utf8')).toContain('ready to accept');
  expect(fs.readFileSync(log, 'utf8')).not.toContain('private words');
  fs.appendFileSync(log, Buffer.alloc(2 ** 20));
  await expect.poll(() => fs.statSync(log).size, { timeout: 20_000 }).toBe(0);
});
