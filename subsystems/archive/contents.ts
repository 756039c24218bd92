import type { KeyRange, SegmentEntry, SegmentPosition } from '../../schema/archive.ts';
import { ByteReader, ByteWriter, Column } from '../../schema/bytes.ts';

/** Where a block ends: after this many of the segment's entries, and this many of its bytes. */
export interface BlockEnd {
  readonly entries: number;
  readonly bytes: number;
}

/** Five counts, and then the bounds of the entries' sort keys and numbers. */
const BOUNDS_AT = 20;
const HEAD_BYTES = BOUNDS_AT + 32;
const BLOCK_BYTES = 8;
const DIGEST_BYTES = 16;
const KEY_BYTES = DIGEST_BYTES + 4;

function columnsOf(head: Buffer): { sortKeys: Column; seqs: Column } {
  const [bottom, top, first, last] = [0, 8, 16, 24].map((at) => head.readDoubleLE(BOUNDS_AT + at));
  return { sortKeys: new Column(bottom, top), seqs: new Column(first, last) };
}

/**
 * A segment's table of contents, which is searched without being parsed. After its head come each entry's sort key and number,
 * highest sort key first; each block's end; each index key, in order, with the end of its postings; the postings, which
 * are distances between positions among the entries; and the values that the blocks share.
 */
export class Contents {
  readonly bytes: Buffer;
  readonly count: number;
  readonly blocks: number;
  readonly shared: Buffer;
  readonly #keys: number;
  readonly #sortKeys: Column;
  readonly #seqs: Column;
  readonly #placeBytes: number;
  readonly #blocksAt: number;
  readonly #keysAt: number;
  readonly #postingsAt: number;

  /** The entries are in order. */
  static write(entries: readonly Omit<SegmentEntry, 'text'>[], blocks: readonly BlockEnd[], shared: Buffer): Buffer {
    const positions = new Map<string, number[]>();
    for (const [position, { keys }] of entries.entries()) {
      for (const key of keys) if (!positions.get(key)?.push(position)) positions.set(key, [position]);
    }
    const keys = Buffer.alloc(positions.size * KEY_BYTES);
    const postings = new ByteWriter();
    for (const [index, key] of [...positions.keys()].sort().entries()) {
      const own = positions.get(key) as number[];
      for (let i = 0; i < own.length; i++) postings.varint(i === 0 ? own[0] : own[i] - own[i - 1]);
      keys.writeUInt32LE(postings.length, index * KEY_BYTES + keys.write(key, index * KEY_BYTES, 'hex'));
    }

    const head = Buffer.alloc(HEAD_BYTES);
    const numbers = entries.map(({ seq }) => seq);
    const counts = [entries.length, blocks.length, positions.size, postings.length, shared.length];
    const bounds = [
      entries[entries.length - 1].sortKey,
      entries[0].sortKey,
      Math.min(...numbers),
      Math.max(...numbers),
    ];
    for (const [i, count] of counts.entries()) head.writeUInt32LE(count, 4 * i);
    for (const [i, bound] of bounds.entries()) head.writeDoubleLE(bound, BOUNDS_AT + 8 * i);

    const { sortKeys, seqs } = columnsOf(head);
    const found = Buffer.alloc(entries.length * (sortKeys.width + seqs.width) + blocks.length * BLOCK_BYTES);
    let at = 0;
    for (const { sortKey, seq } of entries) at = seqs.write(found, sortKeys.write(found, at, sortKey), seq);
    for (const end of blocks) at = found.writeUInt32LE(end.bytes, found.writeUInt32LE(end.entries, at));
    return Buffer.concat([head, found, keys, postings.take(), shared]);
  }

  /** Throws a `RangeError` unless every count and end agrees with the others. */
  constructor(bytes: Buffer) {
    const [count, blocks, keys, postings, shared] = [0, 4, 8, 12, 16].map((at) => bytes.readUInt32LE(at));
    const { sortKeys, seqs } = columnsOf(bytes);
    [this.bytes, this.count, this.blocks, this.#keys, this.#sortKeys, this.#seqs] = [
      bytes,
      count,
      blocks,
      keys,
      sortKeys,
      seqs,
    ];
    this.#placeBytes = sortKeys.width + seqs.width;
    this.#blocksAt = HEAD_BYTES + count * this.#placeBytes;
    this.#keysAt = this.#blocksAt + blocks * BLOCK_BYTES;
    this.#postingsAt = this.#keysAt + keys * KEY_BYTES;
    this.shared = bytes.subarray(this.#postingsAt + postings);
    const sound =
      this.#postingsAt + postings + shared === bytes.length &&
      rises(blocks, (block) => this.end(block).entries, count) &&
      rises(keys, (key) => this.#postingsEnd(key), postings);
    if (!sound) throw new RangeError('The table of contents does not add up.');
  }

  entryAt(position: number): SegmentPosition {
    const at = HEAD_BYTES + position * this.#placeBytes + this.#sortKeys.width;
    return { sortKey: this.#sortKey(position), seq: this.#seqs.read(this.bytes, at) };
  }

  /** Block -1 ends where the first begins. */
  end(block: number): BlockEnd {
    if (block < 0) return { entries: 0, bytes: 0 };
    const at = this.#blocksAt + block * BLOCK_BYTES;
    return { entries: this.bytes.readUInt32LE(at), bytes: this.bytes.readUInt32LE(at + 4) };
  }

  blockOf(position: number): number {
    return firstWhere(this.blocks, (block) => this.end(block).entries > position);
  }

  positionOf({ sortKey, seq }: SegmentPosition): number | undefined {
    for (let at = this.#from(sortKey); at < this.count && this.#sortKey(at) === sortKey; at++) {
      if (this.entryAt(at).seq === seq) return at;
    }
    return undefined;
  }

  /** The `take` highest entries in the range, and any that tie with the last. */
  find({ keys, top, bottom }: KeyRange, take: number): SegmentPosition[] {
    const { bytes } = this;
    const marked = new Uint8Array(this.count);
    for (const key of keys) {
      const lead = Number.parseInt(key.slice(0, 8), 16);
      const leadOf = (index: number): number => bytes.readUInt32BE(this.#keysAt + index * KEY_BYTES);
      let index = firstWhere(this.#keys, (each) => leadOf(each) >= lead);
      for (; index < this.#keys && leadOf(index) === lead; index++) {
        if (this.#key(index) === key) for (const position of this.#postings(index)) marked[position] = 1;
      }
    }
    const found: SegmentPosition[] = [];
    for (let at = marked.indexOf(1, this.#from(top)); at >= 0; at = marked.indexOf(1, at + 1)) {
      const entry = this.entryAt(at);
      if (entry.sortKey < bottom || (found.length >= take && entry.sortKey !== found[found.length - 1].sortKey)) break;
      found.push(entry);
    }
    return found;
  }

  /** Each entry's index keys, in order. */
  keys(): string[][] {
    const keys = Array.from({ length: this.count }, (): string[] => []);
    for (let index = 0; index < this.#keys; index++) {
      const key = this.#key(index);
      for (const position of this.#postings(index)) keys[position]?.push(key);
    }
    return keys;
  }

  #sortKey(position: number): number {
    return this.#sortKeys.read(this.bytes, HEAD_BYTES + position * this.#placeBytes);
  }

  #from(top: number): number {
    return firstWhere(this.count, (position) => this.#sortKey(position) <= top);
  }

  #key(index: number): string {
    const at = this.#keysAt + index * KEY_BYTES;
    return this.bytes.toString('hex', at, at + DIGEST_BYTES);
  }

  #postingsEnd(index: number): number {
    return index < 0 ? 0 : this.bytes.readUInt32LE(this.#keysAt + index * KEY_BYTES + DIGEST_BYTES);
  }

  #postings(index: number): number[] {
    const positions: number[] = [];
    const reader = new ByteReader(this.bytes, this.#postingsAt + this.#postingsEnd(index - 1));
    for (let position = 0, end = this.#postingsAt + this.#postingsEnd(index); reader.at < end; ) {
      position += reader.varint();
      positions.push(position);
    }
    return positions;
  }
}

/** Whether `count` ends each lie above the one before, and the last is `total`. */
function rises(count: number, endOf: (index: number) => number, total: number): boolean {
  for (let index = 0; index < count; index++) if (endOf(index) <= endOf(index - 1)) return false;
  return endOf(count - 1) === total;
}

/** Binary search: the first of `count` positions at which the test holds, or else `count`. */
function firstWhere(count: number, holds: (position: number) => boolean): number {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
