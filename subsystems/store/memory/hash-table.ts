import { randomFillSync } from 'node:crypto';

/** The most words that `hashOf` takes. */
export const MOST_WORDS = 64;

const FACTORS = randomFillSync(new Int32Array(2 * MOST_WORDS));
const SHARD_BITS = 8;
const NO_SLOTS = new Int32Array(2);

/** Multilinear hashing with secret factors, so that no client can choose values that collide. */
export function hashOf(words: Int32Array, count: number): number {
  let sum = 0;
  for (let i = 0; i < count; i++) {
    sum = (sum + Math.imul(words[i] & 0xffff, FACTORS[2 * i]) + Math.imul(words[i] >>> 16, FACTORS[2 * i + 1])) | 0;
  }
  sum = Math.imul(sum ^ (sum >>> 16), 0x7feb352d);
  return sum ^ (sum >>> 15);
}

/** A slot is two words: a hash, and an address or 0. */
const homeOf = (hash: number, slots: Int32Array): number => (hash << 1) & (slots.length - 1);
const after = (at: number, slots: Int32Array): number => (at + 2) & (slots.length - 1);

function put(slots: Int32Array, hash: number, address: number): void {
  let at = homeOf(hash, slots);
  while (slots[at + 1] !== 0) at = after(at, slots);
  slots[at] = hash;
  slots[at + 1] = address;
}

/** Addresses by hash, off the heap, with linear probing. Its shards double one at a time, so that none takes long. */
export class HashTable {
  bytes = 0;
  readonly #shards: Int32Array[] = new Array(1 << SHARD_BITS).fill(NO_SLOTS);
  readonly #counts = new Int32Array(1 << SHARD_BITS);
  readonly #isWanted: (address: number) => boolean;

  /** `isWanted` tells the entry that is being looked for from others with its hash. */
  constructor(isWanted: (address: number) => boolean) {
    this.#isWanted = isWanted;
  }

  /** The wanted address, or 0. */
  find(hash: number): number {
    const slots = this.#shards[hash >>> (32 - SHARD_BITS)];
    for (let at = homeOf(hash, slots); slots[at + 1] !== 0; at = after(at, slots)) {
      if (slots[at] === hash && this.#isWanted(slots[at + 1])) return slots[at + 1];
    }
    return 0;
  }

  add(hash: number, address: number): void {
    const shard = hash >>> (32 - SHARD_BITS);
    if (++this.#counts[shard] > 0.4 * this.#shards[shard].length) this.#grow(shard);
    put(this.#shards[shard], hash, address);
  }

  /** It must be there. */
  delete(hash: number, address: number): void {
    const shard = hash >>> (32 - SHARD_BITS);
    const slots = this.#shards[shard];
    const mask = slots.length - 1;
    let hole = homeOf(hash, slots);
    while (slots[hole + 1] !== address) hole = after(hole, slots);
    // Each later entry moves back into the hole, unless that would put it before its home.
    for (let at = after(hole, slots); slots[at + 1] !== 0; at = after(at, slots)) {
      if (((at - homeOf(slots[at], slots)) & mask) < ((at - hole) & mask)) continue;
      slots[hole] = slots[at];
      slots[hole + 1] = slots[at + 1];
      hole = at;
    }
    slots[hole + 1] = 0;
    this.#counts[shard]--;
  }

  #grow(shard: number): void {
    const old = this.#shards[shard];
    const slots = new Int32Array(Math.max(16, 2 * old.length));
    for (let at = 0; at < old.length; at += 2) if (old[at + 1] !== 0) put(slots, old[at], old[at + 1]);
    this.#shards[shard] = slots;
    this.bytes += slots.byteLength - (old === NO_SLOTS ? 0 : old.byteLength);
  }
}
