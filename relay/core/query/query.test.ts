import { setImmediate as tick } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { makeFilter } from '../../../schema/filter.ts';
import { Budget } from '../../runtime/budget/budget.ts';
import { Query } from './query.ts';

test('a query whose first filter fails while its second is read leaves its charge at nothing', async () => {
  const holder = new Budget({ memoryBytes: 2 ** 30, gitProcesses: 1 }).open('');
  const failure = new Error('the read failed');
  const cursor = ({ kinds }) => ({
    work: 0,
    done: false,
    skipTo() {},
    async next() {
      if (kinds.has(1)) throw failure;
      await tick();
      this.done = true;
      return { entries: [], unsettled: { tags: [] } };
    },
  });
  const access = { store: { cursor }, view: { channels: [] } };
  const filters = [1, 2].map((kind) => makeFilter({ kinds: new Set([kind]), limit: 1 }));
  const query = new Query(access, { reader: { keys: [] }, cancelled: false, holder });
  await expect(query.select(filters)).rejects.toBe(failure);
  for (let i = 0; i < 10; i++) await tick();
  expect(holder.bytes).toBe(0);
});
