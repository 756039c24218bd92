import type { LRUCache } from 'lru-cache';
import { Refusal } from '../../../schema/reasons.ts';
import type { TtlStore } from '../../../subsystems/state/index.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { recent } from './recent.ts';

/** A token bucket, which holds `size` tokens and takes `periodMs` to fill. */
export interface Bucket {
  readonly name: string;
  readonly size: number;
  readonly periodMs: number;
  /** What its refusal says. */
  readonly cause: string;
}

/**
 * One community's buckets. Each is only the time at which it will be full again, so pods agree by taking the later one.
 * Pods that spend at the same moment may both have the same tokens. A full one is forgotten, and so is its address.
 */
export class Buckets {
  readonly #store: TtlStore;
  readonly #prefix: string;
  readonly #fullAt: LRUCache<string, number>;

  constructor(store: TtlStore, prefix: string, holder: Holder) {
    this.#store = store;
    this.#prefix = prefix;
    this.#fullAt = recent(holder);
  }

  /** Learns what other pods have spent. */
  async refresh(buckets: readonly Bucket[]): Promise<void> {
    const names = [...new Set(buckets.map(({ name }) => name))];
    for (const [i, time] of (await this.#store.get(names.map((name) => this.#prefix + name))).entries())
      if (Number(time) > (this.#fullAt.get(names[i]) ?? 0)) this.#keep(names[i], Number(time));
  }

  /** Takes a token from each, or from none. */
  spend(buckets: readonly Bucket[]): Refusal | undefined {
    const now = Date.now();
    const times = buckets.map(
      ({ name, size, periodMs }) =>
        Math.max(now, this.#fullAt.get(name) ?? 0) + Math.max(1, Math.floor(periodMs / size)),
    );
    for (const [i, { periodMs, cause }] of buckets.entries()) {
      const waitMs = times[i] - now - periodMs;
      if (waitMs > 0) return new Refusal('rate-limited', `${cause}; retry in ${Math.ceil(waitMs / 1000)} s`);
    }
    for (const [i, { name }] of buckets.entries()) {
      this.#keep(name, times[i]);
      this.#store.put(this.#prefix + name, String(times[i]), times[i] - now);
    }
    return undefined;
  }

  #keep(name: string, fullAt: number): void {
    this.#fullAt.set(name, fullAt, { ttl: Math.max(1, fullAt - Date.now()) });
  }
}
