import type { Community } from '../../schema/community.ts';
import type { Connection } from '../../schema/database.ts';
import { CommunityStore } from './community-store.ts';
import { Directory } from './directory.ts';
import { BodyCache } from './read/body-cache.ts';
import type { ShardRouter } from './shards/router.ts';
import { Shard, type Shared } from './shards/shard.ts';
import { Shards } from './shards/shards.ts';

export type { AcceptedEvent, Commit, Outcome } from '../../schema/accepted-event.ts';
export { type IndexEntry, lowestSortKey, sortKeysOf } from '../../schema/index-entry.ts';
export { isDataError, isFencedOff, isStaleEpoch, isUnreachable } from '../../schema/sql.ts';
export type { CommunityStore } from './community-store.ts';
export { type ConsumerLease, Cursors, type Due, isFenced } from './consumers/cursors.ts';
export { IncomingCommunity, isRestoring, readCommunityRow } from './copy/incoming.ts';
export { inSnapshot, readRows } from './copy/reader.ts';
export { lockRotation, reseal, resealShards } from './copy/reseal.ts';
export { BadRows, countRows } from './copy/rows.ts';
export { sampleObjects, storeTables } from './copy/tables.ts';
export { RowWriter } from './copy/writer.ts';
export type { CommunityChange, Directory, NewCommunityId } from './directory.ts';
export { deleteDetached, sweepPurged } from './erasure/sweep.ts';
export { GrantHistory } from './grant-history.ts';

export { MemoryBodies, MemoryIndex } from './memory/memory-index.ts';
export { abandonMove, moveCommunity, PHASES, type Phase } from './moves/mover.ts';
export { countPods, POD_BEAT_MS, PodRegistration } from './pod-registration.ts';
export { selectCommunities } from './read/access.ts';
export { pageOf } from './read/bodies.ts';
export type { Block } from './read/cursor.ts';
export type { LogSpan } from './read/pages.ts';
export { StoredEvent } from './read/stored-event.ts';
export type { Listed, Publication } from './read/workspace.ts';
export { LEASE_MS } from './read-lease.ts';
export { addShard } from './shards/add.ts';
export { mergeProgress } from './shards/progress.ts';
export type { ShardRouter } from './shards/router.ts';
export type { Shard } from './shards/shard.ts';
export { leavingHosts, usageOf } from './shards/usage.ts';
export { recordAct } from './write/change.ts';

/** Of the cache, this share holds the bodies that Postgres and the archive have given. */
const BODY_SHARE = 1 / 16;

/**
 * A deployment's databases. It is itself shard 0, whose pools are right for what belongs to no community. Reach a
 * community through `of` or `router`, which follow it when it moves, and all communities through `shards`.
 */
export class Store extends Shard {
  readonly shards: Shards;
  readonly directory: Directory;
  /** What is left of the cache for indexes in memory. */
  readonly indexBytes: number;

  constructor(connection: Connection, cacheBytes: number, given: Omit<Shared, 'bodies'>) {
    const shared = { ...given, bodies: new BodyCache(cacheBytes * BODY_SHARE) };
    super({ number: 0, name: 'main' }, connection, shared);
    this.indexBytes = cacheBytes * (1 - BODY_SHARE);
    this.shards = new Shards(this, shared);
    this.directory = new Directory(this.shards);
  }

  of(community: Pick<Community, 'id' | 'salt'>): CommunityStore {
    return new CommunityStore(this.router(community.id), community, this.shards.shared.tableSets);
  }

  /** A community's connections, for the tables that a subsystem keeps. */
  router(id: number): ShardRouter {
    return this.shards.router(id);
  }

  /** The id that all its shards share. */
  async deployment(): Promise<string> {
    const [{ deployment }] = await this.control<{ deployment: string }[]>`select deployment from shard_identity`;
    return deployment;
  }

  override async close(): Promise<void> {
    await Promise.all([super.close(), ...this.shards.others.map((shard) => shard.close())]);
  }
}
