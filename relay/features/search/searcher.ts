import { Counter } from 'prom-client';
import { Audience, audienceIn, Visibility } from '../../../schema/audience.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { type Filter, makeFilter, matches } from '../../../schema/filter.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { SEARCHABLE_KINDS } from '../../../schema/search-words.ts';
import {
  type Candidate,
  type Candidates,
  SearchIndex,
  type SearchScope,
  type Snapshot,
} from '../../../subsystems/search/index.ts';
import { type IndexEntry, type StoredEvent, sortKeysOf } from '../../../subsystems/store/index.ts';
import { asFiltered } from '../../core/access/accepted-event.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { ReadPolicy } from '../../core/access/reader.ts';
import type { AccessView } from '../../core/access/view.ts';
import type { Community } from '../../core/query/filter-scan.ts';
import { confirmFor, hintsOf, isRuledOut } from '../../core/query/index-entries.ts';
import type { Ranked, Searcher, SearchFilter } from '../../core/query/query.ts';
import { inTurn, openInTurn, type Requester, readInTurn } from '../../core/query/requester.ts';
import type { WorkLimit } from '../../core/query/work-limit.ts';
import { attached } from '../../runtime/attached.ts';
import { registry } from '../../runtime/metrics/registry.ts';
import { current, editKeyOf, editsFor, entriesFor, messageOf } from './edits.ts';

/** Matches are ranked in runs of this many, newest run first. */
const WINDOW = 2000;
/** A search reads from the log the events that the index has not reached, and is refused if there are this many. */
const LONGEST_TAIL = 10_000;
const JUDGED_AT_ONCE = 512;
const COUNTED_AT_ONCE = 16_384;
/** What reading the log's end, and one entry by its number, cost Postgres in index entries. */
const TAIL_COST = 500;
const CANDIDATE_COST = 10;
/** The candidates and entries of a search under way. */
const SEARCH_BYTES = 192 * 1024;

const BEHIND = new Refusal('error', 'the search index is catching up; retry in a few seconds');

const rejected = new Counter({
  name: 'meridian_candidates_rejected_total',
  help: 'Candidates from a consumer that the relay did not show: unreadable, gone or not matching.',
  labelNames: ['consumer'],
  registers: [registry],
}).labels('search');
rejected.inc(0);

/** Tells the index where not to look, so that a reader of one small channel does not pay for everyone else's. */
function searchScopeOf(view: AccessView, reader: ReadPolicy): SearchScope {
  const sees = (audience: number): boolean =>
    reader.precheck({ audience, kind: Kind.comment, authorHint: -1 }) === true;
  const channels = view.channels.map(({ number }) => audienceIn(number, Visibility.contents));
  const audiences = channels.filter(sees);
  // Outside their channels, guests see what they wrote themselves and some profiles.
  if (!sees(Audience.everyone)) return { audiences, kinds: [Kind.profile], authors: reader.keys };
  if (2 * audiences.length >= channels.length) return { except: channels.filter((audience) => !sees(audience)) };
  return { audiences: [Audience.everyone, ...audiences], kinds: [], authors: [] };
}

const withEdits = (filter: Filter): Filter[] => [filter, editsFor(filter)];

const indexOf = attached(({ router }: CommunityAccess) => new SearchIndex(router.searches));

/**
 * The searches of one request. The index offers candidates up to its cursor and the log those after it, and each is
 * judged as the event that the store holds now, by the same `matches` and `sees` as a live one.
 */
export class IndexSearcher implements Searcher {
  readonly #access: Community;
  readonly #index: SearchIndex;
  readonly #requester: Requester;
  readonly #limit: WorkLimit;
  readonly #askedAt: number;

  constructor(access: Community, requester: Requester, limit: WorkLimit) {
    this.#access = access;
    this.#index = indexOf(access);
    this.#requester = requester;
    this.#limit = limit;
    this.#askedAt = requester.askedAt ?? performance.now();
  }

  select(filter: SearchFilter): Promise<Ranked | Refusal> {
    return this.#charged(this.#select(filter));
  }

  count(filter: SearchFilter, take: (entries: IndexEntry[]) => void): Promise<Refusal | undefined> {
    return this.#charged(this.#count(filter, take).then(() => undefined));
  }

  #charged<T>(search: Promise<T>): Promise<T | Refusal> {
    const { holder } = this.#requester;
    holder?.hold(SEARCH_BYTES);
    return search.catch(refusalOf).finally(() => holder?.hold(-SEARCH_BYTES));
  }

  /** One short read of the index, in the requester's turn at its connections. */
  #inIndex<T>(work: () => Promise<T>): T | Promise<T> {
    const { holder } = this.#requester;
    const read = (): Promise<T> => {
      // Nobody may await the answer by now.
      this.#limit.read(0);
      return work();
    };
    return holder ? holder.budget.pools.searches.during<T>(holder, () => holder.run(read)) : read();
  }

  /** Only as many candidates are judged as the page needs. Older ones take the places of any that fail, at the end. */
  async #select(filter: SearchFilter): Promise<Ranked> {
    if (filter.limit === 0) return { entries: [], next: undefined, complete: false };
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
        for await (const entries of this.#confirm(filter, window.splice(0, count))) {
          this.#limit.sent(entries.slice(Math.max(0, start - found.length)));
          found.push(...entries);
        }
      }
    }
    const complete = start === 0 && found.length < enough;
    return { entries: found.slice(start, end), next: found[end], complete };
  }

  async #count(filter: SearchFilter, take: (entries: IndexEntry[]) => void): Promise<void> {
    const candidates = await this.#candidates(filter);
    for (;;) {
      const block = await this.#next(candidates, COUNTED_AT_ONCE);
      if (block.length === 0) return;
      while (block.length > 0) {
        for await (const entries of this.#confirm(filter, block.splice(0, JUDGED_AT_ONCE))) take(entries);
      }
    }
  }

  async #candidates(filter: SearchFilter): Promise<Candidates> {
    const access = this.#access;
    // Each pair runs side by side, since on a busy pod each trip to Postgres meets a delay of its own.
    const [snapshot] = await Promise.all([
      this.#inIndex(() => this.#index.snapshot(access.id)),
      access.index?.check() ?? access.confirm(),
    ]);
    const [candidates, scored] = await Promise.all([
      this.#indexed(filter, snapshot),
      this.#unindexed(filter, snapshot),
    ]);
    candidates.include(scored);
    return candidates;
  }

  /** The index's candidates, after the first turn at reading them. */
  async #indexed(filter: SearchFilter, snapshot: Snapshot): Promise<Candidates> {
    const { view } = this.#access;
    // The view must be as new as the snapshot, so that it knows every channel that the index has.
    if (snapshot.through > this.#access.confirmed) await this.#access.confirm();
    const scope = searchScopeOf(view, this.#requester.reader);
    const edits = view.channels.length > 0 ? editsFor(filter) : undefined;
    const candidates = this.#index.candidates(snapshot, filter, scope, sortKeysOf(filter), edits);
    if (!candidates.holds(WINDOW)) await this.#advance(candidates, WINDOW);
    return candidates;
  }

  /** The matches among the events that the index has not reached. */
  async #unindexed(filter: SearchFilter, { through }: Snapshot): Promise<Candidate[]> {
    const entries = filter.ids
      ? await this.#entriesFor(...withEdits(filter))
      : await readInTurn(this.#requester, TAIL_COST, () => this.#access.store.readLogEnd(through, LONGEST_TAIL));
    if (!filter.ids && entries.length === LONGEST_TAIL) throw BEHIND;
    const scored: Candidate[] = [];
    for await (const events of this.#judge(withEdits(filter), entries))
      scored.push(...(await inTurn(this.#requester, () => this.#index.score(filter.search, events))));
    return scored;
  }

  async #advance(candidates: Candidates, want: number): Promise<void> {
    if (!(await this.#inIndex(() => candidates.advance(want)))) throw BEHIND;
  }

  /** Each entry once. */
  async #entriesFor(...filters: Filter[]): Promise<IndexEntry[]> {
    const found = new Map<number, IndexEntry>();
    for (const filter of filters)
      for await (const entries of entriesFor(this.#access.store, filter, this.#limit))
        for (const entry of entries) found.set(entry.seq, entry);
    return [...found.values()];
  }

  async #next(candidates: Candidates, want: number): Promise<Candidate[]> {
    // What a short window does not need is kept for the next, which spares reading its segment again.
    const ahead = Math.max(want, WINDOW);
    while (!candidates.holds(want)) await this.#advance(candidates, ahead);
    return candidates.take(want);
  }

  /** The entries of the candidates that are still stored, match, may be read and were not edited since, in their order. */
  async *#confirm(filter: Filter, candidates: readonly Candidate[]): AsyncGenerator<IndexEntry[]> {
    const { store } = this.#access;
    const entries = await readInTurn(this.#requester, candidates.length * CANDIDATE_COST, () =>
      this.#entriesOf(candidates.map(({ seq }) => seq)),
    );
    this.#limit.read(candidates.length - entries.length);
    let left = candidates.length;
    for await (const events of this.#judge(withEdits(filter), entries)) {
      const confirmed = await this.#results(
        filter,
        await readInTurn(this.#requester, events.length * CANDIDATE_COST, () => current(store, events, this.#limit)),
      );
      left -= confirmed.length;
      yield confirmed;
    }
    rejected.inc(left);
  }

  /** The entries of those that are still stored. The index in memory spares a trip to Postgres if it has them all. */
  #entriesOf(seqs: readonly number[]): IndexEntry[] | Promise<IndexEntry[]> {
    const { index, store } = this.#access;
    const table = index?.current(this.#askedAt)?.events;
    const held = table ? seqs.map((seq) => table.withSeq(seq)) : [0];
    return table && !held.includes(0) ? held.map((event) => table.entry(event)) : store.indexEntriesOf(seqs);
  }

  /** An event that meets the whole filter is a result. Any other is an edit, whose message is one if that meets the rest. */
  async #results(filter: Filter, events: readonly StoredEvent[]): Promise<IndexEntry[]> {
    const rest = { ...filter, search: undefined };
    const edits = new Set(events.filter((event) => event.kind === Kind.edit && !this.#matches(rest, event)));
    const messages = new Map<string, IndexEntry>();
    if (edits.size > 0) {
      const entries = await this.#entriesFor(makeFilter({ ids: new Set(Array.from(edits, messageOf)), limit: 0 }));
      for await (const page of this.#judge([rest], entries)) {
        for (const message of page) if (message.kind !== Kind.edit) messages.set(editKeyOf(message), message.entry);
      }
    }
    return events.flatMap((event) => (edits.has(event) ? (messages.get(editKeyOf(event)) ?? []) : event.entry));
  }

  #matches(filter: Filter, event: StoredEvent): boolean {
    return matches(filter, asFiltered(event, event.entry.audience, this.#access.view));
  }

  /** The events of these entries that may be read and meet any of the filters. */
  async *#judge(filters: readonly Filter[], entries: readonly IndexEntry[]): AsyncGenerator<StoredEvent[]> {
    const access = this.#access;
    const requester = this.#requester;
    this.#limit.read(entries.length);
    await confirmFor(access, entries);
    const now = nowSeconds();
    const hints = filters.map(({ authors }) => authors && hintsOf(authors));
    const likely = entries.filter(
      (entry) =>
        SEARCHABLE_KINDS.has(entry.kind) &&
        filters.some(({ kinds }, i) => !isRuledOut(entry, kinds, hints[i], now)) &&
        requester.reader.precheck(entry) !== false,
    );
    for await (const page of openInTurn(access, requester, likely)) {
      this.#limit.open(page.map(({ entry }) => entry));
      yield inTurn(requester, () =>
        page.filter(
          (event) =>
            requester.reader.sees(event, event.entry.audience) &&
            filters.some((filter) => this.#matches(filter, event)),
        ),
      );
    }
  }
}

function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  throw error;
}
