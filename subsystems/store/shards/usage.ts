import { setTimeout as sleep } from 'node:timers/promises';
import type { Shard } from './shard.ts';

/** A community counts as this many events, so that new ones are spread before they have grown. */
const COMMUNITY_WEIGHT = 1000;
const PATIENCE_MS = 3000;

/** How full a shard is, if it answers. `events` is Postgres's estimate, and a new community goes to the least `load`. */
export async function usageOf({ control }: Shard) {
  const reading = control<{ communities: number; events: number }[]>`
    select (select count(*) from heads) as communities, greatest(reltuples::bigint, pg_stat_get_live_tuples(oid)) as events
    from pg_class where oid = 'events'::regclass`;
  const [row] = await Promise.race([reading.catch(() => []), sleep(PATIENCE_MS, [], { ref: false })]);
  return row ? { ...row, load: row.events + COMMUNITY_WEIGHT * row.communities } : undefined;
}

/** Among those that answer. */
export async function emptiest(shards: readonly Shard[]): Promise<Shard> {
  if (shards.length === 1) return shards[0];
  const loads = await Promise.all(
    shards.map(async (shard) => (await usageOf(shard))?.load ?? Number.POSITIVE_INFINITY),
  );
  return shards[loads.indexOf(Math.min(...loads))];
}

/** The communities that are being moved off a shard, each with the number of the shard that it goes to. */
export function leavingHosts({ control }: Shard): Promise<{ host: string; peer: number }[]> {
  return control`
    select host, peer from moves join hosts using (community) where phase = 'leaving' and canonical order by host`;
}
