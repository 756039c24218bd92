// What an export holds beside the stored events. Each record is an event that the community's key signs, so that every
// line is one. Its line has a `record` field, which no author of an event can put in a dump.
import { nowSeconds } from '../../../schema/event.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { ExportRecord, Records } from '../../core/transfer/context.ts';

/** Its `e` tags name events that were deleted. It is ephemeral, so that other relays do not keep it. */
export const DELETED_KIND = 29_005;

/** The marker of an `e` tag whose event was banned. */
export const BANNED = 'banned';

const IDS_IN_A_RECORD = 500;

/** A request to delete may not have been kept, or may name only this community, so the ids themselves go. */
async function* deletionRecords({ store, view }: CommunityAccess): AsyncGenerator<ExportRecord> {
  const tags = [...view.marks['banned-event'].keys()].map((id) => ['e', id, '', BANNED]);
  const next = (): ExportRecord => ({
    template: {
      kind: DELETED_KIND,
      created_at: nowSeconds(),
      tags: [['-'], ...tags.splice(0, IDS_IN_A_RECORD)],
      content: '',
    },
  });
  for await (const page of store.deletions.list()) {
    tags.push(...page.map((id) => ['e', id]));
    while (tags.length >= IDS_IN_A_RECORD) yield next();
  }
  while (tags.length > 0) yield next();
}

export async function* recordsOf(access: CommunityAccess, features: readonly Records[]): AsyncGenerator<ExportRecord> {
  await access.confirm();
  for (const records of features) yield* records.export(access);
  yield* deletionRecords(access);
}
