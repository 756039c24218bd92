// What a walk and a search both do with candidates, before any event is read.
import type { Filter } from '../../../schema/filter.ts';
import { keyHint } from '../../../schema/keys.ts';
import type { IndexEntry } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../access/community-access.ts';

/** An event from beyond what the view is confirmed for may have followed a removal that it has not heard of. */
export function confirmFor(tenant: CommunityAccess, entries: readonly IndexEntry[]): Promise<void> | undefined {
  return entries.some((entry) => entry.seq > tenant.confirmed) ? tenant.confirm() : undefined;
}

export function hintsOf(authors: ReadonlySet<string>): Set<number> {
  const hints = new Set<number>();
  for (const author of authors) hints.add(keyHint(author));
  return hints;
}

/** Whether an index entry shows that its event has expired, or is of another kind or author. */
export function isRuledOut(
  entry: IndexEntry,
  kinds: Filter['kinds'],
  hints: Set<number> | undefined,
  now: number,
): boolean {
  return entry.expiry <= now || kinds?.has(entry.kind) === false || hints?.has(entry.authorHint) === false;
}
