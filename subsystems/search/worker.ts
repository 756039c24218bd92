// Makes a part's rows. It runs in a consumers' thread, and has no connection of its own.
import { PageWriter, type TermPage } from './pages.ts';
import { DocumentRecords, type Part } from './part.ts';
import { type Fresh, fromLog, fromPart, type PartSource, type StoredPart } from './sources.ts';
import { hexOf } from './terms.ts';

const PAGES_AT_ONCE = 64;

/** In the order of the log. */
export interface Merge {
  readonly older: readonly StoredPart[];
  readonly fresh?: Fresh;
}

/** The strings are lists in hex, with spaces between the items. Postgres splits those faster than it reads an array. */
export interface NewPart extends Omit<Part, 'id'> {
  readonly records: string;
  /** Each is one statement's. */
  readonly pages: readonly Record<keyof TermPage, string>[];
}

const hexes = (all: readonly Buffer[]): string => all.map((bytes) => bytes.toString('hex')).join(' ');

function lowestTerm(sources: readonly PartSource[]): string | undefined {
  let lowest: string | undefined;
  for (const { term } of sources) if (term !== undefined && (lowest === undefined || term < lowest)) lowest = term;
  return lowest;
}

function pagesOf(sources: readonly PartSource[]): NewPart['pages'] {
  const writer = new PageWriter();
  for (let term = lowestTerm(sources); term !== undefined; term = lowestTerm(sources)) {
    let base = 0;
    for (const source of sources) {
      if (source.term === term) source.give(writer, base);
      base += source.documents.length;
    }
    writer.endTerm(term);
  }
  writer.endPage();
  return Array.from({ length: Math.ceil(writer.pages.length / PAGES_AT_ONCE) }, (_, index) => {
    const pages = writer.pages.slice(index * PAGES_AT_ONCE, (index + 1) * PAGES_AT_ONCE);
    return {
      low: pages.map(({ low }) => hexOf(low)).join(' '),
      high: pages.map(({ high }) => hexOf(high)).join(' '),
      terms: hexes(pages.map(({ terms }) => terms)),
      places: hexes(pages.map(({ places }) => places)),
    };
  });
}

/** One part from all the sources, unless they have no document. */
export default function merge({ older, fresh }: Merge): NewPart | undefined {
  const all = [...older.map(fromPart), ...(fresh ? [fromLog(fresh)] : [])];
  const sources = all.filter(({ documents }) => documents.length > 0);
  if (sources.length === 0) return undefined;
  const documents = sources.flatMap((source) => source.documents);
  const bounds = {
    first: documents[0].seq,
    last: documents[documents.length - 1].seq,
    bottom: documents.reduce((least, { sortKey }) => Math.min(least, sortKey), Number.POSITIVE_INFINITY),
    top: documents.reduce((most, { sortKey }) => Math.max(most, sortKey), 0),
  };
  return {
    ...bounds,
    documents: documents.length,
    weight: sources.reduce((sum, { weight }) => sum + weight, 0),
    records: hexes(new DocumentRecords(bounds).pages(documents)),
    pages: pagesOf(sources),
  };
}
