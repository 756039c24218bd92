import { afterEach, expect, test, vi } from 'vitest';
import { ConsumerThrottle } from './throttle.ts';

const sleep = vi.hoisted(() => vi.fn(async () => {}));
vi.mock('node:timers/promises', () => ({ setTimeout: sleep }));
afterEach(() => void vi.restoreAllMocks());

test.each([
  { ms: 100, commits: 1, more: true, rests: [[300]] },
  { ms: 900, commits: 1, more: true, rests: [[1000]] },
  { ms: 100, commits: 0, more: true, rests: [] },
  { ms: 100, commits: 1, more: false, rests: [] },
])('upkeep of $ms ms beside $commits commits, with more to do: $more', async ({ ms, commits, more, rests }) => {
  const now = vi.spyOn(performance, 'now').mockReturnValue(0);
  const throttle = new ConsumerThrottle();
  sleep.mockClear();
  const piece = async () => {
    now.mockReturnValue(ms);
    throttle.commits += commits;
    return more;
  };
  expect([await throttle.betweenCommits(piece), sleep.mock.calls]).toEqual([more, rests]);
});
