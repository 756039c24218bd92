import { LRUCache } from 'lru-cache';
import { ARRAY_HEADER_BYTES, plainArray, type Sql } from '../../../schema/sql.ts';
import { Bloom } from './bloom.ts';
import type { Scan } from './scanner.ts';

/** All of a shard's filters together, and the largest. An archive with more keys is only asked more often. */
const MOST_BYTES = 64 * 1024 * 1024;
const LARGEST_BITS = 2 ** 27;
const BITS_PER_KEY = 32;
/** Few, since their keys are added on the thread that serves clients. */
const SEGMENTS_AT_ONCE = 4;
const REFRESH_MS = 1000;

interface Filter {
  readonly bloom: Bloom;
  readonly objects: ReadonlySet<string>;
  /** It has every key of the archive as it was at this version. */
  readonly version: string;
}

/**
 * Tells which tags no archived event has. A thread's replies have no limit and so reach back into the archive, and
 * without this, each such query would cost a second statement to learn that nothing is there.
 */
export class ArchiveBloomCache {
  readonly #sql: Sql;
  readonly #filters = new LRUCache<number, Filter>({
    maxSize: MOST_BYTES,
    sizeCalculation: ({ bloom }) => bloom.bits / 8,
  });
  readonly #refreshing = new Set<number>();

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Whether the archive, at the `version` that a scan saw, is known to have none of its keys. */
  lacks({ community, indexKeys, keys }: Pick<Scan, 'community' | 'indexKeys' | 'keys'>, version: string): boolean {
    const filter = this.#filters.get(community);
    if (filter?.version === version) return !filter.bloom.mayHaveAny(keys, indexKeys);
    if (this.#refreshing.has(community)) return false;
    this.#refreshing.add(community);
    // Until it succeeds queries ask Postgres, and they report what is wrong with that.
    void this.#refresh(community, filter)
      .catch(() => undefined)
      .then(() => setTimeout(() => this.#refreshing.delete(community), REFRESH_MS).unref());
    return false;
  }

  forget(community: number): void {
    this.#filters.delete(community);
  }

  async #refresh(community: number, former: Filter | undefined): Promise<void> {
    const segments = await this.#sql<{ version: string; number: number; object: string; count: number }[]>`
      select a.xmin::text as version, number, object, pg_column_size(keys) / 8 as count
      from archives a join segments using (community) join segment_keys using (community, number)
      where community = ${community}`;
    const needed = segments.reduce((sum, { count }) => sum + count * BITS_PER_KEY, 1024);
    const bits = Math.min(2 ** Math.ceil(Math.log2(needed)), LARGEST_BITS);
    const kept = former?.bloom.bits === bits ? former : undefined;
    const bloom = kept?.bloom ?? new Bloom(bits);
    const unread = segments.filter(({ object }) => !kept?.objects.has(object));
    while (unread.length > 0) {
      const some = unread.splice(0, SEGMENTS_AT_ONCE);
      const rows = await this.#sql<{ keys: Buffer }[]>`
        select array_send(keys) as keys from segment_keys
        where community = ${community} and number = any (${plainArray(some.map(({ number }) => number))})`;
      if (rows.length < some.length) throw new Error('A segment has gone since it was listed.');
      for (const { keys } of rows) {
        for (let end = ARRAY_HEADER_BYTES + 12; end <= keys.length; end += 12) bloom.add(keys.readUIntBE(end - 6, 6));
      }
    }
    const objects = new Set(segments.map(({ object }) => object));
    this.#filters.set(community, { bloom, objects, version: segments[0]?.version ?? '' });
  }
}
