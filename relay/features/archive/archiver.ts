import { randomBytes } from 'node:crypto';
import {
  daysBefore,
  type Generation,
  isArchivable,
  lapses,
  type Segment,
  type SegmentEntry,
} from '../../../schema/archive.ts';
import type { Community } from '../../../schema/community.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { ArchiveStore, type Pass, type Segments } from '../../../subsystems/archive/index.ts';
import { type IndexEntry, lowestSortKey, type Store } from '../../../subsystems/store/index.ts';
import { MOST_LAPSED, prune } from './pruner.ts';

export type ArchiveStep = 'more' | 'done' | 'taken';

const SEGMENT_EVENTS = 4096;
const SEGMENT_BYTES = 4 * 1024 * 1024;
/** One turn passes over at most this many events that stay hot. */
const MOST_PASSED_OVER = 500_000;

/**
 * Brings one community's archive in line with its settings, a short turn at a time. An object is listed, written and
 * read back; then Postgres records it; and only then do its events leave the hot tables. A crash at any point leaves
 * every event readable, and at worst a listed object to delete or a stale segment to rewrite.
 */
export async function archiveTurn(database: Store, segments: Segments, community: Community): Promise<ArchiveStep> {
  const store = new ArchiveStore(database.router(community.id).writes, community);

  /** Writes a segment again, under the current key and without what was erased. */
  async function rewrite(current: Generation): Promise<boolean> {
    const former = await store.outdated(current.generation);
    if (!former) return false;
    const kept = await store.keptIn(former);
    if (kept.size === 0) {
      await store.drop(former);
    } else {
      const entries = (await segments.entries(former)).filter(({ seq }) => kept.has(seq));
      await write(current, entries, former);
    }
    return true;
  }

  async function moveOldEvents(pass: Pass, current: Generation | undefined): Promise<boolean> {
    const { hotDays, keepDays } = community.settings;
    const [hot, keep] = [current && hotDays, keepDays].map((days) => lowestSortKey(daysBefore(days, nowSeconds())));
    if (pass.reached < 0 && (await prune(database, store, community, pass))) return true;
    const { moving, lapsed, reached } = await selectOldEvents(pass.reached, hot, keep);
    await store.lapse(lapsed.map(({ seq }) => seq));
    // What does not fill a segment waits for company, so that a quiet community does not make one for each event.
    const flushing = reached === undefined && pass.mayFlush;
    const { entries, cut } = await store.read(reached !== undefined || flushing ? moving : []);
    if (current && entries.length > 0) {
      await store.move(await write(current, entries.toReversed()), entries);
    }
    const next = cut ? entries[entries.length - 1].sortKey - 1 : reached;
    await store.advance(pass, next, next === undefined && entries.length > 0);
    return next !== undefined || lapsed.length > 0;
  }

  /**
   * The next hot events that are below sort key `keep` and to be erased, or below `hot` and to be moved, lowest sort key
   * first. `reached` is where to go on from, unless that was all.
   */
  async function selectOldEvents(from: number, hot: number, keep: number) {
    const { keepKinds } = community.settings;
    const moving: IndexEntry[] = [];
    const lapsed: IndexEntry[] = [];
    for (let reached = from, bytes = 0, seen = 0; ; ) {
      const entries = await store.oldest(reached, Math.max(hot, keep), SEGMENT_EVENTS);
      if (entries.length === 0) return { moving, lapsed, reached: undefined };
      for (const entry of entries) {
        const full = moving.length === SEGMENT_EVENTS || bytes >= SEGMENT_BYTES || lapsed.length === MOST_LAPSED;
        // The next turn begins with all of this sort key, of which those that were taken now will be gone.
        if (full || seen++ >= MOST_PASSED_OVER) return { moving, lapsed, reached: entry.sortKey - 1 };
        if (entry.sortKey < keep && keepKinds?.[entry.kind] === undefined) {
          if (lapses(entry.kind)) lapsed.push(entry);
        } else if (entry.sortKey < hot && isArchivable(entry.kind)) {
          moving.push(entry);
          bytes += entry.size;
        }
        reached = entry.sortKey;
      }
    }
  }

  async function write(generation: Generation, entries: readonly SegmentEntry[], former?: Segment): Promise<Segment> {
    const object = randomBytes(16).toString('hex');
    const number = await store.reserve(generation, object, former?.number);
    const segment = await segments.write({ ...generation, number, object }, entries);
    await store.put(segment, entries, former);
    return segment;
  }

  /** Deletes the objects that no segment owns, and then the older keys that no object needs. */
  async function deleteUnused(generations: readonly Generation[]): Promise<boolean> {
    const litter = await store.litter();
    for (const { object, generation } of litter) {
      const under = generations.find((each) => each.generation === generation);
      if (under) await segments.delete(under, object);
      await store.forget(object);
    }
    if (generations.length > 1) await store.dropUnusedKeys();
    return litter.length > 0;
  }

  // It does a piece of each step. One that fails does not keep the others from theirs.
  const pass = await store.hold();
  if (!pass) return 'taken';
  const generations = await store.generations();
  const current = generations.at(-1);
  const steps = [
    () => current && rewrite(current),
    () => pass.due && moveOldEvents(pass, current),
    () => deleteUnused(generations),
  ];
  const failures: Error[] = [];
  let more = false;
  for (const step of steps) {
    try {
      if (await step()) more = true;
    } catch (error) {
      failures.push(error as Error);
    }
  }
  await store.release(more, failures[0]?.message.slice(0, 300) ?? null);
  if (failures.length > 0) throw failures[0];
  return more ? 'more' : 'done';
}
