import type { Channel } from '../../schema/channel.ts';
import { CommunitySql, plainArray, type RoutedSql } from '../../schema/sql.ts';
import { type TableSet, table } from '../../schema/tables.ts';

export const appTables: TableSet = {
  copied: [table('shared_feeds', 'cursor app'), table('shared_feed_items', 'seq due deliveries app')],
  eraser: 'erase_shared_feeds',
};

interface Backlog {
  /** Null until a replica has first asked. */
  readonly cursor: number | null;
  /** How many items are not acknowledged, and how soon one can be handed out. */
  readonly open: number;
  readonly dueMs: number;
}

export interface Delivery {
  readonly seq: number;
  readonly deliveries: number;
}

/**
 * What one app's replicas have yet to acknowledge, by the numbers of the log. Each call is one statement, and any pod
 * may make any at any time: an item is listed once, and is with one replica until its time is up.
 */
export class SharedFeed extends CommunitySql {
  readonly #app: string;

  constructor(sql: RoutedSql, community: number, app: string) {
    super(sql, community);
    this.#app = app;
  }

  async backlog(): Promise<Backlog> {
    const [backlog] = await this.sql<Backlog[]>`
      select (select cursor from shared_feeds where community = ${this.community} and app = ${this.#app}),
        count(*) as open, coalesce(extract(epoch from min(due) - now())::float8 * 1000, 'infinity') as "dueMs"
      from shared_feed_items where community = ${this.community} and app = ${this.#app}`;
    return backlog;
  }

  /** Moves the cursor and lists the items that it passes, unless another replica has moved it from `from` already. */
  async advance(from: number | null, to: number, seqs: readonly number[]): Promise<void> {
    await this.sql`
      with moved as (
        insert into shared_feeds as f (cursor, community, app) values (${to}, ${this.community}, ${this.#app})
        on conflict (community, app) do update set cursor = excluded.cursor where f.cursor = ${from}
        returning community, app)
      insert into shared_feed_items (seq, due, community, deliveries, app)
      select seq, now(), community, 0, app from moved, unnest(${plainArray(seqs)}::bigint[]) seq
      on conflict do nothing`;
  }

  /** The oldest items that are due. They are due again after `seconds`. */
  async take(most: number, seconds: number): Promise<Delivery[]> {
    const taken = await this.sql<Delivery[]>`
      update shared_feed_items set due = now() + make_interval(secs => ${seconds}), deliveries = deliveries + 1
      where community = ${this.community} and app = ${this.#app} and seq = any (array(
        select seq from shared_feed_items where community = ${this.community} and app = ${this.#app} and due <= now()
        order by seq limit ${most} for update skip locked))
      returning seq, deliveries`;
    return taken.toSorted((a, b) => a.seq - b.seq);
  }

  /** For items that were taken and not sent. */
  async putBack(seqs: readonly number[]): Promise<void> {
    if (seqs.length === 0) return;
    await this.sql`
      update shared_feed_items set due = now(), deliveries = deliveries - 1
      where community = ${this.community} and app = ${this.#app} and seq = any (${plainArray(seqs)}::bigint[])`;
  }

  /** An item that nobody has been given stays. */
  async acknowledge(seqs: readonly number[]): Promise<void> {
    if (seqs.length === 0) return;
    await this.sql`
      delete from shared_feed_items where community = ${this.community} and app = ${this.#app}
        and seq = any (${plainArray(seqs)}::bigint[]) and deliveries > 0`;
  }
}

/** What a feed needs to know of a community's past. */
export class FeedHistory extends CommunitySql {
  /** If this number was lost in a failover or a restore, the last number before it that survived. */
  async divergenceBefore(number: number): Promise<number | undefined> {
    const [last] = await this.sql<{ seq: number }[]>`
      select seq from (
        select seq from heads where community = ${this.community}
        union all select (detail ->> 'after')::bigint from (
          select action, detail from acts where community = ${this.community} and seq > ${number} order by seq limit 1) next
        where action = 'timeline_began') ends
      where seq < ${number}`;
    return last?.seq;
  }

  /** A deleted channel keeps none of its settings. This is its last version that had them. */
  async beforeDeletion(number: number): Promise<Channel> {
    const versions = await this.sql<{ state: string }[]>`
      select state from channels where community = ${this.community} and number = ${number} order by seq desc limit 2`;
    return JSON.parse(versions[versions.length - 1].state);
  }
}
