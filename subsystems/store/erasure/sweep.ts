import type { BlobOwner } from '../../../schema/blobs.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';

const PIECE = 500;

async function eraseExpired(sql: Sql): Promise<boolean> {
  const groups = await sql<{ community: number; ids: string[] }[]>`
    select community, array_agg(id::text) as ids
    from (select community, id from stored where expires_at <= floor(extract(epoch from now()))::bigint
          and community not in (select community from absent) order by expires_at limit ${PIECE}) due
    group by community`;
  for (const { community, ids } of groups) {
    await sql.batch([
      sql`select claim(${community}, null)`,
      sql`select erase_events(${community}, piece_of(${plainArray(ids)}), 'expired')`,
    ]);
  }
  return groups.length > 0;
}

/** Picks up the erasures whose pod died before it had finished them. */
async function eraseRequested(sql: Sql): Promise<boolean> {
  const [job] = await sql`
    select erase_piece(community, ${PIECE})
    from (select community from erasures where community not in (select community from absent) limit 1) due`;
  return job !== undefined;
}

/** Deletes a piece of the rows of events that were too large to delete when they were removed, and says whether there was one. */
export async function deleteDetached(sql: Sql): Promise<boolean> {
  const [{ more }] = await sql<{ more: boolean }[]>`select delete_detached(null) as more`;
  return more;
}

/** Says whether more of the community is left. */
export async function purgePiece(sql: Sql, community: number): Promise<boolean> {
  const [{ more }] = await sql<{ more: boolean }[]>`
    select case when delete_detached(${community}) then true else purge_community(${community}, ${PIECE}) end as more`;
  return more;
}

type Purge = (community: number) => Promise<boolean>;

async function purgeDeleted(sql: Sql, purge: Purge): Promise<boolean> {
  const [due] = await sql<{ id: number }[]>`
    select id from communities
    where erase_at <= now() and id not in (select community from arrivals where until > now()) limit 1`;
  return due !== undefined && purge(due.id);
}

async function forgetSpentTokens(sql: Sql): Promise<boolean> {
  const { count } = await sql`
    delete from spent_tokens where ctid = any (array(
      select ctid from spent_tokens where expires_at < now() and community not in (select community from absent)
      order by expires_at limit ${PIECE}))`;
  return count > 0;
}

/** Does one short piece of each kind of erasing that is due, and says whether there was any. Safe on every pod at once. */
export async function sweep(sql: Sql, purge: Purge): Promise<boolean> {
  let worked = false;
  for (const step of [eraseExpired, eraseRequested, purgeDeleted, forgetSpentTokens]) {
    worked = (await step(sql, purge)) || worked;
  }
  return worked;
}

/** Hands `purge` one purged community whose objects are due to go, and says whether there was one. */
export async function sweepPurged(sql: Sql, purge: (community: BlobOwner) => Promise<void>): Promise<boolean> {
  // Moving `due` keeps other pods off it, and brings it round again if this one fails.
  const [job] = await sql<(BlobOwner & { swept: boolean })[]>`
    update purged_communities set due = now() + interval '10 minutes'
    where id = (select id from purged_communities where due <= now() limit 1 for update skip locked)
    returning id, self, swept`;
  if (!job) return false;
  await purge(job);
  if (job.swept) await sql`delete from purged_communities where id = ${job.id}`;
  else await sql`update purged_communities set swept = true, due = now() + interval '1 hour' where id = ${job.id}`;
  return true;
}
