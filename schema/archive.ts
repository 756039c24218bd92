import { hexBits } from './bytes.ts';
import type { CommunitySettings } from './community.ts';
import { isAddressable, isReplaceable, Kind } from './kinds.ts';
import { Refusal } from './reasons.ts';
import type { Querier } from './sql.ts';

/** A key of one community, and the bucket that what it seals is kept in. Both are sealed by the deployment's secret. */
export interface Generation {
  readonly community: number;
  readonly self: string;
  readonly generation: number;
  readonly sealedKey: Uint8Array;
  /** None for the deployment's own object store. */
  readonly sealedBucket: Uint8Array | null;
}

/** One version of a segment, which never changes. */
export interface Segment extends Generation {
  readonly number: number;
  readonly object: string;
  readonly size: number;
  /** The length of its last part, which says what the others hold. */
  readonly indexSize: number;
}

export const segmentName = (object: string): string => `archive/${object}`;

/** How `segment_keys` holds an index key, which must be without its mask. */
export const shortKey = (key: string): number => hexBits(key, 0, 6) * 2 ** 24 + hexBits(key, 6, 6);

export interface SegmentPosition {
  readonly sortKey: number;
  readonly seq: number;
}

/** An event as a segment holds it. */
export interface SegmentEntry extends SegmentPosition {
  /** The keys of the store's indexes that it is found under, 32 hex digits each. */
  readonly keys: readonly string[];
  readonly text: Buffer;
}

/** Sort keys from `bottom` to `top` under any of some index keys. */
export interface KeyRange {
  readonly keys: readonly string[];
  readonly top: number;
  readonly bottom: number;
}

/** How the store reads segments. They offer candidates, which may have been erased since. It throws `ArchiveError`. */
export interface SegmentReader {
  /** Those of a community's segments that have these numbers. */
  list(sql: Querier, community: number, numbers: readonly number[]): Promise<Segment[]>;
  /** The `take` highest entries in the range, and any that tie with the last. */
  find(segment: Segment, range: KeyRange, take: number): Promise<SegmentPosition[]>;
  /** The texts at these positions, in order. With `fresh`, nothing comes from a cache. */
  texts(segment: Segment, places: readonly SegmentPosition[], fresh: boolean): Promise<Buffer[]>;
}

/** The archive could not be read or written. */
export class ArchiveError extends Error {
  readonly code: string = 'ARCHIVE';
}

/** The bucket answered, but not with what was stored there. */
export class DamagedSegment extends ArchiveError {
  override readonly code: string = 'ARCHIVE_DAMAGED';

  constructor({ community, number, object }: Segment, cause: string) {
    super(`Segment ${number} of community ${community} (${object}) ${cause}.`);
  }
}

export const ARCHIVE_DOWN = new Refusal('error', 'the archive could not be read; try again');

/** Whether events of this kind are erased with age. Current state is not, nor what vouches for the audit chain. */
export function lapses(kind: number): boolean {
  return !isReplaceable(kind) && !isAddressable(kind) && kind !== Kind.vote && kind !== Kind.auditHead;
}

export function isArchivable(kind: number): boolean {
  return lapses(kind) && kind !== Kind.deletion && kind !== Kind.vanish && kind !== Kind.deleteEvent;
}

/** For how many days a community keeps events of a kind that lapses, unless for ever. */
export function keepDaysOf({ keepDays, keepKinds }: CommunitySettings, kind: number): number | undefined {
  const days = keepKinds?.[kind] ?? keepDays;
  return days === 'forever' ? undefined : days;
}

/** The second before which events are older than a setting's days. With no setting, none is. */
export function daysBefore(days: number | undefined, now: number): number {
  return days === undefined ? 0 : Math.max(0, Math.floor(now - days * 86_400));
}
