import type { BlobOwner } from '../../../schema/blobs.ts';
import type { Queries, Sql, Transaction } from '../../../schema/sql.ts';
import type { Table } from '../../../schema/tables.ts';
import { COPY_HEADER, COPY_TRAILER, decodeRows, encodeRows } from './rows.ts';
import { rowsOf } from './tables.ts';

/** Seals a value under the deployment's secret, or opens one. */
export type Cipher = (value: Buffer, purpose: string) => Buffer;

/** Of a table's `log` column. */
export interface LogRange {
  readonly after: number;
  readonly through: number;
}

/** A piece ends with the first row that takes it past this size. */
const PIECE_BYTES = 1024 * 1024;

/** Runs `work` on one moment of the database. It takes no lock that a writer waits for. */
export function inSnapshot<Result>(sql: Sql, work: (snapshot: Transaction) => Promise<Result>): Promise<Result> {
  return sql.begin('isolation level repeatable read read only', async (snapshot) => {
    // Its reader is as slow as wherever the rows go.
    await snapshot`set local idle_in_transaction_session_timeout = '10min'`;
    await snapshot`set local statement_timeout = 0`;
    // A sort would read the whole table, and spill it to disk, before the first row.
    await snapshot`set local enable_sort = off`;
    return work(snapshot);
  }) as Promise<Result>;
}

/** A community's rows as they are stored, in pieces of whole rows, with one statement. */
export async function* readStored(
  sql: Queries,
  table: Table,
  community: number,
  range?: LogRange,
): AsyncGenerator<Buffer> {
  const { name, columns, log } = table;
  const within = log && range ? `and ${log} > ${range.after} and ${log} <= ${range.through}` : '';
  const stream = await sql
    .unsafe(`
      copy (select ${columns.join()} from ${name} where ${rowsOf(table, community)} ${within}
        ${log ? `order by ${log}` : ''}) to stdout (format binary)`)
    .readable();
  let chunks: Buffer[] = [];
  let [size, skip] = [0, COPY_HEADER.length];
  // Postgres sends each row as one message, so no chunk ends inside a row.
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    if (size >= PIECE_BYTES) {
      yield Buffer.concat(chunks);
      [chunks, size] = [[], 0];
    }
    chunks.push(chunk.subarray(skip));
    size += chunk.length;
    skip = 0;
  }
  const last = Buffer.concat(chunks).subarray(0, -COPY_TRAILER.length);
  if (last.length > 0) yield last;
}

/** Pieces for a `RowWriter`. They hold no community id, and what was sealed is open, so keep them secret. */
export async function* readRows(
  sql: Queries,
  table: Table,
  community: BlobOwner,
  open: Cipher,
): AsyncGenerator<Buffer> {
  const { sealed, columns } = table;
  for await (const piece of readStored(sql, table, community.id)) {
    if (!sealed) {
      yield piece;
      continue;
    }
    const rows = decodeRows(piece, columns);
    for (const row of rows) {
      const value = row.get(sealed.column);
      row.set(sealed.column, value && open(value, sealed.purpose(row, community)));
    }
    yield encodeRows(rows);
  }
}
