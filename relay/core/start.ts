import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import type { BlobOwner } from '../../schema/blobs.ts';
import type { Shard, Store } from '../../subsystems/store/index.ts';
import { deleteDetached, sweepPurged } from '../../subsystems/store/index.ts';
import { TEND_MS } from '../runtime/budget/budget.ts';
import { ProcessMemory } from '../runtime/budget/process.ts';
import { chooseConsumers } from '../runtime/consumers/catalogue.ts';
import { runConsumers } from '../runtime/consumers/run.ts';
import { watchDrift } from '../runtime/drift.ts';
import { every } from '../runtime/every.ts';
import { SAMPLE_MS } from '../runtime/metrics/cluster-activity.ts';
import { countUpgrade } from '../runtime/metrics/http.ts';
import type { Settings } from '../runtime/settings.ts';
import { favourSocketThread } from '../runtime/threads.ts';
import { hostBinder } from './connection/binding.ts';
import { acceptSocket } from './connection/upgrade.ts';
import type { Feature, Task } from './feature.ts';
import { createApp, serveCall } from './http/app.ts';
import { awaitUpgradeTurn, setUpInTurn } from './http/arrivals.ts';
import { commitQueueOf } from './ingest/commit-queue.ts';
import { Lifecycle } from './lifecycle.ts';
import { exposePod } from './metrics.ts';
import { closePod, openPod, type Pod } from './tenants/pod.ts';
import { POLL_MS, Tenants } from './tenants/tenants.ts';
import { loadTransport } from './transport/index.ts';
import type { Handlers } from './transport/transport.ts';

export type Relay = Awaited<ReturnType<typeof startPod>>;

const SWEEP_MS = 1000;
const TIDY_MS = 600_000;

/** The core's own upkeep of the pod, its communities and their stored data. */
function upkeepTasks(features: readonly Feature[], tenants: Tenants): Task[] {
  const { pod } = tenants;
  const { store, blobs, errors } = pod;
  const saveLiveGrants = async (shard: Shard): Promise<void> => {
    for (const tenant of tenants.on(shard)) await errors.guard(tenant.saveLiveGrants());
  };
  const purge = async (shard: Shard, community: BlobOwner): Promise<void> => {
    await Promise.all([blobs?.purge(community), ...features.map((feature) => feature.purge?.(pod, shard, community))]);
  };
  return [
    { everyMs: TEND_MS, run: () => pod.budget.tend() },
    { everyMs: POLL_MS, run: () => pod.settings.rateLimits && pod.shared?.share(pod.windows) },
    { everyMs: POLL_MS, run: () => tenants.poll() },
    { everyMs: 2 * POLL_MS, onShard: saveLiveGrants },
    { everyMs: SAMPLE_MS, run: () => pod.clusterActivity.sample(tenants) },
    { everyMs: SWEEP_MS, onShard: (shard) => store.directory.sweep(shard) },
    { everyMs: SWEEP_MS, onShard: (shard) => store.directory.sweepRemovals(shard) },
    { everyMs: SWEEP_MS, onShard: (shard) => pod.throttle.betweenCommits(() => deleteDetached(shard.control)) },
    { everyMs: SWEEP_MS, onShard: (shard) => sweepPurged(shard.control, (community) => purge(shard, community)) },
    { everyMs: 2 * SWEEP_MS, onShard: (shard) => store.shards.tend(shard) },
    { everyMs: 10 * SWEEP_MS, run: () => store.shards.others.length > 0 && store.directory.routes.sweep() },
    { everyMs: TIDY_MS, run: () => blobs?.tidy() },
  ];
}

function runTask({ store, errors }: Pod, task: Task, signal: AbortSignal): Promise<void> {
  const repeat = (step: () => unknown): Promise<void> => every(task.everyMs, signal, async () => step(), errors.report);
  if ('run' in task) return repeat(() => task.run(signal));
  return store.shards.each(signal, (shard) => repeat(() => task.onShard(shard)));
}

/** Wires one pod together and starts listening. The caller owns the store. */
export async function startPod(
  features: readonly Feature[],
  settings: Settings,
  store: Store,
  log: Logger,
  sharedPort: boolean,
) {
  const { bind, port } = settings;
  const consumers = chooseConsumers(features, settings, settings.consumers);
  const transport = await loadTransport(settings.transport);
  favourSocketThread();
  const pod = await openPod(features, settings, store, log, sharedPort);
  const processMemory = new ProcessMemory(pod.budget.memory, settings);
  const tenants = new Tenants(pod, (tenant) => !commitQueueOf(tenant).idle);
  const binder = hostBinder(tenants);
  const lifecycle = new Lifecycle(pod, tenants);
  if (settings.metricsPort !== undefined) exposePod(pod, tenants, lifecycle);

  const app = createApp(features, { pod, tenants, binder, lifecycle });
  const handlers: Handlers = {
    inTurn: (call, setUp) => setUpInTurn(tenants, call, setUp),
    fetch: (request, call) => lifecycle.during(serveCall(features, app, request, call)),
    upgrade: async (head) => {
      await awaitUpgradeTurn(tenants, head);
      return countUpgrade(await acceptSocket(features, head, binder, lifecycle.closedBecause));
    },
    failed: pod.errors.report,
  };

  const release = async (): Promise<void> => {
    await Promise.all(features.map((feature) => feature.close?.(pod)));
    await closePod(pod);
  };
  await pod.bus?.started;
  // Twice the ceiling, so that a message somewhat too long is refused by name and its connection lives.
  const maxMessageBytes = 2 * settings.ceilings.maxMessageBytes;
  const options = { bind, port, sharedPort, maxMessageBytes, compression: settings.compression };
  const listener = await transport.listen(options, handlers).catch(async (error: unknown) => {
    await release();
    throw error;
  });

  const stopping = new AbortController();
  // Every loop waits on it, and Node warns of a leak past ten.
  setMaxListeners(0, stopping.signal);
  const tasks: Task[] = [
    ...upkeepTasks(features, tenants),
    { everyMs: TEND_MS, run: () => lifecycle.checkMemory(processMemory.check()) },
    ...features.flatMap((feature) => feature.tasks?.(tenants) ?? []),
  ];
  const background = [
    ...tasks.map((task) => runTask(pod, task, stopping.signal)),
    watchDrift(store, log, stopping.signal, (fault) => {
      lifecycle.drift = fault?.code;
    }),
    runConsumers(pod, consumers, stopping.signal),
  ];

  for (const [type, handler] of features.flatMap((feature) => Object.entries(feature.jobs?.(tenants) ?? {})))
    pod.jobs.handle(type, handler);
  const stoppingJobs = new AbortController();
  const working = pod.jobs.run(stoppingJobs.signal);

  /** Turns unready, answers what it has taken, closes its connections over `drainMs`, and ends its background work. */
  const stop = async (drainMs = 0): Promise<void> => {
    // A balancer learns from /readyz that the pod is going. Where pods share a port, the others take over at once.
    if (sharedPort) listener.stopAccepting();
    stoppingJobs.abort();
    await Promise.all([lifecycle.drain(drainMs), working]);
    stopping.abort();
    await listener.close();
    await Promise.all(background);
    await release();
  };
  return { port: listener.port, transport: transport.name, pod, tenants, stop };
}
