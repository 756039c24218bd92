import {
  countSearches,
  countValues,
  type Filter,
  type Matchable,
  makeFilter,
  matches,
  passesOver,
  type TagCondition,
} from '../../../schema/filter.ts';
import type { LiveEvent } from './live-event.ts';

export interface Listener {
  readonly filters: readonly Filter[];
  /** Whom its cost is counted against. */
  readonly client?: object;
  /** Called once for each event that matches any of its filters. */
  receive(live: LiveEvent): void;
}

/** Most keys have one group, and a `Set` would take five times the memory. */
type Table = Map<string | number, Group | Set<Group>>;

/** The listeners of one filter, or one listener's filters that no key can list. */
interface Group {
  readonly name: string | undefined;
  readonly table: Table;
  readonly keys: Iterable<string | number>;
  readonly filter: Filter;
  /** The filter without the condition that it is listed under. */
  readonly rest: Filter;
  /** If there are any, `filter` only spans their times, and one of these must match too. */
  readonly alternatives: readonly Filter[] | undefined;
  /** Whether trying it reads the whole of an event. */
  readonly scans: boolean;
  readonly members: Set<Member>;
  round: number;
  work: number;
}

interface Member {
  readonly listener: Listener;
  readonly groups: Group[];
  round: number;
  work: number;
}

/**
 * Most subscriptions close at EOSE, so the newest few small ones are not listed, and each event is tried against them in
 * turn. One is listed after about as many events as that would have cost. An event with many tags has them all listed.
 */
const MOST_UNLISTED = 64;
const MOST_UNLISTED_VALUES = 1024;
const MOST_UNLISTED_FILTERS = 8;
const MOST_UNLISTED_ROUNDS = 32;
const MOST_TRIED_TAGS = 32;
/** Filters with more values than this are hardly ever equal, and are not worth naming. */
const MOST_SHARED_VALUES = 16;

/** One listener is listed under this many keys at most. Its longer filters are tried in turn, by their own sets. */
const MOST_KEYS = 8192;
/** Reading this much of an event is one more unit of work. */
const TAGS_PER_UNIT = 2;
const CHARACTERS_PER_UNIT = 256;

const NO_KEY = [0];

/** `splice` would make a list of what it removed. */
function removeAt(items: unknown[], at: number): void {
  for (let i = at + 1; i < items.length; i++) items[i - 1] = items[i];
  items.pop();
}

const scans = ({ tags, search }: Filter): boolean => tags.length > 0 || search !== undefined;
const accepts = (filter: Filter, event: Matchable): boolean =>
  matches(filter, event) && !passesOver(filter, event.kind);

const shortest = (tags: readonly TagCondition[]): TagCondition =>
  tags.reduce((a, b) => (b.values.size < a.values.size ? b : a));

/** The values of its most selective condition. */
function keysOf({ ids, tags, authors, kinds }: Filter): ReadonlySet<string | number> | undefined {
  return ids ?? (tags.length > 0 ? shortest(tags).values : (authors ?? kinds));
}

function nameOf(filter: Filter): string | undefined {
  if (countValues([filter]) > MOST_SHARED_VALUES) return undefined;
  const { ids, authors, kinds, tags, since, until, beforeId, search } = filter;
  const lists = [ids, authors, kinds, ...tags.map((tag) => tag.values)];
  const values = lists.map((list) => list && [...list]);
  return JSON.stringify([since, until, beforeId, search, tags.map((tag) => tag.name), values]);
}

/** An inverted index of live filters: each is listed under its most selective condition, and equal ones share a group. */
export class LiveIndex {
  readonly #members = new Map<Listener, Member>();
  /** A list, since a `Set` that changes all the time keeps its former members alive until a full collection. */
  readonly #unlisted: Listener[] = [];
  /** The round in which each of those came. */
  readonly #unlistedSince: number[] = [];
  readonly #named = new Map<string, Group>();
  readonly #byId: Table = new Map();
  readonly #byAuthor: Table = new Map();
  readonly #byKind: Table = new Map();
  readonly #byNothing: Table = new Map();
  /** The same with an `until`, which new events are mostly past, and the latest of those. */
  readonly #byEnd: Table = new Map();
  #latestEnd = 0;
  readonly #byTag = new Map<string, Table>();
  /** Counts deliveries, so that a group or member that is reached twice in one is visited once. */
  #round = 0;
  /** Of the delivery under way. A unit is a filter that is tried, or a listener that is reached. */
  #work = 0;

  get size(): number {
    return this.#members.size + this.#unlisted.length;
  }

  /** Everything that it holds, which is nothing once every listener has gone. */
  get entries(): number {
    const tables = [this.#byId, this.#byAuthor, this.#byKind, this.#byNothing, this.#byEnd, ...this.#byTag.values()];
    return tables.reduce((sum, table) => sum + table.size, this.size + this.#named.size);
  }

  /** Whether any filter names this kind. It looks at every listener. */
  isAskedFor(kind: number): boolean {
    const asks = ({ filters }: Listener): boolean => filters.some(({ kinds }) => kinds?.has(kind));
    for (const listener of this.#members.keys()) if (asks(listener)) return true;
    return this.#unlisted.some(asks);
  }

  add(listener: Listener): void {
    const { filters } = listener;
    // A large one is listed in its client's own time, and not in that of the next event.
    if (
      filters.length > MOST_UNLISTED_FILTERS ||
      countValues(filters) > MOST_UNLISTED_VALUES ||
      countSearches(filters) > 0
    ) {
      this.#list(listener);
      return;
    }
    if (this.#unlisted.length === MOST_UNLISTED) this.#listOldest();
    this.#unlisted.push(listener);
    this.#unlistedSince.push(this.#round);
  }

  remove(listener: Listener): void {
    const at = this.#unlisted.indexOf(listener);
    if (at >= 0) {
      removeAt(this.#unlisted, at);
      removeAt(this.#unlistedSince, at);
      return;
    }
    const member = this.#members.get(listener);
    if (!member) return;
    this.#members.delete(listener);
    for (const group of member.groups) {
      if (group.members.delete(member) && group.members.size === 0) this.#drop(group);
    }
  }

  /** Returns the work that it took. */
  deliver(live: LiveEvent): number {
    if (this.size === 0) return 0;
    const { event } = live;
    const unlisted = this.#unlisted;
    this.#round++;
    this.#work = 1;
    while (
      unlisted.length > 0 &&
      (this.#round - this.#unlistedSince[0] > MOST_UNLISTED_ROUNDS || event.tags.length > MOST_TRIED_TAGS)
    )
      this.#listOldest();
    if (unlisted.length > 0) this.#tryUnlisted(live);
    this.#visit(this.#byNothing.get(0), live);
    if (event.created_at <= this.#latestEnd) this.#visit(this.#byEnd.get(0), live);
    this.#visit(this.#byKind.get(event.kind), live);
    if (this.#byAuthor.size > 0) this.#visit(this.#byAuthor.get(event.pubkey), live);
    if (this.#byId.size > 0) this.#visit(this.#byId.get(event.id), live);
    if (this.#byTag.size > 0) for (const tag of event.tags) this.#visit(this.#byTag.get(tag[0])?.get(tag[1]), live);
    return this.#work;
  }

  /** The work that each client caused in the last delivery. Listeners that share a filter share its work. */
  lastWork(): Map<object, number> {
    const byClient = new Map<object, number>();
    const last = ({ round, work }: Group | Member): number => (round === this.#round ? work : 0);
    for (const member of this.#members.values()) {
      const client = member.listener.client ?? member.listener;
      const own = member.groups.reduce((sum, group) => sum + last(group) / group.members.size, last(member));
      if (own > 0) byClient.set(client, (byClient.get(client) ?? 0) + own);
    }
    return byClient;
  }

  #visit(groups: Group | Set<Group> | undefined, live: LiveEvent): void {
    if (groups instanceof Set) for (const group of groups) this.#try(group, live);
    else if (groups) this.#try(groups, live);
  }

  #try(group: Group, live: LiveEvent): void {
    const round = this.#round;
    const { event } = live;
    group.work = group.round === round ? group.work + 1 : 1;
    this.#work++;
    if (group.round === round) return;
    group.round = round;
    const { alternatives } = group;
    if (group.scans) this.#count(group, event.tags.length / TAGS_PER_UNIT + event.content.length / CHARACTERS_PER_UNIT);
    if (!matches(group.rest, event)) return;
    if (alternatives) this.#count(group, 1);
    if (alternatives ? !alternatives.some((each) => accepts(each, event)) : passesOver(group.filter, event.kind))
      return;
    this.#work += group.members.size;
    for (const member of group.members) {
      member.work = member.round === round ? member.work + 1 : 1;
      if (member.round === round) continue;
      member.round = round;
      member.listener.receive(live);
    }
  }

  #count(group: Group, each: number): void {
    const work = Math.floor(each) * (group.alternatives?.length ?? 1);
    group.work += work;
    this.#work += work;
  }

  #tryUnlisted(live: LiveEvent): void {
    this.#work += this.#unlisted.length;
    const matching = this.#unlisted.filter(({ filters }) => filters.some((filter) => accepts(filter, live.event)));
    // One may end another as it receives.
    for (const listener of matching) if (this.#unlisted.includes(listener)) listener.receive(live);
  }

  #listOldest(): void {
    this.#unlistedSince.shift();
    this.#list(this.#unlisted.shift() as Listener);
  }

  #list(listener: Listener): void {
    const groups: Group[] = [];
    const keyless: Filter[] = [];
    let room = MOST_KEYS;
    for (const filter of listener.filters) {
      const keys = keysOf(filter)?.size ?? Number.POSITIVE_INFINITY;
      if (keys > room) {
        keyless.push(filter);
      } else {
        room -= keys;
        groups.push(this.#groupOf(filter));
      }
    }
    if (keyless.length === 1 && !keysOf(keyless[0])) {
      groups.push(this.#groupOf(keyless[0]));
    } else if (keyless.length > 0) {
      const since = keyless.reduce((least, filter) => Math.min(least, filter.since), Number.POSITIVE_INFINITY);
      const until = keyless.reduce((most, filter) => Math.max(most, filter.until), 0);
      groups.push(this.#groupOf(makeFilter({ since, until, limit: 0 }), keyless));
    }
    // A list that grew by `push` keeps room for sixteen more.
    const member: Member = { listener, groups: groups.slice(), round: 0, work: 0 };
    for (const group of groups) group.members.add(member);
    this.#members.set(listener, member);
  }

  #groupOf(filter: Filter, alternatives?: readonly Filter[]): Group {
    const name = alternatives ? undefined : nameOf(filter);
    const known = name === undefined ? undefined : this.#named.get(name);
    if (known) return known;
    const { table, rest } = this.#tableOf(filter);
    const keys = keysOf(filter) ?? NO_KEY;
    const members = new Set<Member>();
    const reads = alternatives?.some(scans) ?? scans(rest);
    const group: Group = { name, table, keys, filter, rest, alternatives, scans: reads, members, round: 0, work: 0 };
    if (name !== undefined) this.#named.set(name, group);
    if (table === this.#byEnd) this.#latestEnd = Math.max(this.#latestEnd, filter.until);
    for (const key of keys) {
      const others = table.get(key);
      if (others instanceof Set) others.add(group);
      else table.set(key, others ? new Set([others, group]) : group);
    }
    return group;
  }

  #tableOf(filter: Filter): Pick<Group, 'table' | 'rest'> {
    const { ids, tags, authors, kinds, until } = filter;
    if (ids) return { table: this.#byId, rest: { ...filter, ids: undefined } };
    if (tags.length > 0) {
      const tag = shortest(tags);
      const table = this.#byTag.get(tag.name) ?? new Map();
      this.#byTag.set(tag.name, table);
      return { table, rest: { ...filter, tags: tags.filter((other) => other !== tag) } };
    }
    if (authors) return { table: this.#byAuthor, rest: { ...filter, authors: undefined } };
    if (kinds) return { table: this.#byKind, rest: filter };
    return { table: Number.isFinite(until) ? this.#byEnd : this.#byNothing, rest: filter };
  }

  #drop(group: Group): void {
    if (group.name !== undefined) this.#named.delete(group.name);
    for (const key of group.keys) {
      const groups = group.table.get(key);
      if (!(groups instanceof Set) || (groups.delete(group) && groups.size === 0)) group.table.delete(key);
    }
    if (this.#byEnd.size === 0) this.#latestEnd = 0;
  }
}
