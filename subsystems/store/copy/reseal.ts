import type { Community } from '../../../schema/community.ts';
import { PURPOSES } from '../../../schema/sealed.ts';
import type { Sql } from '../../../schema/sql.ts';
import type { Table } from '../../../schema/tables.ts';
import { readStored } from './reader.ts';
import { decodeRows } from './rows.ts';
import { rowsOf } from './tables.ts';

/** A sealed value's replacement, or nothing to leave it. */
type Replace = (sealed: Uint8Array, purpose: string) => Buffer | undefined;

/**
 * Offers each of a community's sealed values to `replace`. One that changes meanwhile stays. It uses two connections,
 * and fails as a stale epoch does if the community is no longer on this shard.
 */
export async function reseal(
  sql: Sql,
  community: Pick<Community, 'id' | 'self' | 'sealedKey'>,
  replace: Replace,
  tables: readonly Table[],
): Promise<void> {
  const { id, self, sealedKey } = community;
  for (const table of tables) {
    const { name, columns, sealed } = table;
    if (!sealed) continue;
    for await (const piece of readStored(sql, table, id)) {
      const changes = decodeRows(piece, columns).flatMap((row) => {
        const before = row.get(sealed.column);
        const after = before && replace(before, sealed.purpose(row, community));
        return before && after ? { before: before.toString('hex'), after: after.toString('hex') } : [];
      });
      if (changes.length === 0) continue;
      await sql.unsafe(
        `update ${name} set ${sealed.column} = decode(c.after, 'hex')
        from json_to_recordset($1::text::json) c(before text, after text)
        where ${rowsOf(table, id)} and ${sealed.column} = decode(c.before, 'hex')`,
        [JSON.stringify(changes)],
      );
    }
  }
  const key = replace(sealedKey, self);
  if (!key) return;
  await sql.begin(async (sql) => {
    await sql`select claim(${id}, null)`;
    await sql`update communities set sealed_key = ${key} where id = ${id}`;
    // A pod's view holds the sealed key.
    await sql`select record_act(${id}, 'secret_rotated', '{}'), raise_epoch(${id})`;
  });
}

/** The same for the addresses in the directory. */
export async function resealShards(sql: Sql, replace: Replace): Promise<void> {
  for (const { name, url } of await sql<{ name: string; url: Buffer }[]>`select name, sealed_url as url from shards`) {
    const sealed = replace(url, PURPOSES.shardUrl(name));
    if (sealed) await sql`update shards set sealed_url = ${sealed} where name = ${name}`;
  }
}

/** Whether this session now holds the deployment's lock on rotating the secret. */
export async function lockRotation(session: Sql): Promise<boolean> {
  const [{ free }] = await session`select pg_try_advisory_lock(hashtextextended('meridian secret', 0)) as free`;
  return free;
}
