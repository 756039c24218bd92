import { type IndexEntry, pageOf, type StoredEvent } from '../../../subsystems/store/index.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { ReadPolicy } from '../access/reader.ts';

/** Whoever asks. Its reader follows changes of access, so each block is judged as things stand then. */
export interface Requester {
  readonly reader: ReadPolicy;
  readonly cancelled: boolean;
  /** Whom the work is charged to. The relay's own look-ups and the command line have none, and wait for no turn. */
  readonly holder?: Holder;
  /** When it asked, if that was before the query began. Its answer shows whatever was acknowledged by then. */
  readonly askedAt?: number;
}

/** Reading this much of an event costs Postgres about as much as an index entry. */
const ENTRY_BYTES = 64;

export const readCostOf = (entries: readonly IndexEntry[]): number =>
  Math.ceil(entries.reduce((sum, { size }) => sum + size, 0) / ENTRY_BYTES);

/** Runs a step on the socket thread in the requester's turn. */
export function inTurn<T>({ holder }: Requester, work: () => T, expectedMs?: number): T | Promise<Awaited<T>> {
  return holder ? holder.run(work, expectedMs) : work();
}

/** The same for a step that reads about so many index entries, which waits for its turn at Postgres too. */
export function readInTurn<T>(
  requester: Requester,
  entries: number,
  work: () => T | Promise<T>,
  expectedMs?: number,
): T | Promise<T> {
  const { holder } = requester;
  return holder ? holder.budget.pools.reads.during<T>(holder, () => holder.run(work, expectedMs), entries) : work();
}

/** The events behind some entries, a page in each turn. */
export async function* openInTurn(
  { store }: CommunityAccess,
  requester: Requester,
  entries: readonly IndexEntry[],
): AsyncGenerator<StoredEvent[]> {
  for (let start = 0; start < entries.length; ) {
    const page = pageOf(entries, start);
    start += page.length;
    const { value } = await readInTurn(requester, readCostOf(page), () => store.open(page).next());
    yield value;
  }
}
