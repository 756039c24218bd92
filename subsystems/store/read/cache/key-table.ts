import { hexBits } from '../../../../schema/bytes.ts';

/** An entry is the key's four words, its value, and the next entry of its bucket. */
const WORDS = 6;
const VALUE = 4;
const NEXT = 5;

/**
 * Numbers by 128-bit index key, off the heap. A `Map` of a million such strings would be on it, and
 * every full garbage collection would walk it. Keys are salted digests, so their last word is the hash.
 */
export class KeyTable {
  #buckets = new Int32Array(8);
  /** Entry 0 is never used, so that 0 can end a chain. */
  #entries = new Int32Array(8 * WORDS);
  #count = 1;

  get bytes(): number {
    return this.#buckets.byteLength + this.#entries.byteLength;
  }

  /** The value of the key whose 16 bytes are at `at`, or 0. */
  get(view: DataView, at: number): number {
    return this.#entries[this.#entryAt(view, at) + VALUE];
  }

  /** The same for keys in hex. The loops are so short that the processor waits for many buckets, and entries, at once. */
  getAll(keys: readonly string[]): number[] {
    const entries = this.#entries;
    const lasts = keys.map((key) => hexBits(key, 24, 8));
    const heads = lasts.map((last) => this.#head(last));
    const found = heads.map((head, i) => (entries[head + 3] === lasts[i] ? head : entries[head + NEXT]));
    return keys.map((key, i) => {
      const first = this.#seek(found[i], lasts[i]);
      if (first === 0) return 0;
      return entries[this.#match(first, hexBits(key, 0, 8), hexBits(key, 8, 8), hexBits(key, 16, 8), lasts[i]) + VALUE];
    });
  }

  set(view: DataView, at: number, value: number): void {
    let entry = this.#entryAt(view, at);
    if (entry === 0) {
      if (this.#count === this.#buckets.length) this.#grow();
      entry = this.#count++ * WORDS;
      for (let i = 0; i < 4; i++) this.#entries[entry + i] = view.getInt32(at + 4 * i);
      this.#link(entry);
    }
    this.#entries[entry + VALUE] = value;
  }

  #entryAt(view: DataView, at: number): number {
    const last = view.getInt32(at + 12);
    return this.#match(this.#head(last), view.getInt32(at), view.getInt32(at + 4), view.getInt32(at + 8), last);
  }

  #head(last: number): number {
    return this.#buckets[last & (this.#buckets.length - 1)];
  }

  /** The first entry of a chain, from `from` on, whose key ends in this word. */
  #seek(from: number, last: number): number {
    let entry = from;
    while (entry !== 0 && this.#entries[entry + 3] !== last) entry = this.#entries[entry + NEXT];
    return entry;
  }

  #match(from: number, a: number, b: number, c: number, last: number): number {
    const entries = this.#entries;
    let entry = this.#seek(from, last);
    while (entry !== 0 && (entries[entry] !== a || entries[entry + 1] !== b || entries[entry + 2] !== c)) {
      entry = this.#seek(entries[entry + NEXT], last);
    }
    return entry;
  }

  #link(entry: number): void {
    const bucket = this.#entries[entry + 3] & (this.#buckets.length - 1);
    this.#entries[entry + NEXT] = this.#buckets[bucket];
    this.#buckets[bucket] = entry;
  }

  #grow(): void {
    const entries = new Int32Array(2 * this.#entries.length);
    entries.set(this.#entries);
    this.#entries = entries;
    this.#buckets = new Int32Array(2 * this.#buckets.length);
    for (let i = 1; i < this.#count; i++) this.#link(i * WORDS);
  }
}
