import type { IndexEntry } from '../../../schema/index-entry.ts';

const CHUNK_BYTES = 4 * 1024 * 1024;
/** Slots are sized for events about this long. Shorter ones just turn over sooner. */
const TYPICAL_BYTES = 384;

type BodyKey = Pick<IndexEntry, 'seq' | 'sortKey' | 'size'>;

/**
 * Event bodies by `ingest_seq`, off the heap, oldest out first. A body never changes, no number is given out twice,
 * and the indexes say which events a query returns, so nothing here needs invalidating. Chunks are dropped and never
 * overwritten, so a body that was handed out stays whole.
 */
export class BodyCache {
  readonly #chunks: (ArrayBufferLike | undefined)[];
  /** Four numbers a slot: seq, community, sort key and position. */
  readonly #slots: Float64Array;
  readonly #slotCount: number;
  /** How many bytes were ever taken. */
  #end = 0;

  constructor(bytes: number) {
    this.#chunks = new Array(Math.max(1, Math.floor(bytes / CHUNK_BYTES))).fill(undefined);
    this.#slotCount = Math.ceil((this.#chunks.length * CHUNK_BYTES) / TYPICAL_BYTES);
    this.#slots = new Float64Array(this.#slotCount * 4);
  }

  get(community: number, key: BodyKey): Uint8Array | undefined {
    return this.#bodyAt(this.#positionOf(community, key), key.size);
  }

  /** Their slots are read first, in a loop so short that the processor waits for many of them at once. */
  getAll(community: number, keys: readonly BodyKey[]): (Uint8Array | undefined)[] {
    const positions = keys.map((key) => this.#positionOf(community, key));
    return positions.map((position, i) => this.#bodyAt(position, keys[i].size));
  }

  /** Space for a body, which the caller fills at once. */
  reserve(community: number, seq: number, sortKey: number, size: number): Buffer {
    if (size > CHUNK_BYTES) return Buffer.allocUnsafeSlow(size);
    const left = CHUNK_BYTES - (this.#end % CHUNK_BYTES);
    if (size > left) this.#end += left;
    const offset = this.#end % CHUNK_BYTES;
    const index = Math.floor(this.#end / CHUNK_BYTES) % this.#chunks.length;
    if (offset === 0) this.#chunks[index] = Buffer.allocUnsafeSlow(CHUNK_BYTES).buffer;
    const slot = (seq % this.#slotCount) * 4;
    this.#slots[slot] = seq;
    this.#slots[slot + 1] = community;
    this.#slots[slot + 2] = sortKey;
    this.#slots[slot + 3] = this.#end;
    this.#end += size;
    return Buffer.from(this.#chunks[index] as ArrayBuffer, offset, size);
  }

  #positionOf(community: number, { seq, sortKey }: BodyKey): number {
    const slots = this.#slots;
    const slot = (seq % this.#slotCount) * 4;
    return slots[slot] === seq && slots[slot + 1] === community && slots[slot + 2] === sortKey ? slots[slot + 3] : -1;
  }

  #bodyAt(position: number, size: number): Uint8Array | undefined {
    const index = Math.floor(position / CHUNK_BYTES);
    if (position < 0 || index + this.#chunks.length < Math.ceil(this.#end / CHUNK_BYTES)) return undefined;
    return new Uint8Array(
      this.#chunks[index % this.#chunks.length] as ArrayBuffer,
      position - index * CHUNK_BYTES,
      size,
    );
  }
}
