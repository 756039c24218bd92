import type { Logger } from 'pino';
import { openBlobs } from '../../../subsystems/blobs/index.ts';
import { MemoryTtlStore, RateWindows } from '../../../subsystems/state/index.ts';
import type { Store } from '../../../subsystems/store/index.ts';
import { createVerifier } from '../../../subsystems/verify/index.ts';
import { Budget } from '../../runtime/budget/budget.ts';
import { clientBytes } from '../../runtime/budget/process.ts';
import { ConsumerThrottle } from '../../runtime/consumers/throttle.ts';
import { JobQueue } from '../../runtime/jobs/queue.ts';
import { ClusterActivity } from '../../runtime/metrics/cluster-activity.ts';
import { ErrorReporter } from '../../runtime/metrics/error-reporter.ts';
import { OutgoingClient } from '../../runtime/outgoing/client.ts';
import type { Settings } from '../../runtime/settings.ts';
import { connectSiblings } from '../../runtime/siblings/connect.ts';
import { Heartbeat } from '../transport/heartbeat.ts';

/**
 * The services that the communities of one process share. Whatever only one feature or one folder of the core uses is
 * not here: its user keeps it with `attached`.
 */
export type Pod = Readonly<Awaited<ReturnType<typeof openPod>>>;

export async function openPod(
  features: readonly { readonly name: string }[],
  settings: Settings,
  store: Store,
  log: Logger,
  supervised: boolean,
) {
  const blobs = settings.blobs && (await openBlobs(settings.blobs));
  if (!blobs) log.warn('Media and git are off: a cluster needs MERIDIAN_S3_BUCKET for them.');
  const errors = new ErrorReporter(log);
  const { bus, shared } = connectSiblings(settings, supervised, log);
  return {
    /** Each folder reads this list as the slots that it declares. They are all optional, so it needs no cast. */
    features,
    settings,
    log,
    errors,
    store,
    /** None in a cluster without a bucket: answer `BLOBS_OFF`. */
    blobs,
    /** Like `shared`, there is one unless the pod is alone. */
    bus,
    shared,
    ttlStore: shared ?? new MemoryTtlStore(),
    budget: new Budget({ memoryBytes: clientBytes(settings), gitProcesses: settings.git.processes }),
    outgoing: new OutgoingClient(settings.outgoingAllow),
    jobs: new JobQueue(store, errors.report),
    windows: new RateWindows(),
    verifier: createVerifier({ engine: settings.verify, threads: settings.threads.verify }),
    heartbeat: new Heartbeat(settings.pingSeconds),
    throttle: new ConsumerThrottle(),
    clusterActivity: new ClusterActivity(shared),
  };
}

export async function closePod({ heartbeat, shared, verifier, outgoing, bus, blobs }: Pod): Promise<void> {
  heartbeat.stop();
  shared?.close();
  await Promise.all([verifier.close(), outgoing.close(), bus?.close()]);
  blobs?.close();
}
