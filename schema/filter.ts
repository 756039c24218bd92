import { isHex, isKind, isRecord, type NostrEvent } from './event.ts';
import { isHandshake, Kind } from './kinds.ts';
import type { Limits } from './limits.ts';
import { Refusal } from './reasons.ts';
import { MOST_SEARCHES, matchesSearch, readSearch, type Search } from './search.ts';

export interface TagCondition {
  readonly name: string;
  readonly values: ReadonlySet<string>;
}

export interface Filter {
  ids: ReadonlySet<string> | undefined;
  authors: ReadonlySet<string> | undefined;
  kinds: ReadonlySet<number> | undefined;
  /** An event must meet each. Several may have one name. */
  tags: TagCondition[];
  since: number;
  until: number;
  /** Keyset paging: of the events dated `until`, only those with a greater id. */
  beforeId: string | undefined;
  search: Search | undefined;
  limit: number;
}

export type Matchable = Pick<NostrEvent, 'id' | 'pubkey' | 'kind' | 'created_at' | 'tags' | 'content'>;

/** The one definition of a match. It reads only the fields that the filter names, and the costly ones last. */
export function matches(filter: Filter, event: Matchable): boolean {
  if (event.created_at < filter.since || event.created_at > filter.until) return false;
  if (filter.beforeId !== undefined && event.created_at === filter.until && event.id <= filter.beforeId) return false;
  if (filter.kinds && !filter.kinds.has(event.kind)) return false;
  if (filter.authors && !filter.authors.has(event.pubkey)) return false;
  if (filter.ids && !filter.ids.has(event.id)) return false;
  return (
    filter.tags.every(({ name, values }) => event.tags.some((tag) => tag[0] === name && values.has(tag[1]))) &&
    (!filter.search || matchesSearch(filter.search, event))
  );
}

/** Nobody published the audit chain's heads, so they come only to a filter that names their kind or their ids. */
export function passesOver(filter: Filter, kind: number): boolean {
  return kind === Kind.auditHead && !filter.kinds && !filter.ids;
}

export function isAllHandshakes(kinds: ReadonlySet<number>): boolean {
  for (const kind of kinds) if (!isHandshake(kind)) return false;
  return true;
}

export function isIndexedTag(name: string): boolean {
  return name.length === 1 && /[a-zA-Z]/.test(name);
}

/** Values of which every match has one. */
export function tagCondition(filter: Filter, name: string): ReadonlySet<string> | undefined {
  return filter.tags.find((condition) => condition.name === name)?.values;
}

/** A filter with no conditions but the given ones. */
export function makeFilter(conditions: Partial<Filter> & Pick<Filter, 'limit'>): Filter {
  return {
    ids: conditions.ids,
    authors: conditions.authors,
    kinds: conditions.kinds,
    tags: conditions.tags ?? [],
    since: conditions.since ?? 0,
    until: conditions.until ?? Number.POSITIVE_INFINITY,
    beforeId: conditions.beforeId,
    search: conditions.search,
    limit: conditions.limit,
  };
}

const isKey = (value: unknown): value is string => isHex(value, 64);
const isString = (value: unknown): value is string => typeof value === 'string';
const isCount = (value: unknown): value is number => typeof value === 'number' && value >= 0;

function isListOf<T>(value: unknown, isItem: (item: unknown) => item is T): value is T[] {
  return Array.isArray(value) && value.every(isItem);
}

type RequiredTag = [name: string, value: string];

/** Each is an index of its own for a query to try. */
const MOST_REQUIRED_TAGS = 16;

/** Sets one condition, or says what the value should have been. */
function setCondition(filter: Filter, key: string, value: unknown, required: RequiredTag[]): string | undefined {
  if (key === 'ids' || key === 'authors') {
    if (!isListOf(value, isKey)) return 'a list of 64-digit lowercase hex strings';
    filter[key] = new Set(value);
  } else if (key === 'kinds') {
    if (!isListOf(value, isKind)) return 'a list of whole numbers from 0 to 65535';
    filter.kinds = new Set(value);
  } else if (key === 'since' || key === 'until' || key === 'limit') {
    if (!isCount(value)) return 'a number that is not negative';
    filter[key] = key === 'since' ? Math.ceil(value) : Math.floor(value);
  } else if (key === 'before_id') {
    if (!isKey(value)) return '64 lowercase hex digits';
    filter.beforeId = value;
  } else {
    if (!isListOf(value, isString)) return 'a list of strings';
    const name = key[1];
    // An empty list matches nothing, under either sign.
    if (key[0] === '#' || value.length === 0) filter.tags.push({ name, values: new Set(value) });
    else for (const each of new Set(value)) required.push([name, each]);
  }
  return undefined;
}

/** NIP-91: each value is a condition of its own. Clients repeat them under `#` for other relays, where they do not count. */
function withRequired(tags: readonly TagCondition[], required: readonly RequiredTag[]): TagCondition[] {
  const choices = tags.flatMap(({ name, values }) => {
    const others = new Set(values);
    for (const [each, value] of required) if (each === name) others.delete(value);
    return others.size === 0 && values.size > 0 ? [] : { name, values: others };
  });
  return [...required.map(([name, value]) => ({ name, values: new Set([value]) })), ...choices];
}

/** A filter as a client sends it. */
interface SentFilter {
  ids?: string[];
  authors?: string[];
  kinds?: number[];
  since?: number;
  until?: number;
  limit?: number;
  /** Of the events dated `until`, only those with a greater id. */
  before_id?: string;
  search?: string;
  search_mode?: string;
  page?: number;
  [anyOf: `#${string}`]: string[];
  [allOf: `&${string}`]: string[];
}

const KEYS = new Set<string>([
  'ids',
  'authors',
  'kinds',
  'since',
  'until',
  'limit',
  'before_id',
] satisfies (keyof SentFilter)[]);
const SEARCH_KEYS = new Set<string>(['search', 'search_mode', 'page'] satisfies (keyof SentFilter)[]);

function readFilter(input: unknown, limits: Limits, searching: boolean): Filter | Refusal {
  if (!isRecord(input)) return new Refusal('invalid', 'a filter must be a JSON object');
  const filter = makeFilter({ limit: limits.defaultLimit });
  const required: RequiredTag[] = [];
  let values = 0;
  for (const key in input) {
    const value = input[key];
    // Several client libraries write null for a condition that is not set.
    if (value === null) continue;
    if (searching && SEARCH_KEYS.has(key)) {
      const search = readSearch(input.search ?? '', input.search_mode ?? undefined, input.page ?? 1);
      if (search instanceof Refusal) return search;
      filter.search = search;
      continue;
    }
    if (!KEYS.has(key) && !((key[0] === '#' || key[0] === '&') && isIndexedTag(key.slice(1)))) {
      return new Refusal('unsupported', `unknown filter key ${JSON.stringify(key.slice(0, 40))}`);
    }
    if (Array.isArray(value)) values += value.length;
    if (values > limits.maxFilterValues) {
      return new Refusal('invalid', `a filter may hold ${limits.maxFilterValues} values`);
    }
    const expected = setCondition(filter, key, value, required);
    if (expected) return new Refusal('invalid', `${key} must be ${expected}`);
  }
  if (filter.beforeId !== undefined && !Number.isInteger(input.until)) {
    return new Refusal('invalid', 'before_id needs until, in whole seconds');
  }
  if (required.length > MOST_REQUIRED_TAGS) {
    return new Refusal('invalid', `a filter may require ${MOST_REQUIRED_TAGS} tag values with &`);
  }
  if (required.length > 0) filter.tags = withRequired(filter.tags, required);
  // Strangers may ask for these, which are never stored, so no index is read for them.
  filter.limit = filter.kinds?.size && isAllHandshakes(filter.kinds) ? 0 : Math.min(filter.limit, limits.maxLimit);
  return filter;
}

export function countValues(filters: readonly Filter[]): number {
  let count = 0;
  for (const { ids, authors, kinds, tags } of filters) {
    count += (ids?.size ?? 0) + (authors?.size ?? 0) + (kinds?.size ?? 0);
    for (const { values } of tags) count += values.size;
  }
  return count;
}

export function countSearches(filters: readonly Filter[]): number {
  return filters.reduce((count, filter) => count + (filter.search ? 1 : 0), 0);
}

/** Only a caller that is `searching` takes NIP-50's keys. To any other they are unknown, so none is ever ignored. */
export function readFilters(inputs: readonly unknown[], limits: Limits, searching = false): Filter[] | Refusal {
  if (inputs.length === 0) return new Refusal('invalid', 'a request needs a filter');
  if (inputs.length > limits.maxFilters) {
    return new Refusal('invalid', `a request may hold ${limits.maxFilters} filters`);
  }
  const filters = inputs.map((input) => readFilter(input, limits, searching));
  const refusal = filters.find((filter) => filter instanceof Refusal);
  if (refusal) return refusal;
  return countSearches(filters as Filter[]) > MOST_SEARCHES
    ? new Refusal('invalid', `a request may hold ${MOST_SEARCHES} searches`)
    : (filters as Filter[]);
}
