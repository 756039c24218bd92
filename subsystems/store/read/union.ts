import type { IndexEntry } from '../../../schema/index-entry.ts';
import type { IndexKeys } from '../../../schema/index-keys.ts';
import { KEY_COST, type Scanned, type Scans, type Source } from './scanner.ts';

/** The most entries that one scan asks for, over all its keys. */
const MOST_PER_SCAN = 16_384;

/** Keys of one index. */
export interface Range {
  readonly source: Source;
  readonly keys: readonly string[];
}

function bySortKey(a: IndexEntry, b: IndexEntry): number {
  if (a.sortKey !== b.sortKey) return a.sortKey < b.sortKey ? 1 : -1;
  return a.seq - b.seq;
}

/**
 * The events under any of several index keys, highest sort key first. It reads a few entries from every key, then more only
 * from the keys that may still hold one of the highest, so 500 authors do not cost 500 full pages.
 */
export class Union {
  readonly #scanner: Scans;
  readonly #community: number;
  readonly #indexKeys: IndexKeys;
  readonly #ranges: readonly Range[];
  readonly #keys: readonly string[];
  readonly #bottom: number;
  /** For each key, the highest sort key that is not read yet. */
  readonly #unread: number[];
  /** Read and not yet taken, in order. */
  #entries: IndexEntry[] = [];
  /** The scans so far have missed no archived event above this sort key. */
  #horizon = -1;
  /** What the reading has cost Postgres, in index entries. */
  work = 0;

  constructor(scanner: Scans, community: number, indexKeys: IndexKeys, ranges: readonly Range[], bottom: number) {
    this.#scanner = scanner;
    this.#community = community;
    this.#indexKeys = indexKeys;
    this.#ranges = ranges;
    this.#keys = ranges.length === 1 ? ranges[0].keys : ranges.flatMap(({ keys }) => keys);
    this.#bottom = bottom;
    this.#unread = new Array(this.#keys.length).fill(Number.POSITIVE_INFINITY);
  }

  /** Reads down from `top` until it holds `want` entries or all of them. Returns the lowest sort key that it is sure of. */
  async reach(top: number, want: number): Promise<number> {
    this.take(top + 1);
    for (let take = 0; ; ) {
      const floor = this.#entries.length < want ? this.#bottom : this.#entries[want - 1].sortKey;
      const behind: number[] = [];
      for (let i = 0; i < this.#keys.length; i++) if (this.#unread[i] >= floor) behind.push(i);
      if (behind.length === 0) return floor > this.#horizon ? floor : this.#reachArchive(top, floor, want);
      const share = Math.max(take * 4, Math.ceil((2 * want) / behind.length));
      take = Math.min(want, Math.max(2, Math.min(share, Math.ceil(MOST_PER_SCAN / behind.length))));
      this.#merge(behind, await this.#scan(behind, top, floor, take), floor, take);
    }
  }

  /** Removes and returns the entries of sort key `floor` and above. */
  take(floor: number): IndexEntry[] {
    const end = this.#entries.findIndex((entry) => entry.sortKey < floor);
    return this.#entries.splice(0, end < 0 ? this.#entries.length : end);
  }

  /**
   * Adds the archived events among those sort keys. This comes after the scans, and events move only into the archive, so
   * one that is being moved is met once or twice.
   */
  async #reachArchive(top: number, bottom: number, want: number): Promise<number> {
    const keys = this.#keys.map((key) => this.#indexKeys.flipMask(key));
    const search = { community: this.#community, keys, top, bottom };
    const { entries, floor, work } = await this.#scanner.archived.reach(search, this.#entries, want);
    this.work += work;
    if (entries.length > 0) this.#entries = this.#entries.concat(entries).sort(bySortKey);
    return floor;
  }

  /** One scan for each index, which the scanner sends together. */
  #scan(behind: readonly number[], top: number, bottom: number, take: number): Promise<Scanned> {
    const scans: Promise<Scanned>[] = [];
    let next = 0;
    let end = 0;
    for (const { source, keys: own } of this.#ranges) {
      const keys: string[] = [];
      const tops: number[] = [];
      for (end += own.length; next < behind.length && behind[next] < end; next++) {
        keys.push(this.#keys[behind[next]]);
        tops.push(Math.min(top, this.#unread[behind[next]]));
      }
      const scan = { community: this.#community, indexKeys: this.#indexKeys, source, keys, tops, bottom, take };
      if (keys.length > 0) scans.push(this.#scanner.scan(scan));
    }
    if (scans.length === 1) return scans[0];
    return Promise.all(scans).then((all) => ({
      entries: ([] as Scanned['entries']).concat(...all.map(({ entries }) => entries)),
      horizon: Math.max(...all.map(({ horizon }) => horizon)),
    }));
  }

  #merge(behind: readonly number[], scanned: Scanned, bottom: number, take: number): void {
    this.#horizon = Math.max(this.#horizon, scanned.horizon);
    const entries = this.#entries;
    behind.forEach((key, i) => {
      const read = scanned.entries[i] ?? [];
      let lowest = Number.POSITIVE_INFINITY;
      for (const entry of read) {
        entries.push(entry);
        if (entry.sortKey < lowest) lowest = entry.sortKey;
      }
      const reached = read.length < take ? Math.min(lowest, bottom) : lowest;
      this.#unread[key] = Math.min(this.#unread[key], reached - 1);
      this.work += KEY_COST + read.length;
    });
    // One key's entries nearly always come in order.
    if (entries.some((entry, i) => i > 0 && bySortKey(entries[i - 1], entry) > 0)) entries.sort(bySortKey);
    // An event with two of the tags comes from both keys.
    if (this.#keys.length > 1)
      this.#entries = entries.filter((entry, i) => i === 0 || entry.seq !== entries[i - 1].seq);
  }
}
