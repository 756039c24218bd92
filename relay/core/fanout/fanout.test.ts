import { setImmediate as tick } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { makeFilter } from '../../../schema/filter.ts';
import { Budget } from '../../runtime/budget/budget.ts';
import { Fanout } from './fanout.ts';
import { LiveIndex } from './live-index.ts';

test('when events are late it ends the connection that costs one event much, and not the one that gets many', async () => {
  const clock = { now: 0 };
  const index = new LiveIndex();
  const fanout = new Fanout(index, new Budget({ memoryBytes: 2 ** 30, gitProcesses: 1 }, () => clock.now).open(''));
  const ended = new Set();
  const subscribe = (name, kind, count, receive = () => {}) => {
    const client = { endSubscriptions: () => ended.add(name) };
    const filters = [makeFilter({ kinds: new Set([kind]), limit: 0 })];
    for (let i = 0; i < count; i++) index.add({ client, filters, receive });
  };
  const events = (kind, length) =>
    Array(length).fill({ event: { kind, tags: [], content: '', created_at: 1 }, body: new Uint8Array(1) });
  subscribe('busy', 1, 1);
  subscribe('costly', 2, 5000, () => (clock.now += 0.02));
  fanout.deliver(events(1, 100_000));
  fanout.deliver(events(2, 1));
  while (!fanout.idle) await tick();
  expect([...ended]).toEqual([]);
  fanout.deliver(events(2, 8));
  while (!fanout.idle) await tick();
  expect([...ended]).toEqual(['costly']);
});
