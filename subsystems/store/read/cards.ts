import { type Card, cardsIn } from '../card.ts';
import { plainArray, type Sql } from '../sql.ts';

/** The cards of those of these numbers that are still stored, hot or archived, in the same order. */
export async function readCards(sql: Sql, community: number, seqs: readonly number[]): Promise<Card[]> {
  const [{ cards }] = await sql<{ cards: Buffer }[]>`select read_cards(${community}, ${plainArray(seqs)}) as cards`;
  return cardsIn(cards);
}
