// How a subsystem declares its tables. A test fails when the database has a table or a column that none declares.

import type { AcceptedEvent } from './accepted-event.ts';
import type { Segment } from './archive.ts';
import type { BlobOwner, Bucket } from './blobs.ts';
import type { NostrEvent } from './event.ts';
import type { IndexKeys } from './index-keys.ts';
import type { Queries, Sql, Statement } from './sql.ts';

/** A row that is being copied. Each value is in Postgres's binary form. */
export interface CopiedRow {
  text(column: string): string;
  number(column: string): number;
  set(column: string, value: Buffer | null): void;
}

/** The number that a row of `table` has in the copy, if it has been copied. */
export type Renumber = (table: string, number: number) => number | undefined;

/** A table whose rows belong to a community. */
export interface Table {
  readonly name: string;
  /** All but `community`, which the writer fills in. */
  readonly columns: readonly string[];
  /** Columns that a copy leaves to their defaults. */
  readonly fresh?: readonly string[];
  /** For a table without a `community` column: selects the rows of the community with this id. */
  readonly belongs?: (community: number) => string;
  /** The summary of a backup says how many rows it has. */
  readonly counted?: true;
  /** A move takes it, and a backup does not. */
  readonly moveOnly?: true;
  /** Only these rows are copied. */
  readonly where?: string;
  /** Rows are never changed, and commit in the order of this indexed column, so they can be read in ranges. */
  readonly log?: string;
  /** Columns of type uuid or uuid[] that hold index keys, which a restore masks. */
  readonly digests?: readonly string[];
  /** A bigint identity that others refer to. The copy takes new ones from its sequence, which needs `grant usage`. */
  readonly number?: string;
  /** The type of the jobs whose key is that number. */
  readonly jobType?: string;
  /** Columns that hold the `number` of an earlier table, with that table's name. */
  readonly refers?: Readonly<Record<string, string>>;
  /** A column that is sealed under the deployment's secret. Rotating the secret needs the right to update it. */
  readonly sealed?: { readonly column: string; purpose(row: CopiedRow, community: BlobOwner): string };
  /** Any other change on the way in. It returns whether to keep the row. */
  readonly adjust?: (row: CopiedRow, renumber: Renumber) => boolean;
  /** What must hold for each row, which no constraint checks. It needs `log`. */
  readonly check?: string;
  /** Fills other tables from the rows just written, which it finds in `piece`. It needs `log`. */
  readonly derive?: string;
}

/** `columns` are separated by spaces. */
export function table(name: string, columns: string, details: Omit<Table, 'name' | 'columns'> = {}): Table {
  return { name, columns: columns.split(' '), ...details };
}

/** An object in the object store that a row names. */
export interface NamedObject {
  readonly name: string;
  readonly size: number;
  /** It is read through the archive, since its bucket may be the community's own. */
  readonly segment?: Segment;
}

/** One subsystem's tables. The purge needs nothing from here: rows go with their community, by its foreign key. */
export interface TableSet {
  /** Backed up, restored and resealed in this order, so each comes after those that it refers to. */
  readonly copied?: readonly Table[];
  /** Each table that a backup leaves out, with the reason. */
  readonly leftOut?: Readonly<Record<string, string>>;
  /** The consumer that fills those again after a restore. Its cursor is left out too. */
  readonly rebuiltBy?: string;
  /**
   * An SQL function `(community integer, removals pending_removals[], grace integer) returns boolean`. It erases a piece
   * of what these tables hold of removed events and vanished keys, and is called until it returns false.
   */
  readonly eraser?: string;
  /** A query for `community` and `name`, of objects that rows name in the deployment's own store. `doctor` tries a few. */
  readonly objectNames?: string;
  /** The objects that a backup takes. Ask for the bucket only when there is one, since a cluster may have none. */
  objects?(sql: Queries, community: number, bucket: () => Bucket): AsyncIterable<NamedObject>;
  /** Runs on a restored copy before it is served. Its counts go into the command's result. */
  restored?(sql: Queries, community: number): Promise<Record<string, number>>;
  /** What the operator has to be told of those counts, if anything. */
  describeRestored?(counts: Record<string, number>): string | undefined;
  /** The key for which its feature had the community sign this message or reaction. That key may delete it. */
  madeFor?(event: Pick<NostrEvent, 'tags'>): string | undefined;
  /** The kinds of its copies that were stored before `COPY_OF` was indexed, and name their original only in their content. */
  readonly unindexedCopies?: readonly number[];
  /** Statements for the transaction that stores these events. This is on the write path, so most batches must need none. */
  onCommit?(
    sql: Sql,
    target: { community: number; indexKeys: IndexKeys },
    events: readonly AcceptedEvent[],
  ): Statement[];
}

export const copiedIn = (sets: readonly TableSet[]): Table[] => sets.flatMap(({ copied = [] }) => copied);
