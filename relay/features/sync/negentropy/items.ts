import { hash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Listing } from '../../../core/query/query.ts';
import { type Bound, FINGERPRINT_BYTES, ID_BYTES, NOTHING, varint } from './wire.ts';

/** Sums of this many 32-bit words are still exact in a double. */
export const MOST_ITEMS = 2_000_000;

const WORDS = ID_BYTES / 4;
/** Running sums are kept at every so many items, so that a fingerprint costs the same for any range. */
const STRIDE = 32;
/** What an item takes once its set is built. It takes twice that while it is being built. */
export const ITEM_BYTES = 4 + ID_BYTES + (WORDS * 8) / STRIDE;
const ITEMS_PER_TURN = 1024 * STRIDE;

/** Events as negentropy sees them: pairs of a time and an id, ascending by both. Ranges are of their indexes. */
export class Items {
  readonly size: number;
  readonly #times: Uint32Array;
  readonly #ids: Buffer;
  readonly #view: DataView;
  readonly #sums: Float64Array;

  private constructor(size: number) {
    this.size = size;
    this.#times = new Uint32Array(size);
    this.#ids = Buffer.alloc(size * ID_BYTES);
    this.#view = new DataView(this.#ids.buffer);
    this.#sums = new Float64Array((Math.floor(size / STRIDE) + 1) * WORDS);
  }

  /** From up to `MOST_ITEMS` events in a query's order: newest first, and by ascending id within a second. */
  static async of(listings: readonly Listing[]): Promise<Items> {
    const items = new Items(listings.reduce((sum, { times }) => sum + times.length, 0));
    await items.#fill(listings);
    const sum = new Float64Array(WORDS);
    for (let to = STRIDE; to <= items.size; to += STRIDE) {
      items.#add(sum, to - STRIDE, to, 1);
      items.#sums.set(sum, (to / STRIDE) * WORDS);
      if (to % ITEMS_PER_TURN === 0) await nextTurn();
    }
    return items;
  }

  /** The first item from `from` on that is not below the bound. */
  find({ time, prefix }: Bound, from: number): number {
    let [low, high] = [from, this.size];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const at = middle * ID_BYTES;
      const order = this.#times[middle] - time || this.#ids.compare(prefix, 0, prefix.length, at, at + prefix.length);
      if (order < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** The shortest bound between an item and the one before it. */
  boundBefore(index: number): Bound {
    const time = this.#times[index];
    if (index === 0 || this.#times[index - 1] !== time) return { time, prefix: NOTHING };
    const id = this.ids(index, index + 1);
    const shared = this.ids(index - 1, index).findIndex((byte, i) => byte !== id[i]);
    return { time, prefix: id.subarray(0, shared + 1) };
  }

  ids(from: number, to: number): Buffer {
    return this.#ids.subarray(from * ID_BYTES, to * ID_BYTES);
  }

  /** The start of a hash over the ids' little-endian sum modulo 2^256, and their number. */
  fingerprint(from: number, to: number): Buffer {
    const [first, last] = [Math.floor(from / STRIDE), Math.floor(to / STRIDE)];
    const sum = new Float64Array(WORDS);
    for (let w = 0; w < WORDS; w++) sum[w] = this.#sums[last * WORDS + w] - this.#sums[first * WORDS + w];
    this.#add(sum, last * STRIDE, to, 1);
    this.#add(sum, first * STRIDE, from, -1);
    const count = varint(to - from);
    const input = Buffer.allocUnsafe(ID_BYTES + count.length);
    for (let w = 0, carry = 0; w < WORDS; w++) {
      input.writeUInt32LE((sum[w] + carry) % 2 ** 32, w * 4);
      carry = Math.floor((sum[w] + carry) / 2 ** 32);
    }
    input.set(count, ID_BYTES);
    return hash('sha256', input, 'buffer').subarray(0, FINGERPRINT_BYTES);
  }

  /** Turns the seconds round, and keeps the order within each. */
  async #fill(listings: readonly Listing[]): Promise<void> {
    const [all, view] = [this.#times, this.#view];
    let left = this.size;
    for (const { times } of listings) for (const time of times) all[--left] = time;
    let [start, next] = [this.size, this.size];
    for (const { times, ids } of listings) {
      const source = new DataView(ids.buffer, ids.byteOffset, ids.length);
      for (let i = 0; i < times.length; i++, next++) {
        if (times[i] !== all[start]) {
          while (all[start - 1] === times[i]) start--;
          next = start;
        }
        for (let at = 0; at < ID_BYTES; at += 4)
          view.setInt32(next * ID_BYTES + at, source.getInt32(i * ID_BYTES + at));
      }
      await nextTurn();
    }
  }

  #add(sum: Float64Array, from: number, to: number, sign: number): void {
    const view = this.#view;
    for (let word = from * WORDS; word < to * WORDS; word++) sum[word % WORDS] += sign * view.getUint32(word * 4, true);
  }
}
