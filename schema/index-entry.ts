import { hexBits } from './bytes.ts';
import type { Filter, Matchable } from './filter.ts';
import { keyHint } from './keys.ts';
import { expiryOf } from './kinds.ts';

const ID_SPAN = 2 ** 20;
/** The latest time that a sort key can hold, in the year 2242. */
const LAST_SECOND = 2 ** 33 - 1;
const NEVER = 2 ** 32 - 1;

/**
 * One number that sorts as NIP-01 does: a higher sort key is newer or, within a second, has a lower id. It holds only 20
 * bits of the id, so events that tie on it are put in order by their whole ids.
 */
export function sortKeyOf(createdAt: number, id: string): number {
  return Math.min(createdAt, LAST_SECOND) * ID_SPAN + (ID_SPAN - 1 - hexBits(id, 0, 5));
}

export const highestSortKey = (second: number): number => sortKeyOf(second, '00000');
export const lowestSortKey = (second: number): number => sortKeyOf(second, 'fffff');

/** The sort keys between which a filter's matches lie. */
export function sortKeysOf({ since, until, beforeId }: Filter): { bottom: number; top: number } {
  return { bottom: lowestSortKey(since), top: beforeId ? sortKeyOf(until, beforeId) : highestSortKey(until) };
}

const getLong = (view: DataView, at: number): number => view.getUint32(at) * 2 ** 32 + view.getUint32(at + 4);

function setLong(view: DataView, at: number, value: number): void {
  view.setUint32(at, value / 2 ** 32);
  view.setUint32(at + 4, value);
}

/** What the indexes hold about an event: enough to order it and to rule it out, without its text. */
export class IndexEntry {
  /** The bytes that the relay writes. Postgres puts the sort key and the number before them. */
  static readonly WRITTEN_BYTES = 18;
  static readonly BYTES = 16 + IndexEntry.WRITTEN_BYTES;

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
    this.audience = view.getInt32(at + 18);
    this.authorHint = view.getInt32(at + 22);
    this.size = IndexEntry.sizeAt(view, at);
    this.expiry = view.getUint32(at + 30);
  }

  static sortKeyAt(view: DataView, at: number): number {
    return getLong(view, at);
  }

  static seqAt(view: DataView, at: number): number {
    return getLong(view, at + 8);
  }

  static kindAt(view: DataView, at: number): number {
    return view.getUint16(at + 16);
  }

  static sizeAt(view: DataView, at: number): number {
    return view.getInt32(at + 26);
  }

  /** The entry that Postgres has for an event that was stored as `seq`. */
  static of(seq: number, event: Matchable, audience: number, size: number): IndexEntry {
    setLong(scratch, 0, sortKeyOf(event.created_at, event.id));
    setLong(scratch, 8, seq);
    IndexEntry.write(scratch, 16, event, audience, size, expiryOf(event));
    return new IndexEntry(scratch, 0);
  }

  static write(
    view: DataView,
    at: number,
    event: Matchable,
    audience: number,
    size: number,
    expiry: number | undefined,
  ): void {
    view.setUint16(at, event.kind);
    view.setInt32(at + 2, audience);
    view.setInt32(at + 6, keyHint(event.pubkey));
    view.setInt32(at + 10, size);
    view.setUint32(at + 14, Math.min(expiry ?? NEVER, NEVER));
  }

  /** @deprecated Use `sortKey`. */
  get rank(): number {
    return this.sortKey;
  }

  /** The reverse of the constructor. */
  copyTo(view: DataView, at: number): void {
    setLong(view, at, this.sortKey);
    setLong(view, at + 8, this.seq);
    view.setUint16(at + 16, this.kind);
    view.setInt32(at + 18, this.audience);
    view.setInt32(at + 22, this.authorHint);
    view.setInt32(at + 26, this.size);
    view.setUint32(at + 30, this.expiry);
  }

  get createdAt(): number {
    return Math.floor(this.sortKey / ID_SPAN);
  }
}

const scratch = new DataView(new ArrayBuffer(IndexEntry.BYTES));

/** Index entries that lie end to end, each after its sort key. */
export function entriesIn(bytes: Uint8Array): IndexEntry[] {
  const view = viewOf(bytes);
  return Array.from({ length: bytes.length / IndexEntry.BYTES }, (_, i) => new IndexEntry(view, i * IndexEntry.BYTES));
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
