import { LINK_STATES, summarizeLinks } from '../../../subsystems/links/index.ts';
import type { Task } from '../../core/feature.ts';
import { expose } from '../../runtime/metrics/registry.ts';

/** The events that this pod's links have stored and sent. */
export const crossed = { received: 0, sent: 0 };

const RUNNING = new Set(['starting', 'catching-up', 'live', 'retrying']);

/** Registers the metrics, and gives the task that reads them, so that a scrape never waits for Postgres. */
export function exposeLinks(): Task {
  const byShard = new Map<object, Awaited<ReturnType<typeof summarizeLinks>>>();
  const rows = () => [...byShard.values()].flat();
  const countOf = (state: string): number =>
    rows().reduce((sum, row) => sum + (row.state === state ? row.count : 0), 0);
  expose({
    name: 'meridian_links',
    help: "The deployment's links and shared channels, by state.",
    labelNames: ['state'],
    aggregator: 'max',
    read: () => Object.fromEntries(LINK_STATES.map((state) => [state, countOf(state)])),
  });
  expose({
    name: 'meridian_link_lag_seconds',
    help: "The greatest lag among the deployment's running links and shared channels.",
    aggregator: 'max',
    read: () => Math.max(0, ...rows().map(({ state, lag }) => (RUNNING.has(state) ? lag : 0))),
  });
  expose({
    name: 'meridian_link_last_error_timestamp_seconds',
    help: "When any of the deployment's links or shared channels last had an error, or 0. Ended shares do not count.",
    aggregator: 'max',
    read: () => Math.max(0, ...rows().map(({ state, errorAt }) => (state === 'ended' ? 0 : errorAt))),
  });
  expose({
    name: 'meridian_link_events_total',
    help: "Events that this pod's links and shared channels have received or sent.",
    labelNames: ['direction'],
    read: () => crossed,
  });
  return { everyMs: 2000, onShard: async (shard) => void byShard.set(shard, await summarizeLinks(shard.control)) };
}
