import { Refusal } from '../../../schema/reasons.ts';
import { type Clock, largest, type Resource, type Usage } from './account.ts';
import { FairQueue, type Waiter } from './fair-queue.ts';
import type { Holder } from './holder.ts';

export interface PoolOptions {
  /** How much anyone may take. */
  readonly size: number;
  /** This much more is kept for clients that have next to none, and as much again for such communities. */
  readonly spare: number;
  /** If given, the turns last as long as clients like, so one is taken back for a newcomer that has waited this long. */
  readonly patienceMs?: number;
  /** Whether its turns keep Postgres's processors busy. A heavy user then gets only `spare` while a light one is active. */
  readonly busies?: boolean;
}

interface Turn extends Waiter {
  readonly weight: number;
  readonly since: number;
  start(): void;
  refuse(refusal: Refusal): void;
}

interface Taken {
  readonly holder: Holder;
  /** As they were when it began, since a holder can change its client. */
  readonly usages: readonly Usage[];
  readonly weight: number;
  chargedAt: number;
}

/** A turn is taken back only from one that has used this many times as much as the newcomer. */
const HEAVIER = 4;
const LONGEST_WAIT_MS = 60_000;

/** Something that is waited for, such as database connections. Whoever has used least lately goes first. */
export class Pool {
  used = 0;
  revoked = 0;
  readonly options: PoolOptions;
  readonly #resource: Resource;
  readonly #now: Clock;
  readonly #queue: FairQueue<Turn>;
  readonly #taken = new Set<Taken>();

  constructor(resource: Resource, options: PoolOptions, now: Clock) {
    this.options = options;
    this.#resource = resource;
    this.#now = now;
    this.#queue = new FairQueue(resource);
  }

  get waiting(): number {
    return this.#queue.size;
  }

  /** Gives the function that ends the turn. It rejects with a refusal if the client leaves, or waits too long. */
  take(holder: Holder, wanted = 1): (() => void) | Promise<() => void> {
    const weight = this.#weightOf(wanted);
    return this.#fits(holder, weight) ? this.#start(holder, weight) : this.#wait(holder, weight);
  }

  /** Runs `work` in a turn. Work that ends at once, as a cached read does, is not charged unless it had to wait. */
  during<T>(holder: Holder, work: () => T | Promise<T>, wanted = 1): T | Promise<T> {
    const weight = this.#weightOf(wanted);
    if (!this.#fits(holder, weight))
      return this.#wait(holder, weight).then((release) => (async () => work())().finally(release));
    const result = work();
    if (result instanceof Promise) {
      const release = this.#start(holder, weight);
      result.then(release, release);
    }
    return result;
  }

  /** Charges the turns under way, and takes one back if a newcomer has waited too long. */
  tend(): void {
    const now = this.#now();
    for (const taken of this.#taken) this.#charge(taken, now);
    for (const turn of this.#queue.remove(({ holder, since }) => holder.cancelled || now - since > LONGEST_WAIT_MS))
      turn.refuse(new Refusal('rate-limited', `too many are waiting for ${this.#resource}; retry in 10 s`));
    this.#admit();
    const next = this.#queue.peek(now);
    if (next && now - next.since >= (this.options.patienceMs ?? Number.POSITIVE_INFINITY)) this.#revokeFor(next, now);
  }

  #revokeFor(next: Turn, now: number): void {
    let candidates = [...this.#taken].filter(({ holder }) => !holder.shared);
    // One that was closed is about to give its turn back.
    if (candidates.some(({ holder }) => holder.closed)) return;
    const own = next.holder.usages(this.#resource);
    let outweighs = false;
    for (const level of [0, 1, 2]) {
      const usage = largest(candidates, ({ usages }) => usages[level].recent(now))?.usages[level];
      candidates = candidates.filter(({ usages }) => usages[level] === usage);
      if (outweighs || usage === own[level]) continue;
      outweighs = level < 2 && (usage?.recent(now) ?? 0) > HEAVIER * own[level].recent(now);
      if (!outweighs) return;
    }
    if (!outweighs) return;
    this.revoked++;
    const cause = `others are waiting for ${this.#resource}, and this client has used the most; retry in 10 s`;
    candidates[0].holder.evict(new Refusal('rate-limited', cause));
  }

  #weightOf(wanted: number): number {
    return Math.min(wanted, this.options.spare || 1);
  }

  #wait(holder: Holder, weight: number): Promise<() => void> {
    return new Promise((resolve, refuse) => {
      const start = (): void => resolve(this.#start(holder, weight));
      const since = this.#now();
      const ahead = this.#queue.add({ holder, weight, expected: weight, since, start, refuse }, since);
      if (this.options.busies) holder.budget.thread.chargeBacklog(holder, ahead, since);
    });
  }

  #fits(holder: Holder, weight: number, isNext = this.#queue.size === 0): boolean {
    const { size, spare, busies } = this.options;
    if (busies && this.used + weight > spare && this.#mustGiveWay(holder, weight)) return false;
    const used = this.used + weight;
    if (used <= size && isNext) return true;
    const [community, client] = holder.usages(this.#resource);
    const little = Math.floor(spare / 4);
    return (client.held <= little && used <= size + spare) || (community.held <= little && used <= size + 2 * spare);
  }

  #mustGiveWay(holder: Holder, weight: number): boolean {
    const { held } = holder.community.usage(this.#resource);
    return held + weight > this.options.spare && holder.budget.thread.givesWay(holder, this.#now());
  }

  #start(holder: Holder, weight: number): () => void {
    const usages = holder.usages(this.#resource);
    // A millisecond in advance, so that the turns that begin together go to different holders.
    const now = this.#now();
    const taken: Taken = { holder, usages, weight, chargedAt: now - 1 };
    this.#taken.add(taken);
    this.#change(taken, weight, now);
    return () => {
      if (!this.#taken.delete(taken)) return;
      this.#change(taken, -weight, this.#now());
      this.#admit();
    };
  }

  #change(taken: Taken, held: number, now: number): void {
    this.#charge(taken, now);
    this.used += held;
    for (const usage of taken.usages) usage.held += held;
  }

  #charge(taken: Taken, now: number): void {
    for (const usage of taken.usages) usage.add(taken.weight * (now - taken.chargedAt), now);
    taken.chargedAt = now;
  }

  #admit(): void {
    while (this.#queue.size > 0) {
      const next = this.#queue.peek(this.#now()) as Turn;
      if (!this.#fits(next.holder, next.weight, true)) return;
      this.#queue.take();
      next.start();
    }
  }
}
