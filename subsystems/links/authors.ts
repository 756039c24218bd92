import type { RoutedSql } from '../../schema/sql.ts';
import { CommunitySql } from '../../schema/sql.ts';

type SharedAuthor = {
  readonly pubkey: string;
  /** The host of the community that their first event came through. */
  readonly peer: string;
  readonly name: string | null;
};

/** The people of other communities who have written in one shared channel. */
export class SharedAuthors extends CommunitySql {
  readonly #channel: number;

  constructor(sql: RoutedSql, community: number, channel: number) {
    super(sql, community);
    this.#channel = channel;
  }

  list(): Promise<SharedAuthor[]> {
    return this.sql<SharedAuthor[]>`
      select pubkey, peer, name from shared_authors
      where community = ${this.community} and channel = ${this.#channel} order by pubkey`;
  }

  /** Those of the keys that came through this peer, each with the number that the log had reached by then. */
  async from(peer: string, keys: readonly string[]): Promise<Map<string, number>> {
    const rows = await this.sql<{ pubkey: string; since: number }[]>`
      select pubkey, since from shared_authors
      where community = ${this.community} and channel = ${this.#channel} and peer = ${peer}
        and pubkey in (select json_array_elements_text(${JSON.stringify(keys)}::text::json))`;
    return new Map(rows.map(({ pubkey, since }) => [pubkey, since]));
  }

  async add(keys: readonly string[], peer: string, since: number): Promise<void> {
    await this.sql`
      insert into shared_authors (community, channel, pubkey, peer, since)
      select ${this.community}, ${this.#channel}, json_array_elements_text(${JSON.stringify(keys)}::text::json), ${peer},
        ${since}
      on conflict do nothing`;
  }

  /** By key. A null takes a name away. */
  async rename(names: Readonly<Record<string, string | null>>, peer: string): Promise<void> {
    await this.sql`
      update shared_authors set name = value from json_each_text(${JSON.stringify(names)}::text::json)
      where community = ${this.community} and channel = ${this.#channel} and pubkey = key and peer = ${peer}
        and name is distinct from value`;
  }
}
