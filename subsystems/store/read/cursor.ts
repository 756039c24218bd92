import type { Filter } from '../../../schema/filter.ts';
import { type IndexEntry, sortKeysOf } from '../../../schema/index-entry.ts';
import type { IndexKeys } from '../../../schema/index-keys.ts';
import { channelsPath, type Path, planPaths } from './plan.ts';
import { KEY_COST, type Scans } from './scanner.ts';
import { Union } from './union.ts';

export interface Block {
  /** Highest sort key first. Events of equal sort key are never split between blocks. */
  readonly entries: IndexEntry[];
  /** The filter's conditions that these entries are not already known to meet. */
  readonly unsettled: Filter;
}

/** The ids of the channels whose contents are wanted, if not all are. They are asked for only if the first look is not enough. */
export type Channels = () => readonly string[] | undefined;

/**
 * Walks the candidates for one filter from newest to oldest, a block at a time. No statistics choose its index:
 * when the first guess does not finish the job, the paths race, and it follows the one that reaches furthest back
 * with the same number of entries. So a query moves at the pace of its rarest condition.
 */
export class Cursor {
  readonly #scanner: Scans;
  readonly #community: number;
  readonly #indexKeys: IndexKeys;
  readonly #filter: Filter;
  readonly #paths: Path[];
  readonly #unions: (Union | undefined)[] = [];
  readonly #bottom: number;
  #lastPath: (() => Path | undefined) | undefined;
  #top: number;
  #leader = 0;
  #racedAt = 0;

  constructor(
    scanner: Scans,
    community: number,
    indexKeys: IndexKeys,
    filter: Filter,
    parties: readonly string[],
    channels?: Channels,
  ) {
    this.#scanner = scanner;
    this.#community = community;
    this.#indexKeys = indexKeys;
    this.#filter = filter;
    this.#paths = planPaths(filter, parties, indexKeys);
    this.#lastPath = channels && (() => channelsPath(filter, channels, indexKeys));
    const { bottom, top } = sortKeysOf(filter);
    this.#bottom = bottom;
    this.#top = top;
    const hopeless = this.#paths.some((path) => path.keyCount === 0);
    if (hopeless) this.#top = -1;
  }

  get done(): boolean {
    return this.#top < this.#bottom;
  }

  /** Passes over the events above a sort key. */
  skipTo(top: number): void {
    this.#top = Math.min(this.#top, top);
  }

  /** What the walk has cost Postgres, in index entries. */
  get work(): number {
    return this.#unions.reduce((sum, union) => sum + (union?.work ?? 0), 0);
  }

  /** About `want` more entries, or all that are left. `outlook` is how many more the caller expects to need on this path. */
  async next(want: number, outlook = want): Promise<Block> {
    const racers = this.#racers(outlook);
    let floor: number;
    if (racers) {
      const floors = await Promise.all(racers.map((i) => this.#union(i).reach(this.#top, want)));
      floor = Math.min(...floors);
      this.#leader = racers[floors.indexOf(floor)];
    } else {
      floor = await this.#union(this.#leader).reach(this.#top, want);
    }
    this.#top = floor - 1;
    return { entries: this.#union(this.#leader).take(floor), unsettled: this.#unsettled(this.#paths[this.#leader]) };
  }

  /** A race is run each time that the walk's cost has doubled, among the paths that cost less to try than finishing would. */
  #racers(outlook: number): number[] | undefined {
    const { work } = this;
    if (work <= 2 * this.#racedAt) return undefined;
    this.#racedAt = work;
    const last = this.#lastPath?.();
    this.#lastPath = undefined;
    if (last) this.#paths.push(last);
    const affordable = (i: number): boolean =>
      i === this.#leader || this.#paths[i].keyCount * KEY_COST <= work + outlook;
    return [...this.#paths.keys()].filter(affordable);
  }

  #union(index: number): Union {
    this.#unions[index] ??= new Union(
      this.#scanner,
      this.#community,
      this.#indexKeys,
      this.#paths[index].ranges(),
      this.#bottom,
    );
    return this.#unions[index];
  }

  #unsettled({ settles }: Path): Filter {
    const filter = this.#filter;
    return {
      ...filter,
      ids: settles === 'ids' ? undefined : filter.ids,
      authors: settles === 'authors' ? undefined : filter.authors,
      tags: filter.tags.filter((tag) => tag !== settles),
    };
  }
}
