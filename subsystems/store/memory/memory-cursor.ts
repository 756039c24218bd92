import type { Filter, TagCondition } from '../../../schema/filter.ts';
import { sortKeysOf } from '../../../schema/index-entry.ts';
import { isAddressable, isReplaceable } from '../../../schema/kinds.ts';
import type { EventTable } from './event-table.ts';
import { type Keys, KeyType, typeOfTag } from './keys.ts';
import type { ListCursor, Postings } from './postings.ts';

export interface Tables {
  readonly keys: Keys;
  readonly events: EventTable;
  readonly postings: Postings;
  /** Every event above this sort key is there. */
  readonly floor: number;
  readonly size: number;
}

/** Keys whose events include every match. */
interface Path {
  readonly keys: readonly number[];
  readonly count: number;
  readonly tag?: TagCondition;
}

/** A path to turn to. */
interface Fallback {
  readonly path: Path;
  readonly cost: number;
  /** The work that was done before the first path's events, and how many matches both are expected to give. */
  readonly from: number;
  readonly want: number;
}

/** In units of one event that is passed over: finding a key, or a place in its list, and merging one event of many lists. */
const KEY_WORK = 6;
const MERGE_WORK = 3;
/** An event whose tags must be parsed. */
const PARSE_WORK = 60;
const MOST_PAIRS = 5000;

export const hasAddress = (kind: number): boolean => isReplaceable(kind) || isAddressable(kind);

/**
 * The candidates for one filter, in the order of an answer, down to the floor. They meet its ids, authors and kinds.
 * It takes the path that the keys' counts make look cheapest, and turns to the rarest condition once going on looks
 * dearer than that. It is good until the index next changes.
 */
export class MemoryCursor {
  /** The conditions that the last candidate is not known to meet. */
  unsettled: Filter;
  work = 0;
  /** The highest sort key that may have a candidate which has not been given. */
  top: number;
  readonly #tables: Tables;
  readonly #filter: Filter;
  /** Where its candidates end. */
  #bottom: number;
  #authors: Set<number> | undefined;
  /** The events that have the filter's ids, the newest last. */
  #found: number[] | undefined;
  /** A binary heap, with the newest event at its root. */
  #lists: ListCursor[] = [];
  #fallback: Fallback | undefined;
  #given = 0;
  #last = 0;

  /** `want` is how many matches are likely to be taken. */
  constructor(tables: Tables, filter: Filter, top: number, want: number) {
    this.#tables = tables;
    this.#filter = filter;
    this.unsettled = filter;
    this.top = top;
    this.#bottom = Math.max(sortKeysOf(filter).bottom, tables.floor + 1);
    if (filter.ids) this.#findIds(filter.ids);
    else this.#plan(want);
  }

  /** The next candidate, or 0 if there is none or `work` has reached `most`. Equal sort keys are never parted by that. */
  next(most: number): number {
    const { events } = this.#tables;
    const { kinds } = this.#filter;
    const lists = this.#lists;
    if (this.#found) return this.#nextFound(this.#found, most);
    while (lists.length > 0 && lists[0].sortKey >= this.#bottom) {
      const { event, sortKey } = lists[0];
      if (sortKey < this.top) {
        this.top = sortKey;
        if (this.work >= most) return 0;
        if (this.#fallback && this.#shouldTurn(this.#fallback)) {
          this.#follow(this.#fallback.path);
          this.#fallback = undefined;
          return this.next(most);
        }
      }
      this.#advance();
      // An event with two of the tags comes from both lists.
      if (event === this.#last) continue;
      this.#last = event;
      if (this.#authors?.has(events.author(event)) === false || kinds?.has(events.kind(event)) === false) continue;
      this.#given++;
      return event;
    }
    return this.#end();
  }

  /** By its yield so far, with the benefit of a few candidates, or when it has spent what the other path would cost. */
  #shouldTurn({ cost, from, want }: Fallback): boolean {
    const spent = this.work - from;
    return spent > cost || spent * (want - this.#given) > cost * (this.#given + 4);
  }

  #end(): 0 {
    this.top = Math.min(this.top, this.#bottom - 1);
    return 0;
  }

  #nextFound(found: number[], most: number): number {
    if (found.length === 0) return this.#end();
    const sortKey = this.#tables.events.sortKey(found[found.length - 1]);
    if (sortKey < this.#bottom) return this.#end();
    const parted = sortKey < this.top && this.work >= most;
    this.top = sortKey;
    return parted ? 0 : (found.pop() as number);
  }

  #findIds(ids: ReadonlySet<string>): void {
    const { events } = this.#tables;
    const found: number[] = [];
    let missing = false;
    for (const id of ids) {
      const event = events.withId(id);
      if (event === 0) missing = true;
      else if (events.sortKey(event) <= this.top) found.push(event);
    }
    if (!missing) this.#bottom = sortKeysOf(this.#filter).bottom;
    this.work = ids.size * KEY_WORK;
    this.#found = found.length > 1 ? found.sort((a, b) => events.compare(a, b)) : found;
    this.unsettled = { ...this.#filter, ids: undefined };
  }

  #plan(want: number): void {
    const { keys } = this.#tables;
    const { authors, kinds, tags } = this.#filter;
    const paths: Path[] = [];
    for (const tag of tags) {
      const path = this.#pathOf(typeOfTag(tag.name), tag.values, tag);
      if (!path) {
        // There is no key for one of its values, so it ends where it began.
        this.#bottom = this.top + 1;
        return;
      }
      paths.push(path);
    }
    const byAuthor = authors && (this.#pathOf(KeyType.author, authors) as Path);
    if (byAuthor) this.#authors = new Set(byAuthor.keys);
    const own = byAuthor && this.#authorKindPath(byAuthor.keys);
    if (byAuthor) paths.push(own ?? byAuthor);
    if (kinds && !own)
      paths.push(this.#pathOver(Array.from(kinds, (kind) => keys.wantNumber(KeyType.kind, kind).find())));
    if (paths.length === 0 || (byAuthor && !kinds)) paths.push(this.#pathOver([keys.wantNumber(KeyType.all).find()]));
    this.#follow(paths.length === 1 ? paths[0] : this.#choose(paths, want));
  }

  #choose(paths: readonly Path[], want: number): Path {
    const { size } = this.#tables;
    const { tags } = this.#filter;
    // As if the conditions were independent, and their events spread evenly in time.
    const matches = paths.reduce((left, { count }) => (left * count) / Math.max(size, 1), size);
    const costOf = ({ keys, count, tag }: Path): number => {
      const each = (keys.length > 1 ? MERGE_WORK : 1) + (tags.length > (tag ? 1 : 0) ? PARSE_WORK : 0);
      return keys.length * KEY_WORK + each * count * Math.min(1, want / Math.max(matches, 1));
    };
    const cheapest = paths.reduce((a, b) => (costOf(b) < costOf(a) ? b : a));
    const path = paths.reduce((a, b) => (b.count < a.count ? b : a));
    const from = this.work + cheapest.keys.length * KEY_WORK;
    if (path !== cheapest) this.#fallback = { path, cost: costOf(path), from, want: Math.min(want, matches) };
    return cheapest;
  }

  #pathOf(type: number | undefined, values: ReadonlySet<string>, tag?: TagCondition): Path | undefined {
    const { keys } = this.#tables;
    if (type === undefined) return undefined;
    const found: number[] = [];
    for (const value of values) {
      if (!keys.wantText(type, value)) return undefined;
      found.push(keys.find());
    }
    return this.#pathOver(found, tag);
  }

  #pathOver(found: readonly number[], tag?: TagCondition): Path {
    const keys: number[] = [];
    let count = 0;
    for (const key of found) {
      if (key === 0) continue;
      keys.push(key);
      count += this.#tables.postings.count(key);
    }
    this.work += found.length * KEY_WORK;
    return { keys, count, tag };
  }

  /** Asking for profiles must not read the same authors' notes, nor everyone else's profiles. */
  #authorKindPath(authorKeys: readonly number[]): Path | undefined {
    const { authors, kinds } = this.#filter;
    if (!authors || !kinds || authorKeys.length * kinds.size > MOST_PAIRS) return undefined;
    const list = [...kinds];
    if (!list.every(hasAddress)) return undefined;
    const found: number[] = [];
    for (const author of authorKeys)
      for (const kind of list) found.push(this.#tables.keys.wantNumber(KeyType.authorKind, kind, author).find());
    const path = this.#pathOver(found);
    // An author has one event of a replaceable kind, so if each is here, there is none below the floor.
    if (path.keys.length === authors.size * kinds.size && list.every(isReplaceable))
      this.#bottom = sortKeysOf(this.#filter).bottom;
    return path;
  }

  #follow({ keys, tag }: Path): void {
    const filter = this.#filter;
    const lists: ListCursor[] = [];
    for (const key of keys) {
      const list = this.#tables.postings.cursor(key, this.top);
      if (list.event !== 0) lists.push(list);
    }
    this.#lists = lists;
    for (let at = (lists.length >> 1) - 1; at >= 0; at--) this.#sink(at);
    this.work += keys.length * KEY_WORK;
    const tags = tag ? filter.tags.filter((other) => other !== tag) : filter.tags;
    this.unsettled = { ...filter, authors: undefined, kinds: undefined, tags };
  }

  #advance(): void {
    const lists = this.#lists;
    lists[0].advance();
    if (lists[0].event === 0) {
      const last = lists.pop() as ListCursor;
      if (lists.length > 0) lists[0] = last;
    }
    this.work += lists.length > 1 ? MERGE_WORK : 1;
    if (lists.length > 1) this.#sink(0);
  }

  #sink(from: number): void {
    const lists = this.#lists;
    const list = lists[from];
    let at = from;
    for (let child = 2 * at + 1; child < lists.length; child = 2 * at + 1) {
      if (child + 1 < lists.length && this.#isNewer(lists[child + 1], lists[child])) child++;
      if (!this.#isNewer(lists[child], list)) break;
      lists[at] = lists[child];
      at = child;
    }
    lists[at] = list;
  }

  #isNewer(a: ListCursor, b: ListCursor): boolean {
    return a.sortKey === b.sortKey ? this.#tables.events.compare(a.event, b.event) > 0 : a.sortKey > b.sortKey;
  }
}
