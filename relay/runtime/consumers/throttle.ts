import { setTimeout as sleep } from 'node:timers/promises';

/** With this many events awaiting their answers, clients are sending as fast as the pod can take them. */
export const SATURATED = 256;
/** A saturated intake empties now and then, between two batches. */
const CALM_MS = 60;
const LOOK_MS = 20;
/** While it is saturated, consumers rest for this many times as long as they work. */
const REST_FACTOR = 12;
const LONGEST_DEBT_MS = 5000;
/** Their batches then begin this far apart, and are this many times smaller, so that clients never wait behind much. */
const STAGGER_MS = 60;
const SHRINK = 8;
const UPKEEP_REST_FACTOR = 3;
const LONGEST_UPKEEP_REST_MS = 1000;

/** Consumers look for work this soon after their own pod commits. */
export const TICK_MS = 25;

/** The rest that work beside an import earns. Each consumer keeps its own account, so it gets a part of the allowance. */
export function restFor(workedMs: number): number {
  return Math.min(4 * REST_FACTOR * workedMs, LONGEST_DEBT_MS);
}

/** How a pod's consumers give way to its clients. They share one allowance, and always keep some. */
export class ConsumerThrottle {
  /** Clients' events that await their answers. */
  waiting = 0;
  /** Counts this pod's commits, so that a consumer sees one without asking Postgres. */
  commits = 0;
  #saturatedAt = Number.NEGATIVE_INFINITY;
  #restUntil = 0;
  #tick: Promise<void> | undefined;

  /** All consumers wait on one timer, so that an idle pod wakes once for them all. */
  tick(): Promise<void> {
    this.#tick ??= sleep(TICK_MS).then(() => {
      this.#tick = undefined;
    });
    return this.#tick;
  }

  /** Runs one batch, which is told how many times smaller to be. It may first sit out what earlier batches have earned. */
  async turn<T>(signal: AbortSignal, work: (shrink: number) => Promise<T>): Promise<T> {
    const until = Math.max(this.#restUntil, performance.now());
    if (this.#saturated()) this.#restUntil = until + STAGGER_MS;
    while (this.#saturated() && performance.now() < until && !signal.aborted) await sleep(LOOK_MS);
    const began = performance.now();
    try {
      return await work(this.#saturated() ? SHRINK : 1);
    } finally {
      const now = performance.now();
      const owed = Math.max(0, this.#restUntil - now) + REST_FACTOR * (now - began);
      this.#restUntil = this.#saturated() ? now + Math.min(owed, LONGEST_DEBT_MS) : 0;
    }
  }

  /** Runs a piece of upkeep that writes much to the write-ahead log, and then rests if clients' commits met it. */
  async betweenCommits(piece: () => Promise<boolean>): Promise<boolean> {
    const [began, commits] = [performance.now(), this.commits];
    const more = await piece();
    const rest = Math.min(UPKEEP_REST_FACTOR * (performance.now() - began), LONGEST_UPKEEP_REST_MS);
    if (more && this.commits !== commits) await sleep(rest);
    return more;
  }

  #saturated(): boolean {
    if (this.waiting >= SATURATED) this.#saturatedAt = performance.now();
    return performance.now() - this.#saturatedAt < CALM_MS;
  }
}
