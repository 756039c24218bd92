import { Refusal } from '../../../schema/reasons.ts';
import type { IndexEntry } from '../../../subsystems/store/index.ts';

/** What one request may read, in index entries. For a search that is so many entries, or bytes of events. */
const MOST_ENTRIES = 5_000_000;
const INDEX_ENTRY_WORK = MOST_ENTRIES / 200_000;
const BYTE_ENTRIES = MOST_ENTRIES / (64 * 1024 * 1024);

export const tooBroad = (what: 'filter' | 'search'): Refusal =>
  new Refusal('blocked', `the ${what} reads too many events; narrow it, or page by since and until`);

const entriesOf = (entries: readonly IndexEntry[]): number =>
  entries.reduce((sum, entry) => sum + entry.size, 0) * BYTE_ENTRIES;

/**
 * What is left of one request's work. It counts what is read and never time, so no load on the pod makes a request too
 * broad. Walks stop when it is below 0, and a search's methods then throw the refusal.
 */
export class WorkLimit {
  left = MOST_ENTRIES;
  readonly #asker: { readonly cancelled: boolean };

  constructor(asker: { readonly cancelled: boolean }) {
    this.#asker = asker;
  }

  read(entries: number): void {
    this.#spend(entries * INDEX_ENTRY_WORK);
  }

  open(entries: readonly IndexEntry[]): void {
    this.#spend(entriesOf(entries));
  }

  /** An event that is sent costs what it would in any query, so a page of long articles is not refused. */
  sent(entries: readonly IndexEntry[]): void {
    this.left += entriesOf(entries);
  }

  #spend(entries: number): void {
    this.left -= entries;
    if (this.left < 0 || this.#asker.cancelled) throw tooBroad('search');
  }
}
