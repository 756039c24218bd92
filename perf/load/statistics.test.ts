import { expect, test } from 'vitest';
import { summarize } from '../harness/result.ts';
import { crowd, steady } from '../workloads/fanout.ts';
import { ingest } from '../workloads/writes.ts';
import { quantile } from './statistics.ts';

function summary(workload, ours, theirs, foreignLoad = 0) {
  const series = [ours, theirs].map((values) => ({
    relay: { name: 'relay', pids: [1] },
    samples: values.map((value) => ({ value, operations: 1000 })),
    cpuSeconds: { 'main thread': 0.015, 'other threads': 0.006, children: 0.006, bus: 0.003 },
    catchUpSeconds: 0,
  }));
  return summarize(workload, { series, compared: 0, foreignLoad }, {});
}

test('quantiles sort by number and interpolate', () => {
  expect(quantile([10, 9, 100, 2], 0.5)).toBe(9.5);
  expect(quantile([...Array(101).keys()], 0.99)).toBe(99);
  expect(quantile([7], 0.99)).toBe(7);
});

test('a ratio is of medians, and its spread is of paired rounds', () => {
  const result = summary(crowd, [800, 1800, 900], [100, 200, 100]);
  expect(result.ratio).toEqual({ value: 9, low: 8, high: 9 });
  expect([result.floor.verdict, result.target.verdict, result.doubts]).toEqual(['met', 'missed', []]);
  expect(result.figures[0].cpuMicroseconds).toBeCloseTo(10);
});

test('a lower delay is better', () => {
  expect(summary(steady, [4, 4, 4], [120, 120, 120]).target.verdict).toBe('met');
  expect(summary(steady, [120, 120, 120], [5, 5, 5]).floor.verdict).toBe('missed');
});

test("ingest's figure is the rate of the whole load", () => {
  expect(summary(ingest, [60, 60, 15], [10, 10, 10]).figures[0].value).toBeCloseTo(30);
});

test.each([
  ['rounds on both sides of the bar', summary(crowd, [690, 800, 900], [100, 100, 100]), /both sides of the Floor/],
  ['a busy machine', summary(crowd, [500, 500, 500], [100, 100, 100], 0.4), /40% of the machine/],
  ['a single round', summary(crowd, [500], [100]), /fewer than 3 rounds/],
])('no verdict comes from %s', (_, result, doubt) => {
  expect(result.floor.verdict).toBe('unclear');
  expect(result.doubts.join()).toMatch(doubt);
});
