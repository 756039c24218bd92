import { Refusal } from '../../../schema/reasons.ts';
import type { IndexEntry } from '../../../subsystems/store/index.ts';

/** What one request may read, in index entries. For a search that is 200,000 candidates, or 64 MiB of events. */
const MOST_ENTRIES = 5_000_000;
const INDEX_ENTRY_WORK = MOST_ENTRIES / 200_000;
const BYTE_COST = MOST_ENTRIES / (64 * 1024 * 1024);

export const tooBroad = (what: 'filter' | 'search'): Refusal =>
  new Refusal('blocked', `the ${what} reads too many events; narrow it, or page by since and until`);

const byteCostOf = (entries: readonly IndexEntry[]): number =>
  entries.reduce((sum, entry) => sum + entry.size, 0) * BYTE_COST;

/**
 * What is left of one request's work. It counts what is read and never time, so no load on the pod makes a request too
 * broad. Scans stop when it is below 0, and a search's methods then throw the refusal.
 */
export class WorkLimit {
  left = MOST_ENTRIES;
  readonly #requester: { readonly cancelled: boolean };

  constructor(requester: { readonly cancelled: boolean }) {
    this.#requester = requester;
  }

  read(entries: number): void {
    this.#spend(entries * INDEX_ENTRY_WORK);
  }

  open(entries: readonly IndexEntry[]): void {
    this.#spend(byteCostOf(entries));
  }

  /** An event that is sent costs what it would in any query, so a page of long articles is not refused. */
  sent(entries: readonly IndexEntry[]): void {
    this.left += byteCostOf(entries);
  }

  #spend(entries: number): void {
    this.left -= entries;
    if (this.left < 0 || this.#requester.cancelled) throw tooBroad('search');
  }
}
