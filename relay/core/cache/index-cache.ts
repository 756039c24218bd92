import type { MemoryIndex, Store } from '../../../subsystems/store/index.ts';
import { attached } from '../../runtime/attached.ts';

/** The events may fill this share of the memory. The rest is for the holes that removals leave in slabs. */
const FULL = 0.97;
/** Older events are loaded up to this share, so that the next new one does not push them out again. */
const LOADED = 0.96;
/** About what an index takes with its first page of events. */
const FIRST_BYTES = 768 * 1024;
/** About thirty notes, or one long list, whose tags take as long to remove as thousands of notes. */
const EVICTED_BYTES = 16 * 1024;

/** An index's owner. */
interface Owner {
  drop(): void;
}

/**
 * The memory that a pod's indexes share. While there is room, any may grow. When it is full, the largest loses its oldest
 * events, and only an index of under half its size loads more, so no two take the same memory from each other in turn.
 */
export class IndexCache {
  /** How many filters each has answered. */
  readonly answered = { cache: 0, postgres: 0 };
  readonly #mostBytes: number;
  /** With each one's size, as the total has it. */
  readonly #held = new Map<MemoryIndex, { readonly owner: Owner; used: number }>();
  #used = 0;

  constructor(bytes: number) {
    this.#mostBytes = bytes;
  }

  get bytes(): number {
    return [...this.#held.keys()].reduce((sum, index) => sum + index.bytes, 0);
  }

  /** Whether an index may load a page of older events or, with none given, a new one may begin. */
  hasRoom(index?: MemoryIndex): boolean {
    if (index?.full) return false;
    if (this.#used + (index ? 0 : FIRST_BYTES) < LOADED * this.#mostBytes) return true;
    return 2 * (index?.usedBytes ?? FIRST_BYTES) < (this.#largest()?.usedBytes ?? 0);
  }

  add(index: MemoryIndex, owner: Owner): void {
    this.#held.set(index, { owner, used: 0 });
  }

  delete(index: MemoryIndex): void {
    this.#used -= this.#held.get(index)?.used ?? 0;
    this.#held.delete(index);
  }

  /** Frees as much as an index has just grown by, if that is needed, so the work is in proportion to the change. */
  changed(index: MemoryIndex): void {
    this.#count(index);
    while (this.#used > FULL * this.#mostBytes) this.#shrink(this.#largest() as MemoryIndex);
    if (index.full) this.#held.get(index)?.owner.drop();
  }

  #shrink(index: MemoryIndex): void {
    // Tables never shrink, so an index that is mostly empty ones starts again.
    if (index.size === 0 || 2 * index.idleBytes > index.usedBytes) {
      this.#held.get(index)?.owner.drop();
      return;
    }
    const enough = index.usedBytes - EVICTED_BYTES;
    while (index.size > 0 && index.usedBytes > enough) index.evict();
    this.#count(index);
  }

  #count(index: MemoryIndex): void {
    const held = this.#held.get(index);
    if (!held) return;
    while (index.compact());
    this.#used += index.usedBytes - held.used;
    held.used = index.usedBytes;
  }

  #largest(): MemoryIndex | undefined {
    let [largest, most]: [MemoryIndex | undefined, number] = [undefined, -1];
    for (const [index, { used }] of this.#held) if (used > most) [largest, most] = [index, used];
    return largest;
  }
}

export const indexCacheOf = attached(({ store }: { store: Store }) => new IndexCache(store.indexBytes));
