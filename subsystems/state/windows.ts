import { WINDOW_MS } from '../../schema/limits.ts';

export const RESOURCES = ['connections', 'events', 'requests', 'bytes', 'media'] as const;

export type Resource = (typeof RESOURCES)[number];

/** Past this many names in one window, newcomers share a counter. */
const MOST_COUNTERS = 200_000;

/** What one name has used in one window. */
export class Counter {
  connections = 0;
  events = 0;
  requests = 0;
  bytes = 0;
  media = 0;
  /** The counts as the other pods last knew them. */
  #shared = RESOURCES.map(() => 0);

  get unshared(): boolean {
    return RESOURCES.some((resource, i) => this[resource] !== this.#shared[i]);
  }

  /** What was counted here since the last call. */
  takeUnshared(): number[] {
    const before = this.#shared;
    this.#shared = RESOURCES.map((resource) => this[resource]);
    return this.#shared.map((count, i) => count - before[i]);
  }

  /** Adds what the cluster's totals hold beyond this pod's own. A bus that restarted knows less, and takes nothing away. */
  learn(totals: readonly number[]): void {
    for (const [i, resource] of RESOURCES.entries()) {
      const others = Math.max(0, totals[i] - this.#shared[i]);
      this[resource] += others;
      this.#shared[i] += others;
    }
  }
}

/** Rate windows: counters by name, which all start again every ten seconds. They belong to no connection. */
export class RateWindows {
  #counters = new Map<string, Counter>();
  #current = 0;

  /** The number of the window that `now` is in. A counter is good only for the window in which it was taken. */
  at(now: number): number {
    const window = Math.floor(now / WINDOW_MS);
    if (window !== this.#current) this.#counters = new Map();
    this.#current = window;
    return window;
  }

  unshared(): [name: string, counter: Counter][] {
    return [...this.#counters].filter(([, counter]) => counter.unshared);
  }

  counter(name: string): Counter {
    const key = this.#counters.size < MOST_COUNTERS || this.#counters.has(name) ? name : '';
    const counter = this.#counters.get(key) ?? new Counter();
    this.#counters.set(key, counter);
    return counter;
  }
}
