import { scopeOf } from '../../../schema/audience.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { type Filter, makeFilter } from '../../../schema/filter.ts';
import { Kind, targetOf } from '../../../schema/kinds.ts';
import type { CommunityStore, IndexEntry, StoredEvent } from '../../../subsystems/store/index.ts';
import type { WorkLimit } from '../../core/query/work-limit.ts';

const ENTRIES_AT_ONCE = 500;

export const messageOf = (event: StoredEvent): string =>
  event.kind === Kind.edit ? (targetOf(event) ?? '') : event.id;
/** What a message shares with its edits. An edit counts only in its message's channel. */
export const editKeyOf = (event: StoredEvent): string => `${event.entry.audience}:${messageOf(event)}`;
/** Within one second, the edit that came last. */
const isLater = (a: IndexEntry, b: IndexEntry): boolean => (a.createdAt - b.createdAt || a.seq - b.seq) > 0;

/** The edits that may give a search's words to a message that meets its other conditions. */
export function editsFor({ search, ids, tags }: Filter): Filter {
  const aimed = ids ? [{ name: 'e', values: ids }] : [];
  const channels = tags.filter(({ name }) => name === 'h');
  return makeFilter({ search, kinds: new Set([Kind.edit]), tags: [...aimed, ...channels], limit: 0 });
}

/** The entries of a filter's candidates, from the store's own indexes, a block at a time. */
export async function* entriesFor(
  store: CommunityStore,
  filter: Filter,
  limit: WorkLimit,
): AsyncGenerator<IndexEntry[]> {
  for (const cursor = store.cursor(filter, []); !cursor.done; ) {
    const { entries } = await cursor.next(ENTRIES_AT_ONCE);
    limit.read(entries.length);
    yield entries;
  }
}

/**
 * The events whose text is current: messages that have no edit, and each message's latest edit. It asks the store and
 * not the index, so it is right however far that lags, and right again when an edit is deleted.
 */
export async function current(store: CommunityStore, events: StoredEvent[], limit: WorkLimit): Promise<StoredEvent[]> {
  const editable = events.filter(({ entry }) => scopeOf(entry.audience) > 0);
  const latest = new Map<string, IndexEntry>();
  const tags = [{ name: 'e', values: new Set(editable.map(messageOf)) }];
  for await (const entries of entriesFor(store, makeFilter({ kinds: new Set([Kind.edit]), tags, limit: 0 }), limit)) {
    const edits = entries.filter((entry) => entry.kind === Kind.edit && entry.expiry > nowSeconds());
    limit.open(edits);
    for await (const page of store.open(edits)) {
      for (const edit of page) {
        const known = latest.get(editKeyOf(edit));
        if (!known || isLater(edit.entry, known)) latest.set(editKeyOf(edit), edit.entry);
      }
    }
  }
  return events.filter((event) => (latest.get(editKeyOf(event)) ?? event.entry).seq === event.entry.seq);
}
