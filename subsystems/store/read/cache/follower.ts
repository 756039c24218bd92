import { Batcher } from '../../../../schema/batcher.ts';
import type { IndexKeys } from '../../../../schema/index-keys.ts';
import { plainArray, type Sql } from '../../../../schema/sql.ts';
import type { Horizon, Scan, Scanned } from '../scanner.ts';
import { CachedIndex } from './cached-index.ts';

/** How many events one statement brings, newer or older: a few milliseconds of work. Long lists of tags count for more. */
export const PAGE = 1024;

export interface Hit extends Pick<Scanned, 'entries' | 'floor'> {
  readonly horizon: Horizon | undefined;
}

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
export class IndexUpdater {
  readonly community: number;
  readonly indexKeys: IndexKeys;
  readonly reader: IndexReader;
  /** The index has every hot event above sort key `floor`, as of number `seq`. */
  seq: number | undefined;
  floor = Number.MAX_SAFE_INTEGER;
  horizon: Horizon | undefined;
  /** It shows whatever was committed before this time. */
  trueAt = Number.NEGATIVE_INFINITY;
  /** The last statement did not reach the head. */
  behind = false;
  /** How many older events it is to take on. */
  owed = 0;
  bytes = 0;
  #index = new CachedIndex();
  #server = '';

  constructor({ community, indexKeys }: Scan, reader: IndexReader) {
    this.community = community;
    this.indexKeys = indexKeys;
    this.reader = reader;
  }

  /** Nothing, if the scan would most likely have to go on below the floor. */
  read(scan: Scan): Hit | undefined {
    const { floor, horizon } = this;
    const entries = this.#index.read(scan);
    if (!entries) return undefined;
    if (scan.source === 'id') {
      // Only a scan of ids answers for the archive too.
      const settled =
        scan.bottom > Math.max(floor, horizon?.[0] ?? -1) || scan.keys.every((_, i) => entries[i]?.length);
      return settled ? { entries, floor: -1, horizon } : undefined;
    }
    const useful = scan.bottom > floor || entries.some((own) => own && own.length >= scan.take);
    return useful ? { entries, floor, horizon } : undefined;
  }

  /** Takes the answer to a statement that began after `began`. */
  advance(row: Row, began: number): void {
    this.trueAt = Number.NEGATIVE_INFINITY;
    this.behind = false;
    if (this.#mustStartOver(row)) {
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
      this.behind = row.through !== row.head;
      if (!this.behind) this.trueAt = began;
    }
    this.bytes = this.#index.bytes;
  }

  #mustStartOver({ head, server, through }: Row): boolean {
    if (head === null) return true;
    // A server that has taken over may have lost commits.
    if (this.seq !== undefined && (server !== this.#server || head < this.seq)) return true;
    // No scan is answered until it has caught up, and a new index has the newest events at once.
    return head - through > this.#index.size / 4;
  }
}

/** Brings one shard's followers up to date. Those that ask together share a statement. */
export class IndexReader {
  readonly #sql: Sql;
  readonly #turns = new Batcher<IndexUpdater, void>((followers) => this.#read([...new Set(followers)]), {
    concurrency: 1,
    maxWeight: 1,
    weigh: () => 0,
  });

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Resolves after a statement that began after the call. It reads a page at most, so the follower may still be behind. */
  follow(follower: IndexUpdater): Promise<void> {
    return this.#turns.add(follower);
  }

  async #read(followers: IndexUpdater[]): Promise<undefined[]> {
    const began = performance.now();
    const deepening = followers.find(({ owed }) => owed >= PAGE);
    const column = (pick: (follower: IndexUpdater) => number | string): string => plainArray(followers.map(pick));
    const rows = await this.#sql<Row[]>`
      select r.* from unnest(${column(({ community }) => community)}::integer[], ${column(({ seq }) => seq ?? 'NULL')}::bigint[],
        ${column(({ floor }) => floor)}::bigint[]) with ordinality q(c, after, floor, n),
        read_index(c, after, floor, ${PAGE}, case when c = ${deepening?.community ?? null}::integer
          then ${deepening ? plainArray([false, true].map((inside) => deepening.indexKeys.time(inside))) : null}::uuid[] end) r
      order by n`;
    if (deepening) deepening.owed -= PAGE;
    for (const [i, follower] of followers.entries()) follower.advance(rows[i], began);
    return [];
  }
}
