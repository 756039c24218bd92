import type { BlobOwner } from '../../../schema/blobs.ts';
import type { Community, Head } from '../../../schema/community.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Queries, Sql, Transaction } from '../../../schema/sql.ts';
import type { Table } from '../../../schema/tables.ts';
import { purgePiece } from '../erasure/sweep.ts';
import { putHosts } from '../shards/routes.ts';
import { BadRows } from './rows.ts';

/** A community's own row and its head, as JSON can hold them. Times are Postgres's text. */
export interface CommunityRow extends Omit<Head, 'timeline'>, Pick<Community, 'mode' | 'settings'> {
  readonly createdAt: string;
  readonly began: string;
  readonly ends: string;
}

/** What a copier that died has left is purged after this long. */
const LEASE_SECONDS = 60;
const RENEW_MS = 10_000;

export async function isRestoring(sql: Queries): Promise<boolean> {
  const restores =
    await sql`select from arrivals where until > now() and community not in (select community from moves)`;
  return restores.length > 0;
}

/** Fails once the community is due to be purged, or has left this shard. */
export async function readCommunityRow(sql: Queries, community: number): Promise<CommunityRow> {
  const [row] = await sql<CommunityRow[]>`
    select mode, settings, to_json(created_at) as "createdAt", seq, epoch, to_json(began) as began, to_json(ends) as ends
    from communities join heads on community = id
    where id = ${community} and coalesce(erase_at > now(), true)`;
  if (row) return row;
  const moves = await sql`select from moves where community = ${community} and phase <> 'leaving'`;
  if (moves.length > 0) throw new Failure(EXIT.tryLater, 'The community has moved to another shard. Try again.');
  throw new Failure(EXIT.failed, 'The community is being erased.');
}

/** A community that is being copied in. Nothing serves, lists or consumes it until `finish`. */
export class IncomingCommunity {
  readonly community: BlobOwner;
  readonly #sql: Sql;
  readonly #timer: NodeJS.Timeout;

  private constructor(sql: Sql, community: BlobOwner) {
    this.#sql = sql;
    this.community = community;
    // A renewal that fails too often shows in the next step.
    this.#timer = setInterval(() => this.#renew(sql).catch(() => {}), RENEW_MS).unref();
  }

  /** `id` and the shard come from `Directory.allot`. */
  static async begin(
    sql: Sql,
    { id, salt, self, sealedKey }: Pick<Community, 'id' | 'salt' | 'self' | 'sealedKey'>,
  ): Promise<IncomingCommunity> {
    await sql`
      with made as (
        insert into communities (id, state, erase_at, mode, salt, self, sealed_key) overriding system value
        values (${id}, 'deleted', 'epoch', 'members', ${salt}, ${self}, ${sealedKey}) returning id
      ), headed as (insert into heads (community) select id from made)
      insert into arrivals select id, now() + make_interval(secs => ${LEASE_SECONDS}) from made`;
    return new IncomingCommunity(sql, { id, self });
  }

  /** One short transaction. It fails if the purge has taken the copy. */
  step<Result>(work: (sql: Transaction) => Promise<Result>): Promise<Result> {
    return this.#sql.begin(async (sql) => {
      const result = await work(sql);
      await this.#renew(sql);
      return result;
    }) as Promise<Result>;
  }

  /** Brings the community up in one transaction, which logs that it was restored from a backup of `takenAt`. */
  async finish(row: CommunityRow, hosts: readonly string[], takenAt: string, tables: readonly Table[]): Promise<void> {
    const { id } = this.community;
    const { mode, settings, createdAt, seq, epoch, began, ends } = row;
    await this.#sql`select raise_ingest_seq(${seq})`;
    // The original went on after the backup, and apps hold the numbers that it gave out.
    await this.#sql`select begin_timeline(greatest(current_timeline(), ${seq}, ${epoch}))`;
    await this.step(async (sql) => {
      for (const { name, log } of tables.filter((table) => table.log)) {
        const beyond = await sql.unsafe(`select from ${name} where community = $1 and ${log} > $2 limit 1`, [id, seq]);
        if (beyond.length > 0) throw new BadRows(`${name} goes beyond the end of the log`);
      }
    });
    await this.#sql.begin(async (sql) => {
      await sql`
        update heads set seq = ${seq}, epoch = ${epoch}, began = ${began}::text::timestamptz, ends = ${ends}::text::timestamptz
        where community = ${id}`;
      await this.#renew(sql);
      await sql`delete from arrivals where community = ${id}`;
      await sql`
        update communities set state = 'active', erase_at = null, mode = ${mode}, settings = ${sql.json({ ...settings })},
          created_at = ${createdAt}::text::timestamptz
        where id = ${id}`;
      await putHosts(sql, id, hosts);
      await sql`select claim(${id}, null)`;
      const detail = sql.json({ hosts: [...hosts], state: 'active', takenAt });
      await sql`select record_act(${id}, 'community_restored', ${detail})`;
    });
    clearInterval(this.#timer);
  }

  /** Leaves the copy to be purged, and says whether it did: one that was finished stays. */
  async giveUp(): Promise<boolean> {
    clearInterval(this.#timer);
    const { count } = await this.#sql`delete from arrivals where community = ${this.community.id}`;
    return count > 0;
  }

  /** After `giveUp`, does now what a relay would get to. */
  async purge(): Promise<void> {
    while (await purgePiece(this.#sql, this.community.id));
  }

  async #renew(sql: Queries): Promise<void> {
    const { count } = await sql`
      update arrivals set until = clock_timestamp() + make_interval(secs => ${LEASE_SECONDS})
      where community = ${this.community.id}`;
    if (count === 0)
      throw new Failure(EXIT.tryLater, 'The copy stood still for too long and was cleared away. Try again.');
  }
}
