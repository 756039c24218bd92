import { entriesIn, type IndexEntry } from '../../../schema/index-entry.ts';
import { plainArray, type Querier } from '../../../schema/sql.ts';

/** The entries of those of these numbers that are still stored, hot or archived, in the same order. */
export async function readIndexEntries(
  sql: Querier,
  community: number,
  seqs: readonly number[],
): Promise<IndexEntry[]> {
  const [{ entries }] = await sql<
    { entries: Buffer }[]
  >`select read_cards(${community}, ${plainArray(seqs)}) as entries`;
  return entriesIn(entries);
}
