import type { Deletion } from './deletion.ts';
import type { NostrEvent, Tag } from './event.ts';

/** An event that the relay has decided to store, with what it decided about it. */
export interface AcceptedEvent {
  readonly event: NostrEvent;
  /** From `serializeEvent`. */
  readonly json: string;
  readonly audience: number;
  /** Tags that it is found by without carrying them. */
  readonly implied: readonly Tag[];
  readonly deletion: Deletion | undefined;
  /** The deletion takes effect, and its event is not kept. */
  readonly unkept: boolean;
}

/** An event's `ingest_seq` if it was stored now, and otherwise why not. */
export type Outcome = number | 'duplicate' | 'deleted' | 'replaced' | 'unkept';

export interface Commit {
  /** The community's watermark before and after: the commit holds every number of the community's in between. */
  readonly previous: number;
  readonly head: number;
  readonly outcomes: Outcome[];
  /** The numbers of the events that it removed, which may include its own. */
  readonly erased: ReadonlySet<number>;
  /** It had no other statements, so its events and removals are all that its stretch of the log holds. */
  readonly plain?: boolean;
}
