import { afterEach, expect, test, vi } from 'vitest';
import { RateWindows } from '../../../subsystems/state/index.ts';
import { RateLimiter } from './rate-limiter.ts';

afterEach(() => vi.useRealTimers());

test("a member's agents share one member's rate, apart from the member's own and from an admin's agent", () => {
  vi.useFakeTimers();
  const own = { class: 'agent', role: { withinOwner: true, sponsor: 'ann' } };
  const standings = { ann: { class: 'member' }, first: own, second: own, app: { class: 'agent', role: {} } };
  const view = { limits: { rateEvents: 4 }, standing: (key) => standings[key] };
  const limiter = new RateLimiter({ name: 'team', view } as never, '192.0.2.1', new RateWindows(), new Map());
  const taken = (key: string) => Array.from({ length: 20 }).filter(() => !limiter.spend([key], 'events')).length;
  expect(['first', 'second', 'ann', 'app'].map(taken)).toEqual([4, 0, 4, 12]);
});
