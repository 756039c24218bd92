// The order of acceptance, which a REQ may ask for instead of NIP-01's.
import { isRecord, isWholeNumber } from './event.ts';
import { type Filter, type Matchable, matches, readFilters, tagCondition } from './filter.ts';
import type { Limits } from './limits.ts';
import { invalid, Refusal } from './reasons.ts';
import { isTopLevel } from './threads.ts';

export interface Order {
  /** Matches are numbered between these two. */
  readonly after: number;
  readonly before: number;
  readonly oldestFirst: boolean;
  readonly topLevel: boolean;
}

export type OrderedFilter = Filter & { readonly order: Order };

/** What follows a stored event in the `EVENT` message of an ordered request. */
export interface Position {
  readonly seq: number;
  /** Set if the event has overtaken earlier ones: the number to go on from, so that none of those is missed. */
  readonly resume?: number;
}

const KEYS = ['order', 'after', 'before', 'top_level'];

export const asksForOrder = (input: unknown): boolean => isRecord(input) && (input.order ?? null) !== null;

export const areOrdered = (filters: readonly Filter[]): filters is readonly OrderedFilter[] =>
  filters.length > 0 && 'order' in filters[0];

function withOrder(filter: Filter, input: Record<string, unknown>): OrderedFilter | Refusal {
  const after = input.after ?? 0;
  const before = input.before ?? Number.MAX_SAFE_INTEGER;
  const topLevel = input.top_level ?? false;
  if (input.order !== 'accepted') return invalid('if one filter has an order, each must have "order": "accepted"');
  if (!isWholeNumber(after) || !isWholeNumber(before))
    return invalid('after and before must be whole numbers, from 0 up');
  if (typeof topLevel !== 'boolean') return invalid('top_level must be true or false');
  if (topLevel && !tagCondition(filter, 'h')) return invalid('top_level needs #h');
  if (filter.search) return invalid('search does not combine with order');
  return { ...filter, order: { after, before, oldestFirst: after === input.after, topLevel } };
}

export function readOrderedFilters(inputs: readonly unknown[], limits: Limits): OrderedFilter[] | Refusal {
  const plain = inputs.map((input) =>
    isRecord(input) ? Object.fromEntries(Object.entries(input).filter(([key]) => !KEYS.includes(key))) : input,
  );
  const filters = readFilters(plain, limits, true);
  if (filters instanceof Refusal) return filters;
  const ordered = filters.map((filter, i) => withOrder(filter, inputs[i] as Record<string, unknown>));
  return ordered.find((each) => each instanceof Refusal) ?? (ordered as OrderedFilter[]);
}

/** For a live event. An ephemeral one has the number 0, and is in any range. */
export function matchesOrdered(filter: OrderedFilter, event: Matchable, seq: number): boolean {
  const { after, before, topLevel } = filter.order;
  return (seq === 0 || (seq > after && seq < before)) && matches(filter, event) && (!topLevel || isTopLevel(event));
}
