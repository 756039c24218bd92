import { Refusal } from './reasons.ts';
import { SEARCHABLE_KINDS, type SearchableEvent, textOf, wordsOf } from './search-words.ts';

/** Words that follow each other. */
export interface Phrase {
  readonly words: readonly string[];
  /** The last word may go on. */
  readonly prefix: boolean;
}

/** NIP-50: a match has every wanted phrase and no excluded one. */
export interface Search {
  readonly wanted: readonly Phrase[];
  readonly excluded: readonly Phrase[];
  /** Which `limit` of the ranked matches to send, counted from 1. */
  readonly page: number;
}

const MOST_CHARACTERS = 1024;
const MOST_WORDS = 64;
/** Each is tried against every live event. */
export const MOST_SEARCHES = 32;

/** `\s` takes U+FEFF for a space, but in an event it is invisible and parts no words. */
const TERM = /(-?)(?:["“”„]([^"“”]*)(["“”]?)|((?:[^\s"“”„]|\ufeff)+))/g;
/** NIP-50 has relays ignore the extensions that they lack. A link is none. */
const EXTENSION = /^(?!nostr:)[a-z_]+:[\w.-]+$/;

/**
 * Reads a filter's `search`, `search_mode` and `page`. An empty text is no condition. Whatever stands between spaces
 * is a phrase, so `e-mail` and `测试` are found as they were written.
 */
export function readSearch(text: unknown, mode: unknown, page: unknown): Search | Refusal | undefined {
  if (typeof text !== 'string') return new Refusal('invalid', 'search must be a string');
  if (text.length > MOST_CHARACTERS) return new Refusal('invalid', `search may hold ${MOST_CHARACTERS} characters`);
  if (mode !== undefined && mode !== 'prefix') return new Refusal('unsupported', 'the only search_mode is prefix');
  if (typeof page !== 'number' || !Number.isSafeInteger(page) || page < 1) {
    return new Refusal('invalid', 'page must be a whole number from 1');
  }
  if (text.trim() === '') return page === 1 ? undefined : new Refusal('invalid', 'page needs search');

  const wanted: Phrase[] = [];
  const excluded: Phrase[] = [];
  let count = 0;
  let wordless = false;
  for (const { 0: whole, 1: minus, 2: quoted, 3: closed, 4: bare, index } of text.matchAll(TERM)) {
    if (bare && EXTENSION.test(bare)) continue;
    const words = wordsOf(quoted ?? bare);
    count += words.length;
    const typing = mode === 'prefix' && !minus && !closed && index + whole.length === text.length && !/\s$/.test(text);
    if (words.length === 0) wordless = true;
    else (minus ? excluded : wanted).push({ words, prefix: typing });
  }
  if (count > MOST_WORDS) return new Refusal('invalid', `search may hold ${MOST_WORDS} words`);
  // Punctuation alone finds nothing, rather than everything.
  if (count === 0 && wordless) wanted.push({ words: [], prefix: false });
  return { wanted, excluded, page };
}

/** The first term that `readSearch` ignores as an extension. */
export function ignoredExtension(text: string): string | undefined {
  return [...text.matchAll(TERM)].find(({ 4: bare }) => bare && EXTENSION.test(bare))?.[0];
}

/** A live event meets every subscriber's search in a row, and is taken apart once. */
let last: { event: SearchableEvent; line: string } | undefined;

export function matchesSearch({ wanted, excluded }: Search, event: SearchableEvent): boolean {
  if (!SEARCHABLE_KINDS.has(event.kind)) return false;
  if (last?.event !== event) last = { event, line: ` ${textOf(event).words.join(' ')} ` };
  const { line } = last;
  const has = ({ words, prefix }: Phrase): boolean =>
    words.length > 0 && line.includes(` ${words.join(' ')}${prefix ? '' : ' '}`);
  return wanted.every(has) && !excluded.some(has);
}
