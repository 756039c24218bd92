import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readFilters } from '../../../schema/filter.ts';
import { DEFAULT_LIMITS } from '../../../schema/limits.ts';
import { matches } from '../../test/properties/model.ts';
import { requestOver, SEED, signPool } from '../../test/properties/pool.ts';
import { LiveIndex } from './live-index.ts';

const POOL = signPool(60, 0);
/** Few enough that listeners share filters. */
const REQUESTS = fc.sample(requestOver(POOL), { seed: SEED, numRuns: 150, unbiased: true });

const request = fc.nat(REQUESTS.length - 1);
const step = fc.oneof(
  fc.record({ add: fc.array(request, { minLength: 1, maxLength: 80, size: 'max' }), leavesOnEvent: fc.boolean() }),
  fc.record({ remove: fc.array(fc.nat(), { maxLength: 40, size: 'max' }) }),
  fc.record({ deliver: fc.array(fc.nat(POOL.length - 1), { maxLength: 5 }) }),
);

test('each event reaches exactly the listeners that match, once, and nothing stays behind them', () => {
  let deliveries = 0;
  const property = fc.property(fc.array(step, { minLength: 4, maxLength: 15 }), (steps) => {
    const index = new LiveIndex();
    const all = [];
    const listening = new Set();
    let reached: number[] = [];
    const remove = (listener) => {
      index.remove(listener);
      listening.delete(listener);
    };
    for (const each of steps) {
      for (const n of each.add ?? []) {
        const wire = [...REQUESTS[n], ...(n % 5 === 0 ? REQUESTS[n] : [])];
        const receive = () => {
          reached.push(listener.number);
          if (each.leavesOnEvent) remove(listener);
        };
        const listener = { number: all.length, wire, filters: readFilters(wire, DEFAULT_LIMITS), receive };
        all.push(listener);
        listening.add(listener);
        index.add(listener);
      }
      for (const n of each.remove ?? []) remove(all[n % all.length]);
      for (const n of each.deliver ?? []) {
        const event = POOL[n];
        const expected = [...listening].filter(({ wire }) => wire.some((filter) => matches(filter, event)));
        reached = [];
        index.deliver({ event, seq: 1, audience: 0, body: new Uint8Array() });
        expect(reached.sort((a, b) => a - b)).toEqual(expected.map(({ number }) => number));
        deliveries += reached.length;
      }
      expect(index.size).toBe(listening.size);
    }
    for (const listener of all) remove(listener);
    expect(index.entries).toBe(0);
  });
  fc.assert(property, { seed: SEED, numRuns: 100, endOnFailure: true });
  expect(deliveries).toBeGreaterThan(1000);
});

test('filters that are too long to list still match, and take no keys', () => {
  const index = new LiveIndex();
  const wire = [0, 1, 2].map((n) => ({ '#t': Array.from({ length: 5000 }, (_, i) => `${n}-${i}`) }));
  const reached = [];
  index.add({ filters: readFilters(wire, DEFAULT_LIMITS), receive: ({ event }) => reached.push(event.tags[0][1]) });
  for (const value of ['0-1', '1-4999', '2-0', '3-0'])
    index.deliver({
      event: { ...POOL[0], kind: 1, tags: [['t', value]] },
      seq: 1,
      audience: 0,
      body: new Uint8Array(),
    });
  expect(reached).toEqual(['0-1', '1-4999', '2-0']);
  expect(index.entries).toBeLessThan(5010);
});

test('filters that end before an event cost it nothing', () => {
  const index = new LiveIndex();
  const wire = Array.from({ length: 50 }, (_, until) => ({ until }));
  for (let i = 0; i < 1024; i++) index.add({ filters: readFilters(wire, DEFAULT_LIMITS), receive() {} });
  const work = (created_at) => index.deliver({ event: { ...POOL[0], created_at }, seq: 1, audience: 0, body: null });
  expect(work(50)).toBe(1);
  expect(work(49)).toBeGreaterThan(1024);
});
