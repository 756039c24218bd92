import type { Arena } from './arena.ts';
import type { EventTable } from './event-table.ts';
import { KEY_COUNT, KEY_LIST } from './keys.ts';

/** A block of a long list is how many events it has, and room for this many. A shorter list is a single array. */
const BLOCK = 64;
/** What a long list takes on the heap, and each of its blocks. */
const LIST_BYTES = 96;
const BLOCK_BYTES = 12;

const roomFor = (count: number): number => (count <= 1 ? 0 : 1 << (32 - Math.clz32(count - 1)));

/** A place in a key's list, which moves from newer events to older ones. It is good until the index next changes. */
export class ListCursor {
  /** 0 once it has passed the oldest. */
  event = 0;
  sortKey = 0;
  readonly #arena: Arena;
  readonly #events: EventTable;
  readonly #blocks: readonly number[] | undefined;
  #block: number;
  #start: number;
  #at: number;

  /** It begins before the word `at` of the array at `start`. */
  constructor(arena: Arena, events: EventTable, start: number, at: number, blocks?: readonly number[], block = 0) {
    this.#arena = arena;
    this.#events = events;
    this.#blocks = blocks;
    this.#block = block;
    this.#start = start;
    this.#at = at;
    this.advance();
  }

  advance(): void {
    if (this.#at === 0) {
      if (this.#block === 0) {
        this.event = 0;
        return;
      }
      const block = (this.#blocks as readonly number[])[--this.#block];
      this.#start = block + 1;
      this.#at = this.#arena.get(block);
    }
    this.event = this.#arena.get(this.#start + --this.#at);
    this.sortKey = this.#events.sortKey(this.event);
  }
}

/**
 * Each key's events as sorted arrays, oldest first. A key's `KEY_LIST` is its one event, or the address of a short
 * array, or the inverted number of a long list. Only a long list has anything on the heap: its blocks' addresses.
 */
export class Postings {
  heapBytes = 0;
  readonly #arena: Arena;
  readonly #events: EventTable;
  readonly #long: number[][] = [];
  readonly #vacant: number[] = [];

  constructor(arena: Arena, events: EventTable) {
    this.#arena = arena;
    this.#events = events;
  }

  count(key: number): number {
    return this.#arena.get(key + KEY_COUNT);
  }

  /** The key must have events. */
  oldest(key: number): number {
    const blocks = this.#blocksOf(key);
    return this.#arena.get(blocks ? blocks[0] + 1 : this.#arrayOf(key));
  }

  /** At its newest event whose sort key is at most `top`. */
  cursor(key: number, top: number): ListCursor {
    const arena = this.#arena;
    const events = this.#events;
    const blocks = this.#blocksOf(key);
    const block = blocks ? this.#blockFor(blocks, top, 0) : 0;
    const start = blocks ? blocks[block] + 1 : this.#arrayOf(key);
    const at = this.#place(start, blocks ? arena.get(start - 1) : this.count(key), top, 0);
    return new ListCursor(arena, events, start, at, blocks, block);
  }

  /** An event that is there already is not added again. `oldest` promises that no list has an older one. */
  add(key: number, event: number, oldest: boolean): void {
    const arena = this.#arena;
    const count = this.count(key);
    const blocks = this.#blocksOf(key) ?? (count === BLOCK ? this.#lengthen(key) : undefined);
    const sortKey = this.#events.sortKey(event);
    const block = blocks && !oldest ? this.#blockFor(blocks, sortKey, event) : 0;
    const start = blocks ? blocks[block] + 1 : this.#arrayOf(key);
    const at = oldest ? 0 : this.#place(start, blocks ? arena.get(start - 1) : count, sortKey, event);
    if (count > 0 && arena.get(start + Math.max(at - 1, 0)) === event) return;
    if (blocks) {
      this.#addToBlock(blocks, block, at, event);
      arena.set(key + KEY_COUNT, count + 1);
    } else this.#insert(this.#resize(key, count + 1), count, at, event);
  }

  /** An event that is not there is passed over. */
  remove(key: number, event: number): void {
    const arena = this.#arena;
    const count = this.count(key);
    const blocks = this.#blocksOf(key);
    const oldest = this.oldest(key) === event;
    const sortKey = this.#events.sortKey(event);
    const block = blocks && !oldest ? this.#blockFor(blocks, sortKey, event) : 0;
    const start = blocks ? blocks[block] + 1 : this.#arrayOf(key);
    const length = blocks ? arena.get(start - 1) : count;
    const at = oldest ? 1 : this.#place(start, length, sortKey, event);
    if (at === 0 || arena.get(start + at - 1) !== event) return;
    if (at < length) arena.copy(start + at, start + at - 1, length - at);
    if (!blocks) {
      this.#resize(key, count - 1);
      return;
    }
    arena.set(key + KEY_COUNT, count - 1);
    arena.set(start - 1, length - 1);
    if (length > 1) return;
    arena.free(start - 1, BLOCK + 1);
    if (block === 0) blocks.shift();
    else blocks.splice(block, 1);
    this.heapBytes -= BLOCK_BYTES;
    if (count > 1) return;
    this.#vacant.push(~arena.get(key + KEY_LIST));
    arena.set(key + KEY_LIST, 0);
    this.heapBytes -= LIST_BYTES;
  }

  #blocksOf(key: number): number[] | undefined {
    const list = this.#arena.get(key + KEY_LIST);
    return list < 0 ? this.#long[~list] : undefined;
  }

  #arrayOf(key: number): number {
    return this.count(key) <= 1 ? key + KEY_LIST : this.#arena.get(key + KEY_LIST);
  }

  /** Whether a listed event is at or before a place: an event with its sort key, or with 0, the end of that sort key. */
  #isUpTo(listed: number, sortKey: number, event: number): boolean {
    const own = this.#events.sortKey(listed);
    return own === sortKey ? event === 0 || this.#events.compare(listed, event) <= 0 : own < sortKey;
  }

  /** How many events of an array are up to a place. Both searches try the newest first, since most places are there. */
  #place(start: number, length: number, sortKey: number, event: number): number {
    let low = 0;
    for (let high = length, at = length - 1; low < high; at = (low + high) >> 1) {
      if (this.#isUpTo(this.#arena.get(start + at), sortKey, event)) low = at + 1;
      else high = at;
    }
    return low;
  }

  /** The last block that begins up to a place, or the first. */
  #blockFor(blocks: readonly number[], sortKey: number, event: number): number {
    let low = 1;
    for (let high = blocks.length, at = high - 1; low < high; at = (low + high) >> 1) {
      if (this.#isUpTo(this.#arena.get(blocks[at] + 1), sortKey, event)) low = at + 1;
      else high = at;
    }
    return low - 1;
  }

  #insert(start: number, length: number, at: number, event: number): void {
    this.#arena.copy(start + at, start + at + 1, length - at);
    this.#arena.set(start + at, event);
  }

  /** Sets a short list's count, and returns its array, which has moved if it needs other room. */
  #resize(key: number, count: number): number {
    const arena = this.#arena;
    const before = this.count(key);
    const old = this.#arrayOf(key);
    arena.set(key + KEY_COUNT, count);
    if (roomFor(count) === roomFor(before)) return old;
    const array = count <= 1 ? key + KEY_LIST : arena.allocate(roomFor(count));
    arena.copy(old, array, Math.min(before, count));
    if (count > 1) arena.set(key + KEY_LIST, array);
    if (before > 1) arena.free(old, roomFor(before));
    return array;
  }

  #lengthen(key: number): number[] {
    const array = this.#arrayOf(key);
    const blocks = [this.#newBlock(array, BLOCK)];
    this.#arena.free(array, BLOCK);
    const number = this.#vacant.pop() ?? this.#long.length;
    this.#long[number] = blocks;
    this.#arena.set(key + KEY_LIST, ~number);
    this.heapBytes += LIST_BYTES;
    return blocks;
  }

  #newBlock(from: number, count: number): number {
    const block = this.#arena.allocate(BLOCK + 1);
    this.#arena.set(block, count);
    this.#arena.copy(from, block + 1, count);
    this.heapBytes += BLOCK_BYTES;
    return block;
  }

  #addToBlock(blocks: number[], index: number, at: number, event: number): void {
    const arena = this.#arena;
    const block = blocks[index];
    if (arena.get(block) < BLOCK) {
      this.#insert(block + 1, arena.get(block), at, event);
      arena.set(block, arena.get(block) + 1);
      return;
    }
    // New events come at one end and loaded ones at the other, so a split there leaves a full block behind.
    const kept = at === 0 || (at === BLOCK && index === blocks.length - 1) ? at : BLOCK / 2;
    blocks.splice(index + 1, 0, this.#newBlock(block + 1 + kept, BLOCK - kept));
    arena.set(block, kept);
    if (at > 0 && at >= kept) this.#addToBlock(blocks, index + 1, at - kept, event);
    else this.#addToBlock(blocks, index, at, event);
  }
}
