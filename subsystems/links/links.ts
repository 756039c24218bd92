import type { Queries, RoutedSql, Statement } from '../../schema/sql.ts';
import { CommunitySql } from '../../schema/sql.ts';
import { type TableSet, table } from '../../schema/tables.ts';

export type Direction = 'pull' | 'push' | 'both';

/** `keeper.ts` of the feature says how a link moves between them. */
export const LINK_STATES = ['offered', 'starting', 'catching-up', 'live', 'retrying', 'paused', 'ended'] as const;

export type LinkState = (typeof LINK_STATES)[number];

/** The migration explains the columns. Times are in milliseconds. */
export interface Link {
  readonly id: string;
  readonly url: string;
  readonly direction: Direction;
  readonly filter: Record<string, unknown>;
  readonly gated: readonly string[];
  readonly author: string;
  readonly state: LinkState;
  readonly created: number;
  readonly checked: number;
  readonly channel: number | null;
  readonly side: 'offered' | 'accepted' | null;
  readonly onward: boolean;
  readonly peerKey: string | null;
  readonly until: number | null;
  /** In seconds, unless it has never been in step. */
  readonly lag: number | null;
  readonly received: number;
  readonly sent: number;
  readonly failures: number;
  readonly error: string | null;
  readonly errorAt: number | null;
}

export type Share = Link & { readonly channel: number };

export type NewLink = Pick<Link, 'id' | 'url' | 'direction' | 'filter' | 'gated' | 'author' | 'state' | 'checked'> &
  Partial<Pick<Link, 'channel' | 'side' | 'onward' | 'until'>>;

/** What the pod that keeps a link up has seen since its last report. */
interface Progress extends Pick<Link, 'state' | 'checked' | 'received' | 'sent'> {
  /** It was in step this long ago. */
  readonly lagMs?: number;
  readonly error?: string;
}

type Row = Omit<Link, 'filter' | 'gated'> & { filter: string; gated: string };

/** A live link is checked every few seconds. Once a check is overdue, all the time since the last one is lag. */
const lagOf = (sql: Queries) => sql`
  (case when state = 'live' and synced > now() - interval '10 s' then lag_ms / 1000.0
    else round(extract(epoch from now() - synced)) end)::float8`;

/** One community's links. The methods that take `sql` build a statement for an act or for a job's step. */
export class LinkStore extends CommunitySql {
  constructor({ tables, id }: { tables: RoutedSql; id: number }) {
    super(tables, id);
  }

  /** Oldest first. */
  list(): Promise<Link[]> {
    return this.#select((sql) => sql`true`);
  }

  /** The same without the plain links, whose filters may be long. */
  shares(): Promise<Share[]> {
    return this.#select((sql) => sql`channel is not null`) as Promise<Share[]>;
  }

  async get(id: string): Promise<Link | undefined> {
    return (await this.#select((sql) => sql`id = ${id}`))[0];
  }

  async #select(condition: (sql: Queries) => Statement): Promise<Link[]> {
    const rows = await this.sql.run(
      (sql) => sql<Row[]>`
        select id, url, direction, filter, gated, author, state, checked, channel, side, onward, peer_key as "peerKey",
          received, sent, failures, error, ${lagOf(sql)} as lag, extract(epoch from created)::float8 * 1000 as created,
          extract(epoch from until)::float8 * 1000 as until, extract(epoch from error_at)::float8 * 1000 as "errorAt"
        from links where community = ${this.community} and ${condition(sql)}
        order by links.created, id`,
    );
    return rows.map((row) => ({ ...row, filter: JSON.parse(row.filter), gated: JSON.parse(row.gated) }));
  }

  add(sql: Queries, link: NewLink): Statement {
    const { id, url, direction, author, state, checked, channel = null, side = null, onward = false, until } = link;
    return sql`
      insert into links (community, id, url, direction, filter, gated, author, state, checked, channel, side, onward, until)
      values (${this.community}, ${id}, ${url}, ${direction}, ${JSON.stringify(link.filter)}, ${JSON.stringify(link.gated)},
        ${author}, ${state}, ${checked}, ${channel}, ${side}, ${onward}, ${until ? new Date(until) : null})`;
  }

  remove(sql: Queries, id: string): Statement {
    return sql`delete from links where community = ${this.community} and id = ${id}`;
  }

  stop(sql: Queries, id: string, state: 'paused' | 'ended', cause: string | null): Statement {
    return sql`
      update links set state = ${state}, error = ${cause}, error_at = now()
      where community = ${this.community} and id = ${id}`;
  }

  resume(sql: Queries, id: string, author: string, checked: number): Statement {
    return sql`
      update links set state = 'starting', author = ${author}, checked = ${checked}, failures = 0, error = null
      where community = ${this.community} and id = ${id}`;
  }

  agree(sql: Queries, id: string, peerKey: string, onward: boolean): Statement {
    return sql`
      update links set state = 'starting', peer_key = ${peerKey}, onward = ${onward}
      where community = ${this.community} and id = ${id}`;
  }

  /** It never undoes a pause or an end. */
  report(sql: Queries, id: string, { state, checked, received, sent, lagMs, error }: Progress): Statement {
    const lag = lagMs === undefined ? null : Math.round(lagMs);
    return sql`
      update links set state = ${state}, checked = greatest(checked, ${checked}),
        received = received + ${received}, sent = sent + ${sent}, lag_ms = coalesce(${lag}::integer, lag_ms),
        synced = coalesce(now() - ${lag}::integer * interval '1 ms', synced),
        failures = case ${state}::text when 'live' then 0 when 'retrying' then failures + 1 else failures end,
        error = coalesce(${error ?? null}::text, error), error_at = case when ${error !== undefined} then now() else error_at end
      where community = ${this.community} and id = ${id} and state not in ('paused', 'ended')`;
  }

  /** Whether a pod has recorded, above this number of the log, that the database lost commits. */
  async lostHistoryAfter(seq: number): Promise<boolean> {
    const found = await this.sql`
      select from acts where community = ${this.community} and seq > ${seq} and action = 'history_lost' limit 1`;
    return found.length > 0;
  }
}

interface Summary {
  readonly state: LinkState;
  readonly count: number;
  /** The greatest lag among them, and the time of their latest error, in seconds. */
  readonly lag: number;
  readonly errorAt: number;
}

/** The links of one shard's active communities, by state. */
export function summarizeLinks(sql: Queries): Promise<Summary[]> {
  return sql<Summary[]>`
    select state, count(*)::integer as count,
      max(coalesce(${lagOf(sql)}, extract(epoch from now() - created)::float8)) as lag,
      coalesce(extract(epoch from max(error_at) filter (where error is not null)), 0)::float8 as "errorAt"
    from links where community in (select id from communities where state = 'active' except select community from absent)
    group by state`;
}

const RESTORED = 'the community was restored from a backup';

/** The original may still be running, or may have removed a link or ended a share since. See `end_restored_shares`. */
async function stopLinks(sql: Queries, community: number): Promise<Record<string, number>> {
  const stopped = await sql<{ state: string }[]>`
    update links set state = case when channel is null then 'paused' else 'restored' end, error = ${RESTORED}, error_at = now()
    where community = ${community} and state not in ('paused', 'ended') returning state`;
  const pausedLinks = stopped.filter(({ state }) => state === 'paused').length;
  return stopped.length > 0 ? { pausedLinks, endedShares: stopped.length - pausedLinks } : {};
}

export const linkTables: TableSet = {
  copied: [
    table(
      'links',
      'id url direction filter gated author state created checked channel side onward peer_key until synced lag_ms received sent failures error error_at',
    ),
    table('shared_authors', 'channel pubkey peer since name'),
  ],
  eraser: 'erase_shared_authors',
  restored: stopLinks,
};
