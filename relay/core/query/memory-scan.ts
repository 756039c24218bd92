import { countValues, type Filter } from '../../../schema/filter.ts';
import type { Hint } from '../../../schema/messages.ts';
import { type MemoryIndex, StoredEvent, sortKeysOf } from '../../../subsystems/store/index.ts';
import type { ReadPolicy } from '../access/reader.ts';
import type { AccessView } from '../access/view.ts';
import { Judge } from './judge.ts';

/** Work is counted in events that are passed over. This much is about a millisecond. */
export const SLICE_WORK = 20_000;
const JUDGE_WORK = 2;
/** Opening an event is this much for each 1,024 bytes. */
const OPEN_WORK = 60;
/** A request with more values than this takes turns. */
const MOST_VALUES = 4096;

export interface Slice {
  /** In the order of an answer. They are good until the index next changes. */
  readonly events: number[];
  /** The highest sort key at which there may be further matches. */
  readonly top: number;
  readonly work: number;
}

export interface Wanted {
  readonly top: number;
  /** It stops once it has this many matches and any that tie with the last, or has done so much work. */
  readonly enough: number;
  readonly work: number;
  /** How many matches its path should be chosen for. */
  readonly outlook: number;
}

/** A filter's next matches in memory, found in one go. */
export function scanMemory(
  memory: MemoryIndex,
  view: AccessView,
  reader: ReadPolicy,
  filter: Filter,
  wanted: Wanted,
): Slice {
  const cursor = memory.cursor(filter, wanted.top, wanted.outlook);
  // Each slice finds its keys anew, which must not be most of it.
  let most = cursor.work + Math.max(wanted.work, cursor.work);
  let judge: Judge | undefined;
  const events: number[] = [];
  for (let event = cursor.next(most); event !== 0; event = cursor.next(most)) {
    if (judge?.unsettled !== cursor.unsettled) judge = new Judge(filter, cursor.unsettled, view);
    const entry = memory.events.entry(event);
    const verdict = judge.entry(entry, reader);
    cursor.work += verdict === undefined ? OPEN_WORK * Math.ceil(entry.size / 1024) : JUDGE_WORK;
    const passed = verdict ?? judge.event(new StoredEvent(entry, memory.body(event)), reader);
    if (passed && events.push(event) === wanted.enough) most = 0;
  }
  return { events, top: cursor.top, work: cursor.work };
}

/** NIP-67. `leftOut` has a match that a limit left out for each filter with one, which another filter may have sent. */
export function hintOf(
  filters: readonly Filter[],
  leftOut: readonly number[],
  sent: { has(n: number): boolean },
): Hint {
  if (leftOut.some((match) => !sent.has(match))) return 'more';
  return leftOut.length === 0 && filters.every(({ limit }) => limit > 0) ? 'finish' : undefined;
}

/** What `Query.select` gives, if the memory holds all of it and two slices of work are enough. */
export function selectFromMemory(
  memory: MemoryIndex,
  view: AccessView,
  reader: ReadPolicy,
  filters: readonly Filter[],
): { events: number[]; hint: Hint } | undefined {
  if (filters.some(({ search }) => search) || countValues(filters) > MOST_VALUES) return undefined;
  const pages: number[][] = [];
  const leftOut: number[] = [];
  let work = 2 * SLICE_WORK;
  for (const filter of filters) {
    const { limit } = filter;
    if (limit === 0) continue;
    if (work <= 0) return undefined;
    const { top, bottom } = sortKeysOf(filter);
    // One more than the limit tells whether any remain.
    const slice = scanMemory(memory, view, reader, filter, { top, enough: limit + 1, outlook: limit + 1, work });
    const { events } = slice;
    if (events.length > limit) {
      leftOut.push(events[limit]);
      events.length = limit;
    } else if (slice.top >= bottom) return undefined;
    work -= slice.work;
    pages.push(events);
  }
  if (filters.length === 1 && pages.length === 1)
    return { events: pages[0], hint: leftOut.length > 0 ? 'more' : 'finish' };
  const distinct = new Set<number>();
  for (const page of pages) for (const event of page) distinct.add(event);
  return {
    events: [...distinct].sort((a, b) => memory.events.compare(b, a)),
    hint: hintOf(filters, leftOut, distinct),
  };
}
