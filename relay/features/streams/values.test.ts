import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { VALUE_MS } from '../../../schema/streams.ts';
import { Budget } from '../../runtime/budget/budget.ts';
import { batchOf, framesOf } from '../../test/support/streams.ts';
import { Values } from './values.ts';

const SENDERS = ['a', 'b', 'c'].map((digit) => digit.repeat(64));
const frames = (key: string, payload: string) => batchOf(0, [[key, payload]]).subarray(8);

function open(memoryBytes = 2 ** 30) {
  const budget = new Budget({ memoryBytes, gitProcesses: 1 });
  const evicted = vi.fn();
  return { budget, evicted, values: new Values(7, budget.open('community'), evicted) };
}

/** Reads so many pages into a reader's map. */
function read(values: Values, reader = { version: 0, seen: {} }, pages = Number.POSITIVE_INFINITY) {
  for (let left = pages; left > 0; left--) {
    const page = values.pageAfter(reader.version);
    if (!page) break;
    reader.version = page.version;
    for (const { sender, key, payload } of framesOf(page.batch)) reader.seen[`${sender} ${key}`] = payload;
  }
  return reader.seen;
}

afterEach(() => vi.useRealTimers());

test('through any writes, removals and hours, readers at any pace end with the newest, and all memory is given back', () => {
  const sender = fc.constantFrom(...SENDERS);
  const step = fc.oneof(
    { weight: 8, arbitrary: fc.record({ put: sender, key: fc.constantFrom('', 'x', 'é'), size: fc.nat(40_000) }) },
    fc.record({ remove: sender }),
    fc.record({ wait: fc.constantFrom(VALUE_MS / 2, VALUE_MS / 2 - 1000) }),
    { weight: 2, arbitrary: fc.record({ pages: fc.nat(2) }) },
  );
  vi.useFakeTimers({ toFake: ['Date'] });
  const property = fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
    const { budget, values } = open();
    const slow = { version: 0, seen: {} };
    let model: { name: string; payload: string; at: number }[] = [];
    for (const [n, { put, key, size, remove, wait, pages }] of (steps as Record<string, never>[]).entries()) {
      vi.setSystemTime(Date.now() + (wait ?? 0) + 1);
      values.expire(Date.now());
      model = model.filter(
        ({ name, at }) => name !== `${put} ${key}` && !name.startsWith(remove) && Date.now() - at < VALUE_MS,
      );
      if (put) {
        const payload = `${n}`.padEnd(size);
        expect(values.put(put, put, frames(key, payload))).toBeUndefined();
        model.push({ name: `${put} ${key}`, payload, at: Date.now() });
      }
      if (remove) values.dropSender(remove);
      read(values, slow, pages ?? 0);
    }
    const newest = model.map(({ name, payload }) => [name, payload]);
    expect(Object.entries(read(values))).toEqual(newest);
    expect(read(values, slow)).toMatchObject(Object.fromEntries(newest));
    values.expire(Date.now() + VALUE_MS);
    expect([values.size, values.senders, budget.memory.used]).toEqual([0, [], 0]);
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('a pod that runs out of memory takes the values of the sender who holds most, and says so', async () => {
  const { budget, evicted, values } = open(1_000_000);
  const [large, small] = SENDERS;
  values.put(large, large, frames('k', 'x'.repeat(600_000)));
  values.put(small, small, frames('k', 'kept'));
  budget.open('neighbour').hold(500_000);
  await Promise.resolve();
  expect(evicted.mock.calls).toMatchObject([[large, { prefix: 'rate-limited' }]]);
  expect(read(values)).toEqual({ [`${small} k`]: 'kept' });
});

test("between pods the later value wins, unless a wrong clock dated it far ahead of this pod's", () => {
  const { values } = open();
  const [sender] = SENDERS;
  const now = Date.now();
  const after = (payload: string, stamp: number) => {
    values.put(sender, sender, frames('k', payload), [stamp]);
    return read(values)[`${sender} k`];
  };
  expect([after('later', now + 5000), after('earlier', now)]).toEqual(['later', 'later']);
  expect([after('misdated', now + VALUE_MS), after('next', now + 6000)]).toEqual(['misdated', 'next']);
});
