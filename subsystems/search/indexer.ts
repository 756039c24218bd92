import type { TransactionSql } from 'postgres';
import type { Batch, Consumer, LoggedEvent, Offload, Services } from '../../schema/consumer.ts';
import { SEARCHABLE_KINDS } from '../../schema/search-words.ts';
import { plainArray } from '../../schema/sql.ts';
import { merge } from './merge.ts';
import { FULL_WEIGHT, type Part, SEARCH } from './part.ts';
import { guessWeight } from './sources.ts';

/** A part is merged once those after it weigh this many times as much, so a document is written only a few times. */
const GROWTH = 3;
/** That leaves fewer parts than this after the last full one. */
const MOST_OPEN = 64;
/** Erasing a word takes writing its part again. Between two such, it rests for this many times as long as one took. */
const REST_FACTOR = 20;

let restUntil = 0;

/** Which of the latest parts, given newest first, are merged with new documents of about this weight. Oldest first. */
function toMerge(latest: readonly Part[], weight: number): Part[] {
  let count = 0;
  let after = weight;
  let open = 0;
  for (; open < latest.length && latest[open].weight < FULL_WEIGHT; after += latest[open++].weight) {
    if (GROWTH * latest[open].weight <= after) count = open + 1;
  }
  // Not by a guess, or a part that then fell short of full would be written again.
  return latest.slice(0, after - weight >= FULL_WEIGHT ? open : count).reverse();
}

async function add(
  sql: TransactionSql,
  offload: Offload,
  community: number,
  logged: readonly LoggedEvent[],
): Promise<void> {
  const latest = await sql<Part[]>`
    select id, documents, weight, first, last, bottom, top from search_parts
    where community = ${community} order by last desc limit ${MOST_OPEN}`;
  await merge(sql, offload, community, toMerge(latest, guessWeight(logged)), logged);
}

async function apply({ community, entries }: Batch, sql: TransactionSql, offload: Offload): Promise<void> {
  const gone = entries.flatMap((entry) => (entry.type === 'removal' ? entry.eventSeq : []));
  if (gone.length > 0) {
    await sql`
      update search_parts p set erased = erased || own.seqs, stale = coalesce(stale, now())
      from (
        select id, array_agg(seq) as seqs from search_parts, unnest(${plainArray(gone)}::bigint[]) seq
        where community = ${community.id} and seq between first and last group by id) own
      where p.community = ${community.id} and p.id = own.id`;
  }
  const logged = entries.filter((entry) => entry.type === 'event');
  if (logged.length > 0) await add(sql, offload, community.id, logged);
}

/** Writes a part again, without its erased documents. */
async function rewrite(sql: TransactionSql, offload: Offload, community: number, id: number): Promise<void> {
  // A batch holds the cursor too, and so does whatever empties these tables.
  const [cursor] = await sql`
    select clearing from cursors where community = ${community} and consumer = ${SEARCH} for update`;
  const [part] = await sql<Part[]>`
    select id, documents, weight, first, last, bottom, top from search_parts
    where community = ${community} and id = ${id}`;
  if (part && cursor && !cursor.clearing) await merge(sql, offload, community, [part], []);
}

/** Rewrites the part that has waited longest, and says whether there was one. */
async function scrub({ sql: pool, offload }: Services): Promise<boolean> {
  const [due] = await pool<{ community: number; id: number }[]>`
    select community, id from search_parts p
    where stale is not null and community not in (select community from moves union all select community from arrivals)
      and (select not clearing from cursors where community = p.community and consumer = ${SEARCH})
    order by stale limit 1`;
  if (!due) return false;
  try {
    await pool.begin((sql) => rewrite(sql, offload, due.community, due.id));
  } catch (error) {
    // It goes to the end of the line, or it would keep the erased words of every other part too.
    await pool`update search_parts set stale = now() where community = ${due.community} and id = ${due.id}`;
    throw error;
  }
  return true;
}

/** Keeps a document for each stored event of a searchable kind, edited or not, and removes it after its event. */
export const searchIndexer: Consumer = {
  name: SEARCH,
  interest: { kinds: [...SEARCHABLE_KINDS], bodies: true, removals: true },
  lingerMs: 200,
  batchSize: 4000,
  rebuildable: true,
  apply,
  async tend(services): Promise<boolean> {
    const began = performance.now();
    if (began < restUntil || !(await scrub(services))) return false;
    const now = performance.now();
    // It is called once a second, and one second's rest pays for several small parts.
    restUntil = Math.max(restUntil, now - 1000) + REST_FACTOR * (now - began);
    return true;
  },
};
