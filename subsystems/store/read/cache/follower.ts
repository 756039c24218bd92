import { Batcher } from '../../../../schema/batcher.ts';
import { plainArray, type Sql } from '../../sql.ts';
import type { Terms } from '../../terms.ts';
import type { Horizon, Scan, Scanned } from '../scanner.ts';
import { CachedIndex } from './cached-index.ts';

/** How many events one statement brings, newer or older: a few milliseconds of work. Long lists of tags count for more. */
export const PAGE = 1024;

interface Row {
  /** Null if the community does not live there. */
  head: number | null;
  server: string;
  through: number;
  lowest: number;
  entries: Buffer;
  removed: number[];
  horizon: Horizon | null;
}

/** Keeps one community's cached index true, by following its log on one shard. */
export class Follower {
  readonly community: number;
  readonly terms: Terms;
  readonly reader: IndexReader;
  /** The index has every hot event above rank `floor`, as of number `seq`. */
  seq: number | undefined;
  floor = Number.MAX_SAFE_INTEGER;
  horizon: Horizon | undefined;
  /** It shows whatever was committed before this time. */
  trueAt = Number.NEGATIVE_INFINITY;
  /** How many older events it is to take on. */
  owed = 0;
  bytes = 0;
  #index = new CachedIndex();
  #server = '';

  constructor({ community, terms }: Scan, reader: IndexReader) {
    this.community = community;
    this.terms = terms;
    this.reader = reader;
  }

  read(scan: Scan): Scanned['cards'] | undefined {
    // Any other scan leaves what is archived to its caller.
    return this.#index.read(scan, scan.source === 'id' ? Math.max(this.floor, this.horizon?.[0] ?? -1) : this.floor);
  }

  /** Takes the answer to a statement that began after `began`. */
  advance(row: Row, began: number): void {
    this.trueAt = Number.NEGATIVE_INFINITY;
    // A server that has taken over may have lost commits, and given their numbers to others.
    if (row.head === null || (this.seq !== undefined && (row.server !== this.#server || row.head < this.seq))) {
      this.#index = new CachedIndex();
      this.seq = undefined;
      this.floor = Number.MAX_SAFE_INTEGER;
      this.owed = 0;
    } else {
      this.#index.add(row.entries);
      this.#index.remove(row.removed);
      this.#server = row.server;
      this.seq = row.through;
      this.floor = row.lowest - 1;
      this.horizon = row.horizon ?? undefined;
      if (this.floor < 0) this.owed = 0;
      if (row.through === row.head) this.trueAt = began;
    }
    this.bytes = this.#index.bytes;
  }
}

/** Brings one shard's followers up to date. Those that ask together share a statement. */
export class IndexReader {
  readonly #sql: Sql;
  readonly #turns = new Batcher<Follower, void>((followers) => this.#read([...new Set(followers)]), {
    concurrency: 1,
    maxWeight: 1,
    weigh: () => 0,
  });

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Resolves after a statement that began after the call. It reads a page at most, so the follower may still be behind. */
  follow(follower: Follower): Promise<void> {
    return this.#turns.add(follower);
  }

  async #read(followers: Follower[]): Promise<undefined[]> {
    const began = performance.now();
    const deepening = followers.find(({ owed }) => owed >= PAGE);
    const column = (pick: (follower: Follower) => number | string): string => plainArray(followers.map(pick));
    const rows = await this.#sql<Row[]>`
      select r.* from unnest(${column(({ community }) => community)}::integer[], ${column(({ seq }) => seq ?? 'NULL')}::bigint[],
        ${column(({ floor }) => floor)}::bigint[]) with ordinality q(c, after, floor, n),
        read_index(c, after, floor, ${PAGE}, case when c = ${deepening?.community ?? null}::integer
          then ${deepening ? plainArray([false, true].map((inside) => deepening.terms.time(inside))) : null}::uuid[] end) r
      order by n`;
    if (deepening) deepening.owed -= PAGE;
    for (const [i, follower] of followers.entries()) follower.advance(rows[i], began);
    return [];
  }
}
