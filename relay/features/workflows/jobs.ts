import type { Job } from '../../../schema/jobs.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { nextTick, WorkflowStore } from '../../../subsystems/workflow/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { Tenants } from '../../core/tenants/tenants.ts';
import type { Handler, JobQueue } from '../../runtime/jobs/queue.ts';
import type { RunJob } from './actions.ts';
import { runsOf, workflowStoreOf } from './define.ts';
import { throwIfTemporary } from './post.ts';
import { runnerOf } from './runner.ts';
import { planRun } from './start.ts';

/** About two minutes of trying. */
const RETRIES = { attempts: 8, backoffMs: 1000 };

/** A tick's run and the next tick's time commit under the job's fence, so it fires once. Missed ticks fire as one. */
async function tick(access: CommunityAccess, job: Job, queue: JobQueue): Promise<void> {
  const workflow = await workflowStoreOf(access).find(job.key);
  if (!workflow?.tick) return;
  const { trigger, now, tick: due } = workflow;
  if (due > now) return job.sleep(due - now);
  // An edit that crosses with a tick puts its time back, so the time names the run.
  const run = await planRun(access, workflow, { key: `tick ${due}`, timestamp: Math.floor(due / 1000) });
  if (run instanceof Refusal) return void throwIfTemporary(run);
  const next = nextTick(trigger, now, due);
  await job.sleep((next ?? now) - now, (sql) => [
    new WorkflowStore(sql, access.id).setTick(workflow, next),
    ...run.along(sql),
  ]);
  queue.wake();
}

/** Any pod takes any community's runs and ticks, whether or not a client of it is connected there. */
export function workflowJobs(tenants: Tenants): Record<string, Handler> {
  const { jobs, outgoing, settings } = tenants.pod;
  // The secret can be rotated while the pod runs, so each run reads it anew.
  const open = async (tenant: RunJob['tenant'], job: Job) => {
    const stored = await runsOf(tenant).load(job.key);
    return stored && runnerOf({ outgoing, secret: settings.secret as Buffer, tenant, job }, stored);
  };
  return {
    run: {
      ...RETRIES,
      run: tenants.forJob(async (tenant, job) => (await open(tenant, job))?.work()),
      giveUp: tenants.forJob(async (tenant, job, error) => (await open(tenant, job))?.giveUp(error)),
    },
    schedule: {
      ...RETRIES,
      run: tenants.forJob((tenant, job) => tick(tenant, job, jobs)),
      giveUp: (job) => job.sleep(60_000),
    },
  };
}
