import { Batcher } from '../../../schema/batcher.ts';
import { type IndexEntry, viewOf } from '../../../schema/index-entry.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';

/** In the order asked for. An event that was erased since its index entry was read has none. */
export type Ids = (string | undefined)[];

/** Passing over this many rows costs Postgres about as much as finding the next one afresh. */
const WIDEST_GAP = 4;

/** Events of one time mostly have neighbouring numbers, so they are read as ranges of the log. */
async function readIds(sql: Sql, community: number, entries: readonly IndexEntry[]): Promise<Ids> {
  const firsts: number[] = [];
  const lasts: number[] = [];
  for (const seq of new Float64Array(entries.map((entry) => entry.seq)).sort()) {
    if (firsts.length === 0 || seq - lasts[firsts.length - 1] > WIDEST_GAP) firsts.push(seq);
    lasts[firsts.length - 1] = seq;
  }
  const [{ seqs, ids }] = await sql<{ seqs: Buffer; ids: string }[]>`
      select * from read_ids(${community}, ${plainArray(firsts)}, ${plainArray(lasts)})`;
  const view = viewOf(seqs);
  const offsets = new Map<number, number>();
  for (let at = 0; at < seqs.length; at += 8)
    offsets.set(view.getUint32(at) * 2 ** 32 + view.getUint32(at + 4), at * 8);
  return entries.map(({ seq }) => {
    const at = offsets.get(seq);
    return at === undefined ? undefined : ids.slice(at, at + 64);
  });
}

/**
 * Reads whole ids without their bodies. All who do so take turns on one connection, and leave the others free. The
 * caller bounds the number of entries.
 */
export function idReader(sql: Sql): (community: number, entries: readonly IndexEntry[]) => Promise<Ids> {
  const turns = new Batcher((jobs: (() => Promise<Ids>)[]) => Promise.all(jobs.map((job) => job())), { maxWeight: 1 });
  return (community, entries) => turns.add(() => readIds(sql, community, entries));
}
