import { Redis } from 'ioredis';
import { MemoryTtlStore, type TtlStore } from './ttl-store.ts';
import { type RateWindows, RESOURCES, WINDOW_MS } from './windows.ts';

const TIMEOUT_MS = 500;
const COUNTERS_AT_ONCE = 200;
const MOST_PENDING_PUTS = 10_000;

/** Adds an amount to each of each key's counts, and returns the totals. Every key is declared, as Dragonfly needs. */
const ADD_COUNTS = `
  local totals = {}
  for i, key in ipairs(KEYS) do
    for field = 1, ${RESOURCES.length} do
      totals[#totals + 1] = redis.call('HINCRBY', key, field, ARGV[(i - 1) * ${RESOURCES.length} + field])
    end
    redis.call('PEXPIRE', key, ${2 * WINDOW_MS})
  end
  return totals`;

/** State that the pods share through Redis. Each keeps its own too, and goes by that while Redis is away. */
export class SharedState implements TtlStore {
  readonly #redis: Redis;
  readonly #own = new MemoryTtlStore();
  #pendingPuts = 0;

  constructor(url: string) {
    this.#redis = new Redis(url, {
      protocol: 2,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      maxRetriesPerRequest: 0,
      commandTimeout: TIMEOUT_MS,
      socketTimeout: 4 * TIMEOUT_MS,
      disconnectTimeout: 0,
      retryStrategy: () => 100 + Math.random() * 200,
      // The bus reports on the same server.
    }).on('error', () => undefined);
  }

  put(name: string, value: string | null, ttlMs: number): void {
    this.#own.put(name, value, ttlMs);
    if (this.#pendingPuts === MOST_PENDING_PUTS) return;
    const key = `meridian:${name}`;
    const sent = value === null ? this.#redis.del(key) : this.#redis.set(key, value, 'PX', ttlMs);
    this.#pendingPuts++;
    void sent.catch(() => undefined).then(() => this.#pendingPuts--);
  }

  async get(names: readonly string[]): Promise<(string | undefined)[]> {
    if (names.length === 0) return [];
    const shared = await this.#redis.mget(names.map((name) => `meridian:${name}`)).catch(() => undefined);
    return shared?.map((value) => value ?? undefined) ?? this.#own.get(names);
  }

  /** Puts a value in a list that every pod can read, in place of that member's last. */
  async enlist(list: string, member: string, value: string, ttlMs: number): Promise<void> {
    const key = `meridian:${list}`;
    const entry = JSON.stringify([Date.now() + ttlMs, value]);
    await Promise.allSettled([this.#redis.hset(key, member, entry), this.#redis.pexpire(key, ttlMs)]);
  }

  /** The values that have not run out, by member. There are none while Redis is away. */
  async listed(list: string): Promise<Map<string, string>> {
    const key = `meridian:${list}`;
    const values = new Map<string, string>();
    for (const [member, entry] of Object.entries<string>(await this.#redis.hgetall(key).catch(() => ({})))) {
      const [ends, value] = JSON.parse(entry);
      if (ends > Date.now()) values.set(member, value);
      else this.#redis.hdel(key, member).catch(() => undefined);
    }
    return values;
  }

  /** Tells the other pods what this one has counted since the last call, and adds what they have counted. */
  async share(windows: RateWindows): Promise<void> {
    const window = windows.at(Date.now());
    const changed = windows.unshared();
    for (let start = 0; start < changed.length && this.#redis.status === 'ready'; start += COUNTERS_AT_ONCE) {
      const some = changed.slice(start, start + COUNTERS_AT_ONCE);
      const keys = some.map(([name]) => `meridian:${name}:${window}`);
      const amounts = some.flatMap(([, counter]) => counter.takeUnshared());
      const totals = await this.#redis.eval(ADD_COUNTS, keys.length, ...keys, ...amounts).catch(() => undefined);
      if (!Array.isArray(totals)) return;
      for (const [i, [, counter]] of some.entries())
        counter.learn(totals.slice(i * RESOURCES.length, (i + 1) * RESOURCES.length));
    }
  }

  close(): void {
    this.#redis.disconnect();
  }
}
