import type { Fragment } from 'postgres';
import { DamagedSegment } from '../../../schema/archive.ts';
import type { Interest, LogPage, Removal } from '../../../schema/consumer.ts';
import { type EntryColumns, IndexEntry } from '../../../schema/index-entry.ts';
import type { IndexKeys } from '../../../schema/index-keys.ts';
import type { RoutedSql } from '../../../schema/sql.ts';
import type { Archived } from '../read/archived.ts';
import { readLogPage } from './log.ts';

/** One community's log as it is on disk, for those who read it from a cursor of their own. Nothing here is cached. */
export class LogReader {
  /** For a subsystem to read the tables that its consumer keeps. */
  readonly sql: RoutedSql;
  readonly #id: number;
  readonly #indexKeys: IndexKeys;
  readonly #archived: Archived;

  constructor(sql: RoutedSql, community: number, indexKeys: IndexKeys, archived: Archived) {
    this.sql = sql;
    this.#id = community;
    this.#indexKeys = indexKeys;
    this.#archived = archived;
  }

  /** At most `most` entries above `after`, and up to `until`. */
  page(interest: Interest, after: number, most: number, until?: number): Promise<LogPage> {
    return this.sql.run((sql) => readLogPage(sql, this.#archived, this.#id, interest, after, most, until));
  }

  /** The caller bounds their size. An event whose segment is damaged has an empty text. */
  async texts(after: number, through: number): Promise<{ seq: number; body: string }[]> {
    const rows = await this.sql<(EntryColumns & { seq: number; body: string | null })[]>`
      select seq, body, rank, card from stored
      where community = ${this.#id} and seq > ${after} and seq <= ${through} order by seq`;
    const entries = rows.filter(({ body }) => body === null).map(IndexEntry.fromColumns);
    const texts = await this.#archived.texts(this.#id, entries, { fresh: true }).catch((error: unknown) => {
      if (error instanceof DamagedSegment) return new Map(entries.map(({ seq }) => [seq, '']));
      throw error;
    });
    return rows.flatMap(({ seq, body }) => {
      const text = body ?? texts.get(seq)?.toString();
      return text === undefined ? [] : { seq, body: text };
    });
  }

  /** Among the events outside channels. */
  async newestOfKind(kind: number): Promise<string | undefined> {
    const [newest] = await this.sql<{ body: string }[]>`
      select body from events where by_kind = ${this.#indexKeys.kind(kind, false)} order by rank desc limit 1`;
    return newest?.body;
  }

  /** The number of an event, or the one that it had before it was erased. */
  async seqOf(id: string): Promise<number | undefined> {
    const [{ seq }] = await this.sql<{ seq: number | null }[]>`
      select coalesce((select seq from stored where id = ${this.#indexKeys.id(id)}), (
        select min(event_seq + 0) from acts
        where substring(event_id for 4) = decode(${id.slice(0, 8)}, 'hex') and community = ${this.#id}
          and event_id = decode(${id}, 'hex'))) as seq`;
    return seq ?? undefined;
  }

  /** The log's highest number up to `most`, which is `most` itself unless that was lost or never this log's. */
  async lastNumber(most: number): Promise<number> {
    const [{ seq }] = await this.sql.run((sql) => {
      const last = (table: string, column: string): Fragment => sql`(
        select ${sql(column)} from ${sql(table)} where community = ${this.#id} and ${sql(column)} <= ${most}
        order by 1 desc limit 1)`;
      return sql<{ seq: number }[]>`
        select greatest(0, ${last('events', 'seq')}, ${last('archived', 'seq')}, ${last('acts', 'seq')},
          ${last('acts', 'event_seq')}) as seq`;
    });
    return seq;
  }

  /** Whether a key was among the parties to a private event that has been removed. */
  wasPartyTo({ terms: indexKeys }: Removal, key: string): boolean {
    return indexKeys?.includes(this.#indexKeys.party(key)) ?? false;
  }
}
