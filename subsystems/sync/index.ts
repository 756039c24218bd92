import { CommunitySql } from '../../schema/sql.ts';
import { type TableSet, table } from '../../schema/tables.ts';

export interface SyncCursor {
  /** The other relay's events up to this `created_at` are here. */
  readonly pulled: number;
  /** The log up to this number has been offered to it. */
  readonly pushed: number;
  /** When a pull last went all the way back. */
  readonly walked: number;
}

/** How far each of a community's links to other relays has come. */
export class SyncCursors extends CommunitySql {
  async read(link: string): Promise<SyncCursor> {
    const [cursor] = await this.sql<SyncCursor[]>`
      select pulled, pushed, walked from sync_cursors where community = ${this.community} and link = ${link}`;
    return cursor ?? { pulled: 0, pushed: 0, walked: 0 };
  }

  async move(link: string, side: keyof SyncCursor, to: number): Promise<void> {
    await this.sql.run(
      (sql) => sql`
      insert into sync_cursors (community, link, ${sql(side)}) values (${this.community}, ${link}, ${to})
      on conflict (community, link) do update set ${sql(side)} = excluded.${sql(side)}`,
    );
  }
}

export const syncTables: TableSet = {
  copied: [table('sync_cursors', 'link pulled pushed walked')],
};
