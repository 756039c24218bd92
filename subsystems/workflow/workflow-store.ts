import { CommunitySql, plainArray, type Querier, type Queries, type Statement } from '../../schema/sql.ts';
import type { Definition, Trigger } from './definition.ts';

export interface Workflow {
  /** Never used twice, where an id may be after a deletion. */
  readonly number: number;
  readonly id: string;
  readonly name: string;
  readonly owner: string;
  readonly scope: number;
  readonly version: number;
  readonly enabled: boolean;
  readonly trigger: Trigger;
  /** The kind 30620 that defines it, unless it was applied by a method. */
  readonly event: string | null;
  /** What checks its hook's secret. */
  readonly hook: string | null;
  readonly tick: number | null;
  /** Postgres's clock when it was read. */
  readonly now: number;
}

/** A workflow that events set off, if they are numbered above `since`. */
export interface Listener extends Pick<Workflow, 'number' | 'scope' | 'version' | 'trigger'> {
  readonly since: number;
  readonly channel: string;
  /** For how many events in a row its filter has run out of time. */
  readonly timeouts: number;
}

export interface Revision extends Pick<Workflow, 'id' | 'owner' | 'scope' | 'version' | 'event' | 'hook' | 'tick'> {
  readonly channel: string;
  readonly source: string;
  readonly definition: Definition;
}

export interface WorkflowQuery {
  readonly id?: string;
  readonly scope?: number;
  readonly name?: string;
  /** Only those that a restore paused, and that have not been applied or resumed since. */
  readonly restored?: boolean;
}

/** One community's workflows, their versions and their sealed secrets. Nothing here decides who may use them. */
export class WorkflowStore<Sql extends Querier = Queries> extends CommunitySql<Sql> {
  search({ id, scope, name, restored = false }: WorkflowQuery): Promise<Workflow[]> {
    return this.sql<Workflow[]>`
      select number, id, name, owner, scope, version, enabled, trigger::json, event, hook, tick, epoch_ms(now()) as now
      from live_workflows where community = ${this.community}
        and id = coalesce(${id ?? null}, id) and scope = coalesce(${scope ?? null}, scope)
        and name = coalesce(${name ?? null}, name)
        and (not ${restored} or (select restored_version = w.version from workflows w where w.number = live_workflows.number))
      order by number`;
  }

  async find(id: string): Promise<Workflow | undefined> {
    return (await this.search({ id }))[0];
  }

  async count(): Promise<number> {
    const [{ count }] = await this.sql`
      select count(*) from workflows where community = ${this.community} and deleted is null`;
    return count;
  }

  listeners(scopes: readonly number[]): Promise<Listener[]> {
    return this.sql<Listener[]>`
      select number, scope, version, trigger::json, since, channel::json, timeouts from workflows
      where community = ${this.community} and scope = any (${plainArray(scopes)}::integer[]) and enabled and deleted is null`;
  }

  async version({ number, version }: Workflow): Promise<{ source: string; definition: Definition }> {
    const [row] = await this.sql<{ source: string; definition: Definition }[]>`
      select source::json, definition::json from workflow_versions where workflow = ${number} and version = ${version}`;
    return row;
  }

  /** It goes last in a change of the community, which it fails as stale if the workflow has had another version. */
  put(this: WorkflowStore, actor: string, { source, definition, channel, ...given }: Revision): Statement {
    const { name, enabled, trigger } = definition;
    const row = { community: this.community, ...given, name, enabled, channel: JSON.stringify(channel) };
    return this.sql`
      select put_workflow(${actor}, ${JSON.stringify({ ...row, trigger: JSON.stringify(trigger) })}::text::json,
        ${JSON.stringify(source)}, ${JSON.stringify(definition)}) as head`;
  }

  /** Deletes a workflow, and wakes its waiting runs so that they are cancelled. */
  retire(this: WorkflowStore, number: number): Statement {
    return this.sql`select retire_workflow(${number})`;
  }

  /** Likewise for those whose defining events, of these numbers, were removed. */
  retireDefinedBy(this: WorkflowStore, seqs: readonly number[]): Statement {
    return this.sql`
      select retire_workflow(number) from workflows
      where community = ${this.community} and deleted is null and event_seq = any (${plainArray(seqs)}::bigint[])`;
  }

  /** Likewise for those of deleted channels. */
  retireIn(this: WorkflowStore, scope: number): Statement {
    return this.sql`
      select retire_workflow(number) from workflows
      where community = ${this.community} and deleted is null and scope = ${scope}`;
  }

  /** Likewise for those that have no event to remove, when their owner's request of number `seq` names them. */
  retireAddresses(this: WorkflowStore, ids: readonly string[], owner: string, seq: number): Statement {
    return this.sql`
      select retire_workflow(number) from workflows
      where community = ${this.community} and deleted is null and id = any (${plainArray(ids)}::text[]) and owner = ${owner}
        and event is null and since < ${seq}`;
  }

  /** With a `version`, only if it has not been applied again since. */
  pause(this: WorkflowStore, number: number, version?: number): Statement {
    return this.sql`
      update workflows set enabled = false, tick = null, timeouts = 0
      where number = ${number} and version = coalesce(${version ?? null}, version)`;
  }

  /** What was posted while it was paused sets nothing off. */
  resume(this: WorkflowStore, { number, version, tick }: Workflow): Statement {
    return this.sql`
      update workflows set enabled = true, tick = ${tick}, restored_version = null,
        since = (select seq from heads where community = ${this.community})
      where number = ${number} and version = ${version} and restored_version = version`;
  }

  setTimeouts(this: WorkflowStore, { number, version }: Listener, timeouts: number): Statement {
    return this.sql`update workflows set timeouts = ${timeouts} where number = ${number} and version = ${version}`;
  }

  setTick(this: WorkflowStore, { number, version }: Workflow, tick: number | undefined): Statement {
    return this.sql`update workflows set tick = ${tick ?? null} where number = ${number} and version = ${version}`;
  }

  setHook(this: WorkflowStore, number: number, hook: string): Statement {
    return this.sql`update workflows set hook = ${hook} where number = ${number}`;
  }

  secrets(number: number): Promise<{ name: string; sealed: Buffer }[]> {
    return this.sql`select name, sealed from workflow_secrets where workflow = ${number} order by name`;
  }

  setSecret(this: WorkflowStore, number: number, name: string, sealed: Buffer | undefined): Statement {
    if (!sealed) return this.sql`delete from workflow_secrets where workflow = ${number} and name = ${name}`;
    return this.sql`
      insert into workflow_secrets values (${number}, ${name}, ${sealed})
      on conflict (workflow, name) do update set sealed = excluded.sealed`;
  }
}
