import { hash } from 'node:crypto';
import type { NostrEvent } from '../../../schema/event.ts';
import { MESSAGE_KINDS } from '../../../schema/kinds.ts';

/** With public chat, live chat and articles. Reposts, profiles and the like repeat their content by nature. */
const TEXT_KINDS = new Set([...MESSAGE_KINDS, 42, 1311, 30_023]);
/** Many people say the same short things. */
const SHORTEST = 24;
const READ_CHARACTERS = 4096;

const LINK = /https?:\/\/\S+/g;
const MENTION = /nostr:\w+/g;
const BETWEEN_WORDS = /[^\p{L}\p{N}]+/gu;

const withoutNumbers = (text: string): string =>
  text
    .split(BETWEEN_WORDS)
    .filter((word) => !/\d/.test(word))
    .join('');

/**
 * What the copies of a text have in common, whatever their case, spacing, punctuation and mentions. Beside a link, words
 * with digits do not count either: elsewhere a number may be the message. A short text without a link has none.
 */
export function fingerprintOf({ kind, content }: Pick<NostrEvent, 'kind' | 'content'>): string | undefined {
  if (!TEXT_KINDS.has(kind)) return undefined;
  const text = content.slice(0, READ_CHARACTERS).normalize('NFKC').toLowerCase();
  const links = text.match(LINK) ?? [];
  const words = text.replace(LINK, ' ').replace(MENTION, ' ');
  const kept = (links.length > 0 ? withoutNumbers(words) : words).replace(BETWEEN_WORDS, '');
  return links.length > 0 || kept.length >= SHORTEST ? hash('sha256', `${kept} ${links}`, 'base64url') : undefined;
}
