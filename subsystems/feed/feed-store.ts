import { type ChannelUnread, MOST_UNREAD } from '../../schema/feed.ts';
import { type EntryColumns, IndexEntry } from '../../schema/index-entry.ts';
import { keyHint } from '../../schema/keys.ts';
import type { Order } from '../../schema/order.ts';
import { CommunitySql, plainArray } from '../../schema/sql.ts';
import { Class, FEED, prefixOf } from './tables.ts';

/** The numbers between two others, and the end from which they are read. */
export type Range = Omit<Order, 'topLevel'>;

export interface StoredMark {
  readonly pubkey: string;
  readonly scope: number;
  readonly thread: number;
  readonly seq: number;
}

export type Unread = Omit<ChannelUnread, 'id'> & { readonly scope: number };

/** An inbox is made from so many of a person's newest items. */
const INBOX_DEPTH = 1000;

/** What the feed consumer keeps of one community, and people's marks. Nothing here decides who may see it. */
export class FeedStore extends CommunitySql {
  /** The number up to which the tables are complete. */
  cursor(): Promise<number> {
    return this.cursorOf(FEED);
  }

  /** The first entries of a range of the whole log. */
  async log({ after, before, oldestFirst }: Range, limit: number): Promise<IndexEntry[]> {
    const rows = await this.sql.run(
      (sql) => sql<EntryColumns[]>`
        select rank, card from stored where community = ${this.community} and seq > ${after} and seq < ${before}
        order by seq ${oldestFirst ? sql`asc` : sql`desc`} limit ${limit}`,
    );
    return rows.map(IndexEntry.fromColumns);
  }

  /** The first numbers of some channels' events, in a range that the cursor has passed. */
  async numbers(scopes: number[], classes: number[], range: Range, limit: number): Promise<number[]> {
    const [row] = await this.sql.run((sql) => {
      const direction = () => (range.oldestFirst ? sql`asc` : sql`desc`);
      return sql<{ seqs: number[] }[]>`
        select to_json(array(
          select e.seq from unnest(${plainArray(scopes)}::text::integer[]) s(scope),
            unnest(${plainArray(classes)}::text::smallint[]) c(class), lateral (
              select seq from channel_events
              where community = ${this.community} and scope = s.scope and class = c.class
                and seq > ${range.after} and seq < ${range.before}
              order by seq ${direction()} limit ${limit}) e
          order by e.seq ${direction()} limit ${limit})) as seqs
        from cursors where community = ${this.community} and consumer = ${FEED} and seq >= ${range.before - 1}`;
    });
    if (!row) throw new Error('The feed began to be rebuilt during a request');
    return row.seqs;
  }

  /** `joined` has, by scope, the number that stands in for a mark that was never made. */
  unread(pubkey: string, joined: ReadonlyMap<number, number>, through: number): Promise<Unread[]> {
    return this.sql<Unread[]>`
      select c.scope, r.read, n.unread, coalesce((
        select seq from channel_events
        where community = ${this.community} and scope = c.scope and class = ${Class.topLevel} and seq <= ${through}
        order by seq desc limit 1), 0) as last
      from unnest(${plainArray([...joined.keys()])}::text::integer[], ${plainArray([...joined.values()])}::text::bigint[])
        c(scope, joined),
      lateral (select coalesce((
        select seq from read_marks where community = ${this.community} and pubkey = ${pubkey} and scope = c.scope and thread = 0),
        c.joined) as read offset 0) r,
      lateral (select (count(*) filter (where author <> ${keyHint(pubkey)}))::integer as unread from (
        select author from channel_events
        where community = ${this.community} and scope = c.scope and class = ${Class.topLevel} and seq > r.read and seq <= ${through}
        order by seq desc limit ${MOST_UNREAD}) newest) n`;
  }

  /** A person's newest items, each with the mark of its channel or its thread. */
  inbox(
    pubkey: string,
    through: number,
  ): Promise<{ seq: number; scope: number; thread: number; read: number | null }[]> {
    return this.sql`
      select seq, scope, thread, (
        select m.seq from read_marks m
        where m.community = ${this.community} and m.pubkey = ${pubkey} and m.scope = i.scope and m.thread = i.thread) as read
      from inbox_items i where community = ${this.community} and person = ${prefixOf(pubkey)} and seq <= ${through}
      order by seq desc limit ${INBOX_DEPTH}`;
  }

  /** A mark only moves forward, and never past the log. A key keeps those of as many threads as its inbox can show. */
  async mark(marks: readonly StoredMark[]): Promise<void> {
    const json = JSON.stringify(marks);
    const threaded = [...new Set(marks.filter(({ thread }) => thread !== 0).map(({ pubkey }) => pubkey))];
    await this.sql`
      insert into read_marks as old (community, pubkey, scope, thread, seq)
      select h.community, m.pubkey, m.scope, m.thread, least(m.seq, h.seq)
      from json_to_recordset(${json}::text::json) m(pubkey text, scope integer, thread bigint, seq bigint), heads h
      where h.community = ${this.community} order by 2, 3, 4
      on conflict (community, pubkey, scope, thread) do update set seq = excluded.seq where old.seq < excluded.seq`;
    if (threaded.length === 0) return;
    await this.sql`
      delete from read_marks where ctid = any (array(
        select old.ctid from unnest(${plainArray(threaded)}::text::text[]) k(key), lateral (
          select ctid from read_marks where community = ${this.community} and pubkey = k.key and thread <> 0
          order by seq desc offset ${INBOX_DEPTH}) old))`;
  }

  /** The first removals from channels in a stretch of the log, apart from those that a newer event tells of. */
  removals(after: number, through: number, limit: number): Promise<{ seq: number; id: string; audience: number }[]> {
    return this.sql`
      select seq, encode(event_id, 'hex') as id, event_audience as audience from acts
      where community = ${this.community} and seq > ${after} and seq <= ${through}
        and event_audience > 0 and action not in ('replaced', 'channel_deleted')
      order by seq limit ${limit}`;
  }
}
