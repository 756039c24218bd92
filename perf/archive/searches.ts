import type { NostrEvent } from '../../schema/event.ts';
import type { Ask } from './cold.ts';
import { CHUNK } from './history.ts';

const LIMIT = 50;

/** Looks for the beginning of a random note, back from that note. Such words are as common as they are in the text. */
function fromNote(cut: (words: string[]) => string, prefix = false): Ask {
  return (history, random) => {
    const note = history.chunk(random(history.count / CHUNK))[random(CHUNK)];
    const text = cut(note.content.replaceAll('é', 'e').split(' '));
    const has = ({ content }: NostrEvent): boolean =>
      ` ${content.replaceAll('é', 'e')} `.includes(` ${text}${prefix ? '' : ' '}`);
    return {
      filter: { search: `"${text}`, search_mode: prefix ? 'prefix' : undefined, until: note.created_at, limit: LIMIT },
      isRight: (answer) => answer.every(has) && (answer.length === LIMIT || answer.some(({ id }) => id === note.id)),
    };
  };
}

export const COLD_SEARCHES: Record<string, Ask> = {
  'a word in 50 notes all over the history': (history, _random, serial) => {
    if (serial >= history.rareWords) return undefined;
    const { word, ids } = history.rare(serial);
    return {
      filter: { search: word, limit: LIMIT },
      isRight: (answer) => `${answer.map(({ id }) => id).sort()}` === `${ids.sort()}`,
    };
  },
  'a word of a random note': fromNote(([word]) => word),
  'its first two letters': fromNote(([word]) => word.slice(0, 2), true),
  'a phrase of two of its words': fromNote((words) => words.slice(0, 2).join(' ')),
  'an absent word': (_history, random) => ({
    filter: { search: `${String.fromCharCode(97 + random(26))}a${random(1000)}`, limit: LIMIT },
    isRight: (answer) => answer.length === 0,
  }),
};
