import type postgres from 'postgres';
import type { Sql } from './sql.ts';

export type ConnectionOptions = postgres.Options<Record<never, never>>;

/** How to reach a database: the two arguments of `postgres(url, options)`. */
export interface Connection {
  url?: string;
  options: ConnectionOptions;
}

/** Opens the URL that is sealed in a shard's row. */
export type Unseal = (sealed: Uint8Array, name: string) => string;

/** The most connections in each of a process's pools to one database. */
export const POOL_SIZES = { control: 3, reads: 5, writes: 6, searches: 4, cursors: 6, tables: 4, probe: 1 };

export const POD_CONNECTIONS = Object.values(POOL_SIZES).reduce((sum, size) => sum + size);

/** Why a pod cannot write to a database. Anyone may see these. */
export const OUTAGES = {
  'db-unreachable': 'the database does not answer',
  'db-silent': 'the database does not answer',
  'db-stalled': 'the database does not finish its commits',
  'db-read-only': 'the database is read-only',
  'db-full': "the database's disk is full",
} as const;

export type Outage = keyof typeof OUTAGES;

/** Opens one database's pools, and knows whether it takes writes. `subsystems/postgres` implements it. */
export interface DatabaseMonitor {
  readonly connection: Connection;
  readonly outage: Outage | undefined;
  /** The database's timeline at the last probe. */
  readonly timeline: number | undefined;
  /** Its statements have a time limit, and fail at once during an outage. `close` ends it. */
  openPool(size: number): Sql;
  /** Its statements may take any time. The caller ends it. */
  openUnlimitedPool(size: number): Sql;
  /** Starts probing. */
  start(changed: (outage: Outage | undefined, cause?: unknown) => void): void;
  /** Takes note of a failed write. The probe's small one may pass on a full disk, or in a newer session. */
  noticed(error: unknown): void;
  /** Moves every pool to another address of the same database. */
  repoint(connection: Connection): void;
  close(): Promise<void>;
}
