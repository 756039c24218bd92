import { LRUCache } from 'lru-cache';

/** Short-lived values, such as who is present. Any of them can be lost, and none outlives its time. */
export interface TtlStore {
  /** Null takes the value down. */
  put(name: string, value: string | null, ttlMs: number): void;
  get(names: readonly string[]): Promise<(string | undefined)[]>;
}

const MOST_BYTES = 32 * 1024 * 1024;

export class MemoryTtlStore implements TtlStore {
  readonly #values = new LRUCache<string, string>({
    maxSize: MOST_BYTES,
    sizeCalculation: (value, name) => value.length + name.length,
  });

  put(name: string, value: string | null, ttlMs: number): void {
    if (value === null) this.#values.delete(name);
    else this.#values.set(name, value, { ttl: ttlMs });
  }

  async get(names: readonly string[]): Promise<(string | undefined)[]> {
    return names.map((name) => this.#values.get(name));
  }
}
