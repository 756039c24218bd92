// The job queue. Every time is by Postgres's clock, and no lock outlives a transaction, so a pooler may sit in between.

import type { NostrEvent } from '../../schema/event.ts';
import type { ExtraStatements, Job, NewJob } from '../../schema/jobs.ts';
import {
  hasSqlState,
  plainArray,
  type Querier,
  type Queries,
  type Route,
  type Sql,
  type Statement,
} from '../../schema/sql.ts';
import { copiedIn, type Table, type TableSet, table } from '../../schema/tables.ts';

export interface JobLease {
  readonly id: number;
  readonly fence: number;
}

export interface JobRow extends JobLease {
  readonly community: number;
  readonly type: string;
  readonly key: string;
  readonly payload: string;
  readonly attempt: number;
  readonly outbox: string | null;
}

export interface JobCapacity {
  readonly types: readonly string[];
  readonly most: number;
  /** The most that one community may have running, and the community of each job that is. */
  readonly share: number;
  readonly running: readonly number[];
}

export const LEASE_MS = 6000;

export const isLostLease = (error: unknown): boolean => hasSqlState(error, /^MR005$/);

/** One statement, to await in any transaction or to put among a job's own. */
export function enqueue(sql: Queries, jobs: readonly NewJob[]): Statement {
  const rows = jobs.map((job) => ({ ...job, payload: JSON.stringify(job.payload ?? null), delay: job.delayMs ?? 0 }));
  return sql`
    insert into jobs as j (community, type, key, payload, due)
    select distinct on (community, type, key) community, type, key, payload, now() + delay * interval '1 ms'
    from json_to_recordset(${JSON.stringify(rows)}::text::json)
      n(community integer, type text, key text, payload text, delay float8)
    order by community, type, key, delay
    on conflict (community, type, key) do update set
      again = case when j.held then least(j.again, excluded.due) end,
      due = case when j.held then j.due else excluded.due end
    where j.held or (j.attempt = 0 and excluded.due < j.due)`;
}

export function takeJobs(sql: Querier, { types, most, share, running }: JobCapacity): Promise<JobRow[]> {
  return sql<JobRow[]>`
    select id, fence, community, type, key, payload, attempt, outbox
    from take_jobs(${plainArray(types)}, ${most}, ${share}, ${plainArray(running)}, ${`${LEASE_MS} ms`}::text::interval)`;
}

/** Returns the ids of those that have gone to another holder. One that is being written to waits for the next round. */
export async function renewLeases(sql: Querier, leases: readonly JobLease[]): Promise<Set<number>> {
  const [ids, fences] = [plainArray(leases.map(({ id }) => id)), plainArray(leases.map(({ fence }) => fence))];
  const lost = await sql<{ id: number }[]>`
    with mine as (select * from unnest(${ids}::bigint[], ${fences}::integer[]) l(id, fence)),
    renewed as (
      update jobs set due = now() + ${LEASE_MS} * interval '1 ms'
      where id = any (array(select id from jobs join mine using (id, fence) where held for update of jobs skip locked)))
    select id from mine where not exists (select from jobs j where j.id = mine.id and j.fence = mine.fence)`;
  return new Set(lost.map(({ id }) => id));
}

/** In seconds, for the oldest job that is due in an active community. */
export async function longestWait(sql: Querier): Promise<number> {
  const [oldest] = await sql<{ seconds: number }[]>`
    select extract(epoch from now() - due)::float8 as seconds from jobs
    where due <= now() and (select state from communities where id = community) = 'active' order by due limit 1`;
  return oldest?.seconds ?? 0;
}

/** One lease on a job, from its taking until it is let go or lost. */
export class HeldJob implements Job {
  readonly row: JobRow;
  readonly community: number;
  readonly key: string;
  readonly payload: unknown;
  readonly ending = new AbortController();
  readonly signal: AbortSignal = this.ending.signal;
  /** 1 on the first try since it last made progress. A pod's death uses up a try. */
  attempt: number;
  released = false;
  readonly #route: Route;
  #outbox: string | null;

  constructor(route: Route, row: JobRow) {
    this.#route = route;
    this.row = row;
    this.community = row.community;
    this.key = row.key;
    this.payload = JSON.parse(row.payload);
    this.attempt = row.attempt;
    this.#outbox = row.outbox;
  }

  async outbox(sign: () => Promise<NostrEvent[]>): Promise<NostrEvent[]> {
    if (this.#outbox === null) {
      const signed = JSON.stringify(await sign());
      await this.#fenced((sql) => sql`update jobs set outbox = ${signed} where id = ${this.row.id}`);
      this.#outbox = signed;
    }
    return JSON.parse(this.#outbox);
  }

  async advance(along?: ExtraStatements): Promise<void> {
    await this.#fenced((sql) => sql`update jobs set attempt = 1, outbox = null where id = ${this.row.id}`, along);
    this.attempt = 1;
    this.#outbox = null;
  }

  async sleep(ms: number, along?: ExtraStatements): Promise<void> {
    const statement = (sql: Sql): Statement => sql`
      update jobs set held = false, due = least(again, now() + ${ms}::float8 * interval '1 ms'), again = null,
        attempt = 0, outbox = null
      where id = ${this.row.id}`;
    await this.#fenced(statement, along);
    this.released = true;
  }

  /** Lets go of a job whose work is unfinished, as having had `attempt` tries. Its outbox stays. */
  retry(ms: number, attempt: number): Promise<void> {
    const statement = (sql: Sql): Statement => sql`
      update jobs set held = false, due = now() + ${ms}::float8 * interval '1 ms', again = null, attempt = ${attempt}
      where id = ${this.row.id}`;
    return this.#fenced(statement);
  }

  async finish(along?: ExtraStatements): Promise<void> {
    await this.#fenced((sql) => sql`select finish_job(${this.row.id})`, along);
    this.released = true;
  }

  async #fenced(statement: (sql: Sql) => Statement, along?: ExtraStatements): Promise<void> {
    const { id, fence } = this.row;
    await this.#route((sql) =>
      sql.batch([sql`select hold_job(${id}, ${fence})`, statement(sql), ...(along?.(sql) ?? [])]),
    );
  }
}

/** It is copied after the features' tables, since a job's key may be the number of one of their rows. */
export function jobTables(features: readonly TableSet[]): TableSet {
  const copied = copiedIn(features);
  const adjust: Table['adjust'] = (job, renumber) => {
    const numbered = copied.find(({ jobType }) => jobType === job.text('type'));
    if (!numbered) return true;
    const key = renumber(numbered.name, Number(job.text('key')));
    job.set('key', Buffer.from(String(key)));
    return key !== undefined;
  };
  return {
    copied: [table('jobs', 'type key payload due held attempt again outbox', { fresh: ['id', 'fence'], adjust })],
  };
}
