import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { threadsFor, usableCores } from './threads.ts';

vi.mock('node:os', async (original) => ({ ...(await original<object>()), availableParallelism: () => 32 }));

test.each([
  [{}, 32],
  [{ 'cpu.max': 'max 100000\n' }, 32],
  [{ 'cpu.max': '250000 100000\n' }, 3],
  [{ 'cpu.max': '10000 100000\n' }, 1],
  [{ 'cpu.max': '6400000 100000\n' }, 32],
  [{ 'cpu/cpu.cfs_quota_us': '-1\n', 'cpu/cpu.cfs_period_us': '100000\n' }, 32],
  [{ 'cpu/cpu.cfs_quota_us': '800000\n', 'cpu/cpu.cfs_period_us': '100000\n' }, 8],
])('a control group with %j leaves %i of 32 cores', (files, cores) => {
  const folder = mkdtempSync(join(tmpdir(), 'cgroup-'));
  mkdirSync(join(folder, 'cpu'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  expect(usableCores(folder)).toBe(cores);
});

test.each([
  [1, 4096, 1, 1],
  [2, 512, 1, 1],
  [16, 4096, 15, 4],
  [64, 512, 2, 1],
  [64, 100, 1, 1],
])('%i cores and %i MB give %i threads for signatures and %i for consumers', (cores, mb, verify, consumers) => {
  expect(threadsFor(cores, mb * 2 ** 20)).toEqual({ verify, consumers });
});
