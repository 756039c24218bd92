import { crc32 } from 'node:zlib';
import { isIndexedTag, type Matchable } from '../../schema/filter.ts';

/**
 * A term is a word, or a facet: something else that narrows a search. No word begins as a facet does. Two tags or
 * authors may share a facet, so the index may find too much, but never too little.
 */
export const Facet = {
  audience: (audience: number): string => `@${audience}`,
  kind: (kind: number): string => `=${kind}`,
  author: (pubkey: string): string => `/${pubkey.slice(0, 8)}`,
  tag: (name: string, value: string): string => `#${name}${crc32(value).toString(36)}`,
} as const;

export function facetsOf(event: Matchable, audience: number): string[] {
  const facets = [Facet.audience(audience), Facet.kind(event.kind), Facet.author(event.pubkey)];
  for (const tag of event.tags) if (tag.length > 1 && isIndexedTag(tag[0])) facets.push(Facet.tag(tag[0], tag[1]));
  return facets;
}

/** A term as pages hold it: a character for each byte of its UTF-8, which JavaScript and Postgres sort alike. */
export const spelt = (term: string): string =>
  /^[\0-\x7f]*$/.test(term) ? term : Buffer.from(term).toString('latin1');

export const hexOf = (term: string): string => Buffer.from(term, 'latin1').toString('hex');
