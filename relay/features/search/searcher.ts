import { nowSeconds } from '../../../schema/event.ts';
import { type Filter, makeFilter, matches } from '../../../schema/filter.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { SEARCHABLE_KINDS } from '../../../schema/search/words.ts';
import { type Candidate, type Candidates, SearchIndex } from '../../../subsystems/search/index.ts';
import { type IndexEntry, type StoredEvent, sortKeysOf } from '../../../subsystems/store/index.ts';
import { asFiltered } from '../../core/access/accepted-event.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { confirmFor, hintsOf, isRuledOut } from '../../core/query/index-entries.ts';
import type { Ranked, Searcher, SearchFilter } from '../../core/query/query.ts';
import { inTurn, openInTurn, type Requester, readInTurn } from '../../core/query/requester.ts';
import type { WorkLimit } from '../../core/query/work-limit.ts';
import { attached } from '../../runtime/attached.ts';
import { candidatesRejected } from '../../runtime/metrics/consumers.ts';
import { current, editsFor, entriesFor, lineOf, messageOf } from './edits.ts';
import { reachOf } from './reach.ts';

/** Matches are ranked in runs of this many, newest run first. */
const WINDOW = 2000;
/** A search reads from the log the events that the index has not reached, and is refused if there are this many. */
const LONGEST_TAIL = 10_000;
const JUDGED_AT_ONCE = 512;
const COUNTED_AT_ONCE = 16_384;
/** What reading the log's end, and one card by its number, cost Postgres in index entries. */
const TAIL_ENTRIES = 500;
const CARD_ENTRIES = 10;
/** The candidates and cards of a search under way. */
const SEARCH_BYTES = 192 * 1024;

const BEHIND = new Refusal('error', 'the search index is catching up; retry in a few seconds');

const rejected = candidatesRejected.labels('search');
rejected.inc(0);

const withEdits = (filter: Filter): Filter[] => [filter, editsFor(filter)];

const indexOf = attached(({ place }: CommunityAccess) => new SearchIndex(place.searches));

/**
 * The searches of one request. The index offers candidates up to its cursor and the log those after it, and each is
 * judged as the event that the store holds now, by the same `matches` and `sees` as a live one.
 */
export class IndexSearcher implements Searcher {
  readonly #tenant: CommunityAccess;
  readonly #index: SearchIndex;
  readonly #asker: Requester;
  readonly #limit: WorkLimit;

  constructor(tenant: CommunityAccess, asker: Requester, limit: WorkLimit) {
    this.#tenant = tenant;
    this.#index = indexOf(tenant);
    this.#asker = asker;
    this.#limit = limit;
  }

  select(filter: SearchFilter): Promise<Ranked | Refusal> {
    return this.#charged(this.#select(filter));
  }

  count(filter: SearchFilter, take: (cards: IndexEntry[]) => void): Promise<Refusal | undefined> {
    return this.#charged(this.#count(filter, take).then(() => undefined));
  }

  #charged<T>(search: Promise<T>): Promise<T | Refusal> {
    const { holder } = this.#asker;
    holder?.hold(SEARCH_BYTES);
    return search.catch(refusalOf).finally(() => holder?.hold(-SEARCH_BYTES));
  }

  /** One short read of the index, in the asker's turn at its connections. */
  #inIndex<T>(work: () => Promise<T>): Promise<T> {
    const { holder } = this.#asker;
    const read = (): Promise<T> => {
      // Nobody may await the answer by now.
      this.#limit.read(0);
      return work();
    };
    return holder ? holder.budget.pools.searches.during<T>(holder, () => holder.run(read)) : read();
  }

  /** Only as many candidates are judged as the page needs. Older ones take the places of any that fail, at the end. */
  async #select(filter: SearchFilter): Promise<Ranked> {
    if (filter.limit === 0) return { cards: [], next: undefined, complete: false };
    const start = (filter.search.page - 1) * filter.limit;
    const end = start + filter.limit;
    const enough = end + 1;
    const candidates = await this.#candidates(filter);
    const found: IndexEntry[] = [];
    while (found.length < enough) {
      const window = await this.#next(candidates, WINDOW - (found.length % WINDOW));
      if (window.length === 0) break;
      window.sort((a, b) => b.score - a.score);
      for (let least = 1; window.length > 0 && found.length < enough; least *= 4) {
        const count = Math.min(Math.max(enough - found.length, least), JUDGED_AT_ONCE);
        for await (const cards of this.#confirm(filter, window.splice(0, count))) {
          this.#limit.sent(cards.slice(Math.max(0, start - found.length)));
          found.push(...cards);
        }
      }
    }
    const complete = start === 0 && found.length < enough;
    return { cards: found.slice(start, end), next: found[end], complete };
  }

  async #count(filter: SearchFilter, take: (cards: IndexEntry[]) => void): Promise<void> {
    const candidates = await this.#candidates(filter);
    for (;;) {
      const block = await this.#next(candidates, COUNTED_AT_ONCE);
      if (block.length === 0) return;
      while (block.length > 0) {
        for await (const cards of this.#confirm(filter, block.splice(0, JUDGED_AT_ONCE))) take(cards);
      }
    }
  }

  async #candidates(filter: SearchFilter): Promise<Candidates> {
    const { id, view, store } = this.#tenant;
    const { search } = filter;
    const snapshot = await this.#inIndex(() => this.#index.snapshot(id));
    const [unindexed] = await Promise.all([
      filter.ids
        ? this.#byId(filter)
        : readInTurn(this.#asker, TAIL_ENTRIES, () => store.readLogEnd(snapshot.through, LONGEST_TAIL)),
      // The view must be as new as the snapshot, so that it knows every channel that the index has.
      snapshot.through > this.#tenant.confirmed && this.#tenant.confirm(),
    ]);
    if (!filter.ids && unindexed.length === LONGEST_TAIL) throw BEHIND;
    const scored: Candidate[] = [];
    for await (const events of this.#judge(withEdits(filter), unindexed))
      scored.push(...(await inTurn(this.#asker, () => this.#index.score(search, events))));
    const reach = reachOf(view, this.#asker.reader);
    const edits = view.channels.length > 0 ? editsFor(filter) : undefined;
    const candidates = this.#index.candidates(snapshot, filter, reach, sortKeysOf(filter), edits);
    candidates.include(scored);
    return candidates;
  }

  async #byId(filter: Filter): Promise<IndexEntry[]> {
    const found = new Map<number, IndexEntry>();
    for (const each of withEdits(filter)) for (const card of await this.#cardsFor(each)) found.set(card.seq, card);
    return [...found.values()];
  }

  async #cardsFor(filter: Filter): Promise<IndexEntry[]> {
    const found: IndexEntry[] = [];
    for await (const cards of entriesFor(this.#tenant.store, filter, this.#limit)) found.push(...cards);
    return found;
  }

  async #next(candidates: Candidates, want: number): Promise<Candidate[]> {
    // What a short window does not need is kept for the next, which spares reading its segment again.
    const ahead = Math.max(want, WINDOW);
    while (!candidates.holds(want)) {
      if (!(await this.#inIndex(() => candidates.advance(ahead)))) throw BEHIND;
    }
    return candidates.take(want);
  }

  /** The cards of the candidates that are still stored, match, may be read and were not edited since, in their order. */
  async *#confirm(filter: Filter, candidates: readonly Candidate[]): AsyncGenerator<IndexEntry[]> {
    const { store } = this.#tenant;
    const cards = await readInTurn(this.#asker, candidates.length * CARD_ENTRIES, () =>
      store.indexEntriesOf(candidates.map(({ seq }) => seq)),
    );
    this.#limit.read(candidates.length - cards.length);
    let left = candidates.length;
    for await (const events of this.#judge(withEdits(filter), cards)) {
      const confirmed = await this.#results(
        filter,
        await readInTurn(this.#asker, events.length * CARD_ENTRIES, () => current(store, events, this.#limit)),
      );
      left -= confirmed.length;
      yield confirmed;
    }
    rejected.inc(left);
  }

  /** An event that meets the whole filter is a result. Any other is an edit, whose message is one if that meets the rest. */
  async #results(filter: Filter, events: readonly StoredEvent[]): Promise<IndexEntry[]> {
    const rest = { ...filter, search: undefined };
    const edits = new Set(events.filter((event) => event.kind === Kind.edit && !this.#matches(rest, event)));
    const messages = new Map<string, IndexEntry>();
    if (edits.size > 0) {
      const cards = await this.#cardsFor(makeFilter({ ids: new Set(Array.from(edits, messageOf)), limit: 0 }));
      for await (const page of this.#judge([rest], cards)) {
        for (const message of page) if (message.kind !== Kind.edit) messages.set(lineOf(message), message.card);
      }
    }
    return events.flatMap((event) => (edits.has(event) ? (messages.get(lineOf(event)) ?? []) : event.card));
  }

  #matches(filter: Filter, event: StoredEvent): boolean {
    return matches(filter, asFiltered(event, event.card.audience, this.#tenant.view));
  }

  /** The events of these cards that may be read and meet any of the filters. */
  async *#judge(filters: readonly Filter[], cards: readonly IndexEntry[]): AsyncGenerator<StoredEvent[]> {
    const tenant = this.#tenant;
    const asker = this.#asker;
    this.#limit.read(cards.length);
    await confirmFor(tenant, cards);
    const now = nowSeconds();
    const hints = filters.map(({ authors }) => authors && hintsOf(authors));
    const likely = cards.filter(
      (card) =>
        SEARCHABLE_KINDS.has(card.kind) &&
        filters.some(({ kinds }, i) => !isRuledOut(card, kinds, hints[i], now)) &&
        asker.reader.precheck(card) !== false,
    );
    for await (const page of openInTurn(tenant, asker, likely)) {
      this.#limit.open(page.map(({ card }) => card));
      yield inTurn(asker, () =>
        page.filter(
          (event) =>
            asker.reader.sees(event, event.card.audience) && filters.some((filter) => this.#matches(filter, event)),
        ),
      );
    }
  }
}

function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  throw error;
}
