import { pipeline } from 'node:stream/promises';
import type { BlobOwner } from '../../../schema/blobs.ts';
import type { Transaction } from '../../../schema/sql.ts';
import type { Renumber, Table } from '../../../schema/tables.ts';
import type { Cipher } from './reader.ts';
import { BadRows, COPY_HEADER, COPY_TRAILER, decodeRows, encodeRows, maskDigests, type Row } from './rows.ts';

export interface Destination {
  readonly community: BlobOwner;
  readonly seal: Cipher;
  /** From `remask`, unless the copy keeps the salt of its original. */
  readonly mask?: Buffer;
}

/**
 * Writes pieces of rows into one community. The pieces are not trusted: with a mask, whatever they hold, they become
 * rows of that community, and refer to no other's. Rejects with `BadRows`, or an error for which `isDataError` holds.
 */
export class RowWriter {
  readonly #to: Destination;
  readonly #id = Buffer.alloc(4);
  /** By table, from each number in the original to its number here. A row that is written again keeps its number. */
  readonly #numbers = new Map<string, Map<number, number>>();
  readonly #renumber: Renumber = (table, number) => this.#numbers.get(table)?.get(number);

  constructor(destination: Destination) {
    this.#to = destination;
    this.#id.writeInt32BE(destination.community.id);
  }

  /** Returns how many rows the piece held, and overwrites its bytes. `columns` are those of the release that read it. */
  async write(sql: Transaction, table: Table, piece: Buffer, columns = table.columns): Promise<number> {
    if (!columns.every((column) => table.columns.includes(column))) throw new BadRows('a column is unknown');
    const given = decodeRows(piece, columns);
    if (table.number) await this.#takeNumbers(sql, table.name, table.number, given);
    const rows = given.filter((row) => this.#adapt(table, row));
    if (!table.belongs) for (const { fields } of rows) fields.push(this.#id);
    const names = table.belongs ? columns : [...columns, 'community'];
    const copy = await sql.unsafe(`copy ${table.name} (${names.join()}) from stdin (format binary)`).writable();
    await pipeline([COPY_HEADER, encodeRows(rows), COPY_TRAILER], copy);
    if (rows.length > 0 && (table.check || table.derive)) await this.#follow(sql, table, rows);
    return given.length;
  }

  async #takeNumbers(sql: Transaction, table: string, column: string, rows: readonly Row[]): Promise<void> {
    const numbers = this.#numbers.get(table) ?? new Map<number, number>();
    this.#numbers.set(table, numbers);
    const wanted = rows.map((row) => row.number(column)).filter((number) => !numbers.has(number));
    const taken = await sql<{ number: number }[]>`
      select nextval(pg_get_serial_sequence(${table}, ${column})) as number from generate_series(1, ${wanted.length}::integer)`;
    for (const [i, number] of wanted.toSorted((a, b) => a - b).entries()) numbers.set(number, taken[i].number);
  }

  #adapt({ name, digests = [], number, refers, sealed, adjust }: Table, row: Row): boolean {
    const { mask, seal, community } = this.#to;
    if (mask) for (const column of digests) maskDigests(row.get(column), mask);
    if (number) this.#refer(row, number, name);
    for (const column in refers) this.#refer(row, column, refers[column]);
    if (sealed) {
      const value = row.get(sealed.column);
      row.set(sealed.column, value && seal(value, sealed.purpose(row, community)));
    }
    return adjust?.(row, this.#renumber) ?? true;
  }

  #refer(row: Row, column: string, table: string): void {
    const number = this.#renumber(table, row.number(column));
    if (number === undefined) throw new BadRows(`a row refers to one of ${table} that is not there`);
    row.setNumber(column, number);
  }

  async #follow(sql: Transaction, { name, log, check, derive }: Table, rows: readonly Row[]): Promise<void> {
    const numbers = rows.map((row) => row.number(log as string));
    if (!numbers.every((number, i) => Number.isSafeInteger(number) && number > (numbers[i - 1] ?? 0))) {
      throw new BadRows(`the rows of ${name} are out of order`);
    }
    // The table's statistics know nothing of this community yet.
    const [, [{ found, sound }]] = await Promise.all([
      sql`set local enable_seqscan = off`,
      sql.unsafe(
        `with piece as not materialized (select * from ${name} where community = $1 and ${log} between $2 and $3)
          ${derive ? `, derived as (${derive})` : ''}
        select count(*) as found, count(*) filter (where ${check ?? true}) as sound from piece`,
        [this.#to.community.id, numbers[0], numbers[numbers.length - 1]],
      ),
    ]);
    if (found !== rows.length) throw new BadRows(`the rows of ${name} are out of order`);
    if (sound !== rows.length) throw new BadRows(`a row of ${name} is malformed`);
  }
}
