import type { Batch, Interest, LogPage, Progress } from '../../../schema/consumer.ts';
import { hasSqlState, type Sql, type Transaction } from '../../../schema/sql.ts';
import { type Archived, Archives } from '../read/archived.ts';
import { readLogPage } from './log.ts';

export interface ConsumerLease {
  readonly consumer: string;
  readonly term: number;
}

/** A community in which a consumer has something to do. */
export interface Due {
  readonly community: Batch['community'];
  readonly cursor: number;
  readonly head: number;
  readonly clearing: boolean;
  readonly failures: number;
}

const CLEARED_AT_ONCE = 2000;

/** Another process has taken the lease or moved the cursor, or the community is gone. Nothing was done. */
export function isFenced(error: unknown): boolean {
  return hasSqlState(error, /^MR002$/);
}

/** The consumers' leases and cursors. All of it is rows and short transactions, so it works behind PgBouncer. */
export class Cursors {
  /** The consumers' own connections. Leases use other connections, so that a stuck batch cannot delay a renewal. */
  readonly sql: Sql;
  readonly #control: Sql;
  readonly #archived: Archived;

  constructor(control: Sql, work: Sql, archived: Archived = new Archives(work)) {
    this.#control = control;
    this.sql = work;
    this.#archived = archived;
  }

  /** Renews the holder's lease, or takes one that has run out. */
  async hold(consumer: string, holder: string, seconds: number): Promise<ConsumerLease | undefined> {
    const sql = this.#control;
    const [, [renewed], [first]] = await sql.batch([
      sql`select current_timeline()`,
      sql<ConsumerLease[]>`
        update leases set term = term + (holder <> ${holder})::integer, holder = ${holder},
          expires = now() + make_interval(secs => ${seconds})
        where consumer = ${consumer} and (holder = ${holder} or expires <= now()) returning consumer, term`,
      sql<ConsumerLease[]>`
        insert into leases (consumer, holder, expires)
        values (${consumer}, ${holder}, now() + make_interval(secs => ${seconds}))
        on conflict do nothing returning consumer, term`,
    ]);
    return renewed ?? first;
  }

  async release(consumer: string, holder: string): Promise<void> {
    await this.#control`update leases set expires = now() where consumer = ${consumer} and holder = ${holder}`;
  }

  /** The highest number that any community has committed. */
  async watermark(): Promise<number> {
    const [{ seq }] = await this.#control<{ seq: number }[]>`select coalesce(max(seq), 0) as seq from heads`;
    return seq;
  }

  /** Among the communities whose watermark is above `floor`. The others cost one comparison each. */
  async due(consumer: string, floor: number): Promise<Due[]> {
    const rows = await this.#control<(Omit<Due, 'community'> & Due['community'])[]>`
      select c.*, h.seq as head, coalesce(k.seq, 0) as cursor, coalesce(k.clearing, false) as clearing,
        coalesce(k.failures, 0) as failures
      from heads h
      left join lateral (select * from cursors where community = h.community and consumer = ${consumer} limit 1) k on true,
      lateral (
        select id, state, self, salt from communities
        where id = h.community and h.seq > coalesce(k.seq, 0) and coalesce(erase_at > now(), true) limit 1) c
      where h.seq > ${floor}`;
    return rows.map(({ id, state, self, salt, ...due }) => ({ ...due, community: { id, state, self, salt } }));
  }

  read(community: number, interest: Interest, after: number, most: number): Promise<LogPage> {
    return readLogPage(this.sql, this.#archived, community, interest, after, most);
  }

  /** Whether a community's last so many events came within a second, and began with an imported one. */
  async isImporting(community: number, events: number): Promise<boolean> {
    const [event] = await this.sql<{ importing: boolean }[]>`
      select imported and accepted_at > now() - interval '1 s' as importing from events
      where community = ${community} order by seq desc offset ${events - 1} limit 1`;
    return event?.importing ?? false;
  }

  /** Moves the cursor over a batch and commits `effect` with it. Rejects with an error for which `isFenced` may hold. */
  async advance(lease: ConsumerLease, batch: Batch, effect: (sql: Transaction) => Promise<void>): Promise<void> {
    const { community, after, through, entries } = batch;
    const move = (sql: Sql | Transaction): Promise<unknown> =>
      sql`select move_cursor(${lease.consumer}, ${lease.term}, ${community.id}, ${after}, ${through}, false)`;
    if (entries.length === 0) await move(this.sql);
    else await this.sql.begin((sql) => move(sql).then(() => effect(sql)));
  }

  /** Empties one piece of the consumer's tables for a rebuild, and says whether there may be more. */
  async clear({ consumer, term }: ConsumerLease, community: number): Promise<boolean> {
    const { sql } = this;
    const [, [{ clearing }]] = await sql.batch([
      sql`select move_cursor(${consumer}, ${term}, ${community}, 0, 0, true)`,
      sql<{ clearing: boolean }[]>`
        update cursors set clearing = clear_piece(${consumer}, ${community}, ${CLEARED_AT_ONCE})
        where community = ${community} and consumer = ${consumer} returning clearing`,
    ]);
    return clearing;
  }

  async fail({ consumer, term }: ConsumerLease, community: number, error: string): Promise<void> {
    await this.sql`
      insert into cursors as k (community, consumer, failures, error)
      select id, consumer, 1, ${error.replaceAll('\0', '')} from communities, leases
      where id = ${community} and consumer = ${consumer} and term = ${term}
      on conflict (community, consumer) do update set failures = k.failures + 1, error = excluded.error`;
  }

  /** Sends a consumer back to zero, in one community or in all, and returns in how many. */
  async rewind(consumer: string, community: number | null): Promise<number> {
    const sql = this.#control;
    const [{ count }] = await sql.batch([
      sql`
        update cursors set seq = 0, clearing = true, failures = 0, error = null
        where consumer = ${consumer} and community = coalesce(${community}, community)
          and community not in (select community from absent)`,
      // With a new term, the holder forgets what it knew and looks at every community.
      sql`update leases set term = term + 1 where consumer = ${consumer}`,
    ]);
    return count;
  }

  /** In one community, or over all of them. */
  progress(consumers: readonly string[], community: number | null): Promise<Progress[]> {
    const sql = this.#control;
    return sql<Progress[]>`
      select n.consumer, p.*, l.holder,
        case when l.holder is null then 'stopped' when p.failing > 0 then 'degraded'
          when p."lagSeconds" > 2 then 'catching-up' else 'live' end as state
      from unnest(${consumers}::text[]) n(consumer)
      left join leases l on l.consumer = n.consumer and l.expires > now(),
      lateral (
        select coalesce(min(taken) filter (where taken < head), max(head), 0) as cursor,
          coalesce(max(head), 0) as watermark, count(*) filter (where taken < head) as behind,
          count(*) filter (where failures > 0) as failing, max(error) as error,
          greatest(0, round(extract(epoch from now() - min(case when taken < head then least(
            (select accepted_at from stored e where e.community = s.id and e.seq > taken order by e.seq limit 1),
            (select at from acts a where a.community = s.id and a.seq > taken order by a.seq limit 1)) end)), 3))::float8
            as "lagSeconds"
        from (
          select c.id, h.seq as head, coalesce(k.seq, 0) as taken, k.failures, k.error
          from communities c join heads h on h.community = c.id
          left join cursors k on k.community = c.id and k.consumer = n.consumer
          where coalesce(c.erase_at > now(), true) and ${community === null ? sql`true` : sql`c.id = ${community}`}) s) p
      order by n.consumer`;
  }
}
