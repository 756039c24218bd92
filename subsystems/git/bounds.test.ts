import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { need } from '../../relay/test/support/tools.ts';
import { Cache } from './cache.ts';
import { runGit } from './process.ts';
import { MOST_REFS, PushBody } from './wire.ts';

test('the cache fills once, drops the least recently used, forgets failures, and clears what the dead left', async () => {
  const root = mkdtempSync(join(tmpdir(), 'meridian-git-cache-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const dead = join(root, `${2 ** 22 + 1}@${hostname()}`);
  mkdirSync(dead);
  const cache = new Cache(root, 25);
  const filled: string[] = [];
  const use = (key: string, bytes = 10, fill = async () => filled.push(key)) =>
    cache.lend(key, bytes, fill, async (folder) => expect(existsSync(folder)).toBe(true));
  const folders = () => readdirSync(join(root, `${process.pid}@${hostname()}`));

  await Promise.all([use('a'), use('a')]);
  for (const key of 'bacab') await use(key);
  expect(filled.join('')).toBe('abcb');
  expect(folders()).toHaveLength(2);
  await use('huge', 100);
  await expect(use('d', 10, () => Promise.reject(new Error('down')))).rejects.toThrow('down');
  expect(folders()).toEqual([]);
  await use('d');
  expect(filled.at(-1)).toBe('d');
  await cache.close();
  expect(readdirSync(root)).toEqual([]);
});

test('out of file descriptors, running git fails and the process lives', () => {
  const script = `
    import { openSync } from 'node:fs';
    import { runGit } from '${new URL('../../dist/subsystems/git/process.js', import.meta.url)}';
    const out = process.stdout;
    try { for (;;) openSync('/dev/null'); } catch {}
    const payer = { signal: new AbortController().signal, mostBytes: 2 ** 30, run: (work) => work() };
    await runGit('.', payer, { args: ['version'] }).catch((error) => out.write(error.message));`;
  const command = 'ulimit -n 64 && exec "$0" --input-type=module -e "$1"';
  expect(String(execFileSync('sh', ['-c', command, process.execPath, script]))).toContain('too many open files');
});

test.runIf(process.platform === 'linux')(
  'git is charged what it takes, and ends with the cause when it is evicted',
  async () => {
    need('git');
    const evicted = new AbortController();
    let held = 0;
    const hold = (bytes) => {
      held += bytes;
      if (held > 30 * 2 ** 20) evicted.abort('too much');
    };
    async function* input() {
      yield Buffer.alloc(32 * 2 ** 20);
      await new Promise(() => {});
    }
    const payer = { signal: evicted.signal, mostBytes: 2 ** 30, hold, run: (work) => work() };
    await expect(runGit(tmpdir(), payer, { args: ['hash-object', '--stdin'], input: input() })).rejects.toBe(
      'too much',
    );
    expect(held).toBe(0);
  },
);

test('a push may name the most refs at their longest, and is not read far past that', async () => {
  async function* updates(length: number) {
    for (let i = 0; i < MOST_REFS; i++) {
      const line = `${'0'.repeat(40)} ${'1'.repeat(40)} ${`refs/heads/${i}`.padEnd(length, 'x')}`;
      yield Buffer.from((line.length + 4).toString(16).padStart(4, '0') + line);
    }
    yield Buffer.from('0000');
  }
  expect(await new PushBody(updates(255)).readUpdates()).toBeUndefined();
  const long = new PushBody(updates(1900));
  expect(await long.readUpdates()).toMatchObject({ prefix: 'invalid' });
  expect(long.updates.length).toBeLessThan(MOST_REFS / 4);
});
