import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { type Env, ROOT } from '../support/relay-process.ts';
import { findProgram, need } from '../support/tools.ts';

beforeAll(() => need('PostgreSQL'));

function runSample(name: string, env: Env) {
  const args = ['node_modules/vitest/vitest.mjs', 'run', '-c', 'relay/test/harness/vitest.config.ts', '-t', name];
  const child = spawn(process.execPath, args, {
    cwd: ROOT,
    env: { PATH: process.env.PATH, HOME: process.env.HOME, TMPDIR: tmpdir(), NO_COLOR: '1', ...env },
  });
  const run = { child, output: '', status: once(child, 'close').then(([status]) => status) };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (run.output += chunk));
  return run;
}

function pathWithoutRedis() {
  const folder = mkdtempSync(join(tmpdir(), 'path-'));
  for (const program of ['cp', 'id', 'postgres', 'initdb']) {
    const path = findProgram(program);
    if (path) symlinkSync(path, join(folder, program));
  }
  return folder;
}

test('a run leaves out the tests that need a missing tool, and ends by saying how to get it', async () => {
  const run = runSample('some need Redis', { PATH: pathWithoutRedis() });
  expect(await run.status, run.output).toBe(0);
  expect(run.output).toMatch(/1 passed \| 3 skipped[\s\S]*left out[\s\S]*Redis .*apt-get install redis-server\n/);
});

test('in CI, a missing tool fails the run', async () => {
  const run = runSample('some need Redis', { PATH: pathWithoutRedis(), CI: 'true' });
  expect(await run.status).toBe(1);
  expect(run.output).toContain('apt-get install redis-server');
});

test.runIf(process.platform === 'linux').each(['a failure', 'SIGINT', 'SIGKILL'] as const)(
  'a run that ends by %s leaves no process and no file',
  async (end) => {
    need('Redis');
    const run = runSample('leaves servers running', { SAMPLE_WAITS: end === 'a failure' ? undefined : 'yes' });
    await expect.poll(() => run.output, { timeout: 45_000 }).toMatch(/^started .*\n/m);
    const { folder, pids } = JSON.parse(/^started (.*)/m.exec(run.output)[1]);
    expect(pids).toEqual(Array(5).fill(expect.any(Number)));
    if (end !== 'a failure') run.child.kill(end);
    expect(await run.status).not.toBe(0);
    // A zombie has no program.
    const remains = [folder, ...pids.map((pid) => `/proc/${pid}/exe`)];
    await expect.poll(() => remains.filter((path) => existsSync(path))).toEqual([]);
  },
);
