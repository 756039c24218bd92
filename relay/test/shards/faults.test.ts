import { expect, test } from 'vitest';
import { runFaults } from '../../../perf/faults/run.ts';
import { KILL_POINTS, moveFaults } from '../../../perf/shards/moves.ts';

test('a mover that is killed at any point costs no event and no subscription', { timeout: 600_000 }, async () => {
  const plan = { seed: 'moves', seconds: 0, longestFaultMs: 0, slowdown: 12, writesAfter: 3 };
  // One consumer's cursor and tables move too.
  const report = await runFaults({ ...plan, env: { MERIDIAN_CONSUMERS: 'audit' }, catalogue: moveFaults });
  expect(report.violations).toEqual([]);
  expect(report.faults).toHaveLength(KILL_POINTS.length + 1);
  expect(report.acknowledged).toBeGreaterThan(200);
  // Five listeners throughout, and six subscriptions of each removed key.
  expect(report.subscriptions).toBe(5 + 6 * report.faults.length);
});
