import postgres from 'postgres';
import type { AcceptedEvent, Commit } from '../../../schema/accepted-event.ts';
import { Batcher } from '../../../schema/batcher.ts';
import { isUnreachable, type Sql } from '../../../schema/sql.ts';
import { commitOf, plan, send } from './commit.ts';
import { EventRows, type Put, putEvents, splitPut, type Target, type Written } from './event-rows.ts';

/** One is sent while the other runs. */
const GROUPS = 2;
const GROUP_BYTES = 512 * 1024;
/** A larger batch gains little from sharing, and would keep the others waiting. */
const MEMBER_BYTES = GROUP_BYTES / 4;

interface Member {
  readonly rows: EventRows;
  readonly lease: string | undefined;
}

/** Names the read leases whose holder makes this transaction, which then need not wait for them. */
function holding(sql: Sql, leases: readonly (string | undefined)[]): postgres.PendingQuery<Written[]>[] {
  const names = leases.filter((name) => name !== undefined).join(' ');
  return names ? [sql`select 1 where set_config('meridian.lease', ${names}, true) is null`] : [];
}

/**
 * A shard's commits of events. While it is busy, small ones of different communities share one statement and one flush.
 * A shared statement waits for no lock and fails nobody: whom it passes over, or all if Postgres refuses it, commit alone.
 */
export class GroupCommit {
  readonly #sql: Sql;
  /** How many commits each community has under way. */
  readonly #running = new Map<number, number>();
  readonly #groups = new Batcher((members: Member[]) => this.#together(members), {
    concurrency: GROUPS,
    maxWeight: GROUP_BYTES,
    weigh: ({ rows }) => rows.bytes,
  });

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /**
   * Stores the events, durably once this resolves. Postgres arbitrates replacement and deletion under the community's lock.
   * `lease` names the community's read lease, if this process has one.
   */
  async commit(
    target: Target,
    events: readonly AcceptedEvent[],
    lease?: string,
    turn?: Promise<unknown>,
  ): Promise<Commit> {
    const { community, epoch, imported } = target;
    const steps = plan(this.#sql, target, events);
    const own = this.#running.get(community) ?? 0;
    const [rows] = steps;
    const mayShare = this.#running.size > 0 && own === 0 && epoch !== null && !imported && !turn && steps.length === 1;
    this.#running.set(community, own + 1);
    try {
      if (mayShare && rows instanceof EventRows && rows.bytes <= MEMBER_BYTES) {
        const written = await this.#groups.add({ rows, lease });
        if (written) return commitOf(events, [written]);
      }
      return commitOf(events, await send(this.#sql, [...holding(this.#sql, [lease]), ...steps], turn));
    } finally {
      const left = (this.#running.get(community) ?? 1) - 1;
      if (left > 0) this.#running.set(community, left);
      else this.#running.delete(community);
    }
  }

  async #together(members: Member[]): Promise<(Written | undefined)[]> {
    const sql = this.#sql;
    const parts = members.map(({ rows }) => rows);
    const leases = members.map(({ lease }) => lease);
    try {
      const results = await sql.batch([...holding(sql, leases), putEvents(sql, parts, true)]);
      return splitPut(results[results.length - 1][0] as Put, parts);
    } catch (error) {
      // Only a refusal says that nothing was committed.
      if (!(error instanceof postgres.PostgresError) || isUnreachable(error)) throw error;
      return members.map(() => undefined);
    }
  }
}
