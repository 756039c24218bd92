import type { TransactionSql } from 'postgres';
import { plainArray } from '../../schema/sql.ts';
import { type Page, PageWriter } from './pages.ts';
import { Records } from './part.ts';
import { type Source, weightOfAll } from './sources.ts';
import { hexOf } from './terms.ts';
import type { TimeSlicer } from './time-slicer.ts';

const PAGES_AT_ONCE = 64;
/** Reading the clock costs more than most terms do. */
const TERMS_AT_ONCE = 8;

const hexes = (all: readonly Buffer[]): string => plainArray(all.map((bytes) => bytes.toString('hex')));

async function insertPart(sql: TransactionSql, community: number, sources: readonly Source[]): Promise<number> {
  const documents = sources.flatMap((source) => source.documents);
  const bounds = {
    first: documents[0].seq,
    last: documents[documents.length - 1].seq,
    bottom: documents.reduce((least, { sortKey }) => Math.min(least, sortKey), Number.POSITIVE_INFINITY),
    top: documents.reduce((most, { sortKey }) => Math.max(most, sortKey), 0),
  };
  const [{ id }] = await sql<{ id: number }[]>`
    with made as (
      insert into search_parts (community, documents, weight, first, last, bottom, top)
      values (${community}, ${documents.length}, ${weightOfAll(sources)},
        ${bounds.first}, ${bounds.last}, ${bounds.bottom}, ${bounds.top}) returning id
    ), recorded as (
      insert into search_documents select id, ${community}, page - 1, decode(hex, 'hex')
      from made, unnest(${hexes(new Records(bounds).pages(documents))}::text[]) with ordinality given(hex, page))
    select id from made`;
  return id;
}

async function insertPages(sql: TransactionSql, community: number, part: number, pages: Page[]): Promise<void> {
  await sql`
    insert into search_pages
    select ${part}, ${community}, decode(low, 'hex'), decode(high, 'hex'), decode(terms, 'hex'), decode(places, 'hex')
    from unnest(
      ${plainArray(pages.map(({ low }) => hexOf(low)))}::text[], ${plainArray(pages.map(({ high }) => hexOf(high)))}::text[],
      ${hexes(pages.map(({ terms }) => terms))}::text[], ${hexes(pages.map(({ places }) => places))}::text[]
    ) given(low, high, terms, places)`;
}

function lowestTerm(sources: readonly Source[]): string | undefined {
  let lowest: string | undefined;
  for (const { term } of sources) if (term !== undefined && (lowest === undefined || term < lowest)) lowest = term;
  return lowest;
}

/** Writes one part from sources that are in the order of the log, unless they have no document. */
export async function merge(
  sql: TransactionSql,
  community: number,
  all: readonly Source[],
  slicer: TimeSlicer,
): Promise<void> {
  const sources = all.filter(({ documents }) => documents.length > 0);
  if (sources.length === 0) return;
  const part = await insertPart(sql, community, sources);
  const writer = new PageWriter();
  let inserting: Promise<void> | undefined;
  for (let term = lowestTerm(sources), count = 1; term !== undefined; term = lowestTerm(sources), count++) {
    let base = 0;
    for (const source of sources) {
      if (source.term === term) source.give(writer, base);
      base += source.documents.length;
    }
    writer.endTerm(term);
    if (count % TERMS_AT_ONCE === 0 && slicer.due) await slicer.take();
    if (writer.pages.length < PAGES_AT_ONCE) continue;
    await inserting;
    // Postgres takes these pages while the next are made. Its failure is met by a later wait.
    inserting = insertPages(sql, community, part, writer.pages.splice(0));
    inserting.catch(() => undefined);
  }
  writer.endPage();
  await inserting;
  await insertPages(sql, community, part, writer.pages);
}
