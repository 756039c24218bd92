import type { NostrEvent } from './event.ts';

/** What the bytes of an upload turned out to be. */
export interface Description {
  readonly sha256: string;
  readonly size: number;
  readonly type: string;
  readonly extension: string;
  /** `WIDTHxHEIGHT`, for an image. */
  readonly dim: string | null;
  readonly thumbSize: number | null;
}

/** One key's copy of a blob. Keys share nothing, so none can learn or change what another has uploaded. */
export interface Upload extends Description {
  readonly owner: string;
  /** Its name in the object store. */
  readonly object: string;
  /** The unguessable part of its link. */
  readonly secret: string;
  /** Whether it is anyone's to fetch until it is posted. No new upload is, but stored ones' plain URLs are in use. */
  readonly open: boolean;
  /** Whether its owner has ever posted it, and the audiences of those of the events that are still there. */
  readonly posted: boolean;
  readonly audiences: readonly number[];
  /** Whether one of those is its owner's profile. */
  readonly portrait: boolean;
  /** In Unix seconds. */
  readonly uploaded: number;
}

export const MB = 2 ** 20;
/** An image is decoded, and stripped of its metadata, in memory. */
export const LARGEST_IMAGE = 64 * MB;

/** What an upload counts for in a quota. The minimum bounds the number of files too. */
export function chargeOf({ size, thumbSize }: Pick<Description, 'size' | 'thumbSize'>): number {
  return Math.max(size + (thumbSize ?? 0), 64 * 1024);
}

export const thumbnailOf = (object: string): string => `${object}.thumb`;

/** Reposts, reactions, reports, approvals, zaps and highlights: clients fill them with what someone else wrote. */
const ECHOING_KINDS = new Set([6, 7, 16, 1984, 4550, 9735, 9802]);
const HASH_IN_URL = /\/([0-9a-f]{64})/g;
const NONE: readonly never[] = [];

/** The hashes that an event's author has put in URLs, in its content or its tags. `json` is the event's text. */
export function attachmentsOf({ kind }: NostrEvent, json: string): readonly string[] {
  if (!json.includes('/') || ECHOING_KINDS.has(kind)) return NONE;
  return [...new Set(Array.from(json.matchAll(HASH_IN_URL), ([, hash]) => hash))];
}
