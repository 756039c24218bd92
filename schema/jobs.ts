import type { NostrEvent } from './event.ts';
import type { Queries, Statement } from './sql.ts';

/** Statements that commit with a job's progress, and only if its lease still holds. They are built, not awaited. */
export type ExtraStatements = (sql: Queries) => Statement[];

export interface NewJob {
  readonly community: number;
  readonly type: string;
  /**
   * A community has one job of a type for each key, which bounds the queue. Enqueueing it again keeps its payload and
   * makes it due by the earlier time, but does not cut a back-off short. If it is running, it runs once more.
   */
  readonly key: string;
  /** Anything that JSON can hold. */
  readonly payload?: unknown;
  readonly delayMs?: number;
}

/** A job that this pod has leased. Each method rejects, having done nothing, once the lease has gone to another. */
export interface Job<Payload = unknown> {
  readonly community: number;
  readonly key: string;
  readonly payload: Payload;
  /** Aborts when the lease is lost or the pod stops. */
  readonly signal: AbortSignal;
  /** The events of the work in hand. They are kept before they are returned, so every try sends the same bytes. */
  outbox(sign: () => Promise<NostrEvent[]>): Promise<NostrEvent[]>;
  /** Records progress and goes on: the tries start again and the outbox is emptied. */
  advance(along?: ExtraStatements): Promise<void>;
  /** Records progress, and lets go of the job until later. */
  sleep(ms: number, along?: ExtraStatements): Promise<void>;
  /** Ends the job. A handler that just returns has the same effect. */
  finish(along?: ExtraStatements): Promise<void>;
}

/** An expected failure of one try, which is not logged. `afterMs` is the least time until the next. */
export class TryAgain extends Error {
  readonly afterMs: number;

  constructor(cause: string, afterMs = 0) {
    super(cause);
    this.afterMs = afterMs;
  }
}
