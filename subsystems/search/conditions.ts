import type { Filter } from '../../schema/filter.ts';
import { Kind } from '../../schema/kinds.ts';
import type { Phrase, Search } from '../../schema/search.ts';
import { Facet, spelt } from './terms.ts';

/** Where the matches that a reader may see can be. It only saves work: the relay judges every candidate. */
export type SearchScope =
  | { readonly except: readonly number[] }
  | { readonly audiences: readonly number[]; readonly kinds: readonly number[]; readonly authors: readonly string[] };

/** The terms from `low` to `high`, or `only` some of them. */
export interface Span {
  readonly low: string;
  readonly high: string;
  readonly only?: ReadonlySet<string>;
}

/** A document passes if it has a term of any of the spans. */
export interface MatchStep {
  readonly spans: readonly Span[];
  /** How many words of its phrase come before it. */
  readonly offset: number;
  /** The share of documents that pass: a guess, until the step has been taken. The rarest are taken first. */
  share: number;
}

/** A phrase, with a step for each word, or one step for a choice of facets. */
export interface Condition {
  readonly steps: MatchStep[];
  readonly negated: boolean;
  readonly scored: boolean;
}

/** Facets of one sort lie together, so more than this many are read as one span. */
const MOST_LOOKUPS = 4;

function phrase({ words, prefix }: Phrase, negated: boolean): Condition {
  const steps = words.map(spelt).map((word, offset): MatchStep => {
    const open = prefix && offset === words.length - 1;
    // No byte of UTF-8 is as high.
    return {
      spans: [{ low: word, high: open ? `${word}\xff` : word }],
      offset,
      share: (open ? 2 : 1) / 2 ** word.length,
    };
  });
  return { steps, negated, scored: !negated };
}

function spansOf(facets: string[]): Span[] {
  if (facets.length <= MOST_LOOKUPS) return facets.map((facet) => ({ low: facet, high: facet }));
  facets.sort();
  return [{ low: facets[0], high: facets[facets.length - 1], only: new Set(facets) }];
}

function anyOf(sorts: string[][], negated = false): Condition {
  return { steps: [{ spans: sorts.flatMap(spansOf), offset: 0, share: 0.5 }], negated, scored: false };
}

/**
 * What a filter's candidates must pass. There are none if nothing can match. With `edits`, an edit needs only the words
 * and the channel, since the other conditions may hold of its message.
 */
export function conditionsOf(
  filter: Filter,
  search: Search,
  reach: SearchScope,
  edits: boolean,
): Condition[] | undefined {
  const { kinds, authors, tags } = filter;
  const needed = search.wanted.map((each) => phrase(each, false));
  const edit = edits ? [Facet.kind(Kind.edit)] : [];
  for (const { name, values } of tags) {
    needed.push(anyOf([Array.from(values, (value) => Facet.tag(name, value)), name === 'h' ? [] : edit]));
  }
  if (kinds) needed.push(anyOf([[...new Set([...Array.from(kinds, Facet.kind), ...edit])]]));
  if (authors) needed.push(anyOf([Array.from(authors, Facet.author), edit]));
  const excluded = search.excluded.map((each) => phrase(each, true));
  if ('audiences' in reach) {
    const sorts = [reach.audiences.map(Facet.audience), reach.kinds.map(Facet.kind), reach.authors.map(Facet.author)];
    needed.push(anyOf(sorts));
  } else if (reach.except.length > 0) {
    excluded.push(anyOf([reach.except.map(Facet.audience)], true));
  }
  return needed.every(({ steps }) => steps[0]?.spans.length > 0) ? [...needed, ...excluded] : undefined;
}
