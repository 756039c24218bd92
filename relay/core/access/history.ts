import type { Holder } from '../../runtime/budget/holder.ts';
import type { CommunityAccess } from './community-access.ts';
import type { AccessView } from './view.ts';

const PAGE_KEYS = 250;
const PAGE_MS = 1;

/** Some keys, and a view that has every row that they have had. */
export interface HistoryPage {
  readonly keys: readonly string[];
  readonly view: AccessView;
}

/** A read of many grants, in the holder's turn at Postgres. */
export function readListing<T>(holder: Holder | undefined, read: () => Promise<T>): T | Promise<T> {
  return holder ? holder.budget.pools.listings.during<T>(holder, () => holder.run(read)) : read();
}

/** Reads these keys' whole histories a page at a time, as they are now or were recorded by some other time. */
export async function* historyPages(
  access: CommunityAccess,
  keys: readonly string[],
  asOf: Date | undefined,
  holder: Holder | undefined,
): AsyncGenerator<HistoryPage> {
  const base = asOf ? await readListing(holder, () => access.viewAt(asOf)) : access.view;
  const { seq, time } = base;
  for (let at = 0; at === 0 || at < keys.length; at += PAGE_KEYS) {
    const page = keys.slice(at, at + PAGE_KEYS);
    const rows = await readListing(holder, () => access.grants.rowsOf(page, { seq, time: asOf }));
    await holder?.queue(PAGE_MS);
    yield { keys: page, view: base.withRows(rows, time) };
  }
}

/** The present view, with every row that this key has had and no other key's. */
export async function historyOf({ view, grants }: CommunityAccess, key: string): Promise<AccessView> {
  const { seq, time } = view;
  return view.withRows(await grants.rowsOf([key], { seq }), time);
}

/** Of these keys, those that have ever had a grant here. Postgres is asked only about those that have none left. */
export async function everGranted({ view, grants }: CommunityAccess, keys: readonly string[]): Promise<Set<string>> {
  const gone = [...new Set(keys.filter((key) => !view.knows(key)))];
  const former = gone.length > 0 ? await grants.known(gone) : undefined;
  return new Set(keys.filter((key) => !gone.includes(key) || former?.has(key)));
}
