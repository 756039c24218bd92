import { setTimeout as sleep } from 'node:timers/promises';
import { WINDOW_MS } from '../../../schema/limits.ts';

/** With this many events in one window, sent or waiting, it is a program that uploads and no person who posts. */
const BULK_EVENTS = 16;
/** How long the rest of a burst gets to arrive. */
const BURST_MS = 50;
/** How many windows a backlog may wait for. */
const MOST_WAITS = 3;

/**
 * Slows one connection's events when they outrun a rate limit. Tools that upload do not retry a refusal, so theirs wait
 * for the next window. A person is told at once, since their client would give up on the answer.
 */
export class Throttle {
  /** Whether an event is waiting, so that no more should be read. */
  waiting = false;
  readonly #stopped = new AbortController();
  #window = 0;
  #events = 0;
  #waits = 0;

  count(): void {
    const window = Math.floor(Date.now() / WINDOW_MS);
    this.#events = window === this.#window ? this.#events + 1 : 1;
    this.#window = window;
  }

  /** Resolves to true when the event may be tried again, or to false if it is to be refused. */
  async wait(backlog: () => number): Promise<boolean> {
    const { signal } = this.#stopped;
    if (this.#waits === MOST_WAITS || signal.aborted) return false;
    const windowEnd = (Math.floor(Date.now() / WINDOW_MS) + 1) * WINDOW_MS;
    if (this.#waits === 0 && this.#events < BULK_EVENTS) {
      await sleep(BURST_MS);
      if (this.#events + backlog() < BULK_EVENTS) return false;
    }
    this.#waits++;
    this.waiting = true;
    // A timer may fire a millisecond early.
    await sleep(Math.max(0, windowEnd + 2 - Date.now()), undefined, { signal }).catch(() => {});
    this.waiting = false;
    return !signal.aborted;
  }

  /** Nothing of the connection waits any more. */
  caughtUp(): void {
    this.#waits = 0;
  }

  stop(): void {
    this.#stopped.abort();
  }
}
