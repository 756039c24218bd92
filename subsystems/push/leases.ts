import type { NostrEvent } from '../../schema/event.ts';
import { PURPOSES } from '../../schema/sealed.ts';
import { CommunitySql, plainArray, type Querier, type Queries, type Statement } from '../../schema/sql.ts';
import { type TableSet, table } from '../../schema/tables.ts';
import { PUSH_LIMITS, type PushLease } from './lease.ts';
import { digest, type Term } from './terms.ts';

/** The type of the job that delivers. Its key is the lease's id, so a burst makes one job. */
export const WAKE = 'push';

export interface LiveLease {
  readonly holder: string;
  readonly event: string;
  readonly sealed: Buffer;
  readonly pending: number[];
  /** How long until it may be woken again. */
  readonly quietMs: number;
}

interface Standing {
  /** Of the last lease of this name, if there was one. */
  readonly generation: number | null;
  readonly event: string | null;
  /** How many live leases the key has under other names. */
  readonly others: number;
}

/** One community's leases. What writes is returned as a statement, to go in another's transaction. */
export class PushLeaseStore<Sql extends Querier = Queries> extends CommunitySql<Sql> {
  async standing(holder: string, d: string): Promise<Standing> {
    const name = digest('d', d);
    const [row] = await this.sql<Standing[]>`
      select l.generation, l.event, (select count(*)::integer from live_push_leases
        where community = ${this.community} and holder = ${holder} and name <> ${name}) as others
      from (select) one left join push_leases l
        on l.community = ${this.community} and l.holder = ${holder} and l.name = ${name}`;
    return row;
  }

  /** Follows its event's commit, and fails that as stale if `standing` no longer allows it. */
  put(
    this: PushLeaseStore,
    event: NostrEvent,
    lease: PushLease,
    sealed: Buffer | null,
    terms: readonly Term[],
  ): Statement {
    const given = {
      community: this.community,
      holder: event.pubkey,
      name: digest('d', lease.name),
      generation: lease.generation,
      event: event.id,
      expires: new Date(lease.expires * 1000),
    };
    return this.sql`select put_push_lease(
      ${JSON.stringify(given)}::text::json, ${sealed}, ${JSON.stringify(terms)}::text::json, ${PUSH_LIMITS.max_leases})`;
  }

  async live(id: number): Promise<LiveLease | undefined> {
    const [row] = await this.sql<LiveLease[]>`
      select holder, event, sealed, to_json(pending) as pending,
        ceil(extract(epoch from greatest(quiet_until, now()) - now()) * 1000)::integer as "quietMs"
      from live_push_leases where community = ${this.community} and id = ${id}`;
    return row;
  }

  /** Forgets the pending events up to a number, and keeps the lease quiet for a while. */
  settle(this: PushLeaseStore, id: number, through: number, quietMs: number): Statement {
    return this.sql`
      update push_leases set pending = array(select n from unnest(pending) n where n > ${through} order by n),
        quiet_until = clock_timestamp() + ${quietMs} * interval '1 ms'
      where community = ${this.community} and id = ${id}`;
  }

  /** Erases all but the generation of the leases with these ids, or made by the events with these numbers. */
  end(this: PushLeaseStore, by: 'id' | 'seq', values: readonly number[]): Statement {
    return this.sql`
      with ended as (
        update push_leases set sealed = null, pending = '{}'
        where community = ${this.community} and ${this.sql(by)} = any (${plainArray(values)}::text::bigint[]) returning id)
      delete from push_terms where lease = any (array(select id from ended))`;
  }
}

export const pushTables: TableSet = {
  copied: [
    table('push_leases', 'id holder name generation event seq expires sealed pending quiet_until', {
      number: 'id',
      jobType: WAKE,
      sealed: { column: 'sealed', purpose: (row, { id }) => PURPOSES.pushDevice(id, row.text('event')) },
    }),
    table('push_terms', 'term lease kinds', { refers: { lease: 'push_leases' } }),
  ],
};
