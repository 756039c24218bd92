import { constants, deflateRawSync, inflateRawSync } from 'node:zlib';
import { ByteReader, ByteWriter } from '../../schema/bytes.ts';

/*
 * A page holds a run of a part's terms, in two deflated streams. In `terms`, each is the length that it shares with the
 * one before, the rest of it, and its documents. Each document is twice its distance from the one before, plus one
 * unless it uses the term once and outside its title; in that case the two counts follow. `places` has the distances
 * between the uses in each document, which only a phrase needs.
 */

export interface Streams {
  readonly terms: Buffer;
  readonly places: Buffer | null;
}

export interface TermPage extends Streams {
  readonly low: string;
  readonly high: string;
  readonly places: Buffer;
}

/** Deflated, about a quarter of one of Postgres's pages. A term that needs more has a page to itself. */
const PAGE_BYTES = 2300;
/** Distances repeat in runs or not at all, so looking for anything else would only take time. */
const DEFLATING = { strategy: constants.Z_RLE, windowBits: 9, memLevel: 7 };

/** Takes terms in order, each after its documents. */
export class PageWriter {
  readonly pages: TermPage[] = [];
  readonly #terms = new ByteWriter();
  readonly #positions = new ByteWriter();
  readonly #termsDocuments = new ByteWriter();
  readonly #termsPositions = new ByteWriter();
  #document = -1;
  #low = '';
  #high = '';

  /** A document whose uses of the term are at the first `count` of `places`. */
  add(document: number, places: readonly number[], count: number, titled: number): void {
    const plain = count === 1 && titled === 0;
    this.#termsDocuments.varint(2 * (document - this.#document - 1) + (plain ? 0 : 1));
    if (!plain) this.#termsDocuments.varint(2 * count + (titled > 0 ? 1 : 0));
    if (titled > 0) this.#termsDocuments.varint(titled);
    for (let i = 0; i < count; i++) this.#termsPositions.varint(i === 0 ? places[0] : places[i] - places[i - 1]);
    this.#document = document;
  }

  /** A term with no document is left out. */
  endTerm(term: string): void {
    if (this.#document < 0) return;
    const filled = this.#terms.length + this.#positions.length;
    if (filled + this.#termsDocuments.length + this.#termsPositions.length > PAGE_BYTES) this.endPage();
    let shared = 0;
    while (shared < this.#high.length && this.#high.charCodeAt(shared) === term.charCodeAt(shared)) shared++;
    this.#terms.varint(shared);
    this.#terms.varint(term.length - shared);
    this.#terms.latin1(term.slice(shared));
    this.#terms.drain(this.#termsDocuments);
    this.#positions.drain(this.#termsPositions);
    this.#low ||= term;
    this.#high = term;
    this.#document = -1;
  }

  endPage(): void {
    if (this.#terms.length === 0) return;
    const [terms, places] = [this.#terms, this.#positions].map((stream) => deflateRawSync(stream.take(), DEFLATING));
    this.pages.push({ low: this.#low, high: this.#high, terms, places });
    this.#low = '';
    this.#high = '';
  }
}

/** Goes over one page's terms, and over the documents of any of them. */
export class PageReader {
  term = '';
  document = -1;
  count = 0;
  titled = 0;
  /** The first `count` are the document's, if the page came with its positions. */
  readonly places: number[] = [];
  readonly #terms: ByteReader;
  readonly #text: string;
  readonly #positions: ByteReader | undefined;
  #termEnd = 0;
  #placesEnd = 0;

  constructor({ terms, places }: Streams) {
    this.#terms = new ByteReader(inflateRawSync(terms));
    this.#text = this.#terms.bytes.toString('latin1');
    this.#positions = places ? new ByteReader(inflateRawSync(places)) : undefined;
  }

  nextTerm(): boolean {
    const terms = this.#terms;
    const places = this.#positions;
    if (this.#termEnd >= terms.bytes.length) return false;
    terms.at = this.#termEnd;
    const shared = terms.varint();
    const end = terms.varint() + terms.at;
    this.term = this.term.slice(0, shared) + this.#text.slice(terms.at, end);
    terms.at = end;
    this.#termEnd = terms.varint() + terms.at;
    if (places) {
      places.at = this.#placesEnd;
      this.#placesEnd = places.varint() + places.at;
    }
    this.document = -1;
    return true;
  }

  nextDocument(): boolean {
    const terms = this.#terms;
    const places = this.#positions;
    if (terms.at >= this.#termEnd) return false;
    const step = terms.varint();
    const counts = step & 1 ? terms.varint() : 2;
    this.document += (step >> 1) + 1;
    this.count = counts >> 1;
    this.titled = counts & 1 ? terms.varint() : 0;
    for (let i = 0, position = 0; places && i < this.count; i++) {
      position += places.varint();
      this.places[i] = position;
    }
    return true;
  }
}
