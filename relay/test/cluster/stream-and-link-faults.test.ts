import { expect, test } from 'vitest';
import { Checker } from '../../../perf/faults/checker.ts';
import { FrameChecker } from '../../../perf/faults/frames.ts';
import { runFaults } from '../../../perf/faults/run.ts';

test('streams and a link come through the death of every pod', { timeout: 240_000 }, async () => {
  const plan = { seed: 'short', seconds: 0, longestFaultMs: 800, slowdown: 5, faults: ['kill-pods-in-turn'] };
  const report = await runFaults({ ...plan, streamsAndLink: true, env: { MERIDIAN_CONSUMERS: 'none' } });
  expect(report.violations).toEqual([]);
  expect(report.frames).toBeGreaterThan(100);
  expect(report.crossed).toBeGreaterThan(20);
});

test('the checker finds each fault of a stream, and allows what the docs do', () => {
  const checker = new Checker();
  const frames = new FrameChecker(checker);
  const rulesOf = (pubkey: string, pod: number, sender: string, ...marks) => {
    const reading = { pubkey, pod, last: new Map() };
    for (const mark of marks) frames.delivered(reading, sender, 'k', mark);
    return checker.violations.splice(0).map(({ rule }) => rule);
  };
  const [first, second, value] = [frames.mark('volatile', 0), frames.mark('volatile', 0), frames.mark('conflated', 0)];
  frames.removed('gone', 0);
  const [knowing, unknowing] = [frames.mark('volatile', 0), frames.mark('volatile', 1)];
  const late = { ...unknowing, ms: unknowing.ms + 1001 };
  expect(rulesOf('ann', 1, 'bob', first, first, second, first)).toEqual(['repeat', 'order']);
  expect(rulesOf('gone', 1, 'bob', first, value, value, { ...unknowing, ms: late.ms - 60_000 })).toEqual([]);
  for (const [reader, sender] of [
    ['gone', 'bob'],
    ['ann', 'gone'],
  ]) {
    expect(rulesOf(reader, 1, sender, knowing, late)).toEqual(['leak', 'leak']);
    expect(rulesOf(reader, 0, sender, unknowing)).toEqual(['leak']);
  }
  frames.values.set('k', value);
  const lacking = (mark) => frames.lacking({ pubkey: 'ann', pod: 0, last: new Map([['k', mark]]) });
  expect([lacking(first), lacking(value)]).toEqual([['k'], []]);
});
