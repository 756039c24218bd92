import type postgres from 'postgres';
import type { AcceptedEvent, Commit, Outcome } from '../../../schema/accepted-event.ts';
import { isContents } from '../../../schema/audience.ts';
import { COPY_OF, namesOf, originalsOf } from '../../../schema/copies.ts';
import { keeperOf } from '../../../schema/deletion.ts';
import { isIndexedTag } from '../../../schema/filter.ts';
import { highestSortKey, IndexEntry, sortKeyOf, viewOf } from '../../../schema/index-entry.ts';
import type { IndexKeys } from '../../../schema/index-keys.ts';
import { addressOf, expiryOf, partiesOf } from '../../../schema/kinds.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';
import { uploadStatements } from './attachments.ts';
import { barCopies, noteDeletions } from './removals.ts';
import { splitIntoRuns } from './runs.ts';

/** The community that is written to, and the epoch in which the write was decided. */
export interface Target {
  readonly community: number;
  readonly indexKeys: IndexKeys;
  /** Null for the relay's own state, which no change of access can forbid. */
  readonly epoch: number | null;
  readonly imported?: boolean;
}

interface Row {
  previous?: number;
  head?: number;
  outcomes?: number[];
  erased?: number[] | null;
}

export type Statement = postgres.PendingQuery<Row[]>;

/** Other statements of the same transaction. */
export interface Along {
  readonly before?: Statement[];
  readonly after?: Statement[];
  /** They are all built at once, and sent when this resolves. */
  readonly turn?: Promise<unknown>;
}

const REFUSALS = ['duplicate', 'deleted', 'replaced'] as const;

/** The terms that an event is posted under, apart from its id, time, kind and author. */
function postingsOf(
  { event, implied }: AcceptedEvent,
  indexKeys: IndexKeys,
  addressed: boolean,
  keeper: string | undefined,
): Set<string> {
  const postings = new Set<string>();
  for (const tag of event.tags) if (tag.length > 1 && isIndexedTag(tag[0])) postings.add(indexKeys.tag(tag[0], tag[1]));
  for (const [name, value] of implied) postings.add(indexKeys.tag(name, value));
  for (const original of originalsOf(event))
    for (const name of namesOf(original)) postings.add(indexKeys.tag(COPY_OF, name));
  if (addressed) postings.add(indexKeys.authorKind(event.pubkey, event.kind));
  if (keeper) postings.add(keeper);
  for (const party of partiesOf(event) ?? []) postings.add(indexKeys.party(party));
  return postings;
}

/** Whether it is for a channel's readers alone, and is found under that channel's `h`. */
function isInChannel({ event, audience, implied }: AcceptedEvent): boolean {
  return (
    isContents(audience) && [event.tags, implied].some((tags) => tags.some((tag) => tag[0] === 'h' && tag.length > 1))
  );
}

/** A column that most batches have no value in. */
function sparseArray(items: readonly (string | number | undefined)[]): string | null {
  return items.some((item) => item !== undefined) ? plainArray(items.map((item) => item ?? 'NULL')) : null;
}

function putEvents(
  sql: Sql,
  { community, indexKeys, epoch, imported = false }: Target,
  drafts: readonly AcceptedEvent[],
): Statement {
  const events = drafts.map((draft) => draft.event);
  const addresses = events.map(addressOf);
  const keepers = events.map(keeperOf).map((keeper) => keeper && indexKeys.author(keeper));
  const expiries = events.map(expiryOf);
  const inChannel = drafts.map(isInChannel);
  const entries = Buffer.allocUnsafe(drafts.length * IndexEntry.WRITTEN_BYTES);
  const view = viewOf(entries);
  const postings: string[] = [];
  const owners: number[] = [];
  const ends: number[] = [];
  drafts.forEach((draft, i) => {
    const { event, json, audience } = draft;
    IndexEntry.write(view, i * IndexEntry.WRITTEN_BYTES, event, audience, Buffer.byteLength(json) + 1, expiries[i]);
    for (const term of postingsOf(draft, indexKeys, addresses[i] !== undefined, keepers[i])) {
      postings.push(term);
      owners.push(i + 1);
    }
    ends.push(postings.length);
  });
  return sql`
    select * from put_events(${community}, ${epoch}, ${plainArray(inChannel.map((inside) => indexKeys.time(inside)))},
      ${plainArray(events.map((event) => indexKeys.id(event.id)))},
      ${plainArray(events.map((event, i) => indexKeys.kind(event.kind, inChannel[i])))},
      ${plainArray(events.map((event) => indexKeys.author(event.pubkey)))},
      ${plainArray(events.map((event) => event.kind))},
      ${plainArray(events.map((event) => sortKeyOf(event.created_at, event.id)))},
      ${entries}, ${plainArray(ends)}, ${plainArray(postings)}, ${plainArray(owners)},
      ${drafts.map((draft) => draft.json).join('\n')},
      ${sparseArray(addresses.map((address) => address && indexKeys.address(address)))},
      ${sparseArray(keepers)}, ${sparseArray(expiries)}, ${imported})`;
}

function putTombstones(sql: Sql, { community, indexKeys, epoch }: Target, drafts: readonly AcceptedEvent[]): Statement {
  const stones = drafts.flatMap(({ event, deletion }) => {
    if (!deletion) return [];
    const author = indexKeys.author(event.pubkey);
    const until = highestSortKey(event.created_at);
    return [
      ...deletion.ids.map((id) => ({
        author,
        target: indexKeys.id(id),
        until: highestSortKey(Number.POSITIVE_INFINITY),
      })),
      ...deletion.addresses.map((address) => ({ author, target: indexKeys.address(address), until })),
      ...(deletion.everything ? [{ author, target: author, until }] : []),
    ];
  });
  return sql`
    select * from put_tombstones(${community}, ${epoch}, ${plainArray(stones.map((stone) => stone.author))},
      ${plainArray(stones.map((stone) => stone.target))}, ${plainArray(stones.map((stone) => stone.until))})`;
}

/**
 * Stores the drafts in one transaction and one round trip, with the outcomes that they would have one by one. It is
 * durable once this resolves. Postgres arbitrates replacement and deletion under the community's lock.
 */
export async function commit(
  sql: Sql,
  target: Target,
  drafts: readonly AcceptedEvent[],
  along: Along = {},
): Promise<Commit> {
  const statements = [...(along.before ?? [])];
  for (const run of splitIntoRuns(drafts)) {
    const kept = run.filter((draft) => !draft.unkept);
    if (kept.length > 0) statements.push(...barCopies(sql, target, kept), putEvents(sql, target, kept));
    if (run.some((draft) => draft.deletion))
      statements.push(putTombstones(sql, target, run), ...noteDeletions(sql, target, run));
  }
  statements.push(...uploadStatements(sql, target, drafts));
  if (along.turn) await along.turn;
  const rows = (await sql.batch([...statements, ...(along.after ?? [])])).flat();
  const codes = ([] as number[]).concat(...rows.map((row) => row.outcomes ?? []));
  let next = 0;
  const outcomes = drafts.map((draft): Outcome => {
    if (draft.unkept) return 'unkept';
    const code = codes[next++];
    return code > 0 ? code : REFUSALS[Math.abs(code)];
  });
  const erased = new Set(rows.flatMap((row) => row.erased ?? []));
  const head = rows.reduce((highest, row) => Math.max(highest, row.head ?? 0), 0);
  return { previous: rows[0].previous as number, head, outcomes, erased };
}
