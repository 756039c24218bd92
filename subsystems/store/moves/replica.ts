import type { BlobOwner } from '../../../schema/blobs.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Sql, Transaction } from '../../../schema/sql.ts';
import type { Table } from '../../../schema/tables.ts';
import { inSnapshot, readStored } from '../copy/reader.ts';
import { rowsOf } from '../copy/tables.ts';
import { RowWriter } from '../copy/writer.ts';
import type { Move } from '../shards/handover.ts';
import { type Journalled, replay } from './journal.ts';

export const superseded = (): Failure =>
  new Failure(EXIT.failed, 'The move was abandoned, another command has taken it over, or a shard has restarted.');

interface ReplicaContext {
  readonly source: Sql;
  readonly target: Sql;
  readonly community: BlobOwner;
  readonly move: Move;
  readonly declared: readonly Table[];
  readonly tables: readonly Journalled[];
  copied(rows: number): void;
}

/**
 * A community's copy on its new shard. Each round brings it to one snapshot of the old shard: first the journalled
 * tables in one transaction, and then the log in pieces. A round that is cut short is made good by the next.
 */
export function replicaOf({ source, target, community, move, declared, tables, copied }: ReplicaContext) {
  const logs = declared.filter(({ name, log }) => log && !tables.some((table) => table.name === name));
  // Both shards have the same secret.
  const writer = new RowWriter({ community, seal: (sealed) => sealed });

  async function copyWhole(snapshot: Transaction, sql: Transaction, table: Table): Promise<void> {
    for await (const piece of readStored(snapshot, table, community.id)) copied(await writer.write(sql, table, piece));
  }

  async function endsOfLogs(sql: Transaction): Promise<number[]> {
    const ends = logs.map(
      ({ name, log }) => `coalesce((select ${log} from ${name} where community = $1 order by 1 desc limit 1), 0)`,
    );
    const [row] = await sql.unsafe(`select ${ends.join()}`, [community.id]).values();
    return row;
  }

  async function compare(snapshot: Transaction): Promise<void> {
    await inSnapshot(target, async (copy) => {
      await Promise.all([snapshot, copy].map((sql) => sql`set local timezone = 'UTC'`));
      for (const table of [...tables, ...logs]) {
        const digest = `
          select count(*) || ' ' || coalesce(sum(hashtextextended(t::text, 0)), 0) as digest
          from ${table.name} t where ${rowsOf(table, community.id)}`;
        const [[ours], [theirs]] = await Promise.all([snapshot.unsafe(digest), copy.unsafe(digest)]);
        if (ours.digest === theirs.digest) continue;
        throw new Failure(
          EXIT.failed,
          `The copy of ${table.name} differs from its original. Abandon the move and begin again.`,
        );
      }
    });
  }

  /** One transaction on the new shard, if the move is still this mover's. */
  function step<T>(work: (sql: Transaction, applied: string | null) => Promise<T>): Promise<T> {
    return target.begin(async (sql) => {
      const [, [mine]] = await Promise.all([
        // The tables' statistics know nothing of this community yet.
        sql`
          select set_config('meridian.mover', 'on', true), set_config('idle_in_transaction_session_timeout', '1min', true),
            set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true),
            set_config('enable_mergejoin', 'off', true)`,
        sql<{ applied: string | null }[]>`
          select applied::text from moves
          where community = ${move.community} and token = ${move.token} and turn = ${move.turn} and phase = 'arriving'
            and timeline = current_timeline() for update`,
      ]);
      if (!mine) throw superseded();
      return work(sql, mine.applied);
    }) as Promise<T>;
  }

  // A round returns the snapshot that the copy now shows. With `verify`, it fails unless every table is the same in both.
  return ({ verify } = { verify: false }): Promise<string> => {
    const { id } = community;
    return inSnapshot(source, async (snapshot) => {
      const [{ moment }] = await snapshot<{ moment: string }[]>`select pg_current_snapshot()::text as moment`;
      const reached = await step(async (sql, applied) => {
        if (applied) copied(await replay(snapshot, sql, tables, id, applied));
        else for (const table of tables) await copyWhole(snapshot, sql, table);
        await sql`update moves set applied = ${moment}::text::pg_snapshot where community = ${id}`;
        return endsOfLogs(sql);
      });
      const ends = await endsOfLogs(snapshot);
      for (const [i, table] of logs.entries()) {
        if (ends[i] <= reached[i]) continue;
        for await (const piece of readStored(snapshot, table, id, { after: reached[i], through: ends[i] })) {
          copied(await step((sql) => writer.write(sql, table, piece)));
        }
      }
      if (verify) await compare(snapshot);
      return moment;
    });
  };
}
