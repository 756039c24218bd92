import { Refusal } from '../../../schema/reasons.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { LiveEvent } from './live-event.ts';
import type { LiveIndex } from './live-index.ts';

/** A connection that has live events to write. */
export interface Sink {
  /** Writes some of them, and returns how many bytes. It asks for another flush if it has more. */
  flushLive(): number;
}

/** The `client` of the listeners in the index. */
export interface Subscriber {
  endSubscriptions(refusal: Refusal): void;
}

/** The clock is read once for this much of the index's work. A write counts as 256, and one more for each 32 bytes. */
const WORK_PER_CLOCK_READ = 8192;
const WRITE_WORK = 256;
const BYTES_PER_UNIT = 32;
/** A round matches for this much work at most, before the sockets are written to. */
const ROUND_WORK = 1_000_000;
/** Commits wait while this much waits to be matched, and the bus's batches are left to the log past eight times that. */
const BEHIND_BYTES = 1024 * 1024;
/** A parsed event takes more than its text. */
const EVENT_BYTES = 500;
/** Matching is under pressure if events wait this long, or one of them takes this much work. */
const LATE_MS = 250;
const LONG_WORK = 200_000;
/** For each event, any connection may cause the first amount of work. Those that cause more may share the second. */
const ORDINARY_WORK = 32;
const COSTLY_WORK = 4096;

const TOO_COSTLY = new Refusal(
  'rate-limited',
  "live events are late, and this connection's subscriptions cost the most; retry in 5 s",
);

const bytesOf = ({ body }: LiveEvent): number => 2 * body.length + EVENT_BYTES;

/**
 * One community's live events on their way to its sockets, in rounds. Each step runs at once while the thread has time,
 * and otherwise in the community's turns.
 *
 * - Matching (`#writing` is empty): events go to their subscriptions' outboxes, until none waits or the round is full.
 * - Writing: each outbox that got some is flushed. New events wait, and when all are flushed it matches again.
 */
export class Fanout {
  readonly #index: LiveIndex;
  readonly #holder: Holder;
  /** Events to match, from `#next` on. */
  #events: LiveEvent[] = [];
  #next = 0;
  #bytes = 0;
  #waitingSince = 0;
  #dirty: Sink[] = [];
  /** What is left of the writes of this round, the next one last. */
  #writing: Sink[] = [];
  #roundWork = 0;
  #untimedWork = 0;
  /** Events have waited too long, so the clients' shares of the next costly one are looked at. */
  #late = false;
  #scheduled = false;
  #waiters: (() => void)[] = [];

  constructor(index: LiveIndex, holder: Holder) {
    this.#index = index;
    this.#holder = holder;
  }

  /** Whether every event that it was given has reached its subscriptions. */
  get idle(): boolean {
    return this.#events.length === 0;
  }

  get behind(): boolean {
    return this.#bytes > BEHIND_BYTES;
  }

  get overloaded(): boolean {
    return this.#bytes > 8 * BEHIND_BYTES;
  }

  /** A promise for when it has caught up, or nothing if it is not behind. */
  room(): Promise<void> | undefined {
    return this.behind ? new Promise((resolve) => this.#waiters.push(resolve)) : undefined;
  }

  deliver(events: readonly LiveEvent[]): void {
    const { thread, now } = this.#holder.budget;
    let at = 0;
    if (this.idle && this.#writing.length === 0) at = thread.step(this.#holder, () => this.#match(events, 0));
    if (at === events.length) return;
    if (this.idle) this.#waitingSince = now();
    for (; at < events.length; at++) {
      this.#events.push(events[at]);
      this.#hold(bytesOf(events[at]));
    }
    this.#schedule();
  }

  flushSoon(sink: Sink): void {
    this.#dirty.push(sink);
    this.#schedule();
  }

  /** Returns where it stopped. */
  #match(events: readonly LiveEvent[], from: number): number {
    let at = from;
    while (at < events.length && this.#roundWork < ROUND_WORK && !this.#due) {
      const work = this.#index.deliver(events[at++]);
      this.#roundWork += work;
      this.#untimedWork += work;
      if (work > (this.#late ? COSTLY_WORK : LONG_WORK)) this.#endCostliest();
    }
    return at;
  }

  get #due(): boolean {
    if (this.#untimedWork < WORK_PER_CLOCK_READ) return false;
    if (this.#holder.budget.thread.due) return true;
    this.#untimedWork = 0;
    return false;
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => void this.#holder.run(() => this.#step()));
  }

  #step(): void {
    this.#untimedWork = 0;
    if (this.#writing.length === 0) {
      if (!this.idle) this.#matchWaiting();
      if (this.idle || this.#roundWork >= ROUND_WORK) {
        [this.#writing, this.#dirty] = [this.#dirty.reverse(), this.#writing];
        this.#roundWork = 0;
      }
    }
    while (this.#writing.length > 0 && !this.#due) {
      this.#untimedWork += WRITE_WORK + (this.#writing.pop() as Sink).flushLive() / BYTES_PER_UNIT;
    }
    this.#untimedWork = 0;
    this.#scheduled = !this.idle || this.#writing.length + this.#dirty.length > 0;
    if (this.#scheduled) this.#holder.budget.thread.enqueue(this.#holder, () => this.#step(), 0);
  }

  #matchWaiting(): void {
    const now = this.#holder.budget.now();
    if (now - this.#waitingSince > LATE_MS) {
      this.#waitingSince = now;
      this.#late = true;
    }
    const end = this.#match(this.#events, this.#next);
    for (; this.#next < end; this.#next++) this.#hold(-bytesOf(this.#events[this.#next]));
    if (2 * end > this.#events.length) {
      this.#events = this.#events.slice(end);
      this.#next = 0;
    }
    if (this.idle) this.#late = false;
    if (!this.behind) for (const wake of this.#waiters.splice(0)) wake();
  }

  #hold(bytes: number): void {
    this.#bytes += bytes;
    this.#holder.hold(bytes);
  }

  /** Ends the costliest connections' subscriptions, until the rest cost the last event no more than the ordinary ones. */
  #endCostliest(): void {
    const shares = [...this.#index.lastWork()];
    const total = shares.reduce((sum, [, work]) => sum + work, 0);
    const costly = shares.filter(([, work]) => work > ORDINARY_WORK).sort((a, b) => b[1] - a[1]);
    let left = costly.reduce((sum, [, work]) => sum + work, 0);
    const allowed = Math.max(total - left, COSTLY_WORK);
    this.#late = false;
    for (const [client, work] of costly) {
      if (left <= allowed) return;
      left -= work;
      this.#holder.budget.thread.ended++;
      (client as Subscriber).endSubscriptions(TOO_COSTLY);
    }
  }
}
