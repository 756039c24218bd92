import type { SegmentReader } from '../../../schema/archive.ts';
import { Batcher } from '../../../schema/batcher.ts';
import type { Head } from '../../../schema/community.ts';
import { type Connection, type DatabaseMonitor, OUTAGES, POOL_SIZES, type Unseal } from '../../../schema/database.ts';
import { connectionError, isFencedOff, isStaleEpoch, plainArray, type Sql } from '../../../schema/sql.ts';
import type { TableSet } from '../../../schema/tables.ts';
import { Cursors } from '../consumers/cursors.ts';
import { Archives } from '../read/archived.ts';
import { Bodies } from '../read/bodies.ts';
import type { BodyCache } from '../read/body-cache.ts';
import { idReader } from '../read/ids.ts';
import { Scanner } from '../read/scanner.ts';
import { GroupCommit } from '../write/group-commit.ts';

export interface ShardName {
  readonly number: number;
  readonly name: string;
}

/** What all shards share. */
export interface Shared {
  connect(connection: Connection): DatabaseMonitor;
  readonly unseal: Unseal;
  readonly tableSets: readonly TableSet[];
  readonly segments?: SegmentReader;
  readonly bodies: BodyCache;
}

/** The head of a community that lives on a shard, and whether a move away from there has begun. */
export interface CommunityHead extends Head {
  readonly moving: boolean;
}

/**
 * One database. Reads, writes, searches and checks of access have their own connections, so none waits for another.
 * What is here concerns all its communities at once. One community's data is reached through `Store.of`.
 */
export class Shard implements ShardName {
  readonly number: number;
  readonly name: string;
  readonly monitor: DatabaseMonitor;
  readonly control: Sql;
  readonly reads: Sql;
  readonly writes: Sql;
  readonly commits: GroupCommit;
  readonly searches: Sql;
  readonly bodies: Bodies;
  readonly scanner: Scanner;
  readonly readIds: ReturnType<typeof idReader>;
  readonly cursors: Cursors;
  /** For the job queue and the features' tables. */
  readonly tables: Sql;
  /** The communities whose heads are read with their leases. Each takes a lock, so they are few. */
  readonly leased = new Set<number>();
  readonly #heads = new Batcher((ids: number[]) => this.#readHeads(ids), { concurrency: 2, maxWeight: 20_000 });

  constructor({ number, name }: ShardName, connection: Connection, { connect, bodies, segments }: Shared) {
    this.number = number;
    this.name = name;
    this.monitor = connect(connection);
    this.control = this.monitor.openPool(POOL_SIZES.control);
    this.reads = this.monitor.openPool(POOL_SIZES.reads);
    this.writes = this.monitor.openPool(POOL_SIZES.writes);
    this.commits = new GroupCommit(this.writes);
    this.searches = this.monitor.openPool(POOL_SIZES.searches);
    this.readIds = idReader(this.reads);
    const archived = new Archives(this.reads, segments);
    this.bodies = new Bodies(this.reads, archived, bodies);
    this.scanner = new Scanner(this.reads, this.bodies, archived);
    this.cursors = new Cursors(this.control, this.monitor.openPool(POOL_SIZES.cursors), archived);
    this.tables = this.monitor.openPool(POOL_SIZES.tables);
  }

  get connection(): Connection {
    return this.monitor.connection;
  }

  /** Read in a statement that begins after the call. A community that does not live here has none. */
  async headOf(id: number): Promise<CommunityHead | undefined> {
    return this.#heads.add(id);
  }

  /** Makes sure that no number or epoch up to `used` is given out again. */
  async beginTimeline(used: number): Promise<void> {
    await this.control`select begin_timeline(${used})`;
  }

  /** Rejects if it does not answer, or takes no writes. */
  async ping(): Promise<void> {
    if (this.monitor.outage) throw connectionError(OUTAGES[this.monitor.outage]);
    await this.control`select from heads limit 0`;
  }

  /** Communities whose relay-signed state is due, or will be once an epoch that has run out is ended. */
  async withDuePublications(): Promise<number[]> {
    const rows = await this.control<{ id: number }[]>`
      select id from communities where state = 'active' and id in (
        select community from publications where wanted > done and not_before <= now()
        union select community from heads where ends <= now())
      limit 100`;
    return rows.map(({ id }) => id);
  }

  close(): Promise<void> {
    return this.monitor.close();
  }

  async #readHeads(ids: number[]): Promise<(CommunityHead | Promise<CommunityHead | undefined> | undefined)[]> {
    const distinct = [...new Set(ids)];
    try {
      const rows = await this.control<(CommunityHead & { community: number })[]>`
        select community, seq, epoch, case when m.community is null then leased_to end as "leasedTo",
          m.community is not null as moving, (select current_timeline()) as timeline
        from read_heads(${plainArray(distinct)}, ${plainArray(distinct.filter((id) => this.leased.has(id)))}) h
        left join moves m using (community)`;
      const found = new Map(rows.map((row) => [row.community, row]));
      return ids.map((id) => found.get(id));
    } catch (error) {
      // Ending an epoch is a write, which a move may refuse. The other communities must not fail with that one.
      if (distinct.length === 1 || !(isFencedOff(error) || isStaleEpoch(error))) throw error;
      return ids.map(async (id) => (await this.#readHeads([id]))[0]);
    }
  }
}
