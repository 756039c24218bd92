import { countPods, mergeProgress } from '../../../subsystems/store/index.ts';
import type { RouteServices } from '../../core/http/slots.ts';
import { reportUsage } from '../../runtime/budget/report.ts';
import { consumerNames } from '../../runtime/consumers/catalogue.ts';
import { VERSION } from '../../runtime/version.ts';

export type Health = Awaited<ReturnType<typeof showHealth>>;

/** The deployment, for its operator. `readiness` and `budget` are those of the pod that answers. */
export async function showHealth({ pod, lifecycle }: RouteServices) {
  const { shards } = pod.store;
  const names = consumerNames(pod.features, pod.settings);
  const [readiness, pods, progress] = await Promise.all([
    lifecycle.readiness(),
    countPods(shards.home.control),
    Promise.allSettled(shards.all.map(({ cursors }) => cursors.progress(names, null))),
  ]);
  const answered = progress.flatMap((each) => (each.status === 'fulfilled' ? [each.value] : []));
  return {
    version: VERSION,
    readiness,
    // The embedded database's pod keeps no row.
    pods: Math.max(1, pods.clustered + pods.alone),
    shards: { all: shards.all.length, answering: answered.length },
    consumers: mergeProgress(answered),
    budget: reportUsage(pod.budget),
  };
}
