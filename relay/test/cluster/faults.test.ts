import { expect, test } from 'vitest';
import { FAULTS } from '../../../perf/faults/faults.ts';
import { runFaults } from '../../../perf/faults/run.ts';
import { withPatchedBuild } from '../support/patched.ts';

const SHORT = {
  seed: 'short',
  seconds: 0,
  longestFaultMs: 800,
  slowdown: 10,
  writesAfter: 3,
  env: { MERIDIAN_CONSUMERS: 'none' },
};
const SLOW = { timeout: 600_000 };
const rulesOf = ({ violations }) => [...new Set(violations.map(({ rule }) => rule))];

test('no fault loses, repeats or leaks an event', SLOW, async () => {
  // One consumer goes through the faults too.
  const report = await runFaults({ ...SHORT, env: { MERIDIAN_CONSUMERS: 'audit' } });
  expect(report.violations).toEqual([]);
  expect(report.faults.toSorted()).toEqual(Object.keys(FAULTS).sort());
  expect(report.removals).toBe(report.faults.length);
  expect(report.forfeited).toBeGreaterThan(0);
  expect(report.acknowledged).toBeGreaterThan(200);
  expect(report.answers).toBeGreaterThan(200);
  expect(report.deliveries).toBeGreaterThan(3 * report.acknowledged);
});

test('without the repair, the checker finds gaps', SLOW, async () => {
  const patch = {
    file: 'relay/core/tenants/tenants.js',
    from: 'tenant.delivery.repair(tenant.confirmed)',
    to: 'Promise.resolve()',
  };
  const plan = { ...SHORT, faults: ['kill-pod-unpublished'] as const, patienceMs: 2000 };
  expect(rulesOf(await withPatchedBuild(patch, (main) => runFaults({ ...plan, main })))).toEqual(['gap']);
});

test('without the check for lost commits, the checker finds subscriptions that go on', SLOW, async () => {
  const patch = { file: 'relay/core/access/community-access.js', from: 'this.#lose(head)', to: 'undefined' };
  const plan = { ...SHORT, faults: ['promote-lagging-replica'] as const, patienceMs: 1000 };
  expect(rulesOf(await withPatchedBuild(patch, (main) => runFaults({ ...plan, main })))).toContain('phantom');
});

test('without the epoch check, the checker finds a leak', SLOW, async () => {
  const patch = { file: 'relay/core/cluster/link.js', from: 'envelope.epoch === this.#tenant.view.epoch', to: 'true' };
  const plan = { ...SHORT, faults: ['cut-pod-off'] as const, longestFaultMs: 4000 };
  expect(rulesOf(await withPatchedBuild(patch, (main) => runFaults({ ...plan, main })))).toEqual(['leak']);
});

test('with a lease that outlasts the wait of writers, the checker finds stale answers', SLOW, async () => {
  const patch = { file: 'subsystems/store/read-lease.js', from: 'LEASE_MS = 19', to: 'LEASE_MS = 2000' };
  const plan = { ...SHORT, faults: ['lose-bus-under-lease'] as const };
  expect(rulesOf(await withPatchedBuild(patch, (main) => runFaults({ ...plan, main })))).toContain('stale');
});
