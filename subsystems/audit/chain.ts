import type { Fragment } from 'postgres';
import type { Querier, Queries, RoutedSql } from '../../schema/sql.ts';
import { CommunitySql } from '../../schema/sql.ts';
import { type TableSet, table } from '../../schema/tables.ts';
import type { ChainEntry } from './format.ts';

export interface StoredHead {
  readonly entry: number;
  readonly event: string;
}

/** One community's entries and signed heads, as they are stored. */
export class Chain extends CommunitySql<Querier> {
  readonly #run: (work: (sql: Queries) => Promise<ChainEntry[]>) => Promise<ChainEntry[]>;

  constructor(sql: Queries | RoutedSql, community: number) {
    super(sql, community);
    this.#run = 'run' in sql ? sql.run : (work) => work(sql);
  }

  async append({ entry, through, size, acts, root, hash }: ChainEntry): Promise<void> {
    await this.sql`
      insert into audit_entries (community, entry, through, size, acts, root, hash)
      values (${this.community}, ${entry}, ${through}, ${size}, ${acts}, decode(${root}, 'hex'), decode(${hash}, 'hex'))`;
  }

  async last(): Promise<ChainEntry | undefined> {
    return (await this.#select((sql) => sql`order by entry desc limit 1`))[0];
  }

  /** Oldest first. */
  from(first: number, limit: number): Promise<ChainEntry[]> {
    return this.#select((sql) => sql`and entry >= ${first} order by entry limit ${limit}`);
  }

  /** Newest first. */
  before(end: number, limit: number, withActs = false): Promise<ChainEntry[]> {
    return this.#select(
      (sql) => sql`and entry < ${end} ${withActs ? sql`and acts > 0` : sql``} order by entry desc limit ${limit}`,
    );
  }

  async covering(seq: number): Promise<ChainEntry | undefined> {
    return (await this.#select((sql) => sql`and through >= ${seq} order by through limit 1`))[0];
  }

  /** The heads of entry `first` and later, oldest first. */
  heads(first: number, limit: number): Promise<StoredHead[]> {
    return this.sql<StoredHead[]>`
      select entry, event from audit_heads where community = ${this.community} and entry >= ${first}
      order by entry limit ${limit}`;
  }

  async lastHead(): Promise<StoredHead | undefined> {
    const [head] = await this.sql<StoredHead[]>`
      select entry, event from audit_heads where community = ${this.community} order by entry desc limit 1`;
    return head;
  }

  /** The number that the log had reached when it first went on in a new timeline, from this second on. */
  async divergenceSince(second: number): Promise<number | undefined> {
    const [act] = await this.sql<{ after: number }[]>`
      select (detail ->> 'after')::bigint as after from acts
      where community = ${this.community} and action = 'timeline_began' and at >= to_timestamp(${second})
      order by seq limit 1`;
    return act?.after;
  }

  /** Every grant and every version of a channel is written with its act. This is the first that has none. */
  async firstUnlogged(): Promise<number | undefined> {
    const [{ seq }] = await this.sql<{ seq: number | null }[]>`
      select min(seq) as seq from (
        select seq, 'granted' as action from grants where community = ${this.community}
        union all select seq, 'channel_changed' from channels where community = ${this.community}) written
      where (select a.action from acts a where a.community = ${this.community} and a.seq = written.seq)
        is distinct from written.action`;
    return seq ?? undefined;
  }

  /** The number of a row that lies before the log's start or past its watermark, where no reader of the log meets it. */
  async stray(): Promise<number | undefined> {
    const [found] = await this.sql<{ seq: number }[]>`
      select ends.seq from (
        select unnest(array[min(seq), max(seq)]) as seq from events where community = ${this.community}
        union all select unnest(array[min(seq), max(seq)]) from archived where community = ${this.community}
        union all select unnest(array[min(seq), max(seq)]) from acts where community = ${this.community}) ends
      where ends.seq not between 1 and (select seq from heads where community = ${this.community}) limit 1`;
    return found?.seq;
  }

  #select(rest: (sql: Queries) => Fragment): Promise<ChainEntry[]> {
    return this.#run(
      (sql) => sql<ChainEntry[]>`
      select entry, through, size, acts, encode(root, 'hex') as root, encode(hash, 'hex') as hash
      from audit_entries where community = ${this.community} ${rest(sql)}`,
    );
  }
}

export const auditTables: TableSet = {
  copied: [
    table('audit_entries', 'entry through size acts root hash', { log: 'through' }),
    table('audit_heads', 'entry event'),
    table('audit_unsigned', 'first last since'),
  ],
};
