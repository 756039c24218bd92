import { setImmediate as nextTick } from 'node:timers/promises';
import { isContents, scopeOf } from '../../../schema/audience.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { countValues, type Filter, matches, passesOver, tagCondition } from '../../../schema/filter.ts';
import type { Block, IndexEntry } from '../../../subsystems/store/index.ts';
import { asFiltered } from '../access/accepted-event.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import { confirmFor, hintsOf, isRuledOut } from './index-entries.ts';
import { inTurn, openInTurn, type Requester, readInTurn } from './requester.ts';
import type { WorkLimit } from './work-limit.ts';

export type { Requester };

/** Reading up to `OPEN_BYTES` of an event counts as `OPEN_COST` index entries. */
const OPEN_COST = 10;
const OPEN_BYTES = 2048;
/** Each of a filter's values may be a key to hash and a range to read. */
const VALUE_COST = 4;
const VALUE_MS = 0.001;
const ENTRY_MS = 0.0002;
const LARGEST_BLOCK = 4096;
/** A channel has commands and notices among its messages, and a few of them should not cost a second round trip. */
const SPARE_ENTRIES = 8;

/** One filter's way through the indexes. The store offers candidates, and each is judged here before any limit applies. */
export class FilterScan {
  readonly #access: CommunityAccess;
  readonly #requester: Requester;
  readonly #filter: Filter;
  readonly #limit: WorkLimit;
  #authorHints: Set<number> | undefined;

  constructor(access: CommunityAccess, requester: Requester, filter: Filter, limit: WorkLimit) {
    this.#access = access;
    this.#requester = requester;
    this.#filter = filter;
    this.#limit = limit;
  }

  /** Hands the matches to `take`, newest first, until it has had at least `enough` or resolves to false. */
  async run(enough: number, take: (entries: IndexEntry[]) => Promise<boolean> | undefined): Promise<void> {
    const access = this.#access;
    const filter = this.#filter;
    if (Date.now() >= access.view.ends) await access.confirm();
    const channels = (): string[] | undefined => this.#requester.reader.channels?.();
    const cursor = access.store.cursor(
      filter,
      this.#requester.reader.keys,
      access.view.channels.length > 0 ? channels : undefined,
    );
    const spare = filter.kinds && tagCondition(filter, 'h') ? SPARE_ENTRIES : 0;
    const values = countValues([filter]);
    let read = 0;
    let found = 0;
    while (found < enough && !cursor.done && !this.#requester.cancelled && this.#limit.left >= 0) {
      // Cached entries come without a wait, and the relay's own long scans must yield too.
      if (read >= LARGEST_BLOCK && !this.#requester.holder) await nextTick();
      // What the yield so far calls for, with a margin, but never a leap.
      const outlook = read === 0 ? enough + spare : (1.5 * (enough - found) * read) / Math.max(found, 1) + 8;
      const needed = read === 0 ? outlook : Math.min(outlook, 4 * read);
      const before = cursor.work;
      const want = Math.ceil(Math.min(needed, LARGEST_BLOCK));
      const next = (): Promise<Block> => cursor.next(want, outlook);
      const block = await readInTurn(this.#requester, want + values * VALUE_COST, next, values * VALUE_MS);
      this.#limit.left -= cursor.work - before;
      const confirming = confirmFor(access, block.entries);
      if (confirming) await confirming;
      const { passed, doubtful } = await inTurn(this.#requester, () => {
        // Entries are sorted and merged as Postgres answers, where no step times them.
        this.#requester.holder?.budget.thread.charge(this.#requester.holder, (cursor.work - before) * ENTRY_MS);
        return this.#judgeEntries(block);
      });
      const entries = doubtful.length === 0 ? passed : await this.#judgeEvents(passed, doubtful, block.unsettled);
      read += block.entries.length;
      found += entries.length;
      const going = take(entries);
      if (going && !(await going)) return;
    }
  }

  /** Rules out what it can from the entries. Of those that pass, the doubtful ones need their events read. */
  #judgeEntries({ entries, unsettled }: Block): { passed: IndexEntry[]; doubtful: IndexEntry[] } {
    const { reader } = this.#requester;
    const { ids, authors, kinds, tags, beforeId, until } = unsettled;
    if (authors) this.#authorHints ??= hintsOf(authors);
    const hints = authors && this.#authorHints;
    const { view } = this.#access;
    const named = tagCondition(unsettled, 'h');
    const settled = !ids && !authors && tags.length === 0;
    const now = nowSeconds();
    const doubtful: IndexEntry[] = [];
    const passed = entries.filter((entry) => {
      if (isRuledOut(entry, kinds, hints, now)) return false;
      if (named && isContents(entry.audience) && !named.has(view.channelAt(scopeOf(entry.audience))?.id ?? ''))
        return false;
      const readable = !passesOver(this.#filter, entry.kind) && reader.precheck(entry);
      if (readable === false) return false;
      if (!settled || !readable || (beforeId && entry.createdAt === until)) doubtful.push(entry);
      return true;
    });
    return { passed, doubtful };
  }

  async #judgeEvents(passed: IndexEntry[], doubtful: IndexEntry[], unsettled: Filter): Promise<IndexEntry[]> {
    for (const { size } of doubtful) this.#limit.left -= Math.ceil(size / OPEN_BYTES) * OPEN_COST;
    if (this.#limit.left < 0) return [];
    const cleared: IndexEntry[] = [];
    for await (const page of openInTurn(this.#access, this.#requester, doubtful)) {
      await inTurn(this.#requester, () => {
        const { reader } = this.#requester;
        for (const event of page) {
          const { audience } = event.entry;
          const filtered = unsettled.tags.length > 0 ? asFiltered(event, audience, this.#access.view) : event;
          if (matches(unsettled, filtered) && reader.sees(event, audience)) cleared.push(event.entry);
        }
      });
    }
    if (cleared.length === doubtful.length) return passed;
    const refused = new Set(doubtful);
    for (const entry of cleared) refused.delete(entry);
    return passed.filter((entry) => !refused.has(entry));
  }
}
