// After a failover or a restore, a shard may have forgotten moves, and shard 0 the communities that were made elsewhere.
import type postgres from 'postgres';
import type { Sql, Transaction } from '../../../schema/sql.ts';
import { finishMove, type Move } from './handover.ts';
import type { Shard } from './shard.ts';
import type { Shards } from './shards.ts';

interface Resident {
  readonly id: number;
  readonly salt: string;
  /** The number of the act with which it last came up on a shard, or 0. */
  readonly moved: number;
  readonly hosts: string[];
}

function residents(sql: Sql | Transaction, only: number | null = null): postgres.PendingQuery<Resident[]> {
  return sql`
    select id, salt, array(select host from hosts where community = id) as hosts, coalesce((
      select max(seq) from acts where community = id and action like 'community\\_%' and action = 'community_moved'), 0) as moved
    from communities join heads on community = id
    where id = coalesce(${only}, id) and coalesce(erase_at > now(), true)`;
}

/** Makes the switch again, if this shard's copy is from before the move that took the community to `other`. */
async function leaveAgain(shards: Shards, shard: Shard, other: Shard, { id, salt, moved }: Resident): Promise<void> {
  const move = await shard.control.begin(async (sql) => {
    await sql`select from heads where community = ${id} and (select pg_advisory_xact_lock(15, ${id}) is not null) for update`;
    const [here] = await residents(sql, id);
    if (here?.salt !== salt || here.moved >= moved) return undefined;
    await sql`delete from moves where community = ${id}`;
    const [made] = await sql<Move[]>`
      insert into moves (community, token, peer, phase) values (${id}, gen_random_uuid(), ${other.number}, 'leaving')
      returning *`;
    await sql`select leave_shard(${id}, pg_current_xact_id())`;
    return made;
  });
  if (move) await finishMove(shards, shard, move);
}

/** Lists another shard's communities in the directory again, and gives none of their numbers to a new one. */
async function relist({ control: sql }: Shard, other: Shard, theirs: readonly Resident[]): Promise<void> {
  await sql`
    with theirs as (
      select * from json_to_recordset(${JSON.stringify(theirs)}::text::json) t(id integer, hosts text[])
      where id not in (select community from heads)
    ), placed as (
      insert into placements select id, ${other.number} from theirs on conflict do nothing
    ), routed as (
      insert into routes select unnest(hosts), id, now() from theirs on conflict do nothing
    )
    select nextval('communities_id_seq')
    from generate_series(1, (select max(id) from theirs) - coalesce(pg_sequence_last_value('communities_id_seq'), 0))`;
}

/** Once in each of a shard's timelines, compares it with the other shards. It fails while one of them is away. */
export async function reconcile(shards: Shards, shard: Shard): Promise<void> {
  const sql = shard.control;
  const [, [due]] = await sql.batch([
    sql`select current_timeline()`,
    sql<{ first: number }[]>`select first from timeline where not reconciled`,
  ]);
  if (!due) return;
  const against = async (other: Shard): Promise<void> => {
    // Theirs first: a community that moves here meanwhile then has the later act here.
    const theirs = await residents(other.control);
    const ours = new Set((await residents(sql)).map(({ id }) => id));
    for (const resident of theirs) if (ours.has(resident.id)) await leaveAgain(shards, shard, other, resident);
    if (shard === shards.home) await relist(shard, other, theirs);
  };
  await Promise.all(shards.all.filter((other) => other !== shard).map(against));
  await sql`update timeline set reconciled = true where first = ${due.first}`;
}
