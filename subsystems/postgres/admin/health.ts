// What `meridian doctor` asks a database. None writes, or takes a lock that a writer waits for.
import type { Sql } from '../../../schema/sql.ts';

/** As they apply to the session's role. */
export type Durability = Record<'fsync' | 'full_page_writes' | 'synchronous_commit' | 'transaction_read_only', string>;

export async function readDurability(sql: Sql): Promise<Durability> {
  const [settings] = await sql<Durability[]>`
    select current_setting('fsync') as fsync, current_setting('full_page_writes') as full_page_writes,
      current_setting('synchronous_commit') as synchronous_commit,
      current_setting('transaction_read_only') as transaction_read_only`;
  return settings;
}

export async function readClockMs(sql: Sql): Promise<number> {
  const [{ ms }] = await sql<{ ms: number }[]>`select extract(epoch from clock_timestamp())::float8 * 1000 as ms`;
  return ms;
}

/** A transaction that commits have to wait for. */
export interface BlockingTransaction {
  readonly transaction: string;
  /** None for a prepared transaction. */
  readonly pid: number | null;
  readonly holds: string;
}

/** Tables come first and alone, since a lock on `heads` would keep the second statement waiting. */
export async function readHolders(sql: Sql): Promise<BlockingTransaction[]> {
  const tables = await sql<BlockingTransaction[]>`
    select distinct virtualtransaction as transaction, pid, 'the table ' || relname as holds
    from pg_locks join pg_class on oid = relation
    where granted and locktype = 'relation'
      and database = (select oid from pg_database where datname = current_database())
      and relnamespace = 'public'::regnamespace and relname in ('heads', 'events', 'postings', 'acts', 'ingest_seq')
      and mode in ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')`;
  if (tables.length > 0) return tables;
  // Whoever locks or changes a row leaves its id in xmax, and holds a lock on that id until it ends.
  return sql<BlockingTransaction[]>`
    select virtualtransaction as transaction, pid, 'the log of ' || host as holds
    from heads join pg_locks on transactionid = heads.xmax and granted and mode = 'ExclusiveLock'
      join hosts on hosts.community = heads.community and canonical`;
}

/** The highest number that has been committed, and the highest that the sequence has given. */
export async function readNumbers(sql: Sql): Promise<{ watermark: number; given: number }> {
  // A sequence is read as it is now, so it is never behind the statement's snapshot.
  const [numbers] = await sql<{ watermark: number; given: number }[]>`
    select coalesce(max(seq), 0) as watermark, coalesce(pg_sequence_last_value('ingest_seq'), 0) as given from heads`;
  return numbers;
}
