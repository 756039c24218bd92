// History in the order of acceptance. The candidates come from one of three places, and each is judged as in any query.

import { scopeOf } from '../../../schema/audience.ts';
import { tagCondition } from '../../../schema/filter.ts';
import type { IndexEntry } from '../../../schema/index-entry.ts';
import { goesInChannels } from '../../../schema/kinds.ts';
import type { OrderedFilter } from '../../../schema/order.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { isTopLevel } from '../../../schema/threads.ts';
import { classesOf, FeedStore, type Range } from '../../../subsystems/feed/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { FilterScan } from '../../core/query/filter-scan.ts';
import { confirmFor } from '../../core/query/index-entries.ts';
import { Judge } from '../../core/query/judge.ts';
import type { Selection } from '../../core/query/query.ts';
import { inTurn, openInTurn, type Requester, readInTurn } from '../../core/query/requester.ts';
import { tooBroad, WorkLimit } from '../../core/query/work-limit.ts';
import { INDEX_ENTRY_BYTES } from '../../runtime/budget/costs.ts';

const LARGEST_BLOCK = 4096;
/** A channel's events that its consumer has yet to list are looked for among so many of the log's. */
const MOST_UNLISTED = 200_000;
/** An entry that is read by its number costs as much as this many in an index. */
const ENTRY_COST = 5;

const CATCHING_UP = new Refusal('error', "the channel's history is still being put in order; retry in 5 s");

const byNumber = (oldestFirst: boolean) => (a: IndexEntry, b: IndexEntry) =>
  oldestFirst ? a.seq - b.seq : b.seq - a.seq;

/** One filter's first matches, and one more if there is one. */
class OrderedScan {
  readonly found: IndexEntry[] = [];
  readonly #access: CommunityAccess;
  readonly #requester: Requester;
  readonly #filter: OrderedFilter;
  readonly #limit: WorkLimit;
  readonly #store: FeedStore;
  #scopes: Set<number> | undefined;

  constructor(access: CommunityAccess, requester: Requester, filter: OrderedFilter, limit: WorkLimit) {
    this.#access = access;
    this.#requester = requester;
    this.#filter = filter;
    this.#limit = limit;
    this.#store = new FeedStore(access.router.reads, access.id);
  }

  async run(): Promise<Refusal | undefined> {
    const { ids, authors, kinds, tags, order } = this.#filter;
    const channels = tagCondition(this.#filter, 'h');
    const narrow = ids || tags.some(({ name }) => name !== 'h');
    if (channels && (order.topLevel || (!narrow && [...(kinds ?? [])].every(goesInChannels))))
      return this.#readChannels(channels);
    if (narrow || authors || channels) await this.#sortMatches();
    else await this.#readLog(order, Number.POSITIVE_INFINITY);
    return undefined;
  }

  get #unfinished(): boolean {
    return this.found.length <= this.#filter.limit && this.#limit.left >= 0 && !this.#requester.cancelled;
  }

  /** The consumer's list as far as it goes, and the log beyond that. */
  async #readChannels(ids: ReadonlySet<string>): Promise<Refusal | undefined> {
    const { order, kinds } = this.#filter;
    const cursor = await readInTurn(this.#requester, 1, () => this.#store.cursor());
    const scopes = [...ids].flatMap((id) => this.#access.view.channel(id)?.number ?? []);
    this.#scopes = new Set(scopes);
    const classes = classesOf(kinds, order.topLevel);
    const readListed = (): Promise<boolean> =>
      this.#read({ ...order, before: Math.min(order.before, cursor + 1) }, async (range, size) => {
        this.#limit.left -= scopes.length * classes.length * ENTRY_COST;
        const seqs = await this.#store.numbers(scopes, classes, range, size);
        return { entries: await this.#access.store.indexEntriesOf(seqs), last: seqs[size - 1] };
      });
    if (order.oldestFirst) await readListed();
    if (!(await this.#readLog({ ...order, after: Math.max(order.after, cursor) }, MOST_UNLISTED))) return CATCHING_UP;
    if (!order.oldestFirst) await readListed();
    return undefined;
  }

  #readLog(whole: Range, most: number): Promise<boolean> {
    const block = async (range: Range, size: number) => {
      const entries = await this.#store.log(range, size);
      return { entries, last: entries[size - 1]?.seq };
    };
    return this.#read(whole, block, most);
  }

  /** Reads ever larger blocks, of which only a full one has a `last` number. It says false if `most` were not enough. */
  async #read(
    whole: Range,
    block: (range: Range, size: number) => Promise<{ entries: IndexEntry[]; last: number | undefined }>,
    most = Number.POSITIVE_INFINITY,
  ): Promise<boolean> {
    let range = whole;
    for (let size = this.#filter.limit + 1, read = 0; this.#unfinished && range.after + 1 < range.before; size *= 2) {
      if (read >= most) return false;
      size = Math.min(size, LARGEST_BLOCK);
      const { entries, last } = await readInTurn(this.#requester, size * ENTRY_COST, () => block(range, size));
      await this.#judge(entries);
      this.#limit.left -= entries.length * ENTRY_COST;
      read += size;
      if (last === undefined) break;
      range = range.oldestFirst ? { ...range, after: last } : { ...range, before: last };
    }
    return true;
  }

  async #judge(entries: IndexEntry[]): Promise<void> {
    const requester = this.#requester;
    const { since, until, order, limit } = this.#filter;
    await confirmFor(this.#access, entries);
    const judge = new Judge(this.#filter, this.#filter, this.#access.view);
    const possible = await inTurn(requester, () =>
      entries.filter(
        (entry) =>
          entry.createdAt >= since &&
          entry.createdAt <= until &&
          this.#scopes?.has(scopeOf(entry.audience)) !== false &&
          judge.entry(entry, requester.reader) !== false,
      ),
    );
    for await (const page of openInTurn(this.#access, requester, possible)) {
      await inTurn(requester, () => {
        for (const event of page) {
          if (this.found.length > limit) return;
          if (judge.event(event, requester.reader) && (!order.topLevel || isTopLevel(event)))
            this.found.push(event.entry);
          else this.#limit.left -= event.body.length / 16;
        }
      });
      if (!this.#unfinished) return;
    }
  }

  /** The usual indexes find all of a narrow filter's matches, of which it keeps the first. */
  async #sortMatches(): Promise<void> {
    const { order, limit } = this.#filter;
    const scan = new FilterScan(this.#access, this.#requester, this.#filter, this.#limit);
    // The scan goes by time, so it could meet an event that was accepted meanwhile and miss an earlier one.
    await this.#access.confirm();
    const before = Math.min(order.before, this.#access.confirmed + 1);
    await scan.run(Number.POSITIVE_INFINITY, (entries): undefined => {
      for (const entry of entries) if (entry.seq > order.after && entry.seq < before) this.found.push(entry);
      this.found.sort(byNumber(order.oldestFirst)).splice(limit + 1);
    });
  }
}

/** Each filter's first matches, up to its limit. They are oldest first if any filter asks for that. */
export async function selectOrdered(
  access: CommunityAccess,
  requester: Requester,
  filters: readonly OrderedFilter[],
): Promise<Selection | Refusal> {
  const wanted = filters.filter(({ limit }) => limit > 0);
  const bytes = wanted.reduce((sum, { limit }) => sum + limit * INDEX_ENTRY_BYTES, 0);
  const full = requester.holder?.reserve(bytes);
  if (full) return full;
  try {
    if (Date.now() >= access.view.ends) await access.confirm();
    const limit = new WorkLimit(requester);
    const distinct = new Map<number, IndexEntry>();
    const leftOut: IndexEntry[] = [];
    for (const filter of wanted) {
      const scan = new OrderedScan(access, requester, filter, limit);
      const refusal = (await scan.run()) ?? (limit.left < 0 ? tooBroad('filter') : undefined);
      if (refusal) return refusal;
      leftOut.push(...scan.found.splice(filter.limit));
      for (const entry of scan.found) distinct.set(entry.seq, entry);
    }
    const entries = [...distinct.values()].sort(byNumber(wanted.some(({ order }) => order.oldestFirst)));
    return { entries, hint: leftOut.length > 0 ? 'more' : wanted.length === filters.length ? 'finish' : undefined };
  } finally {
    requester.holder?.hold(-bytes);
  }
}
