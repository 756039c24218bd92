import { HALF_LIFE_MS, type Resource, type Usage } from './account.ts';
import type { Holder } from './holder.ts';

export interface Waiter {
  readonly holder: Holder;
  /** What it is likely to use, in milliseconds. Of two that have used nothing, the cheaper goes first. */
  readonly expected: number;
}

/** Those who wait under one account: in branches by the accounts below it, or for a holder, in order of arrival. */
class Branch<T> {
  readonly usage: Usage | undefined;
  waiters: T[] = [];
  /** The next to be served is last. */
  order: Branch<T>[] = [];
  readonly branches = new Map<Usage, Branch<T>>();
  /** Its waiters, and those of its branches. */
  size = 0;
  key = 0;
  /** Its usage's total when `key` was worked out. */
  keyedAt = 0;

  constructor(usage?: Usage) {
    this.usage = usage;
  }
}

/** Serves the community that has used least lately, within it such a client, and within that such a holder. */
export class FairQueue<T extends Waiter> {
  readonly #resource: Resource;
  readonly #modestMs: number;
  readonly #root = new Branch<T>();

  /** Communities that have used less than `modestMs` take turns. Otherwise a new flood would go first until it drew level. */
  constructor(resource: Resource, modestMs = 0) {
    this.#resource = resource;
    this.#modestMs = modestMs;
  }

  get size(): number {
    return this.#root.size;
  }

  /** Returns how many of its community's were waiting already. */
  add(waiter: T, now: number): number {
    const usages = waiter.holder.usages(this.#resource);
    let parent = this.#root;
    const ahead = parent.branches.get(usages[0])?.size ?? 0;
    for (const usage of usages) {
      parent.size++;
      let branch = parent.branches.get(usage);
      if (!branch) {
        branch = new Branch(usage);
        parent.branches.set(usage, branch);
        this.#place(parent, branch, waiter.expected, now);
      }
      parent = branch;
    }
    parent.waiters.push(waiter);
    parent.size++;
    return ahead;
  }

  /** The next to be served. It stays until `take`. */
  peek(now: number): T | undefined {
    return this.size > 0 ? this.#first(this.#root, now) : undefined;
  }

  /** Removes what `peek` has just returned. */
  take(): void {
    const takeFrom = (parent: Branch<T>): boolean => {
      const branch = parent.order.at(-1);
      if (!branch) parent.waiters.shift();
      else if (takeFrom(branch)) parent.branches.delete(parent.order.pop()?.usage as Usage);
      return --parent.size === 0;
    };
    takeFrom(this.#root);
  }

  /** Removes and returns those that pass the test. */
  remove(test: (waiter: T) => boolean): T[] {
    const removed: T[] = [];
    const prune = (branch: Branch<T>): boolean => {
      const before = removed.length;
      branch.waiters = branch.waiters.filter((waiter) => !test(waiter) || !removed.push(waiter));
      branch.order = branch.order.filter((each) => prune(each) || !branch.branches.delete(each.usage as Usage));
      branch.size -= removed.length - before;
      return branch.size > 0;
    };
    prune(this.#root);
    return removed;
  }

  #first(parent: Branch<T>, now: number): T {
    for (;;) {
      const branch = parent.order.at(-1);
      if (!branch) return parent.waiters[0];
      const first = this.#first(branch, now);
      if (branch.keyedAt === branch.usage?.total) return first;
      parent.order.pop();
      this.#place(parent, branch, first.expected, now);
    }
  }

  /** Every usage decays at one rate, so in logarithms the order holds as time passes, and nobody waits for ever. */
  #place(parent: Branch<T>, branch: Branch<T>, expected: number, now: number): void {
    const { order } = parent;
    const usage = branch.usage as Usage;
    const least = parent === this.#root ? this.#modestMs : 0;
    branch.key = Math.log2(Math.max(least, usage.recent(now) + expected + 0.01)) + now / HALF_LIFE_MS;
    branch.keyedAt = usage.total;
    let low = 0;
    for (let high = order.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (order[middle].key > branch.key) low = middle + 1;
      else high = middle;
    }
    order.splice(low, 0, branch);
  }
}
