import { OPERATOR } from '../../../schema/grants.ts';
import { enqueue } from '../../../subsystems/jobs/index.ts';
import { recordAct } from '../../../subsystems/store/index.ts';
import { nextTick, WorkflowStore } from '../../../subsystems/workflow/index.ts';
import type { CommunityAccess, Plan } from '../../core/access/community-access.ts';
import { need } from '../../core/access/roles.ts';
import { checkOwner, identityOf } from './access.ts';
import { workflowStoreOf } from './define.ts';

export interface Resumption {
  readonly id: string;
  readonly name: string;
  /** Why it stays paused, if it does. */
  readonly refusal: string | null;
}

/** Switches on what a restore paused: every such workflow for the operator, and for anyone else their own. */
export async function planResume(access: CommunityAccess, actor: string): Promise<Plan<Resumption[]>> {
  const { view, id: community } = access;
  const paused = (await workflowStoreOf(access).search({ restored: true }))
    .filter(({ owner }) => actor === OPERATOR || actor === owner)
    .filter((workflow) => !need(view, actor, 'read', identityOf(view, workflow).channel))
    .map((workflow) => ({ ...workflow, refusal: checkOwner(identityOf(view, workflow))?.cause ?? null }));
  const resumed = paused
    .filter(({ refusal }) => !refusal)
    .map((workflow) => ({ ...workflow, tick: nextTick(workflow.trigger, Date.now()) ?? null }));
  const ticks = resumed.flatMap(({ id, tick }) => (tick === null ? [] : { community, type: 'schedule', key: id }));
  return {
    quiet: true,
    idle: resumed.length === 0,
    along(sql) {
      const workflows = new WorkflowStore(sql, community);
      return [
        ...(ticks.length > 0 ? [enqueue(sql, ticks)] : []),
        ...resumed.map((workflow) => workflows.resume(workflow)),
        ...resumed.map(({ id, scope }) =>
          recordAct(sql, community, 'workflow_resumed', { actor, workflow: id, scope }),
        ),
      ];
    },
    result: paused.map(({ id, name, refusal }) => ({ id, name, refusal })),
  };
}
