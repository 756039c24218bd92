import type { IndexEntry } from '../index-entry.ts';
import type { IndexKeys } from '../index-keys.ts';
import { KEY_COST, type Scanned, type Scans, type Source } from './scanner.ts';

/** The most cards that one scan asks for, over all its keys. */
const MOST_PER_SCAN = 16_384;

/** Keys of one index. */
export interface Range {
  readonly source: Source;
  readonly keys: readonly string[];
}

function byRank(a: IndexEntry, b: IndexEntry): number {
  if (a.rank !== b.rank) return a.rank < b.rank ? 1 : -1;
  return a.seq - b.seq;
}

/**
 * The events under any of several index keys, highest rank first. It reads a few cards from every key, then more only
 * from the keys that may still hold one of the highest, so 500 authors do not cost 500 full pages.
 */
export class Union {
  readonly #scanner: Scans;
  readonly #community: number;
  readonly #terms: IndexKeys;
  readonly #ranges: readonly Range[];
  readonly #keys: readonly string[];
  readonly #bottom: number;
  /** For each key, the highest rank that is not read yet. */
  readonly #unread: number[];
  /** Read and not yet taken, in order. */
  #cards: IndexEntry[] = [];
  /** The scans so far have missed no archived event above this rank. */
  #horizon = -1;
  /** What the reading has cost Postgres, in index entries. */
  work = 0;

  constructor(scanner: Scans, community: number, terms: IndexKeys, ranges: readonly Range[], bottom: number) {
    this.#scanner = scanner;
    this.#community = community;
    this.#terms = terms;
    this.#ranges = ranges;
    this.#keys = ranges.length === 1 ? ranges[0].keys : ranges.flatMap(({ keys }) => keys);
    this.#bottom = bottom;
    this.#unread = new Array(this.#keys.length).fill(Number.POSITIVE_INFINITY);
  }

  /** Reads down from `top` until it holds `want` cards or all of them. Returns the lowest rank that it is sure of. */
  async reach(top: number, want: number): Promise<number> {
    this.take(top + 1);
    for (let take = 0; ; ) {
      const floor = this.#cards.length < want ? this.#bottom : this.#cards[want - 1].rank;
      const behind: number[] = [];
      for (let i = 0; i < this.#keys.length; i++) if (this.#unread[i] >= floor) behind.push(i);
      if (behind.length === 0) return floor > this.#horizon ? floor : this.#reachArchive(top, floor, want);
      const share = Math.max(take * 4, Math.ceil((2 * want) / behind.length));
      take = Math.min(want, Math.max(2, Math.min(share, Math.ceil(MOST_PER_SCAN / behind.length))));
      const scanned = this.#scan(behind, top, floor, take);
      this.#merge(behind, scanned instanceof Promise ? await scanned : scanned, floor, take);
    }
  }

  /** Removes and returns the cards of rank `floor` and above. */
  take(floor: number): IndexEntry[] {
    const end = this.#cards.findIndex((card) => card.rank < floor);
    return this.#cards.splice(0, end < 0 ? this.#cards.length : end);
  }

  /**
   * Adds the archived events among those ranks. This comes after the scans, and events move only into the archive, so
   * one that is being moved is met once or twice.
   */
  async #reachArchive(top: number, bottom: number, want: number): Promise<number> {
    const keys = this.#keys.map((key) => this.#terms.flipMask(key));
    const search = { community: this.#community, keys, top, bottom };
    const { cards, floor, work } = await this.#scanner.archived.reach(search, this.#cards, want);
    this.work += work;
    if (cards.length > 0) this.#cards = this.#cards.concat(cards).sort(byRank);
    return floor;
  }

  /** One scan for each index, which the scanner sends together. */
  #scan(behind: readonly number[], top: number, bottom: number, take: number): Scanned | Promise<Scanned> {
    const scans: (Scanned | Promise<Scanned>)[] = [];
    let next = 0;
    let end = 0;
    for (const { source, keys: own } of this.#ranges) {
      const keys: string[] = [];
      const tops: number[] = [];
      for (end += own.length; next < behind.length && behind[next] < end; next++) {
        keys.push(this.#keys[behind[next]]);
        tops.push(Math.min(top, this.#unread[behind[next]]));
      }
      const scan = { community: this.#community, terms: this.#terms, source, keys, tops, bottom, take };
      if (keys.length > 0) scans.push(this.#scanner.scan(scan));
    }
    if (scans.length === 1) return scans[0];
    return Promise.all(scans).then((all) => ({
      cards: ([] as Scanned['cards']).concat(...all.map(({ cards }) => cards)),
      floor: Math.max(...all.map(({ floor }) => floor)),
      horizon: Math.max(...all.map(({ horizon }) => horizon)),
    }));
  }

  #merge(behind: readonly number[], scanned: Scanned, bottom: number, take: number): void {
    this.#horizon = Math.max(this.#horizon, scanned.horizon);
    const cards = this.#cards;
    behind.forEach((key, i) => {
      const read = scanned.cards[i] ?? [];
      let lowest = Number.POSITIVE_INFINITY;
      for (const card of read) {
        cards.push(card);
        if (card.rank < lowest) lowest = card.rank;
      }
      const reached = read.length < take ? Math.min(lowest, Math.max(bottom, scanned.floor + 1)) : lowest;
      this.#unread[key] = Math.min(this.#unread[key], reached - 1);
      this.work += KEY_COST + read.length;
    });
    // One key's cards nearly always come in order.
    if (cards.some((card, i) => i > 0 && byRank(cards[i - 1], card) > 0)) cards.sort(byRank);
    // An event with two of the tags comes from both keys.
    if (this.#keys.length > 1) this.#cards = cards.filter((card, i) => i === 0 || card.seq !== cards[i - 1].seq);
  }
}
