import { tagValue } from '../../schema/event.ts';
import { isWorkflowOutput, Kind } from '../../schema/kinds.ts';
import { PURPOSES } from '../../schema/sealed.ts';
import type { Queries } from '../../schema/sql.ts';
import { type TableSet, table } from '../../schema/tables.ts';

const OF_WORKFLOW = {
  belongs: (community: number): string => `workflow in (select number from workflows where community = ${community})`,
  refers: { workflow: 'workflows' },
};

/** The original may be running still, or may have finished these runs since, and no webhook should be called twice. */
async function pauseWorkflows(sql: Queries, community: number): Promise<Record<string, number>> {
  const paused = await sql`
    update workflows set enabled = false, tick = null, restored_version = version
    where community = ${community} and enabled and deleted is null`;
  const cancelled = await sql`
    update workflow_runs set status = 'cancelled', ended = epoch_ms(now()), until = null, approval = null, decision = null,
      state = left(state, -1) || ',"error":"the community was restored from a backup"}'
    where community = ${community} and ended is null`;
  await sql`delete from jobs where community = ${community} and type in ('run', 'schedule')`;
  return { pausedWorkflows: paused.count, cancelledRuns: cancelled.count };
}

export const workflowTables: TableSet = {
  copied: [
    table(
      'workflows',
      'number id name owner scope channel version enabled trigger since event event_seq hook tick deleted restored_version',
      { number: 'number', fresh: ['timeouts'] },
    ),
    table('workflow_versions', 'workflow version source definition replaced', OF_WORKFLOW),
    table('workflow_secrets', 'workflow name sealed', {
      ...OF_WORKFLOW,
      sealed: { column: 'sealed', purpose: (row) => PURPOSES.workflowSecret(row.number('workflow'), row.text('name')) },
    }),
    table('workflow_runs', 'id workflow version seq status state created ended until approval decision', {
      refers: OF_WORKFLOW.refers,
    }),
  ],
  eraser: 'erase_from_workflows',
  restored: pauseWorkflows,
  describeRestored: ({ pausedWorkflows, cancelledRuns }) =>
    pausedWorkflows + cancelledRuns > 0
      ? `Workflows paused until \`meridian workflow resume\`: ${pausedWorkflows}. Unfinished runs cancelled: ${cancelledRuns}.`
      : undefined,
  madeFor: (event) => (isWorkflowOutput(event) ? tagValue(event, 'p') : undefined),
  unindexedCopies: [Kind.approvalRequested],
};
