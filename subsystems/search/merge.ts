import type { TransactionSql } from 'postgres';
import type { Computation, LoggedEvent, Offload } from '../../schema/consumer.ts';
import type { Streams } from './pages.ts';
import type { Part } from './part.ts';
import { packFresh, type StoredPart } from './sources.ts';
import type { Merge, NewPart } from './worker.ts';

const MERGE: Computation<Merge, NewPart | undefined> = { module: '#search/worker.js' };

/** Deletes the part. */
async function take(sql: TransactionSql, community: number, part: Part): Promise<StoredPart> {
  const [{ records, erased }, ...pages] = await sql<(Streams & { records: Buffer; erased: number[] })[]>`
    select * from search_take(${community}, ${part.id})`;
  return { part, records, erased, pages };
}

async function insert(sql: TransactionSql, community: number, part: NewPart): Promise<void> {
  const [{ id }] = await sql<{ id: number }[]>`
    with made as (
      insert into search_parts (community, documents, weight, first, last, bottom, top)
      values (${community}, ${part.documents}, ${part.weight}, ${part.first}, ${part.last}, ${part.bottom}, ${part.top})
      returning id
    ), recorded as (
      insert into search_documents select id, ${community}, page - 1, decode(hex, 'hex')
      from made, unnest(string_to_array(${part.records}, ' ')) with ordinality given(hex, page))
    select id from made`;
  for (const { low, high, terms, places } of part.pages) {
    await sql`
      insert into search_pages
      select ${id}, ${community}, decode(low, 'hex'), decode(high, 'hex'), decode(terms, 'hex'), decode(places, 'hex')
      from unnest(string_to_array(${low}, ' '), string_to_array(${high}, ' '), string_to_array(${terms}, ' '),
        string_to_array(${places}, ' ')) given(low, high, terms, places)`;
  }
}

/** Replaces these parts, which are oldest first, by one, with the events that follow them and without what was erased. */
export async function merge(
  sql: TransactionSql,
  offload: Offload,
  community: number,
  parts: readonly Part[],
  logged: readonly LoggedEvent[],
): Promise<void> {
  const older = await Promise.all(parts.map((part) => take(sql, community, part)));
  const made = await offload(MERGE, { older, fresh: logged.length > 0 ? packFresh(logged) : undefined });
  if (made) await insert(sql, community, made);
}
