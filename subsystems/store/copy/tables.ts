import type { BlobOwner } from '../../../schema/blobs.ts';
import { cardField, ENTRY_FIELDS, IndexEntry } from '../../../schema/index-entry.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';
import { type Table, type TableSet, table } from '../../../schema/tables.ts';

const COPIED: readonly Table[] = [
  table(
    'grants',
    'seq epoch subject scope role granter justification recorded since until admits sponsor kinds interest',
    { log: 'seq' },
  ),
  table('channels', 'seq number actor justification recorded state', { log: 'seq' }),
  table('marks', 'type key seq detail'),
  table('commands', 'id refused'),
  table('publications', 'scope wanted done not_before moved shown_at'),
  table('acts', 'seq at action event_id event_seq event_kind event_audience event_terms detail', {
    log: 'seq',
    digests: ['event_terms'],
  }),
  table('events', 'seq rank accepted_at kind id by_time by_kind by_author expires_at imported card terms body', {
    log: 'seq',
    digests: ['id', 'by_time', 'by_kind', 'by_author', 'terms'],
    // Communities share the statements that read entries and bodies, and a wrong size would shift a neighbour's.
    check: `length(card) = ${IndexEntry.BYTES - ENTRY_FIELDS.sortKey} and ${cardField('seq')} = int8send(seq)
      and ${cardField('size')} = int4send(octet_length(body) + 1) and starts_with(body, '{"id":"')`,
    derive: 'insert into postings (rank, term, card) select rank, unnest(terms), card from piece',
  }),
  table('archived', 'seq rank accepted_at segment id author imported event_id card keeper terms scope expires_at', {
    log: 'seq',
    digests: ['id', 'author', 'keeper', 'terms'],
    check: `length(card) = ${IndexEntry.WRITTEN_BYTES} and length(event_id) = 32`,
  }),
  table('versions', 'rank address id event_id', { digests: ['address', 'id'] }),
  table('tombstones', 'until author target', { digests: ['author', 'target'] }),
  table('barred_events', 'event_id'),
  table('erasures', 'term until scope action', { digests: ['term'] }),
  table('pending_removals', 'key type target author seq until action requester', {
    fresh: ['due'],
    digests: ['requester'],
  }),
  table('redactions', 'act seq'),
  table('spent_tokens', 'sig expires_at'),
];

/** The store's own tables, which are copied before the features'. Its test lists the rest, with reasons. */
export function storeTables(features: readonly TableSet[]): TableSet {
  const where = `consumer <> all ('${plainArray(features.flatMap(({ rebuiltBy }) => rebuiltBy ?? []))}')`;
  const cursors = table('cursors', 'consumer seq clearing', { fresh: ['failures', 'error'], where });
  return { copied: [...COPIED, cursors] };
}

/** The condition that selects one community's rows. */
export function rowsOf({ belongs, where }: Table, community: number): string {
  return `${belongs?.(community) ?? `community = ${community}`} and ${where ?? true}`;
}

/** A few of the objects that the rows of served communities name. */
export async function sampleObjects(sql: Sql, sets: readonly TableSet[]): Promise<(BlobOwner & { name: string })[]> {
  const samples = sets
    .flatMap(({ objectNames }) => objectNames ?? [])
    .map(
      (query) => sql<(BlobOwner & { name: string })[]>`
    select id, self, name from (${sql.unsafe(query)}) named join communities on id = community where state = 'active' limit 4`,
    );
  return (await Promise.all(samples)).flat();
}
