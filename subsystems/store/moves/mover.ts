import { setTimeout as sleep } from 'node:timers/promises';
import type { Community } from '../../../schema/community.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { hasSqlState, isUnreachable, type Queries, type Sql } from '../../../schema/sql.ts';
import type { Table } from '../../../schema/tables.ts';
import { purgePiece } from '../erasure/sweep.ts';
import { discardIfStopped, finishMove, type Move, moveOn, stopLeaving } from '../shards/handover.ts';
import { TRUST_MS } from '../shards/router.ts';
import type { Shard } from '../shards/shard.ts';
import type { Shards } from '../shards/shards.ts';
import { journalledTables } from './journal.ts';
import { replicaOf, superseded } from './replica.ts';

/** Each is reported as it begins. Writes wait only during `pause` and `switch`. */
export const PHASES = ['begin', 'copy', 'compare', 'catch-up', 'pause', 'switch', 'hand-over', 'verify'] as const;
export type Phase = (typeof PHASES)[number];

export interface MoveProgress {
  phase(phase: Phase): void;
  copied(rows: number): void;
}

export interface Moved {
  readonly from: string;
  readonly to: string;
  /** From stopping its writers until it was up on the new shard. */
  readonly pausedMs: number;
}

/** Postgres itself ends a pause that has waited for writers, or then for the last round, longer than these. */
const LOCK_MS = 400;
const LAST_ROUND_MS = 1200;
const QUICK_ROUND_MS = 150;
const MOST_PAUSES = 20;
const REST_MS = 1000;

async function shardOf(shards: Shards, id: number): Promise<Shard> {
  const router = shards.router(id);
  if (!(await router.head())) throw new Failure(EXIT.failed, 'The community has been erased.');
  return router.shard;
}

/** Finishes the moves of this community that have switched. A shard that is away is left to the pods. */
async function finishEarlier(shards: Shards, id: number): Promise<void> {
  const [placed] = await shards.home.control<{ shard: number }[]>`select shard from placements where community = ${id}`;
  const shard = await shards.get(placed?.shard ?? 0);
  const move = await moveOn(shard, id);
  if (move?.phase === 'switched') await finishMove(shards, shard, move);
}

/** A move that began in an earlier timeline of either shard has to begin again. */
async function stopIfOutlived(from: Shard, to: Shard, id: number): Promise<void> {
  const move = await moveOn(from, id);
  if (move?.peer !== to.number) return;
  const outlived = await Promise.all(
    [from, to].map(
      ({ control }) => control`
        select from moves where community = ${id} and token = ${move.token} and timeline is distinct from current_timeline()`,
    ),
  );
  if (outlived.flat().length > 0) await stopLeaving(from, move);
}

/**
 * One attempt at a move, which takes it over from any earlier one. It goes through `PHASES` in order:
 *
 *   begin       The old shard starts to journal the community's changes, and the new one makes room.
 *   copy        One snapshot is copied whole.
 *   compare     The journal is replayed, and each table's digest is checked against the original.
 *   catch-up    Rounds of replay repeat until one is quick.
 *   pause       Writers wait for a last round. If that takes too long, they go on and the mover returns to catch-up.
 *   switch      One commit on the old shard ends the pause. From here on the move cannot be abandoned.
 *   hand-over   The community comes up on the new shard, and the directory is told.
 *   verify      It is found there alone.
 *
 * What each shard stores of this is in shards/handover.ts.
 */
class Mover {
  readonly #shards: Shards;
  readonly #community: Community;
  readonly #from: Shard;
  readonly #to: Shard;
  readonly #progress: MoveProgress;
  /** With no limit on a statement, since some read a whole community. */
  readonly #source: Sql;
  readonly #target: Sql;

  constructor(shards: Shards, community: Community, from: Shard, to: Shard, progress: MoveProgress) {
    this.#shards = shards;
    this.#community = community;
    this.#from = from;
    this.#to = to;
    this.#progress = progress;
    this.#source = from.monitor.openUnlimitedPool(2);
    this.#target = to.monitor.openUnlimitedPool(1);
  }

  async run(declared: readonly Table[]): Promise<Moved> {
    const { phase, copied } = this.#progress;
    const [source, target, community] = [this.#source, this.#target, this.#community];
    await this.#checkSchemas();
    const move = await this.#leave();
    phase('begin');
    await Promise.all([this.#outwaitWriters(), sleep(TRUST_MS), this.#prepare(move)]);
    // This commit also puts on disk whatever those writers did not wait for.
    await this.#touch(move);
    const tables = await journalledTables(source, declared);
    const replicate = replicaOf({ source, target, community, move, declared, tables, copied });
    phase('copy');
    await this.#forget(move, await replicate());
    phase('compare');
    await this.#forget(move, await replicate({ verify: true }));
    const pausedAt = await this.#switchOver(move, replicate);
    phase('hand-over');
    await shardOf(this.#shards, community.id);
    const pausedMs = Math.round(performance.now() - pausedAt);
    await finishMove(this.#shards, this.#from, move);
    phase('verify');
    await this.#verify();
    return { from: this.#from.name, to: this.#to.name, pausedMs };
  }

  async close(): Promise<void> {
    await Promise.all([this.#source, this.#target].map((sql) => sql.end({ timeout: 2 })));
  }

  async #checkSchemas(): Promise<void> {
    const [[ours], [theirs]] = await Promise.all(
      [this.#from, this.#to].map(
        ({ control }) => control`select string_agg(name, ' ' order by name) as names from migrations`,
      ),
    );
    if (ours.names === theirs.names) return;
    throw new Failure(EXIT.config, 'The two shards have different schemas. Run `meridian db migrate` for each.');
  }

  /** From here on the old shard journals the community's changes. */
  async #leave(): Promise<Move> {
    const { id, hosts } = this.#community;
    const sql = this.#from.control;
    const [, , [move]] = await sql.batch([
      sql`select claim(${id}, null)`,
      // The new shard does not know which epochs this one may have lost.
      sql`select raise_epoch(${id}) from heads where community = ${id} and epoch < current_timeline()`,
      sql<Move[]>`
        insert into moves as m (community, token, peer, phase) values (${id}, gen_random_uuid(), ${this.#to.number}, 'leaving')
        on conflict (community) do update set turn = m.turn + 1, touched = now() where m.peer = excluded.peer returning *`,
    ]);
    if (move) return move;
    const remedy = `Finish that move, or run: meridian community move ${hosts[0]} --abandon`;
    throw new Failure(EXIT.failed, `${hosts[0]} is on its way to another shard. ${remedy}`);
  }

  /** A transaction that wrote before the move began has journalled nothing, so the first snapshot must see its end. */
  async #outwaitWriters(): Promise<void> {
    const writers = async (): Promise<string[]> => {
      const rows = await this.#source<{ id: string }[]>`
        select distinct virtualtransaction as id from pg_locks join pg_class c on c.oid = relation
        where database = (select oid from pg_database where datname = current_database()) and mode = 'RowExclusiveLock'
          and relkind = 'r' and relnamespace = 'public'::regnamespace`;
      return rows.map(({ id }) => id);
    };
    for (const first = new Set(await writers()); (await writers()).some((id) => first.has(id)); ) await sleep(20);
  }

  /** Makes room on the new shard, where an earlier move may have left a copy, or takes over the copy that is there. */
  async #prepare({ token, turn }: Move): Promise<void> {
    const { id, salt, self, sealedKey } = this.#community;
    const sql = this.#target;
    const earlier = await moveOn(this.#to, id);
    if (earlier?.token === token) {
      await sql`update moves set turn = greatest(turn, ${turn}) where community = ${id}`;
      return;
    }
    if (earlier?.phase === 'arriving') await discardIfStopped(this.#shards, this.#to, earlier);
    if (earlier?.phase === 'switched') await finishMove(this.#shards, this.#to, earlier);
    while ((await sql`select from communities where id = ${id}`).length > 0) {
      await this.#touch({ token, turn });
      if (!(await purgePiece(sql, id))) await sleep(200);
    }
    await sql.batch([
      sql`
        insert into communities (id, state, erase_at, mode, salt, self, sealed_key) overriding system value
        values (${id}, 'deleted', 'epoch', 'members', ${salt}, ${self}, ${sealedKey})`,
      sql`insert into arrivals values (${id}, 'infinity')`,
      sql`delete from moves where community = ${id}`,
      sql`insert into moves (community, token, peer, phase, turn) values (${id}, ${token}, ${this.#from.number}, 'arriving', ${turn})`,
    ]);
  }

  async #touch({ token, turn }: Pick<Move, 'token' | 'turn'>, sql: Queries = this.#source): Promise<void> {
    const { count } = await sql`
      update moves set touched = now()
      where community = ${this.#community.id} and token = ${token} and turn = ${turn} and phase = 'leaving'
        and timeline = current_timeline()`;
    if (count === 0) throw superseded();
  }

  async #forget(move: Move, applied: string): Promise<void> {
    await this.#touch(move);
    await this.#source`
      delete from move_journal where community = ${move.community} and pg_visible_in_snapshot(xid, ${applied}::text::pg_snapshot)`;
  }

  /** Returns when the pause began that ended in the switch. */
  async #switchOver(move: Move, replicate: () => Promise<string>): Promise<number> {
    for (let attempt = 0; attempt < MOST_PAUSES; attempt++) {
      this.#progress.phase('catch-up');
      if ((await this.#catchUp(move, replicate)) < LAST_ROUND_MS) {
        const began = performance.now();
        if (await this.#pause(move, replicate)) return began;
      }
      await sleep(REST_MS);
    }
    throw new Failure(
      EXIT.tryLater,
      'The copy cannot get close enough for a short pause. Run this again at a quieter time.',
    );
  }

  /** Goes round until that is quick or gets no quicker, and returns how long it last took. */
  async #catchUp(move: Move, replicate: () => Promise<string>): Promise<number> {
    for (let before = Number.POSITIVE_INFINITY; ; ) {
      const began = performance.now();
      await this.#forget(move, await replicate());
      const took = performance.now() - began;
      if (took < QUICK_ROUND_MS || took > 0.9 * before) return took;
      before = took;
    }
  }

  /** The pause is one transaction, so it ends by itself if the mover dies or stalls. Says whether it switched. */
  async #pause(move: Move, replicate: () => Promise<string>): Promise<boolean> {
    const { id } = this.#community;
    let round: Promise<unknown> = Promise.resolve();
    try {
      await this.#source.begin(async (sql) => {
        await sql`
          select set_config('statement_timeout', ${String(LOCK_MS)}, true),
            set_config('idle_in_transaction_session_timeout', ${String(LAST_ROUND_MS)}, true)`;
        await this.#touch(move, sql);
        const [head] = await sql<{ seq: number; pause: string }[]>`
          select seq, pg_current_xact_id()::text as pause from heads
          where community = ${id} and (select pg_advisory_xact_lock(15, ${id}) is not null)
            and (select coalesce(erase_at > now(), true) from communities where id = ${id}) for update`;
        if (!head) throw new Failure(EXIT.failed, 'The community is being erased.');
        this.#progress.phase('pause');
        round = replicate().then(() => this.#target`select raise_ingest_seq(${head.seq})`);
        await round;
        this.#progress.phase('switch');
        await sql`select leave_shard(${id}, ${head.pause}::text::xid8)`;
      });
      return true;
    } catch (error) {
      await Promise.allSettled([round]);
      if (!isUnreachable(error) && !hasSqlState(error, /^(25P03|55P03|40P01)$/)) throw error;
      // Only the answer to the commit may have been lost.
      const after = await moveOn(this.#from, id);
      return after?.token === move.token && after.phase !== 'leaving';
    }
  }

  async #verify(): Promise<void> {
    const { id } = this.#community;
    const [old, now, [{ shard }]] = await Promise.all([
      this.#from.headOf(id),
      this.#to.headOf(id),
      this.#shards.home.control`select coalesce((select shard from placements where community = ${id}), 0) as shard`,
    ]);
    if (!old && now && shard === this.#to.number) return;
    throw new Failure(
      EXIT.failed,
      `The community was switched, but is not on ${this.#to.name} alone. See: meridian shard list`,
    );
  }
}

/** Moves a community that may be in use, or goes on with its move. */
export async function moveCommunity(
  shards: Shards,
  community: Community,
  to: Shard,
  declared: readonly Table[],
  progress: MoveProgress,
): Promise<Moved> {
  await finishEarlier(shards, community.id);
  const from = await shardOf(shards, community.id);
  if (from === to) return { from: from.name, to: to.name, pausedMs: 0 };
  await stopIfOutlived(from, to, community.id);
  const mover = new Mover(shards, community, from, to, progress);
  return mover.run(declared).finally(() => mover.close());
}

/** Ends a move that has not switched, and returns the shard on which the community stays. */
export async function abandonMove(shards: Shards, id: number): Promise<Shard> {
  const from = await shardOf(shards, id);
  const move = await moveOn(from, id);
  if (move && (await stopLeaving(from, move))) return from;
  const { name } = await shardOf(shards, id);
  throw new Failure(EXIT.failed, `No move is under way that could be abandoned. The community is on ${name}.`);
}
