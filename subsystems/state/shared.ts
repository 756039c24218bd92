import type { StateServer } from './server.ts';
import { MemoryTtlStore, type TtlStore } from './ttl-store.ts';
import { type RateWindows, RESOURCES } from './windows.ts';

const COUNTERS_AT_ONCE = 200;
const MOST_PENDING_PUTS = 10_000;

export interface StateConnection extends StateServer {
  /** False while calls are known to fail. */
  readonly ready: boolean;
  close(): void;
}

const ignore = (): undefined => undefined;

/** State that the pods share through a server. Each keeps its own too, and goes by that while the server is away. */
export class SharedState implements TtlStore {
  readonly #server: StateConnection;
  readonly #own = new MemoryTtlStore();
  #pendingPuts = 0;

  constructor(server: StateConnection) {
    this.#server = server;
  }

  put(name: string, value: string | null, ttlMs: number): void {
    this.#own.put(name, value, ttlMs);
    if (this.#pendingPuts === MOST_PENDING_PUTS) return;
    this.#pendingPuts++;
    void this.#server
      .put(name, value, ttlMs)
      .catch(ignore)
      .then(() => this.#pendingPuts--);
  }

  async get(names: readonly string[]): Promise<(string | undefined)[]> {
    return names.length === 0 ? [] : this.#server.get(names).catch(() => this.#own.get(names));
  }

  /** Puts a value in a list that every pod can read, in place of that member's last. */
  async enlist(list: string, member: string, value: string, ttlMs: number): Promise<void> {
    await this.#server.enlist(list, member, value, ttlMs).catch(ignore);
  }

  /** The values that have not run out, by member. There are none while the server is away. */
  listed(list: string): Promise<Map<string, string>> {
    return this.#server.listed(list).catch(() => new Map());
  }

  /** Tells the other pods what this one has counted since the last call, and adds what they have counted. */
  async share(windows: RateWindows): Promise<void> {
    const window = windows.at(Date.now());
    const changed = windows.unshared();
    for (let start = 0; start < changed.length && this.#server.ready; start += COUNTERS_AT_ONCE) {
      const some = changed.slice(start, start + COUNTERS_AT_ONCE);
      const names = some.map(([name]) => name);
      const amounts = some.flatMap(([, counter]) => counter.takeUnshared());
      const totals = await this.#server.addCounts(window, names, amounts).catch(ignore);
      if (!totals) return;
      for (const [i, [, counter]] of some.entries())
        counter.learn(totals.slice(i * RESOURCES.length, (i + 1) * RESOURCES.length));
    }
  }

  close(): void {
    this.#server.close();
  }
}
