import { isRecord, type NostrEvent, tagValue } from './event.ts';
import { Kind, MESSAGE_KINDS } from './kinds.ts';

const ARTICLE = 30_023;
const ISSUE = 1621;

/** Only these are ever searched, so no encrypted or private kind is. */
export const SEARCHABLE_KINDS: ReadonlySet<number> = new Set([
  ...MESSAGE_KINDS,
  ...[Kind.edit, Kind.profile, ARTICLE, ISSUE],
]);

/** In UTF-16 units: a title, and the longest content that the default limits allow, at two units a character. */
const MOST_CHARACTERS = 600_000;

const NOT_ASCII = /[^\0-\x7f]/;
const ASCII_WORD = /[a-z0-9]{1,128}/g;
/** Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel signs, and what is invisible. Other marks spell words. */
const IGNORED =
  /[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u065f\u0670]|\u0640|(?!\u200b)\p{DI}/gu;
/** Letters that Unicode does not take apart. */
const PLAIN: Record<string, string> = { ß: 'ss', ς: 'σ', ø: 'o', ł: 'l', đ: 'd', ħ: 'h', ı: 'i', æ: 'ae', œ: 'oe' };
const UNPLAIN = new RegExp(`[${Object.keys(PLAIN).join('')}]`, 'g');
/** Scripts in which spaces do not bound words. Each character counts as a word, and a search for several is a phrase. */
const UNSPACED = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar']
  .map((script) => String.raw`\p{sc=${script}}`)
  .join('');
const LETTER = String.raw`[\p{L}\p{N}\p{M}]`;
const ALONE = `[${UNSPACED}ー]`;
const WORD = new RegExp(String.raw`[${LETTER}&&${ALONE}]|[${LETTER}--${ALONE}]{1,128}|\p{Extended_Pictographic}`, 'gv');

const asciiWords = (text: string): string[] => text.toLowerCase().match(ASCII_WORD) ?? [];

function foldedWords(text: string): string[] {
  const bare = text.normalize('NFKD').toLowerCase().replace(IGNORED, '');
  const folded = bare.replace(UNPLAIN, (letter) => PLAIN[letter]).normalize('NFC');
  return folded.slice(0, MOST_CHARACTERS).match(WORD) ?? [];
}

/** The words of a text, without case or accents. A run of over 128 letters is cut into several. */
export function wordsOf(text: string): string[] {
  const head = text.slice(0, MOST_CHARACTERS);
  const first = head.search(NOT_ASCII);
  if (first < 0) return asciiWords(head);
  // Folding is slow, and nothing in it reaches across a space. Many texts need it for one accent or emoji.
  let last = head.length - 1;
  while (head.charCodeAt(last) < 128) last--;
  const [start, end] = [head.lastIndexOf(' ', first) + 1, head.indexOf(' ', last) + 1 || head.length];
  return asciiWords(head.slice(0, start)).concat(foldedWords(head.slice(start, end)), asciiWords(head.slice(end)));
}

/** Stands between two fields, so that no phrase runs from one into the next. */
export const GAP = '|';

export interface Text {
  readonly words: readonly string[];
  /** How many of the first words are a name or a title. */
  readonly titled: number;
}

export type SearchableEvent = Pick<NostrEvent, 'kind' | 'tags' | 'content'>;

function profileOf(content: string): Record<string, unknown> {
  try {
    const profile: unknown = JSON.parse(content);
    return isRecord(profile) ? profile : {};
  } catch {
    return { about: content };
  }
}

function fieldsOf(event: SearchableEvent): { titles: unknown[]; rest: unknown[] } {
  if (event.kind === Kind.profile) {
    const { name, display_name, nip05, about } = profileOf(event.content);
    return { titles: [name, display_name], rest: [nip05, about] };
  }
  return {
    titles: [tagValue(event, 'title'), tagValue(event, 'subject')],
    rest: [tagValue(event, 'summary'), event.content],
  };
}

function append(words: string[], field: unknown): string[] {
  if (typeof field !== 'string') return words;
  return words.length === 0 ? wordsOf(field) : words.concat(GAP, wordsOf(field));
}

/** What an event of a searchable kind is found by. The index and live matching both read it. */
export function textOf(event: SearchableEvent): Text {
  const { titles, rest } = fieldsOf(event);
  const title = titles.reduce(append, []);
  const words = rest.reduce(append, title);
  let end = 0;
  for (let left = MOST_CHARACTERS; end < words.length && words[end].length <= left; end++) {
    left -= words[end].length;
  }
  return { words: end === words.length ? words : words.slice(0, end), titled: title.length };
}
