import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { openBlobs } from '../../subsystems/blobs/index.ts';
import { Bus } from '../../subsystems/bus/index.ts';
import { GitStore } from '../../subsystems/git/index.ts';
import { WAKE } from '../../subsystems/push/index.ts';
import { MemoryTtlStore, RateWindows, SharedState } from '../../subsystems/state/index.ts';
import type { Shard, Store } from '../../subsystems/store/index.ts';
import { createVerifier } from '../../subsystems/verify/index.ts';
import { ARCHIVE, purgeObjects, runArchives } from '../features/archive/upkeep.ts';
import { UPKEEP } from '../features/git/swap.ts';
import { upkeep } from '../features/git/upkeep.ts';
import { RECHECK_MS, recheckDomains } from '../features/hosting/domains.ts';
import { openHosting } from '../features/hosting/hosting.ts';
import { hostingRoutes } from '../features/hosting/routes.ts';
import { MEASURE_MS, watchStorage } from '../features/hosting/storage.ts';
import { vacateAbandoned } from '../features/huddles/announcements.ts';
import { collectMedia } from '../features/media/keep.ts';
import { wakeUps } from '../features/push/deliver.ts';
import { handleWorkflowJobs } from '../features/workflows/jobs.ts';
import { Budget, TEND_MS } from '../runtime/budget/budget.ts';
import { clientBytes, ProcessMemory } from '../runtime/budget/process.ts';
import { chooseConsumers, isChosen } from '../runtime/consumers/catalogue.ts';
import { runConsumers } from '../runtime/consumers/run.ts';
import { ConsumerThrottle } from '../runtime/consumers/throttle.ts';
import { watchDrift } from '../runtime/drift.ts';
import { every } from '../runtime/every.ts';
import { JobQueue } from '../runtime/jobs/queue.ts';
import { ClusterActivity, SAMPLE_MS } from '../runtime/metrics/cluster-activity.ts';
import { ErrorReporter } from '../runtime/metrics/error-reporter.ts';
import { countUpgrade } from '../runtime/metrics/http.ts';
import { OutgoingClient } from '../runtime/outgoing/client.ts';
import type { Settings } from '../runtime/settings.ts';
import { acceptSocket } from './connection/upgrade.ts';
import type { Feature } from './feature.ts';
import { createApp, serveCall } from './http/app.ts';
import { VerifyQueue } from './ingest/verify-queue.ts';
import { Lifecycle } from './lifecycle.ts';
import { exposePod } from './metrics.ts';
import { HostBinder } from './tenants/host-binder.ts';
import type { Pod } from './tenants/pod.ts';
import { POLL_MS, Tenants } from './tenants/tenants.ts';
import { Heartbeat } from './transport/heartbeat.ts';
import { loadTransport } from './transport/index.ts';
import type { Handlers } from './transport/transport.ts';

export interface Relay {
  readonly port: number;
  readonly transport: string;
  readonly pod: Pod;
  readonly tenants: Tenants;
  /** Turns unready, answers what it has taken, closes its connections over `drainMs`, and ends its background work. */
  stop(drainMs?: number): Promise<void>;
}

const SWEEP_MS = 1000;
const TIDY_MS = 600_000;

function connectBus(url: string, log: Logger): Bus {
  return new Bus(url, (error) => {
    if (error) log.warn(`The bus is down (${error.message}). Stored events reach other pods through the database.`);
    else log.info('The bus is up.');
  });
}

/** Wires one pod together and starts listening. The caller owns the store. */
export async function startPod(
  features: readonly Feature[],
  settings: Settings,
  store: Store,
  log: Logger,
  sharedPort: boolean,
): Promise<Relay> {
  const { bind, port, redisUrl } = settings;
  const consumers = chooseConsumers(settings, settings.consumers);
  const transport = await loadTransport(settings.transport);
  const verifier = createVerifier({ engine: settings.verify, threads: sharedPort ? 1 : undefined });
  const shared = redisUrl ? new SharedState(redisUrl) : undefined;
  const outgoing = new OutgoingClient(settings.outgoingAllow);
  const blobs = settings.blobs && (await openBlobs(settings.blobs));
  if (!blobs) log.warn('Media and git are off: a cluster needs MERIDIAN_S3_BUCKET for them.');
  const git = blobs && new GitStore(settings.git, blobs, (id) => store.place(id).tables);
  const memoryBytes = clientBytes(settings, verifier.threads);
  const budget = new Budget({ memoryBytes, gitProcesses: settings.git.processes });
  const processMemory = new ProcessMemory(budget.memory, settings.memoryBytes, verifier.threads);
  const pod: Pod = {
    features,
    settings,
    log,
    errors: new ErrorReporter(log),
    store,
    budget,
    bus: redisUrl ? connectBus(redisUrl, log) : undefined,
    outgoing,
    jobs: new JobQueue(store, (error) => pod.errors.report(error)),
    blobs,
    git,
    ttlStore: shared ?? new MemoryTtlStore(),
    windows: new RateWindows(),
    verifier,
    verifyQueue: new VerifyQueue(verifier, log),
    heartbeat: new Heartbeat(settings.pingSeconds),
    pace: new ConsumerThrottle(),
    watch: new ClusterActivity(shared),
  };
  const tenants = new Tenants(pod);
  if (git) pod.jobs.handle(UPKEEP, upkeep(tenants));
  pod.jobs.handle(WAKE, wakeUps(tenants));
  const gate = new HostBinder(pod, tenants);
  const lifecycle = new Lifecycle(pod, tenants);
  if (settings.metricsPort !== undefined) exposePod(pod, tenants, lifecycle);
  const failed = (error: unknown): void => pod.errors.report(error);

  const hosting = openHosting(pod, tenants);
  const app = createApp(gate, lifecycle, hosting && hostingRoutes(hosting, gate));
  const handlers: Handlers = {
    fetch: (request, call) => lifecycle.during(serveCall(app, request, call)),
    upgrade: (head) => acceptSocket(head, gate, lifecycle).then(countUpgrade),
    failed,
  };

  const release = async (): Promise<void> => {
    pod.heartbeat.stop();
    shared?.close();
    await Promise.all([verifier.close(), outgoing.close(), pod.bus?.close()]);
    await git?.close();
    blobs?.close();
  };
  await pod.bus?.started;
  // Twice the ceiling, so that a message somewhat too long is refused by name and its connection lives.
  const options = { bind, port, sharedPort, maxMessageBytes: 2 * settings.ceilings.maxMessageBytes };
  const listener = await transport.listen(options, handlers).catch(async (error: unknown) => {
    await release();
    throw error;
  });

  const stopping = new AbortController();
  // Every loop waits on it, and Node warns of a leak past ten.
  setMaxListeners(0, stopping.signal);
  const repeat = (ms: number, step: () => unknown): Promise<void> =>
    every(ms, stopping.signal, async () => step(), failed);
  // Each shard has loops of its own, so that one that is away holds up no other.
  const onShard = (shard: Shard): unknown[] => [
    repeat(2 * POLL_MS, () => tenants.tend(shard)),
    repeat(MEASURE_MS, () => watchStorage([...tenants].filter(({ place }) => place.shard === shard))),
    repeat(SWEEP_MS, () => store.directory.sweep(shard)),
    repeat(SWEEP_MS, () => store.directory.sweepRemovals(shard)),
    repeat(SWEEP_MS, () => store.directory.sweepDetached(shard)),
    repeat(2 * SWEEP_MS, () => store.shards.tend(shard)),
    repeat(2 * SWEEP_MS, () => vacateAbandoned(shard, tenants)),
    repeat(SWEEP_MS, () => shard.sweepPurged((community) => purgeObjects(pod, shard, community))),
    blobs && repeat(SWEEP_MS, () => collectMedia(shard, blobs)),
    git && repeat(SWEEP_MS, () => git.sweep(shard.jobs.sql)),
  ];
  const background = [
    repeat(POLL_MS, () => tenants.poll()),
    repeat(TEND_MS, () => budget.tend()),
    repeat(TEND_MS, () => lifecycle.checkMemory(processMemory.check())),
    repeat(SAMPLE_MS, () => pod.watch.sample(tenants)),
    store.shards.each(stopping.signal, (shard) => Promise.all(onShard(shard))),
    repeat(10 * SWEEP_MS, () => store.shards.others.length > 0 && store.directory.routes.sweep()),
    watchDrift(store, log, stopping.signal, (fault) => {
      lifecycle.drift = fault?.code;
    }),
    runConsumers(pod, consumers, stopping.signal),
    isChosen(ARCHIVE, settings.consumers) && runArchives(pod, stopping.signal),
    blobs && repeat(TIDY_MS, blobs.tidy),
    hosting && repeat(TIDY_MS, () => hosting.registry.forgetErased()),
    hosting && repeat(RECHECK_MS, () => recheckDomains(hosting, stopping.signal)),
    shared && settings.rateLimits && repeat(POLL_MS, () => shared.share(pod.windows)),
  ];

  handleWorkflowJobs(pod.jobs, tenants);
  const stoppingJobs = new AbortController();
  const working = pod.jobs.run(stoppingJobs.signal);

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
