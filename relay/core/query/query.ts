import { countValues, type Filter } from '../../../schema/filter.ts';
import type { Hint } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Search } from '../../../schema/search/search.ts';
import type { IndexEntry } from '../../../subsystems/store/index.ts';
import { CARD_BYTES } from '../../runtime/budget/costs.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import { FilterScan, type Requester } from './filter-scan.ts';
import { inTurn, openInTurn, readInTurn } from './requester.ts';
import { tooBroad, WorkLimit } from './work-limit.ts';

export interface Selection {
  /** Each once: every search's matches, best first, and then the others, newest first. */
  readonly cards: IndexEntry[];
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
  /** Sees each block as soon as it is judged, and may hold the walk back or end it. */
  admit(cards: readonly IndexEntry[]): Promise<Refusal | undefined>;
  take(listing: Listing): void;
}

export type SearchFilter = Filter & { readonly search: Search };

export interface Ranked {
  /** Best first. */
  readonly cards: IndexEntry[];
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
  count(filter: SearchFilter, take: (cards: IndexEntry[]) => void): Promise<Refusal | undefined>;
}

export type OpenSearcher = (access: CommunityAccess, requester: Requester, limit: WorkLimit) => Searcher;

interface Page {
  readonly cards: IndexEntry[];
  /** A match that the limit left out. */
  readonly next: IndexEntry | undefined;
}

/** So that one request neither fills the store's queues nor hashes all its keys in one turn of the thread. */
const FILTERS_AT_ONCE = 8;

/** The memory of an index key that is being read, and of an entry in a count's map. */
const KEY_BYTES = 200;
const WORD_BYTES = 48;

const TOO_BROAD = tooBroad('filter');
const NO_SEARCH = new Refusal('unsupported', 'this relay has no search');

const isSearch = (filter: Filter): filter is SearchFilter => filter.search !== undefined;

/** The stored events that match some filters and may be read: the one answer behind REQ, COUNT, sync and HTTP. */
export class Query {
  readonly #tenant: CommunityAccess;
  readonly #asker: Requester;
  readonly #limit: WorkLimit;
  readonly #openSearcher: OpenSearcher | undefined;
  /** What it has charged to its asker. */
  #bytes = 0;

  constructor(tenant: CommunityAccess, asker: Requester, openSearcher?: OpenSearcher) {
    this.#openSearcher = openSearcher;
    this.#tenant = tenant;
    this.#asker = asker;
    this.#limit = new WorkLimit(asker);
  }

  /** Each filter's newest matches, up to its limit. */
  select(filters: readonly Filter[]): Promise<Selection | Refusal> {
    // Asked for at the start, since refusing a request then costs less than closing its connection halfway.
    const bytes = filters.reduce((sum, { limit, ids }) => sum + Math.min(limit, ids?.size ?? limit), 0) * CARD_BYTES;
    const refusal = this.#asker.holder?.reserve(bytes);
    if (refusal) return Promise.resolve(refusal);
    this.#bytes += bytes;
    return this.#freeing(filters.some(isSearch) ? this.#selectWithSearches(filters) : this.#selectPlain(filters));
  }

  /** The size of the union of some known cards and the filters' matches, whatever their limits. */
  count(filters: readonly Filter[], known: IndexEntry[] = []): Promise<number | Refusal> {
    return this.#freeing(this.#count(filters, known));
  }

  async #count(filters: readonly Filter[], known: IndexEntry[]): Promise<number | Refusal> {
    // A bit for each number, so that a million events take a megabyte.
    const counted = new Map<number, number>();
    let count = 0;
    const take = (cards: IndexEntry[]): undefined => {
      const words = counted.size;
      for (const { seq } of cards) {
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
        : this.#walk(filter).run(Number.POSITIVE_INFINITY, take));
      if (refusal) return refusal;
    }
    return this.#limit.left < 0 ? TOO_BROAD : count;
  }

  /** The times and ids of a filter's matches, up to its limit, a block at a time. */
  async list(filter: Filter, lister: Lister): Promise<Refusal | undefined> {
    let left = filter.limit;
    let refusal: Refusal | undefined;
    await this.#walk(filter).run(left, async (cards) => {
      refusal = await lister.admit(cards);
      if (refusal || cards.length === 0) return !refusal;
      const ids = await readInTurn(this.#asker, cards.length, () => this.#tenant.store.idsOf(cards));
      const order = [...cards.keys()].filter((i) => ids[i]);
      if (cards.some(tiesWithNext))
        order.sort((a, b) => cards[b].rank - cards[a].rank || ((ids[a] as string) < (ids[b] as string) ? -1 : 1));
      order.length = Math.min(order.length, left);
      left -= order.length;
      const times = new Uint32Array(order.map((i) => cards[i].createdAt));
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
    const distinct = new Map([...pages, plain].flatMap(({ cards }) => cards.map((card) => [card.seq, card] as const)));
    const cards = [...distinct.values()];
    if (pages.some(({ next }) => next && !distinct.has(next.seq))) return { cards, hint: 'more' };
    return { cards, hint: plain.hint === 'finish' && pages.every(({ complete }) => complete) ? 'finish' : undefined };
  }

  async #selectPlain(filters: readonly Filter[]): Promise<Selection | Refusal> {
    if (filters.length === 1 && filters[0].limit > 0) {
      const { cards, next } = await this.#selectOne(filters[0]);
      return this.#limit.left < 0 ? TOO_BROAD : { cards, hint: next ? 'more' : 'finish' };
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
    for (const page of pages) {
      await inTurn(this.#asker, () => {
        for (const card of page.cards) distinct.set(card.seq, card);
      });
    }
    const cards = await inTurn(this.#asker, () =>
      this.#breakTies([...distinct.values()].sort((a, b) => b.rank - a.rank)),
    );
    // One filter may have sent what another left out.
    if (pages.some(({ next }) => next && !distinct.has(next.seq))) return { cards, hint: 'more' };
    const complete = wanted.length === filters.length && pages.every(({ next }) => !next);
    return { cards, hint: complete ? 'finish' : undefined };
  }

  async #selectOne(filter: Filter): Promise<Page> {
    let found: IndexEntry[] = [];
    const keyBytes = countValues([filter]) * KEY_BYTES;
    this.#hold(keyBytes);
    // One more than the limit tells whether any remain.
    await this.#walk(filter).run(filter.limit + 1, (cards): undefined => {
      found = found.length === 0 ? cards : found.concat(cards);
    });
    this.#hold(-keyBytes);
    let end = Math.min(found.length, filter.limit + 1);
    while (end < found.length && found[end].rank === found[end - 1].rank) end++;
    found.length = end;
    if (found.some(tiesWithNext)) found = await this.#breakTies(found);
    const [next] = found.splice(filter.limit);
    return { cards: found, next };
  }

  #hold(bytes: number): void {
    this.#bytes += bytes;
    this.#asker.holder?.hold(bytes);
  }

  async #freeing<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } finally {
      this.#hold(-this.#bytes);
    }
  }

  #searcher(): Searcher | undefined {
    return this.#openSearcher?.(this.#tenant, this.#asker, this.#limit);
  }

  #walk(filter: Filter): FilterScan {
    return new FilterScan(this.#tenant, this.#asker, filter, this.#limit);
  }

  /** Of cards that are in order, puts those of equal rank in the order of their ids. */
  async #breakTies(cards: IndexEntry[]): Promise<IndexEntry[]> {
    const tied = cards.filter((card, i) => tiesWithNext(card, i, cards) || card.rank === cards[i - 1]?.rank);
    if (tied.length === 0) return cards;
    const ids = new Map<IndexEntry, string>();
    for await (const page of openInTurn(this.#tenant, this.#asker, tied))
      for (const event of page) ids.set(event.card, event.id);
    return cards.sort((a, b) => b.rank - a.rank || ((ids.get(a) ?? '') < (ids.get(b) ?? '') ? -1 : 1));
  }
}

function tiesWithNext(card: IndexEntry, i: number, cards: readonly IndexEntry[]): boolean {
  return i + 1 < cards.length && card.rank === cards[i + 1].rank;
}
