import { LinkStore, linkTables } from '../../../subsystems/links/index.ts';
import type { Feature } from '../../core/feature.ts';
import type { Tenants } from '../../core/tenants/tenants.ts';
import { JobQueue } from '../../runtime/jobs/queue.ts';
import { addLinkCommands } from './cli.ts';
import { LinkKeeper } from './keeper.ts';
import { LINK_METHODS } from './link-methods.ts';
import { exposeLinks } from './metrics.ts';
import { peersOnlyRead } from './share.ts';
import { SHARE_METHODS } from './share-methods.ts';
import { KEEP } from './terms.ts';

const methods = { ...LINK_METHODS, ...SHARE_METHODS };

/** So many that the pod's budget is the limit, which makes the largest holder pay. */
const MOST_ON_POD = 4096;

/** A link holds its job for as long as it is up, so links have a queue of their own and take no room from other jobs. */
function keepLinks(tenants: Tenants, stopping: AbortSignal): Promise<void> {
  const { pod } = tenants;
  const queue = new JobQueue(pod.store, pod.errors.report, MOST_ON_POD);
  queue.handle(KEEP, {
    attempts: Number.POSITIVE_INFINITY,
    backoffMs: 100,
    run: tenants.forJob(async (tenant, job) => {
      const link = await new LinkStore(tenant).get(job.key);
      if (stopping.aborted) await job.sleep(0);
      else if (link) await new LinkKeeper(tenant, pod, job, link).run(stopping);
    }),
  });
  return queue.run(stopping);
}

export const links: Feature<typeof methods> = {
  name: 'links',
  tables: linkTables,
  rules: [peersOnlyRead],
  methods,
  cli: addLinkCommands,
  tasks: (tenants) => [
    { everyMs: 1000, run: (stopping) => keepLinks(tenants, stopping) },
    ...(tenants.pod.settings.metricsPort === undefined ? [] : [exposeLinks()]),
  ],
};
