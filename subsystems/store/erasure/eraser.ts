import type { AcceptedEvent } from '../../../schema/accepted-event.ts';
import { digestOfAct, type LoggedAct } from '../../../schema/consumer.ts';
import { VANISH_GRACE_SECONDS } from '../../../schema/copies.ts';
import type { IndexKeys } from '../../../schema/index-keys.ts';
import { CommunitySql, plainArray, type RoutedSql, type Sql } from '../../../schema/sql.ts';
import type { TableSet } from '../../../schema/tables.ts';
import { MODERATORS, type PendingRemoval } from '../write/removals.ts';
import { copiesOf, type Events, type FoundCopy } from './copies.ts';

const PIECE = 500;

/** The community whose removals have waited longest, unless it is not served here. */
export async function withPendingRemovals(sql: Sql): Promise<{ id: number; salt: string } | undefined> {
  const [community] = await sql<{ id: number; salt: string }[]>`
    select id, salt from communities where id = (
      select community from pending_removals where due <= now() and community not in (select community from absent)
        and (type <> 'acts' or community not in (select community from moves))
      order by due limit 1)`;
  return community;
}

/**
 * Carries one community's removals through to every copy, in short transactions. What is left to do is always in
 * Postgres, and each step may be taken twice, so any process can go on where another died.
 */
export class Eraser extends CommunitySql {
  readonly #indexKeys: IndexKeys;
  readonly #events: Events;
  readonly #sets: readonly TableSet[];

  constructor(sql: RoutedSql, community: number, indexKeys: IndexKeys, events: Events, tableSets: readonly TableSet[]) {
    super(sql, community);
    this.#sets = tableSets;
    this.#indexKeys = indexKeys;
    this.#events = events;
  }

  /** Resolves once no reader can find what these committed requests, or a moderator, asked to erase, nor a copy of it. */
  async follow(events: readonly Pick<AcceptedEvent, 'event' | 'deletion'>[], moderated = false): Promise<void> {
    const authors = new Set(
      events.flatMap(({ event, deletion }) => (deletion ? this.#indexKeys.author(event.pubkey) : [])),
    );
    const requesters = moderated ? [...authors, MODERATORS] : [...authors];
    if (requesters.length === 0) return;
    if (events.some(({ deletion }) => deletion?.everything)) await this.#removeInPieces();
    await this.#drain(requesters);
  }

  /** The same for all that is pending. */
  async finish(): Promise<void> {
    await this.#removeInPieces();
    await this.#drain();
  }

  /** Takes one step with the removals that are due. Those that fail come again apart, so that one holds up no other. */
  async sweep(): Promise<void> {
    const removals = await this.#take(undefined, true);
    try {
      await this.#step(removals);
    } catch (error) {
      await this.sql`
        update pending_removals set due = now() + (5 + random() * 25) * interval '1 second'
        where community = ${this.community} and key = any (${plainArray(removals.map(({ key }) => key))}::text[])`;
      throw error;
    }
  }

  /** Removes all the events of keys that have vanished, and of deleted channels. */
  async #removeInPieces(): Promise<void> {
    for (let more = true; more; ) [{ more }] = await this.sql`select erase_piece(${this.community}, ${PIECE}) as more`;
  }

  async #drain(requesters?: readonly string[]): Promise<void> {
    for (let removals = await this.#take(requesters); removals.length > 0; removals = await this.#take(requesters))
      await this.#step(removals);
  }

  /**
   * Acts are not redacted while their community moves to another shard. A sweep begins at the other end, so that it
   * shares a request's work and does not repeat it.
   */
  async #take(requesters: readonly string[] | undefined, onlyDue = false): Promise<PendingRemoval[]> {
    const rows = await this.sql.run(
      (sql) => sql<PendingRemoval[]>`
      select key, type, target, author, seq, until, action, requester from pending_removals
      where community = ${this.community} and (type <> 'acts' or not exists (select from moves where community = ${this.community}))
        ${requesters ? sql`and requester = any (${plainArray(requesters)}::uuid[])` : sql``}
        ${onlyDue ? sql`and due <= now() order by key desc` : sql``}
      limit ${PIECE}`,
    );
    return rows.map((row) => ({ ...row, target: JSON.parse(`"${row.target}"`) }));
  }

  async #step(removals: readonly PendingRemoval[]): Promise<void> {
    for (const removal of removals) if (removal.type === 'acts') await this.#redact(removal);
    const rest = removals.filter(({ type }) => type !== 'acts');
    if (rest.length === 0) return;
    for await (const found of copiesOf(this.#events, rest, this.#sets)) if (found.length > 0) await this.#erase(found);
    const erasers = plainArray(this.#sets.flatMap(({ eraser }) => eraser ?? []));
    for (let more = true; more; ) {
      [{ more }] = await this.sql`
        select finish_removals(${this.community}, ${plainArray(rest.map(({ key }) => key))},
          ${plainArray(rest.map(({ until }) => until))}, ${VANISH_GRACE_SECONDS}, ${erasers}) as more`;
    }
  }

  /** Each becomes a pending removal in its turn, which is how copies of copies go. */
  async #erase(found: readonly FoundCopy[]): Promise<void> {
    const rows = found.map(({ id, removal: { action, requester } }) => ({
      id: this.#indexKeys.id(id),
      action,
      requester,
    }));
    await this.claiming(
      (sql) => sql`
      select erase_events(${this.community}, array_agg(id), action, requester)
      from json_to_recordset(${JSON.stringify(rows)}::text::json) n(id uuid, action text, requester uuid)
      group by action, requester`,
    );
  }

  /** Takes the text out of the next acts of a key or a channel. */
  async #redact({ key, target, seq, until, action }: PendingRemoval): Promise<void> {
    const sql = this.sql;
    const [{ through, entries }] = await sql<{ through: number | null; entries: LoggedAct[] }[]>`
      select * from acts_with_text(${this.community}, ${target}, to_timestamp(${until + VANISH_GRACE_SECONDS}), ${seq})`;
    if (entries.length > 0) {
      await sql`
        select redact(${this.community}, ${plainArray(entries.map((act) => act.seq))}, ${plainArray(entries.map(digestOfAct))},
          ${action})`;
    }
    await (through === null
      ? sql`delete from pending_removals where community = ${this.community} and key = ${key}`
      : sql`update pending_removals set seq = ${through}, due = now() where community = ${this.community} and key = ${key}`);
  }
}
