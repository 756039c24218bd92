import { getHeapStatistics } from 'node:v8';
import type { Community } from '../../schema/community.ts';
import type { Connection } from '../../schema/database.ts';
import { CommunityStore } from './community-store.ts';
import { Directory } from './directory.ts';
import { PodRegistration } from './pod-registration.ts';
import { BodyCache } from './read/cache/body-cache.ts';
import { IndexCache } from './read/cache/index-cache.ts';
import type { ShardRouter } from './shards/router.ts';
import { Shard, type Shared } from './shards/shard.ts';
import { Shards } from './shards/shards.ts';

export { type IndexEntry, lowestSortKey, sortKeysOf } from '../../schema/index-entry.ts';
export { isDataError, isFencedOff, isStaleEpoch, isUnreachable } from '../../schema/sql.ts';
export type { CommunityStore } from './community-store.ts';
export { type ConsumerLease, Cursors, type Due, isFenced } from './consumers/cursors.ts';
export { IncomingCommunity, isRestoring, readStanding } from './copy/incoming.ts';
export { inSnapshot, readRows } from './copy/reader.ts';
export { reseal, resealShards } from './copy/reseal.ts';
export { BadRows, countRows } from './copy/rows.ts';
export { TABLES, type Table } from './copy/tables.ts';
export { RowWriter } from './copy/writer.ts';
export type { CommunityChange, Directory, NewCommunityId } from './directory.ts';
export { GrantHistory } from './grant-history.ts';
export {
  type BlockingTransaction,
  countPods,
  readClockMs,
  readDurability,
  readHolders,
  readNumbers,
  sampleObjects,
} from './health.ts';
export { abandonMove, moveCommunity, PHASES, type Phase } from './moves/mover.ts';
export { ROSTER_BEAT_MS } from './pod-registration.ts';
export { selectCommunities } from './read/access.ts';
export { pageOf } from './read/bodies.ts';
export { UNSEEN_MS } from './read/cache/index-cache.ts';
export type { Block } from './read/cursor.ts';
export { StoredEvent } from './read/stored-event.ts';
export type { Listed, Publication } from './read/workspace.ts';
export { addShard } from './shards/add.ts';
export { mergeProgress } from './shards/progress.ts';
export type { ShardRouter } from './shards/router.ts';
export type { Shard } from './shards/shard.ts';
export { leavingHosts, usageOf } from './shards/usage.ts';
export type { AcceptedEvent, Commit, Outcome } from './write/accepted-event.ts';

const INDEX_SHARE = 1 / 4;

/**
 * A deployment's databases. It is itself shard 0, whose pools are right for what belongs to no community. Reach a
 * community through `of` or `place`, which follow it when it moves, and all communities through `shards`.
 */
export class Store extends Shard {
  readonly shards: Shards;
  readonly directory: Directory;
  readonly indexCache: IndexCache;

  constructor(connection: Connection, cacheBytes: number, given: Omit<Shared, 'bodies' | 'indexes'>) {
    // Part of an index is on the heap.
    const indexes = new IndexCache(Math.min(cacheBytes, getHeapStatistics().heap_size_limit) * INDEX_SHARE);
    const shared = { ...given, bodies: new BodyCache(cacheBytes * (1 - INDEX_SHARE)), indexes };
    super({ number: 0, name: 'main' }, connection, shared);
    this.indexCache = indexes;
    this.shards = new Shards(this, shared);
    this.directory = new Directory(this.shards);
  }

  of(community: Pick<Community, 'id' | 'salt'>): CommunityStore {
    return new CommunityStore(this.router(community.id), community);
  }

  /** A community's connections, for the tables that a subsystem keeps. */
  router(id: number): ShardRouter {
    return this.shards.router(id);
  }

  /** @deprecated Use `router`. */
  place(id: number): ShardRouter {
    return this.router(id);
  }

  /** The id that all its shards share. */
  async deployment(): Promise<string> {
    const [{ deployment }] = await this.control<{ deployment: string }[]>`select deployment from shard_identity`;
    return deployment;
  }

  roster(clustered: boolean): PodRegistration {
    return new PodRegistration(this.control, clustered);
  }

  override async close(): Promise<void> {
    await Promise.all([super.close(), ...this.shards.others.map((shard) => shard.close())]);
  }
}
