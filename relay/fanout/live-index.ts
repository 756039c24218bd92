import { type Filter, matches, passesOver } from '../../schema/filter.ts';
import type { LiveEvent } from './live-event.ts';

export interface Listener {
  readonly filters: readonly Filter[];
  /** Called once for each event that matches any of its filters. */
  receive(live: LiveEvent): void;
}

type Table = Map<string | number, Set<Group>>;

/** The listeners of one filter. */
interface Group {
  readonly name: string | undefined;
  readonly table: Table;
  readonly keys: Iterable<string | number>;
  readonly filter: Filter;
  /** The filter without the condition that it is listed under. */
  readonly rest: Filter;
  readonly members: Set<Member>;
  round: number;
}

interface Member {
  readonly listener: Listener;
  readonly groups: Group[];
  round: number;
}

/** Most subscriptions close at EOSE, so the newest few are listed only when an event comes. */
const MOST_UNLISTED = 64;
/** Filters with more values than this are hardly ever equal, and are not worth naming. */
const MOST_SHARED_VALUES = 16;

function nameOf({ ids, authors, kinds, tags, since, until, beforeId, search }: Filter): string | undefined {
  const lists = [ids, authors, kinds, ...tags.map((tag) => tag.values)];
  if (lists.reduce((sum, list) => sum + (list?.size ?? 0), 0) > MOST_SHARED_VALUES) return undefined;
  const values = lists.map((list) => list && [...list]);
  return JSON.stringify([since, until, beforeId, search, tags.map((tag) => tag.name), values]);
}

/** An inverted index of live filters: each is listed under its most telling condition, and equal ones share a place. */
export class LiveIndex {
  readonly #members = new Map<Listener, Member>();
  /** A list, since a `Set` that changes all the time keeps its former members alive until a full collection. */
  readonly #unlisted: Listener[] = [];
  readonly #named = new Map<string, Group>();
  readonly #byId: Table = new Map();
  readonly #byAuthor: Table = new Map();
  readonly #byKind: Table = new Map();
  readonly #byNothing: Table = new Map();
  readonly #byTag = new Map<string, Table>();
  /** Counts deliveries, so that a group or member that is reached twice in one is visited once. */
  #round = 0;

  get size(): number {
    return this.#members.size + this.#unlisted.length;
  }

  /** Everything that it holds, which is nothing once every listener has gone. */
  get entries(): number {
    const tables = [this.#byId, this.#byAuthor, this.#byKind, this.#byNothing, ...this.#byTag.values()];
    return tables.reduce((sum, table) => sum + table.size, this.size + this.#named.size);
  }

  add(listener: Listener): void {
    if (this.#unlisted.length === MOST_UNLISTED) this.#listAll();
    this.#unlisted.push(listener);
  }

  remove(listener: Listener): void {
    const at = this.#unlisted.indexOf(listener);
    if (at >= 0) this.#unlisted.splice(at, 1);
    const member = this.#members.get(listener);
    if (!member) return;
    this.#members.delete(listener);
    for (const group of member.groups) {
      if (group.members.delete(member) && group.members.size === 0) this.#drop(group);
    }
  }

  deliver(live: LiveEvent): void {
    if (this.#unlisted.length > 0) this.#listAll();
    if (this.#members.size === 0) return;
    const { event } = live;
    this.#round++;
    this.#visit(this.#byNothing.get(0), live);
    this.#visit(this.#byKind.get(event.kind), live);
    if (this.#byAuthor.size > 0) this.#visit(this.#byAuthor.get(event.pubkey), live);
    if (this.#byId.size > 0) this.#visit(this.#byId.get(event.id), live);
    if (this.#byTag.size > 0) for (const tag of event.tags) this.#visit(this.#byTag.get(tag[0])?.get(tag[1]), live);
  }

  #visit(groups: Set<Group> | undefined, live: LiveEvent): void {
    if (!groups) return;
    const round = this.#round;
    for (const group of groups) {
      if (group.round === round) continue;
      group.round = round;
      if (!matches(group.rest, live.event) || passesOver(group.filter, live.event.kind)) continue;
      for (const member of group.members) {
        if (member.round === round) continue;
        member.round = round;
        member.listener.receive(live);
      }
    }
  }

  #listAll(): void {
    for (const listener of this.#unlisted) {
      const member: Member = { listener, groups: listener.filters.map((filter) => this.#groupOf(filter)), round: 0 };
      for (const group of member.groups) group.members.add(member);
      this.#members.set(listener, member);
    }
    this.#unlisted.length = 0;
  }

  #groupOf(filter: Filter): Group {
    const name = nameOf(filter);
    const known = name === undefined ? undefined : this.#named.get(name);
    if (known) return known;
    const { table, keys, rest } = this.#placeOf(filter);
    const group: Group = { name, table, keys, filter, rest, members: new Set(), round: 0 };
    if (name !== undefined) this.#named.set(name, group);
    for (const key of keys) table.set(key, (table.get(key) ?? new Set<Group>()).add(group));
    return group;
  }

  #placeOf(filter: Filter): Pick<Group, 'table' | 'keys' | 'rest'> {
    const { ids, tags, authors, kinds } = filter;
    if (ids) return { table: this.#byId, keys: ids, rest: { ...filter, ids: undefined } };
    if (tags.length > 0) {
      const tag = tags.reduce((a, b) => (b.values.size < a.values.size ? b : a));
      const table = this.#byTag.get(tag.name) ?? new Map();
      this.#byTag.set(tag.name, table);
      return { table, keys: tag.values, rest: { ...filter, tags: tags.filter((other) => other !== tag) } };
    }
    if (authors) return { table: this.#byAuthor, keys: authors, rest: { ...filter, authors: undefined } };
    return kinds
      ? { table: this.#byKind, keys: kinds, rest: filter }
      : { table: this.#byNothing, keys: [0], rest: filter };
  }

  #drop(group: Group): void {
    if (group.name !== undefined) this.#named.delete(group.name);
    for (const key of group.keys) {
      const groups = group.table.get(key) as Set<Group>;
      groups.delete(group);
      if (groups.size === 0) group.table.delete(key);
    }
  }
}
