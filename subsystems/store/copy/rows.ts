// Rows in the binary format of Postgres's COPY. It has no escapes, so Postgres sees the same fields that we do.
import { ARRAY_HEADER_BYTES } from '../../../schema/sql.ts';

type Field = Buffer | null;

/** Rows that no community could have had. */
export class BadRows extends Error {}

export const COPY_HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');
export const COPY_TRAILER = Buffer.from([0xff, 0xff]);

export class Row {
  readonly fields: Field[];
  readonly #columns: readonly string[];

  constructor(columns: readonly string[], fields: Field[]) {
    this.#columns = columns;
    this.fields = fields;
  }

  /** A view of the piece's own bytes. */
  get(column: string): Field {
    return this.fields[this.#indexOf(column)];
  }

  set(column: string, value: Field): void {
    this.fields[this.#indexOf(column)] = value;
  }

  text(column: string): string {
    return this.get(column)?.toString() ?? '';
  }

  /** Of an integer or a bigint. */
  number(column: string): number {
    const field = this.get(column);
    if (field?.length === 4) return field.readInt32BE();
    if (field?.length === 8) return Number(field.readBigInt64BE());
    throw new BadRows(`${column} is not a number`);
  }

  /** Of a bigint. */
  setNumber(column: string, value: number): void {
    const field = Buffer.allocUnsafe(8);
    field.writeBigInt64BE(BigInt(value));
    this.set(column, field);
  }

  #indexOf(column: string): number {
    const index = this.#columns.indexOf(column);
    if (index < 0) throw new BadRows(`${column} is missing`);
    return index;
  }
}

/** Checks the framing and counts the rows. `field` is told where each field starts, and its length or -1 for null. */
export function countRows(
  bytes: Buffer,
  columns: readonly string[],
  field?: (start: number, length: number) => void,
): number {
  let [at, count] = [0, 0];
  const take = (length: number): number => {
    if (length < 0 || at + length > bytes.length) throw new BadRows('a row is cut short');
    at += length;
    return at - length;
  };
  for (; at < bytes.length; count++) {
    if (bytes.readInt16BE(take(2)) !== columns.length) throw new BadRows('a row has the wrong number of fields');
    for (let i = 0; i < columns.length; i++) {
      const length = bytes.readInt32BE(take(4));
      const start = take(length === -1 ? 0 : length);
      field?.(start, length);
    }
  }
  return count;
}

export function decodeRows(bytes: Buffer, columns: readonly string[]): Row[] {
  const rows: Row[] = [];
  let fields: Field[] = [];
  countRows(bytes, columns, (start, length) => {
    if (fields.push(length === -1 ? null : bytes.subarray(start, start + length)) < columns.length) return;
    rows.push(new Row(columns, fields));
    fields = [];
  });
  return rows;
}

export function encodeRows(rows: readonly Row[]): Buffer {
  let size = 0;
  for (const { fields } of rows) size += fields.reduce((sum, field) => sum + 4 + (field?.length ?? 0), 2);
  const bytes = Buffer.allocUnsafe(size);
  let at = 0;
  for (const { fields } of rows) {
    at = bytes.writeInt16BE(fields.length, at);
    for (const field of fields) {
      at = bytes.writeInt32BE(field?.length ?? -1, at);
      if (field) bytes.set(field, at);
      at += field?.length ?? 0;
    }
  }
  return bytes;
}

const UUID_BYTES = 16;

/** XORs `mask` into the end of a uuid, or of each in an array, in place. */
export function maskDigests(field: Field, mask: Buffer): void {
  const apply = (bytes: Buffer, end: number): void => {
    for (let i = 1; i <= mask.length; i++) bytes[end - i] ^= mask[mask.length - i];
  };
  if (!field) return;
  if (field.length === UUID_BYTES) {
    apply(field, UUID_BYTES);
    return;
  }
  if (field.length < 4 || field.readUInt32BE() > 1) throw new BadRows('a list of digests is malformed');
  for (let at = ARRAY_HEADER_BYTES; at < field.length; at += 4 + UUID_BYTES) {
    if (at + 4 + UUID_BYTES > field.length || field.readInt32BE(at) !== UUID_BYTES) {
      throw new BadRows('a list of digests is malformed');
    }
    apply(field, at + 4 + UUID_BYTES);
  }
}
