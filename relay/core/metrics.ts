import { exposeBudget } from '../runtime/budget/report.ts';
import { expose } from '../runtime/metrics/registry.ts';
import { indexCacheOf } from './cache/index-cache.ts';
import { commitQueueOf } from './ingest/commit-queue.ts';
import { verifyQueueOf } from './ingest/verify-queue.ts';
import type { Lifecycle } from './lifecycle.ts';
import type { Pod } from './tenants/pod.ts';
import type { Backlog, Tenant } from './tenants/tenant.ts';
import type { Tenants } from './tenants/tenants.ts';

function sum<T>(items: Iterable<T>, size: (item: T) => number): number {
  let total = 0;
  for (const item of items) total += size(item);
  return total;
}

/** Registers the gauges of a running pod. They walk its state when they are scraped, and cost nothing in between. */
export function exposePod(pod: Pod, tenants: Tenants, lifecycle: Lifecycle): void {
  const overTenants = (size: (tenant: Tenant) => number): number => sum(tenants, size);
  const waiting = (queue: keyof Backlog): number =>
    overTenants(({ connections }) => sum(connections, ({ backlog }) => backlog?.[queue] ?? 0));
  const { bus } = pod;
  exposeBudget(pod.budget);

  expose({ name: 'meridian_connections', help: 'Open WebSockets.', read: () => pod.heartbeat.size });
  expose({
    name: 'meridian_subscriptions',
    help: 'Open subscriptions.',
    read: () => overTenants(({ delivery }) => delivery.index.size),
  });
  expose({
    name: 'meridian_communities_loaded',
    help: 'Communities that the pod holds in memory.',
    read: () => overTenants(() => 1),
  });
  expose({
    name: 'meridian_queue_depth',
    help: 'Messages, events, requests or jobs that are in a queue or being worked on.',
    labelNames: ['queue'],
    read: () => ({
      inbox: waiting('inbox'),
      verify: verifyQueueOf(pod).depth,
      commit: overTenants((tenant) => commitQueueOf(tenant).depth),
      query: waiting('query'),
      jobs: pod.jobs.depth,
    }),
  });
  expose({ name: 'meridian_outbox_bytes', help: 'Bytes that wait for their readers.', read: () => waiting('outbox') });
  expose({
    name: 'meridian_scans_total',
    help: 'Filters, by what answered them.',
    labelNames: ['by'],
    read: () => indexCacheOf(pod).answered,
  });
  expose({
    name: 'meridian_index_cache_bytes',
    help: 'Memory that the cached indexes of busy communities take.',
    read: () => indexCacheOf(pod).bytes,
  });
  expose({
    name: 'meridian_memory_limit_bytes',
    help: 'What the pod and its git processes may use.',
    read: () => pod.settings.memoryBytes,
  });
  expose({
    name: 'meridian_ready',
    help: '1 if /readyz answers 200.',
    aggregator: 'min',
    read: async () => Number((await lifecycle.readiness()).ready),
  });
  if (bus) {
    expose({ name: 'meridian_bus_up', help: '1 if the bus answers.', aggregator: 'min', read: () => Number(bus.up) });
  }
}
