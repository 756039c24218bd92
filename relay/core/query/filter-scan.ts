import { setImmediate as nextTick } from 'node:timers/promises';
import { countValues, type Filter, tagCondition } from '../../../schema/filter.ts';
import { type Block, type IndexEntry, sortKeysOf } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { CachedIndex } from '../cache/cached-index.ts';
import { confirmFor } from './index-entries.ts';
import { Judge } from './judge.ts';
import { SLICE_WORK, scanMemory } from './memory-scan.ts';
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
/** This much work in memory counts as one index entry. */
const MEMORY_WORK = 6;
const LARGEST_BLOCK = 4096;
/** A channel has commands and notices among its messages, and a few of them should not cost a second round trip. */
const SPARE_ENTRIES = 8;

/** A pod's community has an index in memory, and a command's has none. */
export type Community = CommunityAccess & { readonly index?: CachedIndex };

type Take = (entries: IndexEntry[]) => Promise<boolean> | undefined;

/**
 * One filter's way through the indexes: that in memory as far as it goes, and then those of Postgres and the archive.
 * The store offers candidates, and each is judged here before any limit applies.
 */
export class FilterScan {
  readonly #access: Community;
  readonly #requester: Requester;
  readonly #filter: Filter;
  readonly #limit: WorkLimit;
  /** The highest sort key that has not been read, and how many more matches are wanted. */
  #top: number;
  #wanted = 0;

  constructor(access: Community, requester: Requester, filter: Filter, limit: WorkLimit) {
    this.#access = access;
    this.#requester = requester;
    this.#filter = filter;
    this.#limit = limit;
    this.#top = sortKeysOf(filter).top;
  }

  /** Hands the matches to `take`, newest first, until it has had at least `enough` or resolves to false. */
  async run(enough: number, take: Take): Promise<void> {
    const { view, index } = this.#access;
    if (Date.now() >= view.ends) await this.#access.confirm();
    this.#wanted = enough;
    if (index) await this.#readMemory(index, take);
    index?.answered(this.#unfinished ? 'postgres' : 'cache');
    if (this.#unfinished) await this.#readPostgres(this.#wanted, take);
  }

  get #unfinished(): boolean {
    const left = this.#wanted > 0 && this.#top >= sortKeysOf(this.#filter).bottom;
    return left && !this.#requester.cancelled && this.#limit.left >= 0;
  }

  async #readMemory(index: CachedIndex, take: Take): Promise<void> {
    const { view, store } = this.#access;
    const requester = this.#requester;
    if (this.#top <= (store.memory?.floor ?? this.#top)) return;
    const since = requester.askedAt ?? performance.now();
    if (!index.current(since)) await index.check();
    const memory = index.current(since);
    // It only moves forward, so it stays new enough for as long as it is whole.
    const slice = (outlook: number): IndexEntry[] | undefined => {
      if (!memory || memory !== index.whole) return undefined;
      const wanted = { top: this.#top, enough: Math.min(this.#wanted, LARGEST_BLOCK), work: SLICE_WORK, outlook };
      const { events, top, work } = scanMemory(memory, view, requester.reader, this.#filter, wanted);
      this.#limit.left -= work / MEMORY_WORK;
      if (top === this.#top) return undefined;
      this.#top = top;
      this.#wanted -= events.length;
      return events.map((event) => memory.events.entry(event));
    };
    // A slice that was not enough shows that the matches are rarer than they seemed.
    for (let outlook = this.#wanted; memory && this.#unfinished && this.#top > memory.floor; outlook *= 4) {
      const entries = await inTurn(requester, () => slice(outlook));
      if (!entries) return;
      if ((await take(entries)) === false) this.#wanted = 0;
      // The relay's own long scans must yield too.
      if (!requester.holder && this.#unfinished) await nextTick();
    }
  }

  async #readPostgres(enough: number, take: Take): Promise<void> {
    const access = this.#access;
    const filter = this.#filter;
    const channels = (): string[] | undefined => this.#requester.reader.channels?.();
    const cursor = access.store.cursor(
      filter,
      this.#requester.reader.keys,
      access.view.channels.length > 0 ? channels : undefined,
    );
    cursor.skipTo(this.#top);
    const spare = filter.kinds && tagCondition(filter, 'h') ? SPARE_ENTRIES : 0;
    const values = countValues([filter]);
    let read = 0;
    let found = 0;
    while (found < enough && !cursor.done && !this.#requester.cancelled && this.#limit.left >= 0) {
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
      const judge = new Judge(filter, block.unsettled, access.view);
      const { passed, doubtful } = await inTurn(this.#requester, () => {
        // Entries are sorted and merged as Postgres answers, where no step times them.
        this.#requester.holder?.budget.thread.charge(this.#requester.holder, (cursor.work - before) * ENTRY_MS);
        return this.#judgeEntries(judge, block);
      });
      const entries = doubtful.length === 0 ? passed : await this.#judgeEvents(judge, passed, doubtful);
      read += block.entries.length;
      found += entries.length;
      const going = take(entries);
      if (going && !(await going)) return;
    }
  }

  /** Rules out what it can from the entries. Of those that pass, the doubtful ones need their events read. */
  #judgeEntries(judge: Judge, { entries }: Block): { passed: IndexEntry[]; doubtful: IndexEntry[] } {
    const { reader } = this.#requester;
    const doubtful: IndexEntry[] = [];
    const passed = entries.filter((entry) => {
      const verdict = judge.entry(entry, reader);
      if (verdict === undefined) doubtful.push(entry);
      return verdict !== false;
    });
    return { passed, doubtful };
  }

  async #judgeEvents(judge: Judge, passed: IndexEntry[], doubtful: IndexEntry[]): Promise<IndexEntry[]> {
    for (const { size } of doubtful) this.#limit.left -= Math.ceil(size / OPEN_BYTES) * OPEN_COST;
    if (this.#limit.left < 0) return [];
    const cleared: IndexEntry[] = [];
    for await (const page of openInTurn(this.#access, this.#requester, doubtful)) {
      await inTurn(this.#requester, () => {
        const { reader } = this.#requester;
        for (const event of page) if (judge.event(event, reader)) cleared.push(event.entry);
      });
    }
    if (cleared.length === doubtful.length) return passed;
    const refused = new Set(doubtful);
    for (const entry of cleared) refused.delete(entry);
    return passed.filter((entry) => !refused.has(entry));
  }
}
