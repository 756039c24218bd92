import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, test, vi } from 'vitest';
import { Budget } from '../../runtime/budget/budget.ts';
import { BatchWriter } from './batch-writer.ts';
import { CommitQueue } from './commit-queue.ts';

afterEach(() => void vi.restoreAllMocks());

/** A queue whose commits each take 100 ms of a clock that nothing else moves. */
function start(givesWay: boolean) {
  const clock = { now: 0 };
  vi.spyOn(performance, 'now').mockImplementation(() => clock.now);
  const budget = new Budget({ memoryBytes: 2 ** 30, gitProcesses: 1 }, () => 0);
  vi.spyOn(budget.thread, 'givesWay').mockReturnValue(givesWay);
  const written = [];
  vi.spyOn(BatchWriter.prototype, 'write').mockImplementation(async (batch) => {
    written.push(...batch.map(({ name }) => name));
    clock.now += 100;
  });
  const holder = budget.open('a.test');
  const pod = { features: [], throttle: { waiting: 0 } };
  const queue = new CommitQueue({ holder, pod, delivery: { fanout: { room: () => undefined } } });
  const add = (name: string, bytes: number) =>
    queue.add({
      name,
      json: 'x'.repeat(bytes),
      event: { kind: 1, tags: [] },
      sender: { committing: 0, client: { holder } },
    });
  return { clock, written, add, holder };
}

test('while its community gives way, a large event waits four times as long as the last took, and notes pass', async () => {
  const { clock, written, add } = start(true);
  for (const name of ['first', 'second']) add(name, 2 ** 20);
  await expect.poll(() => written).toEqual(['first']);
  for (const name of ['a note', 'another']) {
    add(name, 500);
    await expect.poll(() => written.at(-1)).toBe(name);
  }
  clock.now = 499;
  await sleep(20);
  expect(written).toEqual(['first', 'a note', 'another']);
  clock.now = 500;
  await expect.poll(() => written.at(-1)).toBe('second');
});

test('with no neighbour to give way to, large events follow each other, and count towards its load', async () => {
  const { clock, written, add, holder } = start(false);
  for (const name of ['first', 'second']) add(name, 2 ** 20);
  await expect.poll(() => written).toEqual(['first', 'second']);
  expect(holder.community.load.recent(clock.now)).toBeGreaterThan(50);
});
