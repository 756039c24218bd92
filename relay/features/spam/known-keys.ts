import type { LRUCache } from 'lru-cache';
import { daysBefore } from '../../../schema/archive.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { hasThrowawayKey, isDeletion, Kind } from '../../../schema/kinds.ts';
import type { TtlStore } from '../../../subsystems/state/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { lookUpEntries } from '../../core/query/look-up.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { recent } from './recent.ts';

const NEW_FOR_MS = 3_600_000;
/** Of a key's newest events, to find one that makes it known. */
const LOOKED_AT = 20;

/** These are let in without counting as a new key, so they must not make one known either. */
const introducesKey = (kind: number): boolean => !hasThrowawayKey(kind) && !isDeletion(kind) && kind !== Kind.joinGroup;

/** Which keys have written to a community. Postgres has their events, and the pods share those of the last hour. */
export class KnownKeys {
  readonly #access: CommunityAccess;
  readonly #store: TtlStore;
  readonly #prefix: string;
  readonly #newUntil: LRUCache<string, number>;

  constructor(access: CommunityAccess, store: TtlStore, prefix: string, holder: Holder) {
    this.#access = access;
    this.#store = store;
    this.#prefix = `${prefix}new:`;
    this.#newUntil = recent(holder);
  }

  /** A key is `unknown` until it is found or added, and then `new` for the hour after its first event. */
  statusOf(key: string): 'unknown' | 'new' | 'known' {
    const until = this.#newUntil.get(key);
    if (until === undefined) return 'unknown';
    return until > 0 && until > Date.now() ? 'new' : 'known';
  }

  add(key: string): void {
    const until = Date.now() + NEW_FOR_MS;
    this.#newUntil.set(key, until);
    this.#store.put(this.#prefix + key, String(until), NEW_FOR_MS);
  }

  async lookUp(keys: readonly string[]): Promise<void> {
    const distinct = [...new Set(keys)];
    const times = await this.#store.get(distinct.map((key) => this.#prefix + key));
    await Promise.all(
      distinct.map(async (key, i) => {
        const found = times[i] !== undefined || (await this.#hasWritten(key));
        // Another connection may have added it meanwhile, and stored its event.
        if (found && !this.#newUntil.has(key)) this.#newUntil.set(key, Number(times[i] ?? 0));
      }),
    );
  }

  /** It leaves the archive out, so that no write waits for the object store. */
  async #hasWritten(key: string): Promise<boolean> {
    const since = daysBefore(this.#access.view.community.settings.hotDays, nowSeconds());
    const entries = await lookUpEntries(this.#access, { authors: new Set([key]), since, limit: LOOKED_AT }, [key]);
    return entries.some(({ kind }) => introducesKey(kind));
  }
}
