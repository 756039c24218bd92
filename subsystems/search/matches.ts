// Sets of one part's documents, as sorted lists.
import type { MatchStep } from './conditions.ts';
import { PageReader, type Streams } from './pages.ts';
import { weightOf } from './score.ts';

export interface Matches {
  readonly documents: readonly number[];
  readonly weights: readonly number[];
}

/** A page, and which of a step's spans it was read for. */
export interface FoundPages extends Streams {
  readonly span: number;
}

/** A position in a part is a document's number times this, plus a word's position in it. No text has as many words. */
const POSITIONS = 2 ** 20;

export function everything(count: number): Matches {
  return { documents: Array.from({ length: count }, (_, i) => i), weights: new Array(count).fill(0) };
}

/** Puts the documents of several terms in order, and adds up the weights of each. */
function united({ documents, weights }: Matches, count: number): Matches {
  const sums = new Float64Array(count);
  for (let i = 0; i < documents.length; i++) sums[documents[i]] += weights[i];
  const all = { documents: [] as number[], weights: [] as number[] };
  for (let document = 0; document < count; document++) {
    if (sums[document] === 0) continue;
    all.documents.push(document);
    all.weights.push(sums[document]);
  }
  return all;
}

export interface Passing extends Matches {
  /** Where the step's phrase would start, if the pages came with positions. */
  readonly starts: number[];
  /** How many documents had its terms, `among` the given ones or not. */
  readonly seen: number;
}

/** Which of `count` documents pass a step. */
export function passing(
  { spans, offset }: MatchStep,
  pages: readonly FoundPages[],
  count: number,
  among?: Matches,
): Passing {
  const asked = among && new Uint8Array(count);
  if (asked) for (const document of among.documents) asked[document] = 1;
  const documents: number[] = [];
  const weights: number[] = [];
  const starts: number[] = [];
  let terms = 0;
  let seen = 0;
  for (const found of pages) {
    const { low, high, only } = spans[found.span];
    for (const page = new PageReader(found); page.nextTerm() && page.term <= high; ) {
      if (page.term < low || only?.has(page.term) === false) continue;
      terms++;
      for (; page.nextDocument(); seen++) {
        if (asked && asked[page.document] === 0) continue;
        documents.push(page.document);
        weights.push(weightOf(page.count, page.titled));
        for (let i = 0; found.places && i < page.count; i++) {
          if (page.places[i] >= offset) starts.push(page.document * POSITIONS + page.places[i] - offset);
        }
      }
    }
  }
  if (terms <= 1) return { documents, weights, starts, seen };
  return { ...united({ documents, weights }, count), starts: [...Float64Array.from(starts).sort()], seen };
}

export function common(a: readonly number[], b: readonly number[]): number[] {
  const both: number[] = [];
  for (let i = 0, j = 0; i < a.length && j < b.length; ) {
    if (a[i] < b[j]) i++;
    else if (a[i] > b[j]) j++;
    else both.push(a[i++]);
  }
  return both;
}

export const documentsAt = (starts: readonly number[]): number[] =>
  starts.map((start) => Math.floor(start / POSITIONS));

/** The matches that are among the others, or if `negated`, that are not. They gain the others' weights, if given. */
export function narrowed(
  matches: Matches,
  others: readonly number[],
  { negated = false, weights }: { negated?: boolean; weights?: readonly number[] },
): Matches {
  const left = { documents: [] as number[], weights: [] as number[] };
  for (let i = 0, j = 0; i < matches.documents.length; i++) {
    const document = matches.documents[i];
    while (j < others.length && others[j] < document) j++;
    if ((j < others.length && others[j] === document) === negated) continue;
    left.documents.push(document);
    left.weights.push(matches.weights[i] + (weights ? weights[j] : 0));
  }
  return left;
}
