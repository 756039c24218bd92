// What a new part is made from: events from the log, and parts that it takes the place of.
import type { TransactionSql } from 'postgres';
import type { LoggedEvent } from '../../schema/consumer.ts';
import { GAP, textOf } from '../../schema/search/words.ts';
import { PageReader, type PageWriter, type Streams } from './pages.ts';
import { type Document, LONGEST, type Part, Records } from './part.ts';
import { facetsOf, spelt } from './terms.ts';
import type { TimeSlicer } from './time-slicer.ts';

export interface Source {
  readonly documents: readonly Document[];
  readonly weight: number;
  /** The lowest term that it has not given yet. */
  readonly term: string | undefined;
  /** Gives that term's documents, with its own first one numbered `base`, and goes on to the next term. */
  give(writer: PageWriter, base: number): void;
}

const DOCUMENT_WEIGHT = 10;
/** Sorting terms cannot stop for the pod's clients, so a source takes no further event once it has this many. */
const MOST_TERMS = 20_000;

/** The uses of terms in a batch. An array for each term would cost several times as much. */
class Uses {
  /** Terms are numbered as they are met. */
  readonly numbers = new Map<string, number>();
  /** A term, a document and a place for each use. */
  readonly #all: number[] = [];

  add(term: string, document: number, place: number): void {
    const number = this.numbers.get(term) ?? this.numbers.size;
    if (number === this.numbers.size) this.numbers.set(term, number);
    this.#all.push(number, document, place);
  }

  /** A document and a place for each use, with those of term n from `starts[n]` up to the next. */
  grouped(): { starts: Int32Array; pairs: Int32Array } {
    const all = this.#all;
    const starts = new Int32Array(this.numbers.size + 1);
    for (let at = 0; at < all.length; at += 3) starts[all[at]] += 2;
    for (let number = 1; number < starts.length; number++) starts[number] += starts[number - 1];
    const pairs = new Int32Array(starts[this.numbers.size]);
    for (let at = all.length - 3; at >= 0; at -= 3) {
      pairs[--starts[all[at]]] = all[at + 2];
      pairs[--starts[all[at]]] = all[at + 1];
    }
    return { starts, pairs };
  }
}

/** A source for the first of these events, or for all. */
async function fromFirst(logged: readonly LoggedEvent[], slicer: TimeSlicer): Promise<Source> {
  const uses = new Uses();
  const titles: number[] = [];
  const documents: Document[] = [];
  let weight = 0;
  for (const [document, { event, audience, seq, sortKey }] of logged.entries()) {
    if (!event) throw new Error('The batch has no bodies');
    const { words, titled } = textOf(event);
    const facets = facetsOf(event, audience);
    for (let place = 0; place < words.length; place++)
      if (words[place] !== GAP) uses.add(words[place], document, place);
    for (const facet of facets) uses.add(facet, document, 0);
    titles.push(titled);
    documents.push({ seq, sortKey, length: Math.min(words.length, LONGEST) });
    weight += DOCUMENT_WEIGHT + words.length + facets.length;
    if (slicer.due) await slicer.take();
    if (uses.numbers.size >= MOST_TERMS) break;
  }
  const { starts, pairs } = uses.grouped();
  const terms = Array.from(uses.numbers.keys(), spelt);
  const order = Array.from(terms.keys()).sort((a, b) => (terms[a] < terms[b] ? -1 : 1));
  const places: number[] = [];
  let next = 0;
  return {
    documents,
    weight,
    get term() {
      return next < order.length ? terms[order[next]] : undefined;
    },
    give(writer, base) {
      const number = order[next++];
      for (let at = starts[number], end = starts[number + 1]; at < end; ) {
        const document = pairs[at];
        let count = 0;
        let titled = 0;
        for (; at < end && pairs[at] === document; at += 2) {
          places[count++] = pairs[at + 1];
          if (pairs[at + 1] < titles[document]) titled++;
        }
        writer.add(base + document, places, count, titled);
      }
    },
  };
}

export async function fromLog(logged: readonly LoggedEvent[], slicer: TimeSlicer): Promise<Source[]> {
  const sources: Source[] = [];
  for (let taken = 0; taken < logged.length; taken += sources[sources.length - 1].documents.length) {
    sources.push(await fromFirst(logged.slice(taken), slicer));
    await slicer.take();
  }
  return sources;
}

export const weightOfAll = (sources: readonly Source[]): number => sources.reduce((sum, { weight }) => sum + weight, 0);

/** A part, without its erased documents and their terms. */
class Taken implements Source {
  readonly documents: Document[] = [];
  readonly weight: number;
  term: string | undefined;
  /** For each document, its number among those that stay, or -1. */
  readonly #numbers: Int32Array;
  readonly #pages: Iterator<Streams, undefined>;
  #page: PageReader | undefined;

  constructor(part: Part, bytes: Buffer, erased: ReadonlySet<number>, pages: Streams[]) {
    const records = new Records(part);
    let [all, kept] = [0, 0];
    this.#numbers = new Int32Array(part.documents);
    for (let number = 0; number < part.documents; number++) {
      const document = records.read(bytes, number * records.width);
      const stays = !erased.has(document.seq);
      this.#numbers[number] = stays ? this.documents.push(document) - 1 : -1;
      all += DOCUMENT_WEIGHT + document.length;
      if (stays) kept += DOCUMENT_WEIGHT + document.length;
    }
    this.weight = Math.ceil(part.weight * (kept / all));
    this.#pages = pages.values();
    this.#advance();
  }

  give(writer: PageWriter, base: number): void {
    for (const page = this.#page as PageReader; page.nextDocument(); ) {
      const number = this.#numbers[page.document];
      if (number >= 0) writer.add(base + number, page.places, page.count, page.titled);
    }
    this.#advance();
  }

  #advance(): void {
    if (!this.#page?.nextTerm()) {
      const { value } = this.#pages.next();
      this.#page = value && new PageReader(value);
      this.#page?.nextTerm();
    }
    this.term = this.#page?.term;
  }
}

/** Deletes the part. */
export async function fromPart(sql: TransactionSql, community: number, part: Part): Promise<Source> {
  const [{ records, erased }, ...pages] = await sql<(Streams & { records: Buffer; erased: number[] })[]>`
    select * from search_take(${community}, ${part.id})`;
  return new Taken(part, records, new Set(erased), pages);
}
