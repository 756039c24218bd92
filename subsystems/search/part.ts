import type { SegmentPosition } from '../../schema/archive.ts';
import { Column } from '../../schema/bytes.ts';

export const SEARCH = 'search';

/** An event as the index knows it. In a part, documents are numbered from zero in the order of the log. */
export interface Document extends SegmentPosition {
  /** In words, up to `LONGEST`. */
  readonly length: number;
}

export interface Bounds {
  readonly first: number;
  readonly last: number;
  readonly bottom: number;
  readonly top: number;
}

export interface Part extends Bounds {
  readonly id: number;
  readonly documents: number;
  readonly weight: number;
}

/** A document weighs its terms and a little more, so a full part holds about 25,000 chat messages, or fewer articles. */
export const FULL_WEIGHT = 1_000_000;

/** A document's length is stored in 16 bits. It bears only on scores. */
export const LONGEST = 65_535;

/** Four rows fill one of Postgres's pages. */
const PAGE_BYTES = 1980;

/** How a part's documents lie in `search_documents`. */
export class DocumentRecords {
  readonly width: number;
  readonly perPage: number;
  readonly #sortKeys: Column;
  readonly #seqs: Column;

  constructor({ first, last, bottom, top }: Bounds) {
    this.#sortKeys = new Column(bottom, top);
    this.#seqs = new Column(first, last);
    this.width = this.#sortKeys.width + this.#seqs.width + 2;
    this.perPage = Math.floor(PAGE_BYTES / this.width);
  }

  pages(documents: readonly Document[]): Buffer[] {
    return Array.from({ length: Math.ceil(documents.length / this.perPage) }, (_, page) => {
      const own = documents.slice(page * this.perPage, (page + 1) * this.perPage);
      const bytes = Buffer.alloc(own.length * this.width);
      let at = 0;
      for (const { sortKey, seq, length } of own) {
        at = bytes.writeUInt16BE(length, this.#seqs.write(bytes, this.#sortKeys.write(bytes, at, sortKey), seq));
      }
      return bytes;
    });
  }

  sortKey(bytes: Buffer, at: number): number {
    return this.#sortKeys.read(bytes, at);
  }

  seq(bytes: Buffer, at: number): number {
    return this.#seqs.read(bytes, at + this.#sortKeys.width);
  }

  read(bytes: Buffer, at: number): Document {
    return {
      sortKey: this.sortKey(bytes, at),
      seq: this.seq(bytes, at),
      length: bytes.readUInt16BE(at + this.width - 2),
    };
  }
}
