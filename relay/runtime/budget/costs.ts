// Estimates of what clients' input costs, from measurements on Node 20.
import type { NostrEvent } from '../../../schema/event.ts';
import type { Filter } from '../../../schema/filter.ts';

/** JSON of short strings is the worst: each byte takes this long to parse and check, and becomes this many. */
export const parseMs = (bytes: number): number => bytes * 15e-6;
export const parsedBytes = (bytes: number): number => bytes * 8;

/** An event that awaits its answer: its text, its parsed form and its place in the queues. */
export const eventBytes = (json: string, { tags }: NostrEvent): number => 800 + 3 * json.length + 120 * tags.length;

/** An index entry that a query has read. */
export const INDEX_ENTRY_BYTES = 160;

const REQUEST_BYTES = 700;
const FILTER_BYTES = 300;
const LIST_BYTES = 200;
const VALUE_BYTES = 80;
const SEARCH_BYTES = 8192;

/** An open request, with its place in the live index. */
export function requestBytes(filters: readonly Filter[]): number {
  let bytes = REQUEST_BYTES;
  for (const { ids, authors, kinds, tags, search } of filters) {
    bytes += FILTER_BYTES + (search ? SEARCH_BYTES : 0);
    for (const keys of [ids, authors]) if (keys) bytes += LIST_BYTES + keys.size * (VALUE_BYTES + 64);
    if (kinds) bytes += LIST_BYTES + kinds.size * VALUE_BYTES;
    for (const { values } of tags) {
      bytes += LIST_BYTES;
      // One character outside Latin-1 makes a string take two bytes for each.
      for (const value of values) bytes += VALUE_BYTES + 2 * value.length;
    }
  }
  return bytes;
}
