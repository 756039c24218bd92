import type { NostrEvent } from '../../schema/event.ts';
import { CommunitySql, plainArray, type Querier, type Queries, type Statement } from '../../schema/sql.ts';
import type { Definition } from './definition.ts';
import type { Decision, Run, RunState, Status } from './run.ts';

/** Per workflow, in delays and approvals. */
export const MOST_WAITING = 1000;
/** Per community, pending or running. */
const MOST_ACTIVE = 10_000;

export interface NewRun {
  readonly id: string;
  readonly workflow: number;
  readonly version: number;
  /** The number of the event that set it off. */
  readonly seq?: number;
  readonly state: RunState;
}

export interface StoredRun {
  readonly id: string;
  readonly version: number;
  readonly status: Status;
  readonly state: RunState;
  readonly created: number;
  readonly ended: number | null;
  /** When its wait ends, and the `d` tag of the approval that it waits for. */
  readonly until: number | null;
  readonly approval: string | null;
}

/** A run with all that its next step needs. */
export interface LoadedRun extends StoredRun {
  readonly workflow: number;
  readonly workflowId: string;
  readonly owner: string;
  readonly scope: number;
  readonly live: boolean;
  /** The version that it started with. */
  readonly definition: Definition;
  readonly event: NostrEvent | null;
  readonly decision: Decision | null;
  readonly now: number;
}

interface OpenApproval extends Pick<StoredRun, 'id' | 'state'> {
  readonly approval: string;
  readonly workflow: string;
  readonly name: string;
  readonly scope: number;
  readonly until: number;
}

/** While a step that failed waits for another try: how many it has had, and when the next is due. */
type ListedRun = StoredRun & { readonly tries: number | null; readonly due: number | null };

export const isTooManyWaiting = (error: unknown): boolean => (error as NodeJS.ErrnoException).code === 'MR006';

/** One community's runs. Only one over a pool or a transaction can build statements. */
export class Runs<Sql extends Querier = Queries> extends CommunitySql<Sql> {
  /** One whose id is taken is left out. */
  create(this: Runs, runs: readonly NewRun[]): Statement {
    const rows = JSON.stringify(runs.map((run) => ({ ...run, state: JSON.stringify(run.state) })));
    return this.sql`
      insert into workflow_runs (community, id, workflow, version, seq, state)
      select ${this.community}, n.* from json_to_recordset(${rows}::text::json)
        n(id uuid, workflow bigint, version integer, seq bigint, state text)
      on conflict do nothing`;
  }

  async room(): Promise<number> {
    const [{ count }] = await this.sql`
      select count(*) from workflow_runs where community = ${this.community} and status in ('pending', 'running')`;
    return MOST_ACTIVE - count;
  }

  /** It waits for a decision that is being committed, so none is accepted and then timed out. */
  async load(id: string): Promise<LoadedRun | undefined> {
    const [run] = await this.sql<LoadedRun[]>`select * from load_run(${this.community}, ${id})`;
    return run;
  }

  /** The events of these numbers that are still there. */
  events(seqs: readonly number[]): Promise<{ seq: number; event: NostrEvent }[]> {
    return this.sql`
      select n as seq, e.body::json as event from unnest(${plainArray(seqs)}::bigint[]) n,
        lateral (select body from events where community = ${this.community} and seq = n limit 1) e`;
  }

  save(this: Runs, { id, status, state, ended }: Run): Statement {
    return this.sql`
      select save_run(${this.community}, ${id}, ${status}, ${JSON.stringify(state)}, ${ended})`;
  }

  /** Starts the clock of a wait. It goes before `save`, and `isTooManyWaiting` holds for its error. */
  beginWait(this: Runs, run: Run, seconds: number): Statement {
    const approval = run.status === 'waiting_approval' ? run.approval : null;
    return this.sql`select begin_wait(${this.community}, ${run.id}, ${seconds}, ${approval}, ${MOST_WAITING})`;
  }

  /** The run that still waits for this approval. */
  async awaiting(approval: string): Promise<{ id: string; scope: number; state: RunState } | undefined> {
    const [run] = await this.sql<{ id: string; scope: number; state: RunState }[]>`
      select r.id, w.scope, r.state::json from workflow_runs r join live_workflows w on w.number = r.workflow
      where r.community = ${this.community} and r.approval = ${approval} and r.decision is null
        and r.until > epoch_ms(now())`;
    return run;
  }

  /** The runs in these channels that still wait for an approval, in the order of those. */
  openApprovals(scopes: readonly number[], after: string, limit: number): Promise<OpenApproval[]> {
    return this.sql<OpenApproval[]>`
      select r.approval, r.id, w.id as workflow, w.name, w.scope, r.state::json, r.until
      from workflow_runs r join live_workflows w on w.number = r.workflow
      where r.community = ${this.community} and r.approval > ${after} and r.decision is null
        and r.until > epoch_ms(now()) and w.scope = any (${plainArray(scopes)}::integer[])
      order by r.approval limit ${limit}`;
  }

  /** Fails its change as stale if the approval is no longer open. */
  decide(this: Runs, approval: string, decision: Decision): Statement {
    return this.sql`select decide_run(${this.community}, ${approval}, ${JSON.stringify(decision)})`;
  }

  newest(workflow: number, limit: number): Promise<ListedRun[]> {
    return this.sql<ListedRun[]>`
      select r.id, version, status, state::json, created, ended, until, approval, j.attempt as tries, epoch_ms(j.due) as due
      from workflow_runs r left join jobs j on j.community = r.community and j.type = 'run' and j.key = r.id::text
        and status in ('pending', 'running') and j.attempt > 0 and not j.held
      where workflow = ${workflow} order by created desc limit ${limit}`;
  }
}

/** Forgets one piece of the runs, versions and workflows that are over, and says whether there may be more. */
export async function forgetOld(sql: Queries): Promise<boolean> {
  const [{ more }] = await sql`select forget_workflow_past(500) as more`;
  return more;
}
