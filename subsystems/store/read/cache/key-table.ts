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
    return this.#entries[this.#find(view, at) + VALUE];
  }

  set(view: DataView, at: number, value: number): void {
    let entry = this.#find(view, at);
    if (entry === 0) {
      if (this.#count === this.#buckets.length) this.#grow();
      entry = this.#count++ * WORDS;
      for (let i = 0; i < 4; i++) this.#entries[entry + i] = view.getInt32(at + 4 * i);
      this.#link(entry);
    }
    this.#entries[entry + VALUE] = value;
  }

  #find(view: DataView, at: number): number {
    const entries = this.#entries;
    const last = view.getInt32(at + 12);
    let entry = this.#buckets[last & (this.#buckets.length - 1)];
    for (; entry !== 0; entry = entries[entry + NEXT]) {
      if (entries[entry + 3] !== last || entries[entry + 2] !== view.getInt32(at + 8)) continue;
      if (entries[entry + 1] === view.getInt32(at + 4) && entries[entry] === view.getInt32(at)) break;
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
