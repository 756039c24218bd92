import type { Logger } from 'pino';
import type { Blobs } from '../../../schema/blobs.ts';
import type { Outgoing } from '../../../schema/outgoing.ts';
import type { Bus } from '../../../subsystems/bus/index.ts';
import type { GitStore } from '../../../subsystems/git/index.ts';
import type { RateWindows, TtlStore } from '../../../subsystems/state/index.ts';
import type { Store } from '../../../subsystems/store/index.ts';
import type { Verifier } from '../../../subsystems/verify/index.ts';
import type { Budget } from '../../runtime/budget/budget.ts';
import type { ConsumerThrottle } from '../../runtime/consumers/throttle.ts';
import type { JobQueue } from '../../runtime/jobs/queue.ts';
import type { ClusterActivity } from '../../runtime/metrics/cluster-activity.ts';
import type { ErrorReporter } from '../../runtime/metrics/error-reporter.ts';
import type { Settings } from '../../runtime/settings.ts';
import type { Feature } from '../feature.ts';
import type { VerifyQueue } from '../ingest/verify-queue.ts';
import type { Heartbeat } from '../transport/heartbeat.ts';

/** What the communities of one process share. `relay.ts` builds it. */
export interface Pod {
  readonly features: readonly Feature[];
  readonly settings: Settings;
  readonly log: Logger;
  readonly errors: ErrorReporter;
  readonly store: Store;
  readonly budget: Budget;
  /** There is one when the pod is part of a cluster. */
  readonly bus: Bus | undefined;
  readonly outgoing: Outgoing;
  readonly jobs: JobQueue;
  /** None in a cluster without a bucket: answer `BLOBS_OFF`. */
  readonly blobs: Blobs | undefined;
  /** None without `blobs`. */
  readonly git: GitStore | undefined;
  readonly ttlStore: TtlStore;
  readonly windows: RateWindows;
  readonly verifier: Verifier;
  readonly verifyQueue: VerifyQueue;
  readonly heartbeat: Heartbeat;
  readonly pace: ConsumerThrottle;
  readonly watch: ClusterActivity;
}
