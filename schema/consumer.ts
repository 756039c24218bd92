import { hash } from 'node:crypto';
import type { Sql, TransactionSql } from 'postgres';
import type { Community } from './community.ts';
import { type EventTemplate, isRecord, type NostrEvent } from './event.ts';
import type { ExtraStatements } from './jobs.ts';

/** Which parts of the log a consumer takes. Its cursor passes over the rest. */
export interface Interest {
  /** Of events and of removals. Every kind, if not given. */
  readonly kinds?: readonly number[];
  /** Without bodies a batch is several times cheaper. */
  readonly bodies?: boolean;
  readonly removals?: boolean;
  readonly acts?: boolean;
  /** The log entries of the events that were erased before the batch was read. */
  readonly erased?: boolean;
}

/** A stored event. All but `event` comes from its index entry. */
export interface LoggedEvent {
  readonly type: 'event';
  readonly seq: number;
  readonly id: string;
  readonly kind: number;
  readonly sortKey: number;
  readonly createdAt: number;
  readonly audience: number;
  readonly authorHint: number;
  readonly size: number;
  readonly expiry: number;
  /** Its index entry as stored, for a queryable to keep and to return as a candidate. */
  readonly entry: Uint8Array;
  /** In milliseconds, by Postgres's clock. */
  readonly acceptedAt: number;
  /** It came by import or sync, so it is history and must set nothing off. */
  readonly imported: boolean;
  /** There if the interest has `bodies`. */
  readonly event: NostrEvent | undefined;
  /** The same as JSON in UTF-8, which costs no parsing. */
  readonly body: Uint8Array | undefined;
}

/** Where an event was. Its removal comes later in the log. */
export interface ErasedEvent {
  readonly type: 'erased';
  readonly seq: number;
  readonly id: string;
}

/** The end of an event, which the consumer may never have been given. */
export interface Removal {
  readonly type: 'removal';
  readonly seq: number;
  readonly at: number;
  /** `deleted`, `replaced`, `expired`, `moderated`, `vanished` or `channel_deleted`. */
  readonly action: string;
  readonly id: string;
  readonly eventSeq: number;
  readonly kind: number;
  readonly audience: number;
  /** For a private event, the index keys that tell who could read it. */
  readonly terms: readonly string[] | null;
}

/** An administrative act. */
export interface LoggedAct {
  readonly type: 'act';
  readonly seq: number;
  readonly at: number;
  readonly action: string;
  readonly detail: Record<string, unknown> | null;
  /** The values of the grant, or of the version of a channel, that it wrote. */
  readonly row: readonly unknown[] | null;
  /** If it has lost its text since, the digest that it had before. */
  readonly digest: string | null;
}

function withSortedKeys(_key: string, value: unknown): unknown {
  return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** What the audit chain holds of an act. Others keep proofs for years, so this may not change. */
export function digestOfAct({ detail, row, digest }: LoggedAct): string {
  return digest ?? hash('sha256', JSON.stringify([detail, row], withSortedKeys));
}

export type LogEntry = LoggedEvent | ErasedEvent | Removal | LoggedAct;

/** What an interest finds in one community's log above `after` and up to `through`, in order. */
export interface LogPage {
  readonly after: number;
  readonly through: number;
  readonly entries: readonly LogEntry[];
}

export interface Batch extends LogPage {
  readonly community: Pick<Community, 'id' | 'state' | 'self' | 'salt'>;
}

/** A module whose default export is a function from `Input` to `Result`. Both are copied between threads. */
export interface Computation<Input, Result> {
  /** Its name among the `imports` of package.json. */
  readonly module: string;
  /** Never set. It holds the types. */
  readonly signature?: (input: Input) => Result;
}

/** Runs a computation in a worker thread, so that neither its time nor its garbage delays a socket. */
export type Offload = <Input, Result>(computation: Computation<Input, Result>, input: Input) => Promise<Result>;

/** What the relay lends a consumer for the work that no batch sets off. */
export interface Services {
  readonly sql: Sql;
  readonly offload: Offload;
  /** Signs as the community and stores the event, for all who may read the community, unless `along` fails. */
  announce(community: number, template: EventTemplate, along: ExtraStatements): Promise<NostrEvent>;
}

/**
 * Follows the log of every community, from its start. One process at a time holds a consumer's lease.
 *
 * Its migration names each of its large tables in `consumer_tables`. Such a table has an index that begins with
 * `community`, and is emptied in pieces by a rebuild and when the community is purged.
 */
export interface Consumer {
  readonly name: string;
  readonly interest: Interest;
  /** The most log entries that one batch spans. Its bodies come to 2 MiB at most, or are one event's. */
  readonly batchSize: number;
  /** Whether emptying its tables and starting from zero is harmless. */
  readonly rebuildable: boolean;
  /** Its batches may enqueue jobs, so its pod looks for them after each. */
  readonly enqueues?: boolean;
  /** Once it has caught up, how long it lets new entries gather. */
  readonly lingerMs?: number;
  /**
   * Writes a batch's effect in the transaction that moves the cursor, so each entry takes effect exactly once. A
   * community's batches come one at a time, and never empty. If it throws, the same entries come again later.
   */
  apply(batch: Batch, sql: TransactionSql, offload: Offload): Promise<void>;
  /** Called about once a second by the lease's holder, or at once if it returns true. Two may overlap at a handover. */
  tend?(services: Services): Promise<unknown>;
}

/** Where one consumer stands in one community, or with the worst of each figure, in all of them. */
export interface Progress {
  readonly consumer: string;
  /** `degraded` while a batch is failing, and `stopped` while no process holds the lease. */
  readonly state: 'live' | 'catching-up' | 'degraded' | 'stopped';
  /** Nothing up to this number is left to do. */
  readonly cursor: number;
  readonly watermark: number;
  /** The age of the oldest entry that it has not taken. */
  readonly lagSeconds: number;
  /** How many communities have entries left, and in how many a batch is failing. */
  readonly behind: number;
  readonly failing: number;
  readonly holder: string | null;
  readonly error: string | null;
}

/** Cuts events into runs whose bodies can be read at once. A run ends with the one that takes it to `bytes`. */
export function* inPieces(
  events: readonly LoggedEvent[],
  bytes: number,
  most = events.length,
): Generator<LoggedEvent[]> {
  for (let start = 0, end = 0; start < events.length; start = end) {
    const last = Math.min(events.length, start + most);
    for (let size = 0; end < last && size < bytes; end++) size += events[end].size;
    yield events.slice(start, end);
  }
}
