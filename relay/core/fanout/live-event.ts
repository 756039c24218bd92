import type { Matchable } from '../../../schema/filter.ts';

/** An event on its way to subscribers. */
export interface LiveEvent {
  readonly event: Matchable;
  /** Its `ingest_seq`, or 0 if it is ephemeral. */
  readonly seq: number;
  readonly audience: number;
  readonly body: Uint8Array;
  /** If it has overtaken earlier events: the number up to which all went out before it. */
  readonly resume?: number;
}

/** A commit's stretch of its community's log: it holds every number above `previous`, up to `head`. */
export interface Span {
  readonly previous: number;
  readonly head: number;
}
