import { shortKey } from '../../../schema/archive.ts';
import { hexBits } from '../../../schema/bytes.ts';
import type { IndexKeys } from '../../../schema/index-keys.ts';

/** A key's bits share a line of 512, so it costs one read of memory. */
const LINE_MASK = 511;
const FURTHER_PROBES = 7;

const stir = (bits: number): number => Math.imul(bits, 0x9e3779b1);
const inLineOf = (first: number, bits: number): number => (first & ~LINE_MASK) | (bits >>> 23);

/**
 * A Bloom filter of index keys, of at most 2^28 bits. Keys are already random, so their first 28 bits, which no mask
 * changes, are the first probe. That settles most keys, and the others are probed further in the same line.
 */
export class Bloom {
  /** A power of two. */
  readonly bits: number;
  readonly #bytes: Uint8Array;

  constructor(bits: number) {
    this.bits = bits;
    this.#bytes = new Uint8Array(bits / 8);
  }

  /** Takes a key as `shortKey` gives it. */
  add(short: number): void {
    const first = (short / 2 ** 20) & (this.bits - 1);
    this.#set(first);
    for (let probe = 0, rest = stir(short); probe < FURTHER_PROBES; probe++, rest = stir(rest)) {
      this.#set(inLineOf(first, rest));
    }
  }

  /** The first probes have a loop of their own, so that the processor waits for many of their lines at once. */
  mayHaveAny(keys: readonly string[], indexKeys: IndexKeys): boolean {
    const firsts = keys.map((key) => hexBits(key, 0, 7) & (this.bits - 1));
    const found = firsts.map((first) => this.#get(first));
    return keys.some((key, i) => found[i] === 1 && this.#hasRest(firsts[i], shortKey(indexKeys.flipMask(key))));
  }

  #hasRest(first: number, short: number): boolean {
    for (let probe = 0, rest = stir(short); probe < FURTHER_PROBES; probe++, rest = stir(rest)) {
      if (this.#get(inLineOf(first, rest)) === 0) return false;
    }
    return true;
  }

  #get(bit: number): number {
    return (this.#bytes[bit >>> 3] >>> (bit & 7)) & 1;
  }

  #set(bit: number): void {
    this.#bytes[bit >>> 3] |= 1 << (bit & 7);
  }
}
