// What a new part is made from: events from the log, and the parts that it replaces.
import type { LoggedEvent } from '../../schema/consumer.ts';
import type { NostrEvent } from '../../schema/event.ts';
import { GAP, textOf } from '../../schema/search-words.ts';
import { PageReader, type PageWriter, type Streams } from './pages.ts';
import { type Document, DocumentRecords, LONGEST, type Part } from './part.ts';
import { facetsOf, spelt } from './terms.ts';

export interface PartSource {
  readonly documents: readonly Document[];
  readonly weight: number;
  /** The lowest term that it has not given yet. */
  readonly term: string | undefined;
  /** Gives that term's documents, with its own first one numbered `base`, and goes on to the next term. */
  give(writer: PageWriter, base: number): void;
}

const DOCUMENT_WEIGHT = 10;
/** An event's id, key, signature and field names. */
const ENVELOPE_BYTES = 340;
const WORD_BYTES = 5;
const USUAL_FACETS = 3;
/** Letters past this many weigh too, or a part of long words, such as hex, would take 25 times the memory to merge. */
const LONG_WORD = 8;
const LETTERS_PER_WEIGHT = 3;

/** Events as they cross to a thread: as two arrays, since a list of objects would be copied field by field. */
export interface Fresh {
  /** The number, the sort key and the audience of each. */
  readonly entries: Float64Array;
  /** A line for each. */
  readonly bodies: Uint8Array;
}

export interface StoredPart {
  readonly part: Part;
  readonly records: Uint8Array;
  readonly erased: readonly number[];
  readonly pages: readonly Streams[];
}

const NEWLINE = 0x0a;
const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export function packFresh(logged: readonly LoggedEvent[]): Fresh {
  const entries = new Float64Array(3 * logged.length);
  const bodies = Buffer.allocUnsafeSlow(logged.reduce((sum, { body }) => sum + (body?.length ?? 0) + 1, 0));
  let at = 0;
  for (let i = 0; i < logged.length; i++) {
    const { seq, sortKey, audience, body } = logged[i];
    if (!body) throw new Error('The batch has no bodies');
    entries[3 * i] = seq;
    entries[3 * i + 1] = sortKey;
    entries[3 * i + 2] = audience;
    bodies.set(body, at);
    at += body.length;
    bodies[at++] = NEWLINE;
  }
  return { entries, bodies };
}

/** About what these events will weigh, told from their sizes. */
export function guessWeight(logged: readonly LoggedEvent[]): number {
  return logged.reduce(
    (sum, { size }) => sum + DOCUMENT_WEIGHT + USUAL_FACETS + (size - ENVELOPE_BYTES) / WORD_BYTES,
    0,
  );
}

/** The uses of terms in a batch. An array for each term would cost several times as much. */
class Uses {
  /** Terms are numbered as they are met. */
  readonly numbers = new Map<string, number>();
  /** A term, a document and a position for each use. */
  #all = new Int32Array(3 * 1024);
  #length = 0;

  add(term: string, document: number, position: number): void {
    const number = this.numbers.get(term) ?? this.numbers.set(term, this.numbers.size).size - 1;
    if (this.#length === this.#all.length) {
      const longer = new Int32Array(4 * this.#length);
      longer.set(this.#all);
      this.#all = longer;
    }
    this.#all[this.#length++] = number;
    this.#all[this.#length++] = document;
    this.#all[this.#length++] = position;
  }

  /** A document and a position for each use, with those of term n from `starts[n]` up to the next. */
  grouped(): { starts: Int32Array; pairs: Int32Array } {
    const all = this.#all.subarray(0, this.#length);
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

export function fromLog({ entries, bodies }: Fresh): PartSource {
  const lines = asBuffer(bodies);
  const uses = new Uses();
  const titles: number[] = [];
  const documents: Document[] = [];
  let weight = 0;
  for (let document = 0, start = 0; start < lines.length; document++) {
    const end = lines.indexOf(NEWLINE, start);
    const event: NostrEvent = JSON.parse(lines.toString('utf8', start, end));
    const [seq, sortKey, audience] = [entries[3 * document], entries[3 * document + 1], entries[3 * document + 2]];
    start = end + 1;
    const { words, titled } = textOf(event);
    const facets = facetsOf(event, audience);
    let letters = 0;
    for (let position = 0; position < words.length; position++) {
      if (words[position] !== GAP) uses.add(words[position], document, position);
      letters += Math.max(0, words[position].length - LONG_WORD);
    }
    for (const facet of facets) uses.add(facet, document, 0);
    titles.push(titled);
    documents.push({ seq, sortKey, length: Math.min(words.length, LONGEST) });
    weight += DOCUMENT_WEIGHT + words.length + Math.floor(letters / LETTERS_PER_WEIGHT) + facets.length;
  }
  const { starts, pairs } = uses.grouped();
  const terms = Array.from(uses.numbers.keys(), spelt);
  const order = Array.from(terms.keys()).sort((a, b) => (terms[a] < terms[b] ? -1 : 1));
  const positions: number[] = [];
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
          positions[count++] = pairs[at + 1];
          if (pairs[at + 1] < titles[document]) titled++;
        }
        writer.add(base + document, positions, count, titled);
      }
    },
  };
}

/** A part, without its erased documents and their terms. */
class Taken implements PartSource {
  readonly documents: Document[] = [];
  readonly weight: number;
  term: string | undefined;
  /** For each document, its number among those that stay, or -1. */
  readonly #numbers: Int32Array;
  readonly #pages: Iterator<Streams, undefined>;
  #page: PageReader | undefined;

  constructor({ part, pages, ...stored }: StoredPart) {
    const bytes = asBuffer(stored.records);
    const erased = new Set(stored.erased);
    const records = new DocumentRecords(part);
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

export const fromPart = (stored: StoredPart): PartSource => new Taken(stored);
