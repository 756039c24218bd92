import { expect, test, vi } from 'vitest';
import { Throttle } from './throttle.ts';

vi.mock('node:timers/promises', () => ({ setTimeout: async () => {} }));

test('a backlog waits for three windows, and is then refused until it has cleared', async () => {
  const throttle = new Throttle();
  const answers = async (count: number) => {
    const all = [];
    while (all.length < count) all.push(await throttle.wait(() => 100));
    return all;
  };
  expect(await answers(5)).toEqual([true, true, true, false, false]);
  throttle.caughtUp();
  expect(await answers(1)).toEqual([true]);
  throttle.stop();
  expect(await answers(1)).toEqual([false]);
});

test('someone who posts an event or two is refused without a wait', async () => {
  const throttle = new Throttle();
  throttle.count();
  expect(await throttle.wait(() => 1)).toBe(false);
});
