import { constants, PerformanceObserver } from 'node:perf_hooks';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Budget } from './budget.ts';
import { ProcessMemory } from './process.ts';

const MB = 2 ** 20;

test.each([
  [0.9, 'in steps', false],
  [0.97, 'in one pause', true],
])('a process at %d of its limit collects %s', async (share, _how, forced) => {
  const collections = [];
  const observer = new PerformanceObserver((list) =>
    collections.push(...list.getEntries().map(({ detail }) => detail)),
  );
  observer.observe({ entryTypes: ['gc'] });
  onTestFinished(() => observer.disconnect());
  const { memory } = new Budget({ memoryBytes: 2048 * MB, gitProcesses: 1 });
  memory.add(100 * MB);
  const grown = Buffer.alloc(32 * MB);
  const rss = vi.spyOn(process.memoryUsage, 'rss').mockReturnValue(share * 1024 * MB);
  onTestFinished(() => rss.mockRestore());
  const watcher = new ProcessMemory(memory, { memoryBytes: 1024 * MB, threads: { verify: 1, consumers: 1 } });
  await expect
    .poll(() => watcher.check() || memory.capacity, { timeout: 10_000 })
    .toBeLessThan(1024 * MB - grown.length);
  const { NODE_PERFORMANCE_GC_MAJOR: MAJOR, NODE_PERFORMANCE_GC_FLAGS_FORCED: FORCED } = constants;
  await expect.poll(() => collections.some(({ kind }) => kind === MAJOR)).toBe(true);
  await expect.poll(() => collections.some(({ flags }) => (flags & FORCED) > 0)).toBe(forced);
});
