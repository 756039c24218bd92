// The statement that stores events, for one community or for several.

import type postgres from 'postgres';
import type { AcceptedEvent } from '../../../schema/accepted-event.ts';
import { isContents } from '../../../schema/audience.ts';
import { COPY_OF, namesOf, originalsOf } from '../../../schema/copies.ts';
import { keeperOf } from '../../../schema/deletion.ts';
import { IndexEntry, sortKeyOf, viewOf } from '../../../schema/index-entry.ts';
import type { IndexKeys } from '../../../schema/index-keys.ts';
import { addressOf, expiryOf, partiesOf } from '../../../schema/kinds.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';
import type { TableSet } from '../../../schema/tables.ts';

/** The community that is written to, and the epoch in which the write was decided. */
export interface Target {
  readonly community: number;
  readonly indexKeys: IndexKeys;
  readonly tableSets: readonly TableSet[];
  /** Null for the relay's own state, which no change of access can forbid. */
  readonly epoch: number | null;
  readonly imported?: boolean;
}

/** What `put_events_of` gives. Its migration explains each. */
export interface Put {
  previous: (number | null)[];
  watermarks: number[] | null;
  outcomes: number[];
  erased: number[] | null;
  erased_from: number[] | null;
}

type Row = Readonly<ReturnType<typeof rowOf>>;

/** The terms that an event is posted under, apart from its id, time, kind and author. */
function termsOf(
  { event, implied }: AcceptedEvent,
  indexKeys: IndexKeys,
  addressed: boolean,
  keeper?: string,
): string[] {
  const terms = indexKeys.tags(event.tags);
  for (const [name, value] of implied) terms.push(indexKeys.tag(name, value));
  for (const original of originalsOf(event))
    for (const name of namesOf(original)) terms.push(indexKeys.tag(COPY_OF, name));
  if (addressed) terms.push(indexKeys.authorKind(event.pubkey, event.kind));
  if (keeper) terms.push(keeper);
  for (const party of partiesOf(event) ?? []) terms.push(indexKeys.party(party));
  return terms.length > 1 ? [...new Set(terms)] : terms;
}

/** Whether it is for a channel's readers alone, and is found under that channel's `h`. */
function isInChannel({ event, audience, implied }: AcceptedEvent): boolean {
  return (
    isContents(audience) && [event.tags, implied].some((tags) => tags.some((tag) => tag[0] === 'h' && tag.length > 1))
  );
}

function rowOf(accepted: AcceptedEvent, indexKeys: IndexKeys) {
  const { event } = accepted;
  const address = addressOf(event);
  const recipient = keeperOf(event);
  const keeper = recipient && indexKeys.author(recipient);
  const inChannel = isInChannel(accepted);
  return {
    accepted,
    id: indexKeys.id(event.id),
    time: indexKeys.time(inChannel),
    kind: indexKeys.kind(event.kind, inChannel),
    author: indexKeys.author(event.pubkey),
    /** An array literal. */
    terms: plainArray(termsOf(accepted, indexKeys, address !== undefined, keeper)),
    address: address && indexKeys.address(address),
    keeper,
    expiry: expiryOf(event),
  };
}

/** One community's events with their index keys, none of which repeats, replaces or deletes another. */
export class EventRows {
  readonly target: Target;
  readonly rows: readonly Row[];

  constructor(target: Target, events: readonly AcceptedEvent[]) {
    this.target = target;
    this.rows = events.map((accepted) => rowOf(accepted, target.indexKeys));
  }

  /** About the length of their parameters. */
  get bytes(): number {
    return this.rows.reduce((sum, { accepted, terms }) => sum + accepted.json.length + terms.length, 0);
  }
}

/** A column that most batches have no value in. */
function sparseArray(items: readonly (string | number | undefined)[]): string | null {
  return items.some((item) => item !== undefined) ? plainArray(items.map((item) => item ?? 'NULL')) : null;
}

function entriesOf(rows: readonly Row[]): Buffer {
  const entries = Buffer.allocUnsafe(rows.length * IndexEntry.WRITTEN_BYTES);
  const view = viewOf(entries);
  for (let i = 0; i < rows.length; i++) {
    const { event, json, audience } = rows[i].accepted;
    IndexEntry.write(view, i * IndexEntry.WRITTEN_BYTES, event, audience, Buffer.byteLength(json) + 1, rows[i].expiry);
  }
  return entries;
}

/** With `shared` it passes over a community that it would have to wait for. Without, `parts` is one community's. */
export function putEvents(sql: Sql, parts: readonly EventRows[], shared: boolean): postgres.PendingQuery<Put[]> {
  const rows = ([] as Row[]).concat(...parts.map((part) => part.rows));
  const owners = parts.map((part, index) => `${index + 1},`.repeat(part.rows.length)).join('');
  const column = (pick: (row: Row) => string | number): string => plainArray(rows.map(pick));
  // These repeat within a batch, and Postgres reads a number much faster than a key.
  const keys = new Map<string, number>();
  const placeOf = (key: string): number => keys.get(key) ?? keys.set(key, keys.size + 1).size;
  const [times, kinds] = [column((row) => placeOf(row.time)), column((row) => placeOf(row.kind))];
  const authors = column((row) => placeOf(row.author));
  return sql<Put[]>`
    select * from put_events_of(${plainArray(parts.map(({ target }) => target.community))},
      ${sparseArray(parts.map(({ target }) => target.epoch ?? undefined))}, ${shared}, ${`{${owners.slice(0, -1)}}`},
      ${plainArray([...keys.keys()])}, ${times}, ${kinds}, ${authors}, ${column((row) => row.id)},
      ${column(({ accepted }) => accepted.event.kind)}, ${column(({ accepted: { event } }) => sortKeyOf(event.created_at, event.id))},
      ${entriesOf(rows)}, ${rows.map((row) => row.terms).join(' ')}, ${rows.map(({ accepted }) => accepted.json).join('\n')},
      ${sparseArray(rows.map((row) => row.address))}, ${sparseArray(rows.map((row) => row.keeper))},
      ${sparseArray(rows.map((row) => row.expiry))}, ${parts[0].target.imported ?? false})`;
}

/** What a statement did for one community. */
export interface Written {
  previous?: number;
  head?: number;
  outcomes?: number[];
  erased?: number[] | null;
}

/** For each of the parts, unless it was passed over. */
export function splitPut(put: Put, parts: readonly EventRows[]): (Written | undefined)[] {
  let [end, taken] = [0, 0];
  return parts.map(({ rows }, index) => {
    const previous = put.previous[index];
    end += rows.length;
    if (previous === null) return undefined;
    return {
      previous,
      head: put.watermarks?.[taken++],
      outcomes: put.outcomes.slice(end - rows.length, end),
      erased: put.erased?.filter((_, i) => put.erased_from?.[i] === index + 1),
    };
  });
}
