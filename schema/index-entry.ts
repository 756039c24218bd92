import { hexBits, offsetsOf } from './bytes.ts';
import type { Filter, Matchable } from './filter.ts';
import { keyHint } from './keys.ts';
import { expiryOf } from './kinds.ts';

const ID_SPAN = 2 ** 20;
/** The latest time that a sort key can hold, in the year 2242. */
export const LAST_SECOND = 2 ** 33 - 1;
const NEVER = 2 ** 32 - 1;

/**
 * One number that sorts as NIP-01 does: a higher sort key is newer or, within a second, has a lower id. It holds only 20
 * bits of the id, so events that tie on it are put in order by their whole ids.
 */
export function sortKeyOf(createdAt: number, id: string): number {
  return Math.min(createdAt, LAST_SECOND) * ID_SPAN + (ID_SPAN - 1 - hexBits(id, 0, 5));
}

export const secondOf = (sortKey: number): number => Math.floor(sortKey / ID_SPAN);
export const highestSortKey = (second: number): number => sortKeyOf(second, '00000');
export const lowestSortKey = (second: number): number => sortKeyOf(second, 'fffff');

/** The sort keys between which a filter's matches lie. */
export function sortKeysOf({ since, until, beforeId }: Filter): { bottom: number; top: number } {
  return { bottom: lowestSortKey(since), top: beforeId ? sortKeyOf(until, beforeId) : highestSortKey(until) };
}

/**
 * An index entry's fields in order, with their widths in bytes. They are big-endian. The column `rank` holds the sort key,
 * and `card` the rest, though in `archived` without `seq`. A test holds the migrations' SQL to this.
 */
export const ENTRY_FIELDS = { sortKey: 8, seq: 8, kind: 2, audience: 4, authorHint: 4, size: 4, expiry: 4 };
const AT = offsetsOf(ENTRY_FIELDS);

/** The SQL for one field of the column `card`. */
export const cardField = (field: keyof typeof ENTRY_FIELDS): string =>
  `substring(card from ${AT[field] - AT.seq + 1} for ${ENTRY_FIELDS[field]})`;

export interface EntryColumns {
  readonly rank: number;
  readonly card: Uint8Array;
}

const getLong = (view: DataView, at: number): number => view.getUint32(at) * 2 ** 32 + view.getUint32(at + 4);

function setLong(view: DataView, at: number, value: number): void {
  view.setUint32(at, value / 2 ** 32);
  view.setUint32(at + 4, value);
}

/** What the indexes hold about an event: enough to order it and to rule it out, without its text. */
export class IndexEntry {
  /** The bytes that the relay writes. Postgres puts the sort key and the number before them. */
  static readonly WRITTEN_BYTES = AT.end - AT.kind;
  static readonly BYTES = AT.end;

  readonly sortKey: number;
  readonly seq: number;
  readonly kind: number;
  readonly audience: number;
  readonly authorHint: number;
  /** The length of the event's body. */
  readonly size: number;
  readonly expiry: number;

  constructor(view: DataView, at: number) {
    this.sortKey = IndexEntry.sortKeyAt(view, at);
    this.seq = IndexEntry.seqAt(view, at);
    this.kind = IndexEntry.kindAt(view, at);
    this.audience = view.getInt32(at + AT.audience);
    this.authorHint = view.getInt32(at + AT.authorHint);
    this.size = IndexEntry.sizeAt(view, at);
    this.expiry = view.getUint32(at + AT.expiry);
  }

  static sortKeyAt(view: DataView, at: number): number {
    return getLong(view, at + AT.sortKey);
  }

  static seqAt(view: DataView, at: number): number {
    return getLong(view, at + AT.seq);
  }

  static kindAt(view: DataView, at: number): number {
    return view.getUint16(at + AT.kind);
  }

  static sizeAt(view: DataView, at: number): number {
    return view.getInt32(at + AT.size);
  }

  /** The entry that Postgres has for an event that was stored as `seq`. */
  static of(seq: number, event: Matchable, audience: number, size: number): IndexEntry {
    setLong(scratch, AT.sortKey, sortKeyOf(event.created_at, event.id));
    setLong(scratch, AT.seq, seq);
    IndexEntry.write(scratch, AT.kind, event, audience, size, expiryOf(event));
    return new IndexEntry(scratch, 0);
  }

  static fromColumns({ rank, card }: EntryColumns): IndexEntry {
    setLong(scratch, AT.sortKey, rank);
    new Uint8Array(scratch.buffer).set(card, AT.seq);
    return new IndexEntry(scratch, 0);
  }

  /** Writes `WRITTEN_BYTES` at `at`. */
  static write(
    view: DataView,
    at: number,
    event: Matchable,
    audience: number,
    size: number,
    expiry: number | undefined,
  ): void {
    const start = at - AT.kind;
    view.setUint16(start + AT.kind, event.kind);
    view.setInt32(start + AT.audience, audience);
    view.setInt32(start + AT.authorHint, keyHint(event.pubkey));
    view.setInt32(start + AT.size, size);
    view.setUint32(start + AT.expiry, Math.min(expiry ?? NEVER, NEVER));
  }

  /** The reverse of the constructor. */
  copyTo(view: DataView, at: number): void {
    setLong(view, at + AT.sortKey, this.sortKey);
    setLong(view, at + AT.seq, this.seq);
    view.setUint16(at + AT.kind, this.kind);
    view.setInt32(at + AT.audience, this.audience);
    view.setInt32(at + AT.authorHint, this.authorHint);
    view.setInt32(at + AT.size, this.size);
    view.setUint32(at + AT.expiry, this.expiry);
  }

  get createdAt(): number {
    return secondOf(this.sortKey);
  }
}

const scratch = new DataView(new ArrayBuffer(IndexEntry.BYTES));

/** Entries that lie end to end. */
export function entriesIn(bytes: Uint8Array): IndexEntry[] {
  const view = viewOf(bytes);
  return Array.from({ length: bytes.length / IndexEntry.BYTES }, (_, i) => new IndexEntry(view, i * IndexEntry.BYTES));
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
