import { Batcher } from '../../../schema/batcher.ts';
import { IndexEntry, viewOf } from '../../../schema/index-entry.ts';
import type { IndexKeys } from '../../../schema/index-keys.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';
import type { Archived } from './archived.ts';
import { ArchiveBloomCache } from './bloom-cache.ts';
import type { Bodies } from './bodies.ts';

/** The indexes, as the `scan` function names them. */
export type Source = 'id' | 'time' | 'kind' | 'author' | 'postings';

/** Asks each key for its `take` highest entries, from that key's top down to `bottom`, and any that tie with the last. */
export interface Scan {
  readonly community: number;
  readonly indexKeys: IndexKeys;
  readonly source: Source;
  readonly keys: readonly string[];
  readonly tops: readonly number[];
  readonly bottom: number;
  readonly take: number;
}

export interface Scanned {
  /** For each key, its entries, or nothing if it has none. Only a scan of ids has archived events among them. */
  readonly entries: (IndexEntry[] | undefined)[];
  /** When they were read, no event of a higher sort key had been archived under these keys. */
  horizon: number;
}

/** One community's way to a scanner. */
export interface Scans {
  scan(scan: Scan): Promise<Scanned>;
  readonly archived: Archived;
}

/** The highest sort key that a community has archived, and the version of its archive. */
type Horizon = [horizon: number, version: string];

/** Finding a key costs Postgres about as much as reading this many of its entries. */
export const KEY_COST = 10;
/** A few milliseconds of work. */
const BATCH_WEIGHT = 8000;
const HEAVY_WEIGHT = 4000;
/** The longest body that `scan` sends along with a look-up by id. */
const INLINE_BYTES = 2048;

/** Of many keys, most turn out to have few entries. An id has one, but its row is read too. */
function weigh({ source, keys, take }: Scan): number {
  return source === 'id' ? keys.length * 2 * KEY_COST : keys.length * KEY_COST + Math.min(keys.length, 2) * take;
}

interface Row {
  entries: Buffer | null;
  /** By community. */
  horizons: Record<number, Horizon> | null;
}

/** The arguments of one statement, which has a range for each key of each of its scans. */
class Ranges {
  readonly keys: string[] = [];
  readonly tops: string[] = [];
  readonly bottoms: string[] = [];
  readonly takes: string[] = [];
  readonly communities = new Set<number>();
  /** For each range: its scan, where that scan's entries go, and the number of that scan's first range. */
  readonly owners: { scan: Scan; scanned: Scanned; first: number }[] = [];

  add(scan: Scan, scanned: Scanned): void {
    const owner = { scan, scanned, first: this.owners.length };
    const count = scan.keys.length;
    for (let i = 0; i < count; i++) this.owners.push(owner);
    this.communities.add(scan.community);
    this.keys.push(scan.keys.join());
    this.tops.push(scan.tops.join());
    this.bottoms.push(`${scan.bottom},`.repeat(count - 1) + scan.bottom);
    this.takes.push(`${scan.take},`.repeat(count - 1) + scan.take);
  }
}

/**
 * Reads index ranges. Every statement is bounded by its ranges, whatever the size of the table, and concurrent scans
 * of one index share one. Heavy scans queue apart, on one connection, so that light ones never wait behind them.
 */
export class Scanner {
  readonly archived: Archived;
  readonly #sql: Sql;
  readonly #bodies: Bodies;
  readonly #blooms: ArchiveBloomCache;
  readonly #light = this.#batcher(2);
  readonly #heavy = this.#batcher(1);

  constructor(sql: Sql, bodies: Bodies, archived: Archived) {
    this.archived = archived;
    this.#sql = sql;
    this.#bodies = bodies;
    this.#blooms = new ArchiveBloomCache(sql);
  }

  /** Drops what is cached of a community, whose database may have lost commits. */
  forget(community: number): void {
    this.#blooms.forget(community);
  }

  scan(scan: Scan): Promise<Scanned> {
    return (weigh(scan) > HEAVY_WEIGHT ? this.#heavy : this.#light).add(scan);
  }

  #batcher(concurrency: number): Batcher<Scan, Scanned> {
    return new Batcher((scans) => this.#run(scans), { concurrency, maxWeight: BATCH_WEIGHT, weigh });
  }

  async #run(scans: Scan[]): Promise<Scanned[]> {
    const results = scans.map((scan): Scanned => ({ entries: new Array(scan.keys.length), horizon: -1 }));
    const groups = new Map<Source, Ranges>();
    scans.forEach((scan, i) => {
      const ranges = groups.get(scan.source) ?? new Ranges();
      groups.set(scan.source, ranges);
      ranges.add(scan, results[i]);
    });
    const statements = Array.from(
      groups,
      ([source, { keys, tops, bottoms, takes, communities }]) => this.#sql<Row[]>`
        select * from scan(${source}, ${plainArray(keys)}, ${plainArray(tops)}, ${plainArray(bottoms)},
          ${plainArray(takes)}, ${plainArray([...communities])})`,
    );
    const answers = statements.length === 1 ? [await statements[0]] : await this.#sql.batch(statements);
    let next = 0;
    for (const ranges of groups.values()) {
      const [{ entries, horizons }] = answers[next++];
      if (entries) this.#deal(entries, ranges);
      if (horizons) this.#markHorizons(horizons, ranges);
    }
    return results;
  }

  #markHorizons(horizons: NonNullable<Row['horizons']>, { owners }: Ranges): void {
    for (let at = 0; at < owners.length; at += owners[at].scan.keys.length) {
      const { scan, scanned } = owners[at];
      scanned.horizon = this.#horizonOf(scan, horizons[scan.community]);
    }
  }

  #horizonOf(scan: Scan, horizon: Horizon | undefined): number {
    if (!horizon || scan.source === 'id') return -1;
    return scan.source === 'postings' && this.#blooms.lacks(scan, horizon[1]) ? -1 : horizon[0];
  }

  #deal(entries: Buffer, { owners }: Ranges): void {
    const view = viewOf(entries);
    for (let at = 0; at < entries.length; ) {
      const number = view.getInt32(at);
      const range = number < 0 ? ~number : number;
      const { scan, scanned, first } = owners[range];
      const entry = new IndexEntry(view, at + 4);
      at += 4 + IndexEntry.BYTES;
      if (scan.source === 'id' && number >= 0 && entry.size <= INLINE_BYTES) {
        this.#bodies.keep(scan.community, entry, entries, at);
        at += entry.size;
      }
      const ofKey = scanned.entries[range - first];
      if (ofKey) ofKey.push(entry);
      else scanned.entries[range - first] = [entry];
    }
  }
}
