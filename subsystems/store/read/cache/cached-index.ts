import { BTreeEx as BTree } from 'sorted-btree/extended/index.js';
import { IndexEntry, viewOf } from '../../../../schema/index-entry.ts';
import { ARRAY_HEADER_BYTES } from '../../../../schema/sql.ts';
import type { Scan, Scanned, Source } from '../scanner.ts';
import { KeyTable } from './key-table.ts';

/** Slots, highest sort key first. */
type List = BTree<number, undefined>;

/** The order of an entry's keys. All that follow are postings. */
const OWN_KEYS: readonly Source[] = ['id', 'time', 'kind', 'author'];
/** In what `array_send` writes: where the header has the count, and a key with its length. */
const COUNT_AT = 12;
const ELEMENT_BYTES = 20;

/** These two slots hold no event. They stand for the ends of the range that is being read. */
const TOP = 0;
const BOTTOM = 1;
const STOP = { break: true };
const NODE_SIZE = 64;
/** A read that has dropped this many removed events gives up, so that a large erasure does not stall the thread. */
const MOST_DROPPED = 4096;

/** What each takes on the heap, about. */
const LIST_BYTES = 320;
const LISTED_BYTES = 14;
const REMOVED_BYTES = 40;

/** A copy of a community's indexes, for every hot event above some sort key, as they were at some number of its log. */
export class CachedIndex {
  #sortKeys = new Float64Array(8);
  #entries = Buffer.alloc(8 * IndexEntry.BYTES);
  #view = viewOf(this.#entries);
  #slots = 2;
  /** Most keys have one event, and their value is its slot. A negative value is the inverted number of a list. */
  readonly #tables: Record<Source, KeyTable> = {
    id: new KeyTable(),
    time: new KeyTable(),
    kind: new KeyTable(),
    author: new KeyTable(),
    postings: new KeyTable(),
  };
  readonly #lists: List[] = [];
  #listed = 0;
  /** The log gives no keys with a removal, so a list drops a removed event when a read meets it. */
  readonly #removed = new Set<number>();
  /** How many more the read under way may drop. */
  #droppable = 0;
  readonly #bySortKey = (a: number, b: number): number => this.#sortKeys[b] - this.#sortKeys[a] || a - b;

  /** How many events it has taken. */
  get size(): number {
    return this.#slots - 2;
  }

  get bytes(): number {
    const tables = Object.values(this.#tables).reduce((sum, table) => sum + table.bytes, 0);
    const heap = this.#lists.length * LIST_BYTES + this.#listed * LISTED_BYTES + this.#removed.size * REMOVED_BYTES;
    return this.#sortKeys.byteLength + this.#entries.length + tables + heap;
  }

  /** Takes entries as `read_index` writes them. */
  add(entries: Buffer): void {
    const view = viewOf(entries);
    for (let at = 0; at < entries.length; ) {
      if (this.#slots === this.#sortKeys.length) this.#grow();
      const slot = this.#slots++;
      entries.copy(this.#entries, slot * IndexEntry.BYTES, at, at + IndexEntry.BYTES);
      this.#sortKeys[slot] = new IndexEntry(view, at).sortKey;
      const count = view.getInt32(at + IndexEntry.BYTES + COUNT_AT);
      at += IndexEntry.BYTES + ARRAY_HEADER_BYTES;
      for (let i = 0; i < count; i++, at += ELEMENT_BYTES) {
        this.#post(this.#tables[OWN_KEYS[i] ?? 'postings'], view, at + 4, slot);
      }
    }
  }

  remove(seqs: readonly number[]): void {
    for (const seq of seqs) this.#removed.add(seq);
  }

  /** The scan's entries, unless too many removed ones lie between. */
  read({ source, keys, tops, bottom, take }: Scan): Scanned['entries'] | undefined {
    const values = this.#tables[source].getAll(keys);
    const found: Scanned['entries'] = new Array(keys.length);
    this.#droppable = MOST_DROPPED;
    for (let i = 0; i < keys.length; i++) {
      const value = values[i];
      if (value < 0) found[i] = this.#readList(this.#lists[~value], tops[i], bottom, take);
      else if (value > 0) found[i] = this.#readSlot(value, tops[i], bottom);
      if (this.#droppable === 0) return undefined;
    }
    return found;
  }

  #readSlot(slot: number, top: number, bottom: number): IndexEntry[] | undefined {
    const entry = new IndexEntry(this.#view, slot * IndexEntry.BYTES);
    return entry.sortKey > top || entry.sortKey < bottom || this.#removed.has(entry.seq) ? undefined : [entry];
  }

  #readList(list: List, top: number, bottom: number, take: number): IndexEntry[] {
    const entries: IndexEntry[] = [];
    const removed: number[] = [];
    this.#sortKeys[TOP] = top;
    this.#sortKeys[BOTTOM] = bottom - 1;
    list.forRange(TOP, BOTTOM, false, (slot) => {
      const entry = new IndexEntry(this.#view, slot * IndexEntry.BYTES);
      if (entries.length >= take && entry.sortKey !== entries[take - 1].sortKey) return STOP;
      if (!this.#removed.has(entry.seq)) entries.push(entry);
      else if (removed.push(slot) === this.#droppable) return STOP;
      return undefined;
    });
    this.#droppable -= removed.length;
    list.deleteKeys(removed);
    return entries;
  }

  #post(table: KeyTable, view: DataView, at: number, slot: number): void {
    const value = table.get(view, at);
    if (value === 0) {
      table.set(view, at, slot);
      return;
    }
    const list = value < 0 ? this.#lists[~value] : new BTree([[value, undefined]], this.#bySortKey, NODE_SIZE);
    if (value > 0) table.set(view, at, ~(this.#lists.push(list) - 1));
    list.set(slot, undefined);
    this.#listed++;
  }

  #grow(): void {
    const sortKeys = new Float64Array(2 * this.#slots);
    sortKeys.set(this.#sortKeys);
    this.#sortKeys = sortKeys;
    const entries = Buffer.alloc(2 * this.#entries.length);
    entries.set(this.#entries);
    this.#entries = entries;
    this.#view = viewOf(entries);
  }
}
