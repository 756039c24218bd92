import type { AcceptedEvent, Commit } from '../../schema/accepted-event.ts';
import type { Community } from '../../schema/community.ts';
import type { Filter } from '../../schema/filter.ts';
import { type EntryColumns, IndexEntry, sortKeyOf } from '../../schema/index-entry.ts';
import { IndexKeys } from '../../schema/index-keys.ts';
import type { ExtraStatements } from '../../schema/jobs.ts';
import { plainArray, type Sql } from '../../schema/sql.ts';
import type { TableSet } from '../../schema/tables.ts';
import { LogReader } from './consumers/records.ts';
import { DeletionStore } from './deletions.ts';
import { Eraser } from './erasure/eraser.ts';
import type { MemoryIndex } from './memory/memory-index.ts';
import { segmentReads } from './read/archived.ts';
import { type Loaded, pageOf } from './read/bodies.ts';
import { type Channels, Cursor } from './read/cursor.ts';
import type { Ids } from './read/ids.ts';
import { readIndexEntries } from './read/index-entries.ts';
import { Pages } from './read/pages.ts';
import { StoredEvent } from './read/stored-event.ts';
import { WorkspaceStore } from './read/workspace.ts';
import { ReadLease } from './read-lease.ts';
import type { ShardRouter } from './shards/router.ts';
import {
  type Act,
  changeStatements,
  erasingStatements,
  type Publishing,
  publishingStatements,
} from './write/change.ts';
import { type Along, commitOf, plan, send } from './write/commit.ts';
import type { Target } from './write/event-rows.ts';

interface Importing {
  readonly imported?: boolean;
  /** The commit is prepared at once, and sent when this resolves. */
  readonly turn?: Promise<unknown>;
}

/** One community's events. Nothing here decides who may see or write them. */
export class CommunityStore {
  readonly workspace: WorkspaceStore;
  readonly records: LogReader;
  readonly deletions: DeletionStore;
  readonly eraser: Eraser;
  readonly pages: Pages;
  readonly lease: ReadLease;
  /** Its index in memory, if it has one, which has bodies too. */
  memory: MemoryIndex | undefined;
  readonly #router: ShardRouter;
  readonly #id: number;
  readonly #indexKeys: IndexKeys;
  readonly #target: Omit<Target, 'epoch'>;

  constructor(router: ShardRouter, community: Pick<Community, 'id' | 'salt'>, tableSets: readonly TableSet[]) {
    this.#router = router;
    this.#id = community.id;
    this.#indexKeys = new IndexKeys(community.salt);
    this.#target = { community: community.id, indexKeys: this.#indexKeys, tableSets };
    this.pages = new Pages(router.reads, community.id, this.#indexKeys);
    this.lease = new ReadLease(router, community.id);
    this.deletions = new DeletionStore(router, community.id, this.#indexKeys);
    this.workspace = new WorkspaceStore(router.reads, community.id);
    this.records = new LogReader(router.reads, community.id, this.#indexKeys, router.scanner.archived);
    this.eraser = new Eraser(router.writes, community.id, this.#indexKeys, this, tableSets);
  }

  /** All or nothing, and durable. Rejects with an error for which `isStaleEpoch` holds if `epoch` has ended. */
  async commit(
    epoch: number | null,
    events: readonly AcceptedEvent[],
    { imported, turn }: Importing = {},
  ): Promise<Commit> {
    const { lease } = this;
    const target = { ...this.#target, epoch, imported };
    const done = await this.#router.write(({ commits }) => commits.commit(target, events, lease.name, turn));
    lease.ownHead = Math.max(lease.ownHead, done.head);
    return { ...done, plain: true };
  }

  /** Steps that take the hashing of an event's many tags out of its commit. */
  prepare({ event }: AcceptedEvent): Generator<void, void> {
    return this.#indexKeys.prepareTags(event.tags);
  }

  /** `commit`, with other statements after it in the same transaction. */
  commitAlong(epoch: number | null, events: readonly AcceptedEvent[], along: ExtraStatements): Promise<Commit> {
    return this.#commit({ epoch }, events, (sql) => ({ after: along(sql) }));
  }

  /** Commits an administrative act and its events together, under the same condition as `commit`. */
  change(epoch: number, act: Act, events: readonly AcceptedEvent[]): Promise<Commit> {
    return this.#commit({ epoch }, events, (sql, target) => ({
      before: erasingStatements(sql, target, act),
      after: changeStatements(sql, target, act),
    }));
  }

  /** Commits a scope's relay-signed state as of `epoch`. It is stale if another pod has published that scope since. */
  publish(epoch: number, publishing: Publishing, events: readonly AcceptedEvent[]): Promise<Commit> {
    return this.#commit({ epoch: null }, events, (sql, target) => ({
      before: publishingStatements(sql, { ...target, epoch }, publishing),
    }));
  }

  #commit(
    decided: Pick<Target, 'epoch'>,
    events: readonly AcceptedEvent[],
    along: (sql: Sql, target: Target) => Along,
  ): Promise<Commit> {
    const target = { ...this.#target, ...decided };
    return this.#router.writes.run(async (sql) => {
      const { before = [], after = [] } = along(sql, target);
      return commitOf(events, await send(sql, [...before, ...plan(sql, target, events), ...after]));
    });
  }

  /** The body of an event that was committed as `seq`. */
  remember({ event, json }: AcceptedEvent, seq: number): Uint8Array {
    return this.#router.bodies.remember(this.#id, seq, sortKeyOf(event.created_at, event.id), json);
  }

  /**
   * Candidates for a filter. Among private kinds it may leave out those that are not for one of `parties`, and
   * among what is posted in channels, all but that of `channels`.
   */
  cursor(filter: Filter, parties: readonly string[], channels?: Channels): Cursor {
    return new Cursor(this.#router.scanner, this.#id, this.#indexKeys, filter, parties, channels);
  }

  /** The id of the newest version that each of these addresses has had, even if that is gone. */
  async newestIds(addresses: readonly string[]): Promise<Map<string, string>> {
    const keys = plainArray(addresses.map((address) => this.#indexKeys.address(address)));
    const rows = await this.#router.reads<{ n: number; id: string }[]>`
      select n::integer, id from unnest(${keys}::uuid[]) with ordinality wanted(key, n),
        lateral (select event_id as id from versions where address = key limit 1) newest`;
    return new Map(rows.map(({ n, id }) => [addresses[n - 1], id]));
  }

  /** Those of these events that are stored, with what Postgres alone can tell of each. */
  async locate(ids: readonly string[]): Promise<{ id: string; entry: IndexEntry; archived: boolean }[]> {
    if (ids.length === 0) return [];
    const rows = await this.#router.reads<(EntryColumns & { n: number; archived: boolean })[]>`
      select n::integer, found.* from unnest(${plainArray(ids.map((id) => this.#indexKeys.id(id)))}::uuid[])
        with ordinality wanted(key, n),
        lateral (select rank, card, body is null as archived from stored where id = key limit 1) found`;
    return rows.map((row) => ({ id: ids[row.n - 1], entry: IndexEntry.fromColumns(row), archived: row.archived }));
  }

  /** The bodies of one page of entries (see `pageOf`). */
  bodies(entries: readonly IndexEntry[]): Loaded | Promise<Loaded> {
    const { memory } = this;
    if (!memory) return this.#router.bodies.load(this.#id, entries);
    const held = entries.map(({ seq }) => memory.bodyOf(seq));
    const loading = this.#router.bodies.load(
      this.#id,
      entries.filter((_, i) => !held[i]),
    );
    let next = 0;
    const merge = (loaded: Loaded): Loaded => held.map((body) => body ?? loaded[next++]);
    return loading instanceof Promise ? loading.then(merge) : merge(loading);
  }

  /** Runs work, and tells `onRead` if this community's archive is read meanwhile, which may take as long as its bucket likes. */
  async watchingArchive<Result>(work: () => Result | Promise<Result>, onRead: () => void): Promise<Result> {
    segmentReads.once(String(this.#id), onRead);
    try {
      return await work();
    } finally {
      segmentReads.off(String(this.#id), onRead);
    }
  }

  /** The ids behind a block of entries. */
  idsOf(entries: readonly IndexEntry[]): Promise<Ids> {
    return this.#router.read(({ readIds }) => readIds(this.#id, entries));
  }

  /** The events behind any number of entries, a page at a time, without those that are gone. */
  async *open(entries: readonly IndexEntry[]): AsyncGenerator<StoredEvent[]> {
    for (let start = 0; start < entries.length; ) {
      const page = pageOf(entries, start);
      start += page.length;
      const bodies = await this.bodies(page);
      yield page
        .map((entry, i) => bodies[i] && new StoredEvent(entry, bodies[i]))
        .filter((event) => event !== undefined);
    }
  }

  /** The first `limit` events numbered above `after` and up to `through`, in the order of their commits. */
  async readLog(after: number, through: number, limit: number): Promise<IndexEntry[]> {
    const rows = await this.#router.reads<EntryColumns[]>`
      select rank, card from stored
      where community = ${this.#id} and seq > ${after} and seq <= ${through} order by seq limit ${limit}`;
    return rows.map(IndexEntry.fromColumns);
  }

  /** The last `limit` events numbered above `after`, the latest commit first. */
  async readLogEnd(after: number, limit: number): Promise<IndexEntry[]> {
    const rows = await this.#router.reads<EntryColumns[]>`
      select rank, card from stored
      where community = ${this.#id} and seq > ${after} order by seq desc limit ${limit}`;
    return rows.map(IndexEntry.fromColumns);
  }

  /** The entries of those of these numbers that are still stored, in the same order. */
  indexEntriesOf(seqs: readonly number[]): Promise<IndexEntry[]> {
    return readIndexEntries(this.#router.reads, this.#id, seqs);
  }

  /** Whether this is the first use of the token with this signature. */
  async spendToken(sig: string, expiresAt: number): Promise<boolean> {
    const { count } = await this.#router.writes`
      insert into spent_tokens values (${this.#id}, decode(${sig}, 'hex'), to_timestamp(${expiresAt}))
      on conflict do nothing`;
    return count === 1;
  }
}
