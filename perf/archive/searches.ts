import type { NostrEvent } from '../../schema/event.ts';
import type { Client } from '../load/client.ts';
import { type Random, seededRandom } from '../load/random.ts';
import { ask } from '../search/ask.ts';
import { CHUNK, type History } from './history.ts';

interface Question {
  filter: object;
  isRight(answer: NostrEvent[]): boolean;
}

/** There is none once every different question has been asked. */
type Ask = (history: History, random: Random, serial: number) => Question | undefined;

const LIMIT = 50;

/** Looks for the beginning of a random note, back from that note. Such words are as common as they are in the text. */
function fromNote(cut: (words: string[]) => string, prefix = false): Ask {
  return (history, random) => {
    const note = history.chunk(random(history.count / CHUNK))[random(CHUNK)];
    const text = cut(note.content.replaceAll('é', 'e').split(' '));
    const has = ({ content }: NostrEvent): boolean =>
      ` ${content.replaceAll('é', 'e')} `.includes(` ${text}${prefix ? '' : ' '}`);
    return {
      filter: { search: `"${text}`, search_mode: prefix ? 'prefix' : undefined, until: note.created_at },
      isRight: (answer) => answer.every(has) && (answer.length === LIMIT || answer.some(({ id }) => id === note.id)),
    };
  };
}

export const COLD_SEARCHES: Record<string, Ask> = {
  'a word in 50 notes all over the history': (history, _random, serial) => {
    if (serial >= history.rareWords) return undefined;
    const { word, ids } = history.rare(serial);
    return {
      filter: { search: word },
      isRight: (answer) => `${answer.map(({ id }) => id).sort()}` === `${ids.sort()}`,
    };
  },
  'a word of a random note': fromNote(([word]) => word),
  'its first two letters': fromNote(([word]) => word.slice(0, 2), true),
  'a phrase of two of its words': fromNote((words) => words.slice(0, 2).join(' ')),
  'an absent word': (_history, random) => ({
    filter: { search: `${String.fromCharCode(97 + random(26))}a${random(1000)}` },
    isRight: (answer) => answer.length === 0,
  }),
};

/** One reader searches the history, and every answer is checked. Returns the milliseconds to each EOSE. */
export async function coldSearches(client: Client, history: History, name: string, count: number): Promise<number[]> {
  const random = seededRandom(name);
  const ms: number[] = [];
  while (ms.length < count) {
    const question = COLD_SEARCHES[name](history, random, ms.length);
    if (!question) break;
    const asked = performance.now();
    const answer = await ask(client, { ...question.filter, limit: LIMIT });
    ms.push(performance.now() - asked);
    if (!question.isRight(answer)) throw new Error(`wrong answer to ${JSON.stringify(question.filter)}`);
  }
  return ms;
}
