const PAGE_BITS = 16;
const PAGE_WORDS = 1 << PAGE_BITS;
/** An address is a positive 32-bit number, and the last pages are kept for the event that is being added. */
const MOST_PAGES = 2 ** (31 - PAGE_BITS) - 1024;

/** Where an address is within its page. */
export const inPage = (address: number): number => address & (PAGE_WORDS - 1);

/**
 * Small blocks of 32-bit words, off the heap. It grows a page at a time, so nothing is ever copied, and a freed block
 * serves the next one of its size. No block has the address 0, and none crosses a page.
 */
export class Arena {
  /** How many words are in blocks that have not been freed. */
  used = 0;
  readonly #pages: Int32Array[] = [];
  readonly #views: DataView[] = [];
  /** By size, the first free block. Each holds the address of the next. */
  readonly #free: number[] = [];
  #end = 0;

  get bytes(): number {
    return this.#pages.length * PAGE_WORDS * 4;
  }

  get full(): boolean {
    return this.#pages.length >= MOST_PAGES;
  }

  page(address: number): Int32Array {
    return this.#pages[address >> PAGE_BITS];
  }

  view(address: number): DataView {
    return this.#views[address >> PAGE_BITS];
  }

  get(address: number): number {
    return this.page(address)[inPage(address)];
  }

  set(address: number, value: number): void {
    this.page(address)[inPage(address)] = value;
  }

  /** The two stretches may overlap. */
  copy(from: number, to: number, words: number): void {
    const source = this.page(from);
    const target = this.page(to);
    const a = inPage(from);
    const b = inPage(to);
    if (to < from) for (let i = 0; i < words; i++) target[b + i] = source[a + i];
    else for (let i = words - 1; i >= 0; i--) target[b + i] = source[a + i];
  }

  /** The block's words are not cleared. */
  allocate(words: number): number {
    this.used += words;
    const freed = this.#free[words];
    if (freed) {
      this.#free[words] = this.get(freed);
      return freed;
    }
    if (this.#end + words > this.#pages.length * PAGE_WORDS) {
      this.#end = Math.max(1, this.#pages.length * PAGE_WORDS);
      const page = new Int32Array(PAGE_WORDS);
      this.#pages.push(page);
      this.#views.push(new DataView(page.buffer));
    }
    this.#end += words;
    return this.#end - words;
  }

  free(address: number, words: number): void {
    this.used -= words;
    this.set(address, this.#free[words] ?? 0);
    this.#free[words] = address;
  }
}
