import { performance } from 'node:perf_hooks';
import type { Clock } from './account.ts';
import { FairQueue, type Waiter } from './fair-queue.ts';
import type { Holder } from './holder.ts';

/** How long clients' work runs before the sockets and Postgres's answers get a turn of the event loop. */
const SLICE_MS = 2;
/** Light users pass the queue, until this much of a turn is spent. */
const LIGHT_SLICE_MS = 8;
/** A user is light beside one that uses this many times as much. */
const HEAVIER_COMMUNITY = 2;
const HEAVIER_CLIENT = 16;
/** With less recent time than this, nobody is heavy any more. */
const IDLE_MS = 1;
/**
 * A request needs many turns of the loop, and the processors for Postgres. So for this long after a light user's step,
 * heavy ones rest for as long as the thread was busy. That counts what no step is charged for, such as collecting garbage.
 */
const LIGHT_USE_MS = 200;
/** They also wait this long after each such step, in which Postgres answers it and the next one can run. */
const LIGHT_STEP_MS = 4;
/** Only a user with this much recent load gives way, which is a twentieth of the thread. */
const BUSY_MS = 36;
/** A community with less than this, which is a seventh of the thread, never rests, and takes turns with others like it. */
const MODEST_MS = 100;
/** A rest is at most this many times as long as the work before it. */
const MOST_REST = 5;
const LONGEST_REST_MS = 25;
/** What waits adds this to its community's load for each of that community's that wait already. So a flood shows at once. */
const BACKLOG_MS = 1;
/** With more, a neighbour that takes a quarter of the thread would seem light beside it. */
const MOST_BACKLOG_LOAD = 300;
/** A community's fan-out serves all its clients, so it gets the share of this many. */
const SHARED_WORK_CLIENTS = 64;

interface Step extends Waiter {
  readonly work: () => void;
}

/** Node runs a tick that a microtask asked for only after all microtasks, so a step includes the promises that it resolves. */
const promisesSettled = (): Promise<void> => new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));

/**
 * The socket thread's time. Work runs at once while a turn of the event loop has room. Beyond that it waits in a fair
 * queue, which is served a slice in each turn.
 */
export class Thread {
  /** Connections whose subscriptions were ended for the time that they took. */
  ended = 0;
  readonly #now: Clock;
  readonly #idle: Clock;
  readonly #queue = new FairQueue<Step>('thread', MODEST_MS);
  /** In this turn of the loop. */
  #spent = 0;
  #running: Holder | undefined;
  #since = 0;
  /** The last in the busiest community to be served that was not light. Others are light or not beside it. */
  #heavy: Holder | undefined;
  #lightAt = Number.NEGATIVE_INFINITY;
  /** What heavy users have been charged since their last slice was noted. */
  #heavyMs = 0;
  /** That slice: its end and length, the thread's total idle time then, and by how much it had been more busy than idle. */
  #slice = { at: 0, ms: 0, idle: 0, excess: 0 };
  #waking: NodeJS.Timeout | undefined;
  #scheduled = false;

  constructor(now: Clock, idle: Clock = () => performance.nodeTiming.idleTime) {
    this.#now = now;
    this.#idle = idle;
  }

  get waiting(): number {
    return this.#queue.size;
  }

  /** Whether the slice is used up. Work that loops asks this between its parts. */
  get due(): boolean {
    return this.#spent + (this.#running ? this.#now() - this.#since : 0) >= SLICE_MS;
  }

  /** Whether this holder's turn is under way and has room. A request that waited between its steps would only age its garbage. */
  mayContinue(holder: Holder, expected: number): boolean {
    return this.#running === holder && this.#spent + this.#now() - this.#since + expected < SLICE_MS;
  }

  /** Whether a step of about `expected` milliseconds may run now, without the queue. */
  mayRun(holder: Holder, expected: number): boolean {
    const spent = this.#spent + expected;
    if (spent < SLICE_MS && this.#queue.size === 0 && !this.#resting) return true;
    return spent < LIGHT_SLICE_MS && expected < SLICE_MS && this.#passes(holder, this.#now());
  }

  /** Runs a step now, and charges its time. A step within it is charged to its own holder alone. */
  step<T>(holder: Holder, work: () => T): T {
    const outer = this.enter(holder);
    try {
      return work();
    } finally {
      this.enter(outer);
    }
  }

  /** Charges the time from now on to this holder, or to nobody. Returns the one that it was charged to so far. */
  enter(holder: Holder | undefined): Holder | undefined {
    const outer = this.#running;
    const now = this.#now();
    if (outer) this.charge(outer, now - this.#since, now);
    this.#running = holder;
    this.#since = now;
    return outer;
  }

  /** Also for an estimate of work that could not be timed. */
  charge(holder: Holder, ms: number, now = this.#now()): void {
    holder.community.thread.add(ms, now);
    holder.community.load.add(ms, now);
    holder.client.thread.add(holder.shared ? ms / SHARED_WORK_CLIENTS : ms, now);
    holder.thread.add(ms, now);
    if (!this.isLight(holder, now)) {
      if (holder.community.load.recent(now) > BUSY_MS) this.#noteHeavy(holder, now);
      this.#heavyMs += ms;
    } else if (this.#heavy && this.#restsFor(this.#heavy, holder, now)) this.#lightAt = now;
    this.#spent += ms;
    this.#schedule();
  }

  /** For a step or a turn at Postgres that has to wait, with `ahead` others of its community. */
  chargeBacklog({ community: { load } }: Holder, ahead: number, now: number): void {
    const ms = Math.min(ahead * BACKLOG_MS, MOST_BACKLOG_LOAD - load.recent(now));
    if (ms > 0) load.add(ms, now);
  }

  /** Runs a step when it is this holder's turn. It must not throw. */
  enqueue(holder: Holder, work: () => void, expected: number): void {
    const now = this.#now();
    this.chargeBacklog(holder, this.#queue.add({ holder, work, expected }, now), now);
    this.#schedule();
  }

  /** Each new call or address of a flood looks light. So beside a neighbour, one passes only another that is busy by itself. */
  #passes(holder: Holder, now: number): boolean {
    const heavy = this.#heavy;
    if (!heavy || !this.isLight(holder, now)) return false;
    if (holder.community !== heavy.community || now - this.#lightAt > LIGHT_USE_MS) return true;
    return (holder.client === heavy.client ? heavy : heavy.client).thread.recent(now) > BUSY_MS;
  }

  #noteHeavy(holder: Holder, now: number): void {
    if (holder.community.load.recent(now) >= (this.#heavy?.community.load.recent(now) ?? 0)) this.#heavy = holder;
  }

  /**
   * Nobody rests for their own other sockets, and a community's clients and its fan-out not for each other. Nor does one
   * community rest for another that is not modest: that one's flood would take the time, and keep it resting.
   */
  #restsFor(heavy: Holder, other: Holder, now: number): boolean {
    if (heavy.community !== other.community)
      return heavy.community.load.recent(now) > BUSY_MS && other.community.load.recent(now) < MODEST_MS;
    if (heavy.client === other.client || heavy.shared || other.shared) return false;
    return heavy.client.thread.recent(now) > BUSY_MS;
  }

  /** Whether it is among those that keep the thread busy, while a light user is active. */
  givesWay(holder: Holder, now: number): boolean {
    if (now - this.#lightAt > LIGHT_USE_MS || holder.community !== this.#heavy?.community) return false;
    return holder.shared || !this.#passes(holder, now);
  }

  /** Whether it has used far less lately than whoever keeps the thread busy. */
  isLight(holder: Holder, now = this.#now()): boolean {
    const heavy = this.#heavy;
    if (!heavy) return false;
    if (heavy.community.load.recent(now) < IDLE_MS) {
      this.#heavy = undefined;
      return false;
    }
    if (holder.community !== heavy.community)
      return holder.community.load.recent(now) * HEAVIER_COMMUNITY < heavy.community.load.recent(now);
    if (holder.client !== heavy.client)
      return holder.client.thread.recent(now) * HEAVIER_CLIENT < heavy.client.thread.recent(now);
    return holder.thread.recent(now) * HEAVIER_CLIENT < heavy.thread.recent(now);
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(this.#serve);
  }

  readonly #serve = async (): Promise<void> => {
    let rest = 0;
    this.#spent = 0;
    while (this.#spent < SLICE_MS) {
      const now = this.#now();
      const step = this.#queue.peek(now);
      if (!step) break;
      const { holder } = step;
      rest = this.#passes(holder, now) || holder.community.load.recent(now) < MODEST_MS ? 0 : this.#restLeft(now);
      if (rest >= 1) break;
      this.#queue.take();
      if (!this.isLight(holder, now)) this.#noteHeavy(holder, now);
      this.enter(holder);
      step.work();
      await promisesSettled();
      this.enter(undefined);
    }
    this.#spent = 0;
    this.#scheduled = false;
    if (this.#heavyMs >= SLICE_MS / 2) this.#noteSlice();
    if (rest >= 1) this.#wakeIn(rest);
    else if (this.#queue.size > 0) this.#schedule();
  };

  #noteSlice(): void {
    const [now, idle, before] = [this.#now(), this.#idle(), this.#slice];
    const idled = idle - before.idle;
    const busied = now - before.at - idled;
    const excess = Math.max(0, Math.min(LONGEST_REST_MS, before.excess + busied - idled));
    this.#slice = { at: now, ms: this.#heavyMs, idle, excess };
    this.#heavyMs = 0;
  }

  get #resting(): boolean {
    return this.#since - this.#lightAt <= LIGHT_USE_MS && this.#restLeft(this.#now()) >= 1;
  }

  /** How much longer heavy users have to wait. */
  #restLeft(now: number): number {
    if (now - this.#lightAt > LIGHT_USE_MS) return 0;
    const { at, ms, excess } = this.#slice;
    const wanted = Math.max(excess, this.#lightAt + LIGHT_STEP_MS - at);
    return at + Math.min(wanted, MOST_REST * ms, LONGEST_REST_MS) - now;
  }

  #wakeIn(ms: number): void {
    this.#waking ??= setTimeout(() => {
      this.#waking = undefined;
      this.#schedule();
    }, ms);
  }
}
