import type { Grant } from '../../schema/grants.ts';
import { plainArray } from '../../schema/sql.ts';
import { grantColumns } from './read/access.ts';
import type { ShardRouter } from './shards/router.ts';

/** The rows that count: those up to a number, and with a time, only those that were recorded by then. */
export interface Moment {
  readonly seq: number;
  readonly time?: Date;
}

/** Every grant that a community has had. A pod's view has only those that still decide something. */
export class GrantHistory {
  readonly #router: ShardRouter;
  readonly #id: number;

  constructor(router: ShardRouter, id: number) {
    this.#router = router;
    this.#id = id;
  }

  /** All rows of these keys, and of the keys that those rest on, oldest first. */
  rowsOf(keys: readonly string[], { seq, time }: Moment): Promise<Grant[]> {
    return this.#router.reads.run(
      (sql) => sql<Grant[]>`
        with named as (select unnest(${plainArray(keys)}::text[]) as key), people as (
          select key from named union select sponsor from named, lateral (
            select sponsor from grants where subject = key and community + 0 = ${this.#id} and sponsor is not null offset 0) g)
        select ${grantColumns(sql)} from people, lateral (
          select * from grants where subject = key and community + 0 = ${this.#id} offset 0) g
        where seq <= ${seq} and recorded <= coalesce(${time ?? null}::timestamptz, 'infinity') order by seq`,
    );
  }

  /** Of these keys' rows in these scopes, the latest that each granter gave of each role, oldest first. */
  latest(keys: readonly string[], scopes: readonly number[]): Promise<Grant[]> {
    return this.#router.reads.run(
      (sql) => sql<Grant[]>`
        select ${grantColumns(sql)} from unnest(${plainArray(keys)}::text[]) key, lateral (
          select distinct on (scope, role, granter) * from grants
          where subject = key and community + 0 = ${this.#id} and scope = any (${plainArray(scopes)}::integer[])
          order by scope, role, granter, seq desc) g
        order by seq`,
    );
  }

  /** Those of these keys that have ever had a row. */
  async known(keys: readonly string[]): Promise<Set<string>> {
    const rows = await this.#router.reads<{ key: string }[]>`
        select key from unnest(${plainArray(keys)}::text[]) key
        where (select true from grants where subject = key and community + 0 = ${this.#id} limit 1)`;
    return new Set(rows.map(({ key }) => key));
  }

  /** The keys that have ever had a row, in one of the scopes or of the role if those are given, by their first. */
  async subjects({ scopes, role }: { scopes?: readonly number[]; role?: string }): Promise<string[]> {
    // As one text, since the driver would parse a row for each key without a pause.
    const [{ keys }] = await this.#router.reads.run(
      (sql) => sql<{ keys: string | null }[]>`
        select string_agg(subject, ' ' order by first) as keys from (
          select subject, min(seq) as first from grants where community = ${this.#id}
            and ${scopes ? sql`scope = any (${plainArray(scopes)}::integer[])` : sql`true`}
            and ${role ? sql`role = ${role}` : sql`true`}
          group by subject) g`,
    );
    return keys?.split(' ') ?? [];
  }

  /** Notes which rows up to a number are worth loading, unless the database has lost commits since `timeline`. */
  async saveLive(seqs: readonly number[], through: number, timeline: number): Promise<void> {
    await this.#router.write(
      ({ control: sql }) => sql`
        insert into live_grants as l (community, through, seqs)
        select community, ${through}, ${plainArray(seqs)}::bigint[] from heads
        where community = ${this.#id} and seq >= ${through} and current_timeline() = ${timeline}
        on conflict (community) do update set through = excluded.through, seqs = excluded.seqs
        where l.through <= excluded.through`,
    );
  }
}
