import type { AcceptedEvent } from '../../../schema/accepted-event.ts';
import { attachmentsOf } from '../../../schema/media.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';
import type { Statement } from './commit.ts';
import type { Target } from './event-rows.ts';

/**
 * What events do to their authors' uploads, in the events' own transaction: posting one shares it with the event's
 * audience, and a request to vanish removes them. Most batches need no statement.
 */
export function uploadStatements(
  sql: Sql,
  { community, indexKeys }: Target,
  drafts: readonly AcceptedEvent[],
): Statement[] {
  const statements: Statement[] = [];
  const posted: (Pick<AcceptedEvent, 'event' | 'audience'> & { hash: string })[] = [];
  for (const { event, json, audience, deletion } of drafts) {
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
