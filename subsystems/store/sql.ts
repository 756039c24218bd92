import postgres from 'postgres';
import { type Connection, dialWatched, openClient } from './admin/connection.ts';

export { plainArray } from '../../schema/sql.ts';

export type Sql = postgres.Sql;
export type Transaction = postgres.TransactionSql;

/** Postgres is away, or slower than any statement here has reason to be, after this many seconds. */
const PATIENCE = 10;

export function openPool(
  connection: Connection,
  size: number,
  patience = PATIENCE,
  socket = dialWatched(connection),
): Sql {
  return openClient(connection, {
    ...connection.options,
    socket,
    max: size,
    idle_timeout: 60,
    connect_timeout: PATIENCE / 2,
    query_timeout: patience,
    cancel_timeout: 2,
    backoff: () => 0.05,
    fetch_types: false,
    onnotice: () => undefined,
    // Every bigint here is a count or a time, far below 2^53.
    types: { bigint: { to: 20, from: [20], serialize: String, parse: Number } },
  });
}

/** `array_send` writes this much, and then a length and a value for each element. */
export const ARRAY_HEADER_BYTES = 20;

export function hasSqlState(error: unknown, state: RegExp): boolean {
  return error instanceof postgres.PostgresError && state.test(error.code);
}

/** The write was decided in an access epoch that has ended, and nothing of it was done. */
export function isStaleEpoch(error: unknown): boolean {
  return hasSqlState(error, /^MR001$/);
}

/** The community is being moved off this shard, and nothing was done. */
export function isFencedOff(error: unknown): boolean {
  return hasSqlState(error, /^MR015$/);
}

/** Postgres objected to the data or to a limit, rather than being away. */
export function isDataError(error: unknown): boolean {
  return hasSqlState(error, /^(22|23|54|P0)/);
}

export function isDiskFull(error: unknown): boolean {
  return hasSqlState(error, /^53100$/);
}

/** Postgres is away, restarting, full or not answering: the same call may work later. */
export function isUnreachable(error: unknown): boolean {
  const code = (error as NodeJS.ErrnoException).code ?? '';
  return hasSqlState(error, /^(08|53|57)/) || /^(CONNECT|QUERY_TIMEOUT|ECONN|CANCEL_UNANSWERED)/.test(code);
}
