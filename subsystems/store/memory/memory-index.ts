import { type BodyList, type Viewed, viewed } from '../../../schema/body-list.ts';
import type { Tag } from '../../../schema/event.ts';
import type { Filter } from '../../../schema/filter.ts';
import type { IndexEntry } from '../../../schema/index-entry.ts';
import { Arena } from './arena.ts';
import { EventTable } from './event-table.ts';
import { HotBodies } from './hot-bodies.ts';
import { Keys, KeyType, typeOfTag } from './keys.ts';
import { hasAddress, MemoryCursor, type Tables } from './memory-cursor.ts';
import { Postings } from './postings.ts';

/** The hash tables' shards, which begin on the heap. */
const FIXED_BYTES = 128 * 1024;

/**
 * A community's events above some sort key, with their bodies and with lists by author, kind and tag. Nearly all of it
 * is off the heap. It knows nothing of access, expiry or the log: it holds what it was given, and offers candidates.
 */
export class MemoryIndex implements Tables {
  readonly #arena = new Arena();
  readonly keys = new Keys(this.#arena);
  readonly events = new EventTable(this.#arena, this.keys);
  readonly postings = new Postings(this.#arena, this.events);
  readonly hot = new HotBodies(this.events);
  /** Its owner gives it every event above this sort key, and lowers it before giving it older ones. */
  floor = Number.MAX_SAFE_INTEGER;
  size = 0;
  #addingOldest = false;

  /** All that it has taken from the system. */
  get bytes(): number {
    const tables = this.#arena.bytes + this.keys.bytes + this.events.tableBytes + this.postings.heapBytes;
    return FIXED_BYTES + tables + this.hot.bytes + this.events.slabs.bytes;
  }

  /** The same without the holes in its slabs, so that it falls with each event that goes. */
  get usedBytes(): number {
    return this.bytes - this.events.slabs.bytes + this.events.slabs.used;
  }

  /** In tables that it has grown and no longer fills. Only a new index gives that back. */
  get idleBytes(): number {
    return this.#arena.bytes - 4 * this.#arena.used;
  }

  get full(): boolean {
    return this.#arena.full;
  }

  cursor(filter: Filter, top: number, want: number): MemoryCursor {
    return new MemoryCursor(this, filter, top, want);
  }

  /** Takes an event, unless it has it already or that lies below the floor. */
  add(entry: IndexEntry, body: Uint8Array, implied: readonly Tag[]): void {
    const { keys, events } = this;
    if (entry.sortKey <= this.floor || events.withSeq(entry.seq) !== 0) return;
    const impliedKeys: number[] = [];
    for (const [name, value] of implied) {
      if (keys.wantText(typeOfTag(name) as number, value)) impliedKeys.push(keys.intern());
    }
    const event = events.add(entry, body, impliedKeys);
    this.#addingOldest = this.size === 0 || events.compare(event, this.#oldest()) < 0;
    this.#forEachKey(event, this.#post);
    for (const key of impliedKeys) this.postings.add(key, event, this.#addingOldest);
    this.postings.add(events.author(event), event, this.#addingOldest);
    this.size++;
  }

  remove(seq: number): void {
    const event = this.events.withSeq(seq);
    if (event !== 0) this.#delete(event);
  }

  /** Lets go of its oldest event, and of any that tie with it. */
  evict(): void {
    if (this.size > 0) this.raiseFloor(this.events.sortKey(this.#oldest()));
  }

  raiseFloor(floor: number): void {
    this.floor = Math.max(this.floor, floor);
    while (this.size > 0 && this.events.sortKey(this.#oldest()) <= floor) this.#delete(this.#oldest());
  }

  /** Gives back one slab if removals have left too many holes, and then says true. */
  compact(): boolean {
    return this.events.slabs.compact();
  }

  /** A copy of an event's body. */
  body(event: number): Uint8Array {
    const body = Buffer.allocUnsafe(this.events.size(event));
    this.events.writeBody(event, viewed(body), 0);
    return body;
  }

  /** The same by its `ingest_seq`, if it is here. */
  bodyOf(seq: number): Uint8Array | undefined {
    const event = this.events.withSeq(seq);
    return event === 0 ? undefined : this.body(event);
  }

  #oldest(): number {
    return this.postings.oldest(this.keys.wantNumber(KeyType.all).find());
  }

  #delete(event: number): void {
    const { events } = this;
    // The implied keys go first, since the event may carry one of them as a tag too.
    for (const key of events.impliedKeys(event)) this.#unlist(key, event);
    this.#forEachKey(event, this.#unpost);
    this.#unlist(events.author(event), event);
    events.delete(event);
    this.hot.forget(event);
    this.size--;
  }

  /** Makes each key that can be told from the event the wanted one in turn. */
  #forEachKey(event: number, visit: (event: number) => void): void {
    const { keys, events } = this;
    const kind = events.kind(event);
    keys.wantNumber(KeyType.all);
    visit(event);
    keys.wantNumber(KeyType.kind, kind);
    visit(event);
    if (hasAddress(kind)) {
      keys.wantNumber(KeyType.authorKind, kind, events.author(event));
      visit(event);
    }
    events.forEachTag(event, visit);
  }

  readonly #post = (event: number): void => this.postings.add(this.keys.intern(), event, this.#addingOldest);

  readonly #unpost = (event: number): void => {
    const key = this.keys.find();
    if (key !== 0) this.#unlist(key, event);
  };

  #unlist(key: number, event: number): void {
    this.postings.remove(key, event);
    if (this.postings.count(key) === 0) this.keys.delete(key);
  }
}

/** The bodies of some of an index's events, until it next changes. */
export class MemoryBodies implements BodyList {
  readonly sizes: number[] = [];
  readonly #table: EventTable;
  readonly #events: readonly number[];
  readonly #hot: (Uint8Array | undefined)[] = [];

  constructor({ events: table, hot }: MemoryIndex, events: readonly number[]) {
    const packed: number[] = [];
    for (const event of events) {
      const body = hot.get(event);
      this.#hot.push(body);
      this.sizes.push(table.size(event));
      if (!body) packed.push(event);
    }
    table.prefetch(packed);
    this.#table = table;
    this.#events = events;
  }

  write(i: number, out: Viewed, at: number): void {
    const body = this.#hot[i];
    if (body) out.bytes.set(body, at);
    else this.#table.writeBody(this.#events[i], out, at);
  }
}
