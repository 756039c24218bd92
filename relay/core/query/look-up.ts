import { isHex } from '../../../schema/event.ts';
import { type Filter, makeFilter } from '../../../schema/filter.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { IndexEntry, StoredEvent } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import { Query } from './query.ts';
import type { Requester } from './requester.ts';

type Conditions = Partial<Filter> & Pick<Filter, 'limit'>;

/** The relay itself, which sees everything. */
const relay = (keys: readonly string[]): Requester => ({
  cancelled: false,
  reader: { keys, precheck: () => true, sees: () => true },
});

/** Stored events for the relay's own use, or for a reader's. A filter of private kinds needs `keys` or a reader. */
export async function lookUp(
  access: CommunityAccess,
  conditions: Conditions,
  by?: Requester | string[],
): Promise<StoredEvent[]> {
  const events: StoredEvent[] = [];
  for await (const page of access.store.open(await lookUpEntries(access, conditions, by))) events.push(...page);
  return events;
}

/** The same, without reading the events. */
export async function lookUpEntries(
  access: CommunityAccess,
  conditions: Conditions,
  by: Requester | string[] = [],
): Promise<IndexEntry[]> {
  const selection = await new Query(access, Array.isArray(by) ? relay(by) : by).select([makeFilter(conditions)]);
  if (selection instanceof Refusal) throw new Error(selection.message);
  return selection.entries;
}

export function lookUpIds(access: CommunityAccess, ids: readonly string[]): Promise<StoredEvent[]> {
  const valid = new Set(ids.filter((id) => isHex(id, 64)));
  return lookUp(access, { ids: valid, limit: valid.size });
}
