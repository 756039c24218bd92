import { hash, randomUUID } from 'node:crypto';
import { nowSeconds } from '../../../schema/event.ts';
import type { ExtraStatements } from '../../../schema/jobs.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Queries, Statement } from '../../../schema/sql.ts';
import { enqueue } from '../../../subsystems/jobs/index.ts';
import { fieldsOfInput, type NewRun, newState, Runs, type Workflow } from '../../../subsystems/workflow/index.ts';
import type { CommunityAccess, Plan } from '../../core/access/community-access.ts';
import { checkStarter, identityOf } from './access.ts';
import { runsOf } from './define.ts';

export const LONGEST_INPUT = 262_144;

/** A run and its job are made together, so no run is left with nobody to finish it. */
export function startRuns(sql: Queries, community: number, runs: readonly NewRun[]): Statement[] {
  const jobs = runs.map(({ id }) => ({ community, type: 'run', key: id }));
  return [new Runs(sql, community).create(runs), enqueue(sql, jobs)];
}

interface Start {
  /** Starts with the same key make one run between them. */
  readonly key?: string;
  readonly input?: Record<string, unknown>;
  readonly author?: string;
  readonly timestamp?: number;
}

/** A run that no event sets off: by hook, by schedule or by hand. */
export async function planRun(
  access: CommunityAccess,
  workflow: Workflow,
  { key, input = {}, author = '', timestamp = nowSeconds() }: Start,
): Promise<{ id: string; along: ExtraStatements } | Refusal> {
  if (!workflow.enabled) return new Refusal('blocked', 'the workflow is not enabled');
  if ((await runsOf(access).room()) <= 0) {
    return new Refusal('rate-limited', 'too many runs are under way; retry in 5 s');
  }
  const digest = key && hash('sha256', `${access.view.community.salt} ${workflow.number} ${key}`);
  const id = digest ? digest.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5') : randomUUID();
  const fields = fieldsOfInput(input, { author, timestamp, channel_id: identityOf(access.view, workflow).channel.id });
  const run = {
    id,
    workflow: workflow.number,
    version: workflow.version,
    state: newState({ input: fields, author: author || undefined }),
  };
  return { id, along: (sql) => startRuns(sql, access.id, [run]) };
}

export async function planManualRun(
  access: CommunityAccess,
  workflow: Workflow,
  actor: string,
  input: Start['input'],
): Promise<Plan<{ run_id: string }> | Refusal> {
  if (JSON.stringify(input ?? {}).length > LONGEST_INPUT)
    return invalid(`the input may be ${LONGEST_INPUT} characters long`);
  const run =
    checkStarter(identityOf(access.view, workflow), actor) ??
    (await planRun(access, workflow, { input, author: actor }));
  return run instanceof Refusal ? run : { quiet: true, along: run.along, result: { run_id: run.id } };
}
