import { MemoryTtlStore } from './ttl-store.ts';
import { RateWindows, RESOURCES } from './windows.ts';

/** Where the pods keep what they share. It may lose anything, and a call rejects while it is away. */
export interface StateServer {
  /** Null takes the value down. */
  put(name: string, value: string | null, ttlMs: number): Promise<unknown>;
  get(names: readonly string[]): Promise<(string | undefined)[]>;
  /** Puts a value in a list, in place of that member's last. */
  enlist(list: string, member: string, value: string, ttlMs: number): Promise<unknown>;
  /** The values that have not run out, by member. */
  listed(list: string): Promise<Map<string, string>>;
  /** Adds an amount for each of `RESOURCES` to each name's counts in a window, and returns the totals in that order. */
  addCounts(window: number, names: readonly string[], amounts: readonly number[]): Promise<number[]>;
}

/** A server in the memory of a process that outlives the pods. */
export class MemoryStateServer implements StateServer {
  readonly #values = new MemoryTtlStore();
  readonly #lists = new Map<string, Map<string, { value: string; ends: number }>>();
  readonly #windows = new RateWindows();

  async put(name: string, value: string | null, ttlMs: number): Promise<void> {
    this.#values.put(name, value, ttlMs);
  }

  get(names: readonly string[]): Promise<(string | undefined)[]> {
    return this.#values.get(names);
  }

  async enlist(list: string, member: string, value: string, ttlMs: number): Promise<void> {
    this.#dropEnded();
    this.#lists.set(list, (this.#lists.get(list) ?? new Map()).set(member, { value, ends: Date.now() + ttlMs }));
  }

  async listed(list: string): Promise<Map<string, string>> {
    this.#dropEnded();
    return new Map(Array.from(this.#lists.get(list) ?? [], ([member, { value }]) => [member, value]));
  }

  async addCounts(window: number, names: readonly string[], amounts: readonly number[]): Promise<number[]> {
    // A call that crosses the end of its window must not count in the next.
    if (window !== this.#windows.at(Date.now())) throw new Error('The window has ended');
    return names.flatMap((name, at) => {
      const counter = this.#windows.counter(name);
      return RESOURCES.map((resource, i) => (counter[resource] += amounts[at * RESOURCES.length + i]));
    });
  }

  #dropEnded(): void {
    const now = Date.now();
    for (const [list, members] of this.#lists) {
      for (const [member, { ends }] of members) if (ends <= now) members.delete(member);
      if (members.size === 0) this.#lists.delete(list);
    }
  }
}
