// More for a word that is repeated or in a title, and less in a long text. No other document bears on a score.
import type { Search } from '../../schema/search.ts';
import type { Text } from '../../schema/search-words.ts';
import { LONGEST } from './part.ts';

const MOST_REPEATS = 255;
const TITLE_FACTOR = 10;
/** The nth use of a word adds 1/n² of the first. These are whole numbers, so the order of adding makes no difference. */
const REPEATED = [0];
for (let n = 1; n <= MOST_REPEATS; n++) REPEATED.push(REPEATED[n - 1] + Math.round(65_536 / n ** 2));

/** For a word that is used `count` times, `titled` of them in the title, which comes first. */
export function weightOf(count: number, titled: number): number {
  return REPEATED[Math.min(count, MOST_REPEATS)] + (TITLE_FACTOR - 1) * REPEATED[Math.min(titled, MOST_REPEATS)];
}

export const scoreOf = (weight: number, length: number): number => weight / Math.log2(length + 4);

/** What the index will make of a text that it does not have yet. */
export function scoreText({ wanted }: Search, text: Text): number {
  const uses = new Map<string, { count: number; titled: number }>();
  for (const [position, word] of text.words.entries()) {
    const use = uses.get(word) ?? { count: 0, titled: 0 };
    use.count++;
    if (position < text.titled) use.titled++;
    uses.set(word, use);
  }
  let weight = 0;
  for (const { words, prefix } of wanted) {
    for (const [i, word] of words.entries()) {
      const open = prefix && i === words.length - 1;
      for (const found of open ? [...uses.keys()].filter((each) => each.startsWith(word)) : [word]) {
        const use = uses.get(found);
        if (use) weight += weightOf(use.count, use.titled);
      }
    }
  }
  return scoreOf(weight, Math.min(text.words.length, LONGEST));
}
