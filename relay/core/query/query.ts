import { countValues, type Filter } from '../../../schema/filter.ts';
import type { Hint } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Search } from '../../../schema/search.ts';
import type { IndexEntry } from '../../../subsystems/store/index.ts';
import { INDEX_ENTRY_BYTES } from '../../runtime/budget/costs.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import { FilterScan } from './filter-scan.ts';
import { hintOf } from './memory-scan.ts';
import { inTurn, openInTurn, type Requester, readInTurn } from './requester.ts';
import { tooBroad, WorkLimit } from './work-limit.ts';

export interface Selection {
  /** Each once: every search's matches, best first, and then the others, newest first. */
  readonly entries: IndexEntry[];
  /** NIP-67: whether a limit left matches out. There is none when that is not known. */
  readonly hint: Hint;
}

/** Some events in a query's order: newest first, and by ascending id within a second. */
export interface Listing {
  readonly times: Uint32Array;
  /** 32 bytes each, end to end. */
  readonly ids: Buffer;
}

export interface Lister {
  /** Sees each block as soon as it is judged, and may hold the scan back or end it. */
  admit(entries: readonly IndexEntry[]): Promise<Refusal | undefined>;
  take(listing: Listing): void;
}

export type SearchFilter = Filter & { readonly search: Search };

export interface Ranked {
  /** Best first. */
  readonly entries: IndexEntry[];
  /** A match that the limit left out. */
  readonly next: IndexEntry | undefined;
  /** Whether it is known that there is no other match, on any page. */
  readonly complete: boolean;
}

/** The searches of one request. */
export interface Searcher {
  /** One page of the ranked matches. */
  select(filter: SearchFilter): Promise<Ranked | Refusal>;
  /** Hands every match to `take`. */
  count(filter: SearchFilter, take: (entries: IndexEntry[]) => void): Promise<Refusal | undefined>;
}

export type OpenSearcher = (access: CommunityAccess, requester: Requester, limit: WorkLimit) => Searcher;

interface Page {
  readonly entries: IndexEntry[];
  /** A match that the limit left out. */
  readonly next: IndexEntry | undefined;
}

/** So that one request neither fills the store's queues nor hashes all its keys in one turn of the thread. */
const FILTERS_AT_ONCE = 8;
const MERGED_AT_ONCE = 8192;

/** The memory of an index key that is being read, and of an entry in a count's map. */
const KEY_BYTES = 200;
const WORD_BYTES = 48;

const TOO_BROAD = tooBroad('filter');
const NO_SEARCH = new Refusal('unsupported', 'this relay has no search');

const isSearch = (filter: Filter): filter is SearchFilter => filter.search !== undefined;

/** The stored events that match some filters and may be read: the one answer behind REQ, COUNT, sync and HTTP. */
export class Query {
  readonly #access: CommunityAccess;
  readonly #requester: Requester;
  readonly #limit: WorkLimit;
  readonly #openSearcher: OpenSearcher | undefined;
  /** What it has charged to its requester. */
  #bytes = 0;

  constructor(access: CommunityAccess, requester: Requester, openSearcher?: OpenSearcher) {
    this.#openSearcher = openSearcher;
    this.#access = access;
    this.#requester = requester;
    this.#limit = new WorkLimit(requester);
  }

  /** Each filter's newest matches, up to its limit. */
  select(filters: readonly Filter[]): Promise<Selection | Refusal> {
    // Asked for at the start, since refusing a request then costs less than closing its connection halfway.
    const bytes =
      filters.reduce((sum, { limit, ids }) => sum + Math.min(limit, ids?.size ?? limit), 0) * INDEX_ENTRY_BYTES;
    const refusal = this.#requester.holder?.reserve(bytes);
    if (refusal) return Promise.resolve(refusal);
    this.#bytes += bytes;
    return this.#freeing(filters.some(isSearch) ? this.#selectWithSearches(filters) : this.#selectPlain(filters));
  }

  /** The size of the union of some known entries and the filters' matches, whatever their limits. */
  count(filters: readonly Filter[], known: IndexEntry[] = []): Promise<number | Refusal> {
    return this.#freeing(this.#count(filters, known));
  }

  async #count(filters: readonly Filter[], known: IndexEntry[]): Promise<number | Refusal> {
    // A bit for each number, so that a million events take a megabyte.
    const counted = new Map<number, number>();
    let count = 0;
    const take = (entries: IndexEntry[]): undefined => {
      const words = counted.size;
      for (const { seq } of entries) {
        const word = counted.get(Math.floor(seq / 30)) ?? 0;
        if (word & (1 << (seq % 30))) continue;
        counted.set(Math.floor(seq / 30), word | (1 << (seq % 30)));
        count++;
      }
      this.#hold((counted.size - words) * WORD_BYTES);
    };
    take(known);
    for (const filter of filters) {
      const refusal = await (isSearch(filter)
        ? (this.#searcher()?.count(filter, take) ?? NO_SEARCH)
        : this.#scan(filter).run(Number.POSITIVE_INFINITY, take));
      if (refusal) return refusal;
    }
    return this.#limit.left < 0 ? TOO_BROAD : count;
  }

  /** The times and ids of a filter's matches, up to its limit, a block at a time. */
  async list(filter: Filter, lister: Lister): Promise<Refusal | undefined> {
    let left = filter.limit;
    let refusal: Refusal | undefined;
    await this.#scan(filter).run(left, async (entries) => {
      refusal = await lister.admit(entries);
      if (refusal || entries.length === 0) return !refusal;
      const ids = await readInTurn(this.#requester, entries.length, () => this.#access.store.idsOf(entries));
      const order = [...entries.keys()].filter((i) => ids[i]);
      if (entries.some(tiesWithNext))
        order.sort(
          (a, b) => entries[b].sortKey - entries[a].sortKey || ((ids[a] as string) < (ids[b] as string) ? -1 : 1),
        );
      order.length = Math.min(order.length, left);
      left -= order.length;
      const times = new Uint32Array(order.map((i) => entries[i].createdAt));
      lister.take({ times, ids: Buffer.from(order.map((i) => ids[i]).join(''), 'hex') });
      return true;
    });
    return refusal ?? (this.#limit.left < 0 ? TOO_BROAD : undefined);
  }

  /** Searches run one at a time, so that a request holds one place in the index's queue. */
  async #selectWithSearches(filters: readonly Filter[]): Promise<Selection | Refusal> {
    const pages: Ranked[] = [];
    for (const filter of filters.filter(isSearch)) {
      const page = (await this.#searcher()?.select(filter)) ?? NO_SEARCH;
      if (page instanceof Refusal) return page;
      pages.push(page);
    }
    const plain = await this.#selectPlain(filters.filter((filter) => !isSearch(filter)));
    if (plain instanceof Refusal) return plain;
    const distinct = new Map(
      [...pages, plain].flatMap(({ entries }) => entries.map((entry) => [entry.seq, entry] as const)),
    );
    const entries = [...distinct.values()];
    if (pages.some(({ next }) => next && !distinct.has(next.seq))) return { entries, hint: 'more' };
    return { entries, hint: plain.hint === 'finish' && pages.every(({ complete }) => complete) ? 'finish' : undefined };
  }

  async #selectPlain(filters: readonly Filter[]): Promise<Selection | Refusal> {
    if (filters.length === 1 && filters[0].limit > 0) {
      const { entries, next } = await this.#selectOne(filters[0]);
      return this.#limit.left < 0 ? TOO_BROAD : { entries, hint: next ? 'more' : 'finish' };
    }
    const wanted = filters.filter((filter) => filter.limit > 0);
    const pages: Page[] = [];
    for (let at = 0; at < wanted.length; at += FILTERS_AT_ONCE) {
      const some = wanted.slice(at, at + FILTERS_AT_ONCE);
      const reading = some.map((filter) => this.#selectOne(filter));
      // If one fails, the others must have ended before what they hold is freed.
      pages.push(...(await Promise.all(reading).finally(() => Promise.allSettled(reading))));
    }
    if (this.#limit.left < 0) return TOO_BROAD;
    const distinct = new Map<number, IndexEntry>();
    const isNew = (entry: IndexEntry): unknown => !distinct.has(entry.seq) && distinct.set(entry.seq, entry);
    const runs: IndexEntry[][] = [];
    for (const page of pages) runs.push(await inTurn(this.#requester, () => page.entries.filter(isNew)));
    while (runs.length > 1) runs.push(await inTurn(this.#requester, () => mergeSome(runs)));
    const entries = await inTurn(this.#requester, () => this.#breakTies(runs[0] ?? []));
    const leftOut = pages.flatMap(({ next }) => next?.seq ?? []);
    return { entries, hint: hintOf(filters, leftOut, distinct) };
  }

  async #selectOne(filter: Filter): Promise<Page> {
    let found: IndexEntry[] = [];
    const keyBytes = countValues([filter]) * KEY_BYTES;
    this.#hold(keyBytes);
    // One more than the limit tells whether any remain.
    await this.#scan(filter).run(filter.limit + 1, (entries): undefined => {
      found = found.length === 0 ? entries : found.concat(entries);
    });
    this.#hold(-keyBytes);
    let end = Math.min(found.length, filter.limit + 1);
    while (end < found.length && found[end].sortKey === found[end - 1].sortKey) end++;
    found.length = end;
    if (found.some(tiesWithNext)) found = await this.#breakTies(found);
    const [next] = found.splice(filter.limit);
    return { entries: found, next };
  }

  #hold(bytes: number): void {
    this.#bytes += bytes;
    this.#requester.holder?.hold(bytes);
  }

  async #freeing<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } finally {
      this.#hold(-this.#bytes);
    }
  }

  #searcher(): Searcher | undefined {
    return this.#openSearcher?.(this.#access, this.#requester, this.#limit);
  }

  #scan(filter: Filter): FilterScan {
    return new FilterScan(this.#access, this.#requester, filter, this.#limit);
  }

  /** Of entries that are in order, puts those of equal sort key in the order of their ids. */
  async #breakTies(entries: IndexEntry[]): Promise<IndexEntry[]> {
    const tied = entries.filter(
      (entry, i) => tiesWithNext(entry, i, entries) || entry.sortKey === entries[i - 1]?.sortKey,
    );
    if (tied.length === 0) return entries;
    const ids = new Map<IndexEntry, string>();
    for await (const page of openInTurn(this.#access, this.#requester, tied))
      for (const event of page) ids.set(event.entry, event.id);
    return entries.sort((a, b) => b.sortKey - a.sortKey || ((ids.get(a) ?? '') < (ids.get(b) ?? '') ? -1 : 1));
  }
}

/** Takes the first few of some ordered runs, and gives them as one. Sorting 100,000 entries at once would take 20 ms. */
function mergeSome(runs: IndexEntry[][]): IndexEntry[] {
  let merged = runs.shift() ?? [];
  do merged = merged.concat(runs.shift() ?? []);
  while (runs.length > 0 && merged.length + runs[0].length <= MERGED_AT_ONCE);
  return merged.sort((a, b) => b.sortKey - a.sortKey);
}

function tiesWithNext(entry: IndexEntry, i: number, entries: readonly IndexEntry[]): boolean {
  return i + 1 < entries.length && entry.sortKey === entries[i + 1].sortKey;
}
