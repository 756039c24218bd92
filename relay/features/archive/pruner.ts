import { LRUCache } from 'lru-cache';
import { daysBefore, lapses } from '../../../schema/archive.ts';
import type { Community } from '../../../schema/community.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { makeFilter } from '../../../schema/filter.ts';
import type { ArchiveStore, Pass } from '../../../subsystems/archive/index.ts';
import { usageOf } from '../../../subsystems/hosting/index.ts';
import { lowestSortKey, type Store } from '../../../subsystems/store/index.ts';
import { everyCandidate } from '../../core/query/every-match.ts';

/** One turn erases about this many events. */
export const MOST_LAPSED = 4096;
/** Calls that one turn spends on counting a community's bytes. */
const MOST_COUNTS = 20;
const RECOUNT_MS = 3_600_000;

/** The bytes of a community's events that size never erases, up to a number of its log. Removals since are not taken off. */
interface SparedCount {
  bytes: number;
  through: number;
  /** When it first reached the end of the log. */
  wholeAt?: number;
}

const sparedCounts = new LRUCache<string, SparedCount>({ max: 10_000 });

/** Erases a piece by kind, by the age of what is archived or by total size, and says whether there may be more. */
export async function prune(store: Store, archive: ArchiveStore, community: Community, pass: Pass): Promise<boolean> {
  async function byKind(): Promise<boolean> {
    const events = store.of(community);
    let lapsed = 0;
    for (const [kind, days] of Object.entries(community.settings.keepKinds ?? {})) {
      const until = days === 'forever' ? -1 : daysBefore(days, nowSeconds()) - 1;
      if (until < 0) continue;
      const filter = makeFilter({ kinds: new Set([Number(kind)]), until, limit: 0 });
      for await (const { entries } of everyCandidate(events, filter)) {
        await archive.lapse(entries.map(({ seq }) => seq));
        lapsed += entries.length;
        if (lapsed >= MOST_LAPSED) return true;
      }
    }
    return false;
  }

  function archivedByAge(): Promise<boolean> {
    const { keepDays, keepKinds = {} } = community.settings;
    const before = lowestSortKey(daysBefore(keepDays, nowSeconds()));
    return archive.lapseArchived(before, Object.keys(keepKinds).map(Number));
  }

  /**
   * The bytes by which its events are over the limit, or none while they are still being counted. Those that are never
   * erased count for half of it at most, or else whoever can publish articles could push out every other event.
   */
  async function excessOver(limit: number, spared: readonly number[]): Promise<number | undefined> {
    const { id } = community;
    for (let call = 0; call < MOST_COUNTS; call++) {
      const { eventBytes, counting } = await usageOf({ id, tables: store.router(id).tables });
      if (counting) continue;
      if (eventBytes <= limit) return 0;
      const uncounted = await sparedBeyond(limit / 2, spared);
      return uncounted === undefined ? undefined : eventBytes - uncounted - limit;
    }
    return undefined;
  }

  /** A count that is too high erases too little, and only beyond `share`, so only such a one is ever begun again. */
  async function sparedBeyond(share: number, spared: readonly number[]): Promise<number | undefined> {
    const name = `${community.id} ${community.self} ${spared}`;
    const earlier = sparedCounts.get(name);
    const stale = earlier?.wholeAt !== undefined && earlier.bytes > share && earlier.wholeAt + RECOUNT_MS < Date.now();
    const count: SparedCount = earlier && !stale ? earlier : { bytes: 0, through: 0 };
    sparedCounts.set(name, count);
    const events = store.of(community);
    for (let call = 0; call < MOST_COUNTS; call++) {
      const entries = await events.readLog(count.through, Number.MAX_SAFE_INTEGER, MOST_LAPSED);
      for (const { seq, kind, size } of entries) {
        if (!lapses(kind) || spared.includes(kind)) count.bytes += size - 1;
        count.through = seq;
      }
      if (entries.length === MOST_LAPSED) continue;
      count.wholeAt ??= Date.now();
      return Math.max(0, count.bytes - share);
    }
    return undefined;
  }

  async function bySize(): Promise<boolean> {
    const { keepMb, keepKinds = {} } = community.settings;
    const spared = Object.keys(keepKinds)
      .map(Number)
      .filter((kind) => keepKinds[kind] === 'forever');
    let excess = keepMb === undefined ? 0 : await excessOver(keepMb * 2 ** 20, spared);
    if (excess === undefined) return true;
    if (excess <= 0) return false;
    const lists = [
      await archive.oldest(pass.pruned, Number.MAX_SAFE_INTEGER, MOST_LAPSED),
      await archive.oldestArchived(spared, MOST_LAPSED),
    ].filter((list) => list.length > 0);
    if (lists.length === 0) return false;
    // Beyond the end of either list, that one may have older events than the other's next.
    const through = Math.min(...lists.map((list) => list[list.length - 1].sortKey));
    const lapsed: number[] = [];
    for (const { sortKey, seq, kind, size } of lists.flat().sort((a, b) => a.sortKey - b.sortKey)) {
      if (sortKey > through || excess <= 0) break;
      if (!lapses(kind) || spared.includes(kind)) continue;
      lapsed.push(seq);
      // An entry's size includes the bracket that ends its message.
      excess -= size - 1;
    }
    await archive.lapse(lapsed);
    if (excess > 0) await archive.advancePruning(pass, Math.max(through, pass.pruned));
    return excess > 0;
  }

  // Size comes last, since the others may make room enough.
  return (await byKind()) || (await archivedByAge()) || bySize();
}
