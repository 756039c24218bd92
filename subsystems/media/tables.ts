import type { AcceptedEvent } from '../../schema/accepted-event.ts';
import type { IndexKeys } from '../../schema/index-keys.ts';
import { attachmentsOf, thumbnailOf } from '../../schema/media.ts';
import { plainArray, type Queries, type Sql, type Statement } from '../../schema/sql.ts';
import { type NamedObject, type TableSet, table } from '../../schema/tables.ts';

const PAGE = 1000;

async function* uploadObjects(sql: Queries, community: number): AsyncGenerator<NamedObject> {
  type Row = Record<'sha256' | 'owner' | 'object', string> & { size: number; thumb: number | null };
  for (let last = { sha256: '', owner: '' }; ; ) {
    const page = await sql<Row[]>`
      select sha256, owner, object, size, thumb_size as thumb from uploads
      where community = ${community} and (sha256, owner) > (${last.sha256}, ${last.owner})
      order by sha256, owner limit ${PAGE}`;
    for (const { object, size, thumb } of page) {
      yield { name: object, size };
      if (thumb !== null) yield { name: thumbnailOf(object), size: thumb };
    }
    if (page.length < PAGE) return;
    last = page[PAGE - 1];
  }
}

/**
 * What events do to their authors' uploads, in the events' own transaction: posting one shares it with the event's
 * audience, and a request to vanish removes them. Most batches need no statement.
 */
function uploadStatements(
  sql: Sql,
  { community, indexKeys }: { community: number; indexKeys: IndexKeys },
  events: readonly AcceptedEvent[],
): Statement[] {
  const statements: Statement[] = [];
  const posted: (Pick<AcceptedEvent, 'event' | 'audience'> & { hash: string })[] = [];
  for (const { event, json, audience, deletion } of events) {
    if (audience >= 0) for (const hash of attachmentsOf(event, json)) posted.push({ event, audience, hash });
    if (deletion?.everything) {
      statements.push(
        sql`select drop_uploads(${community}, null, ${event.pubkey}, to_timestamp(${event.created_at + 1}))`,
      );
    }
  }
  if (posted.length === 0) return statements;
  const column = (pick: (each: (typeof posted)[number]) => string | number): string => plainArray(posted.map(pick));
  statements.push(sql`
    select attach_uploads(${community}, ${column(({ event }) => indexKeys.id(event.id))}, ${column(({ hash }) => hash)},
      ${column(({ event }) => event.pubkey)}, ${column(({ audience }) => audience)}, ${column(({ event }) => event.kind)})`);
  return statements;
}

export const mediaTables: TableSet = {
  copied: [
    table('uploads', 'sha256 owner object size charge type extension dim thumb_size secret open audiences uploaded'),
    table('attachments', 'sha256 owner audience portrait seq'),
    table('upload_totals', 'owner bytes'),
  ],
  leftOut: { unowned_objects: 'names objects that are not copied' },
  eraser: 'erase_from_uploads',
  objectNames: 'select community, object as name from uploads',
  objects: uploadObjects,
  onCommit: uploadStatements,
};
