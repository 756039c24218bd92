// Walks over all that a filter matches, whoever may read it, for work that the operator or a setting asks for.

import { scopeOf } from '../../../schema/audience.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { type Filter, matches, passesOver } from '../../../schema/filter.ts';
import { Kind, privacyOf } from '../../../schema/kinds.ts';
import type { CommunityStore, IndexEntry, StoredEvent } from '../../../subsystems/store/index.ts';
import { asFiltered } from '../access/accepted-event.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { AccessView } from '../access/view.ts';
import { confirmFor, hintsOf, isRuledOut } from './index-entries.ts';

const BLOCK = 500;

export interface Bounds {
  /** The highest sort key, for a walk that is taken up again. */
  readonly top?: number;
  /** The last number of the log that counts. */
  readonly through?: number;
}

/** A test that passes the index entry of every match, and few others. */
export function mayMatch(filter: Filter): (entry: IndexEntry) => boolean {
  const hints = filter.authors && hintsOf(filter.authors);
  const now = nowSeconds();
  return (entry) =>
    entry.createdAt >= filter.since &&
    entry.createdAt <= filter.until &&
    !isRuledOut(entry, filter.kinds, hints, now) &&
    !passesOver(filter, entry.kind);
}

/** A deleted channel's events count as gone while they are being erased. */
export function isMatch(filter: Filter, event: StoredEvent, view: AccessView): boolean {
  const { audience } = event.entry;
  const filtered = filter.tags.length > 0 ? asFiltered(event, audience, view) : event;
  return !view.channelAt(scopeOf(audience))?.deleted && matches(filter, filtered);
}

/** The entries that may match, hot or archived, from the newest. Each block comes with its highest sort key. */
export async function* everyCandidate(
  store: CommunityStore,
  filter: Filter,
  { top = Number.POSITIVE_INFINITY, through = Number.POSITIVE_INFINITY }: Bounds = {},
): AsyncGenerator<{ entries: IndexEntry[]; top: number }> {
  // A cursor looks for private kinds alone only under their parties. With one that is never stored, it goes by kind.
  const isPrivate = filter.kinds?.size && [...filter.kinds].every(privacyOf);
  const cursor = store.cursor(
    isPrivate ? { ...filter, kinds: new Set(filter.kinds).add(Kind.clientAuth) } : filter,
    [],
  );
  const wanted = mayMatch(filter);
  cursor.skipTo(top);
  while (!cursor.done) {
    const { entries } = await cursor.next(BLOCK);
    if (entries.length > 0)
      yield { entries: entries.filter((entry) => entry.seq <= through && wanted(entry)), top: entries[0].sortKey };
  }
}

/** The same for the matches themselves, in pages that may be empty. None that is still to come is above `top`. */
export async function* everyMatch(
  access: CommunityAccess,
  filter: Filter,
  bounds?: Bounds,
): AsyncGenerator<{ events: StoredEvent[]; top: number }> {
  for await (const { entries, top } of everyCandidate(access.store, filter, bounds)) {
    await confirmFor(access, entries);
    if (entries.length === 0) yield { events: [], top };
    for await (const page of access.store.open(entries))
      yield { events: page.filter((event) => isMatch(filter, event, access.view)), top };
  }
}
