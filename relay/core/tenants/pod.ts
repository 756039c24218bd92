import type { Blobs } from '../../../schema/blobs.ts';
import type { Outgoing } from '../../../schema/outgoing.ts';
import type { Bus } from '../../../subsystems/bus/index.ts';
import type { RateWindows, TtlStore } from '../../../subsystems/state/index.ts';
import type { Budget } from '../../runtime/budget/budget.ts';
import type { ConsumerHost } from '../../runtime/consumers/catalogue.ts';
import type { JobQueue } from '../../runtime/jobs/queue.ts';
import type { ClusterActivity } from '../../runtime/metrics/cluster-activity.ts';
import type { Heartbeat } from '../transport/heartbeat.ts';

/**
 * The services that the communities of one process share. `start.ts` builds it. Whatever only one feature or one folder
 * of the core uses is not here: its user keeps it with `attached`.
 */
export interface Pod extends ConsumerHost {
  /** Each folder reads this list as the slots that it declares. They are all optional, so it needs no cast. */
  readonly features: readonly { readonly name: string }[];
  readonly budget: Budget;
  /** There is one when the pod is part of a cluster. */
  readonly bus: Bus | undefined;
  readonly outgoing: Outgoing;
  readonly jobs: JobQueue;
  /** None in a cluster without a bucket: answer `BLOBS_OFF`. */
  readonly blobs: Blobs | undefined;
  readonly ttlStore: TtlStore;
  readonly windows: RateWindows;
  readonly heartbeat: Heartbeat;
  readonly clusterActivity: ClusterActivity;
}
