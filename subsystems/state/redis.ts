import { Redis } from 'ioredis';
import { WINDOW_MS } from '../../schema/limits.ts';
import type { StateServer } from './server.ts';
import { RESOURCES } from './windows.ts';

const TIMEOUT_MS = 500;

/** Every key is declared, as Dragonfly needs. */
const ADD_COUNTS = `
  local totals = {}
  for i, key in ipairs(KEYS) do
    for field = 1, ${RESOURCES.length} do
      totals[#totals + 1] = redis.call('HINCRBY', key, field, ARGV[(i - 1) * ${RESOURCES.length} + field])
    end
    redis.call('PEXPIRE', key, ${2 * WINDOW_MS})
  end
  return totals`;

const keyOf = (name: string): string => `meridian:${name}`;

export class RedisStateServer implements StateServer {
  readonly #redis: Redis;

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

  get ready(): boolean {
    return this.#redis.status === 'ready';
  }

  put(name: string, value: string | null, ttlMs: number): Promise<unknown> {
    return value === null ? this.#redis.del(keyOf(name)) : this.#redis.set(keyOf(name), value, 'PX', ttlMs);
  }

  async get(names: readonly string[]): Promise<(string | undefined)[]> {
    return (await this.#redis.mget(names.map(keyOf))).map((value) => value ?? undefined);
  }

  enlist(list: string, member: string, value: string, ttlMs: number): Promise<unknown> {
    const entry = JSON.stringify([Date.now() + ttlMs, value]);
    return Promise.all([this.#redis.hset(keyOf(list), member, entry), this.#redis.pexpire(keyOf(list), ttlMs)]);
  }

  async listed(list: string): Promise<Map<string, string>> {
    const values = new Map<string, string>();
    for (const [member, entry] of Object.entries(await this.#redis.hgetall(keyOf(list)))) {
      const [ends, value] = JSON.parse(entry);
      if (ends > Date.now()) values.set(member, value);
      else this.#redis.hdel(keyOf(list), member).catch(() => undefined);
    }
    return values;
  }

  addCounts(window: number, names: readonly string[], amounts: readonly number[]): Promise<number[]> {
    const keys = names.map((name) => keyOf(`${name}:${window}`));
    return this.#redis.eval(ADD_COUNTS, keys.length, ...keys, ...amounts) as Promise<number[]>;
  }

  close(): void {
    this.#redis.disconnect();
  }
}
