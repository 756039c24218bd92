import { entriesIn, type IndexEntry } from '../index-entry.ts';
import { plainArray, type Sql } from '../sql.ts';

/** The cards of those of these numbers that are still stored, hot or archived, in the same order. */
export async function readIndexEntries(sql: Sql, community: number, seqs: readonly number[]): Promise<IndexEntry[]> {
  const [{ cards }] = await sql<{ cards: Buffer }[]>`select read_cards(${community}, ${plainArray(seqs)}) as cards`;
  return entriesIn(cards);
}
