import { setTimeout as sleep } from 'node:timers/promises';
import type { Head } from '../../../schema/community.ts';
import { isFencedOff, isStaleEpoch, type RoutedSql, routedSql, type Sql } from '../../../schema/sql.ts';
import type { Bodies, Loaded } from '../read/bodies.ts';
import type { Scans } from '../read/scanner.ts';
import type { CommunityHead, Shard } from './shard.ts';

/** A move switches no sooner than this after it began, so a shard that says none has begun is right for this long. */
export const TRUST_MS = 1000;
/** After this long without news the directory is asked first, since the community may have left a shard that is now away. */
const RECENT_MS = 5000;
/** How long a write waits for a move's pause to end, and how often it tries. */
const PATIENCE_MS = 15_000;
const RETRY_MS = 25;

export interface Located {
  readonly shard: Shard;
  readonly head: CommunityHead;
}

/** Finds a community, asking first where it was last seen. One that was purged is nowhere. */
export type Locate = (id: number, last: Shard | undefined) => Promise<Located | undefined>;

type Work<T> = (shard: Shard) => PromiseLike<T>;

/**
 * One community's connections, which follow it from shard to shard. What it knows of `#shard` ages through three states:
 *
 *   trusted   Within TRUST_MS, that shard has given the community's head, with no move begun. Work goes straight there.
 *   recent    It has within RECENT_MS, or a move is under way. A read counts only if the community is still there
 *             afterwards, and a write reads the head first.
 *   unknown   The directory is asked before any work.
 *
 * Each `head` starts the ageing again. Pods call it several times a second, so a served community stays trusted. In
 * any state, a write that the old shard refuses because of a move is made again on the new one.
 */
export class ShardRouter {
  readonly #id: number;
  readonly #locate: Locate;
  #shard: Shard;
  /** Zero until it has been seen. */
  #recentUntil = 0;
  #trustedUntil = 0;
  #timeline: number | undefined;
  readonly reads = this.#reading((shard) => shard.reads);
  readonly searches = this.#reading((shard) => shard.searches);
  readonly writes = this.#writing((shard) => shard.writes);
  readonly tables = this.#writing((shard) => shard.tables);

  readonly scanner: Scans = {
    scan: (scan) => this.read(({ scanner }) => scanner.scan(scan)),
    archived: {
      reach: (...args) => this.read(({ scanner }) => scanner.archived.reach(...args)),
      texts: (...args) => this.read(({ scanner }) => scanner.archived.texts(...args)),
    },
  };
  readonly bodies: Pick<Bodies, 'load' | 'remember'> = {
    remember: (...args) => this.#shard.bodies.remember(...args),
    load: (community, entries): Loaded | Promise<Loaded> => {
      const shard = this.#shard;
      const loaded = shard.bodies.load(community, entries);
      if (!(loaded instanceof Promise)) return loaded;
      return this.#checked(shard, loaded, async (next) => next.bodies.load(community, entries));
    },
  };

  constructor(id: number, first: Shard, locate: Locate) {
    this.#id = id;
    this.#shard = first;
    this.#locate = locate;
  }

  /** Where it was last seen. */
  get shard(): Shard {
    return this.#shard;
  }

  /** Read in a statement that begins after the call, wherever the community now lives. */
  async head(): Promise<Head | undefined> {
    const asked = performance.now();
    const last = this.#recent ? this.#shard : undefined;
    const found = await this.#patiently(() => this.#locate(this.#id, last)).catch((error: unknown) => {
      // Or every poll for the communities of a lost shard would go to the directory.
      if (!last && this.#recentUntil > 0) this.#recentUntil = performance.now() + RECENT_MS;
      throw error;
    });
    if (!found) return undefined;
    this.#recentUntil = asked + RECENT_MS;
    if (found.shard !== this.#shard) this.#trustedUntil = 0;
    this.#shard = found.shard;
    if (found.head.timeline !== this.#timeline) found.shard.scanner.forget(this.#id);
    this.#timeline = found.head.timeline;
    if (!found.head.moving) this.#trustedUntil = Math.max(this.#trustedUntil, asked + TRUST_MS);
    return found.head;
  }

  /** Runs work that changes nothing, and may run it again. */
  read<T>(work: Work<T>): Promise<T> {
    const run = (): Promise<T> => this.#checked(this.#shard, work(this.#shard), work);
    return this.#recent ? run() : this.head().then(run);
  }

  /** Runs one transaction, and again only if Postgres refused it because of a move. */
  write<T>(work: Work<T>): Promise<T> {
    return this.#patiently(async () => {
      if (!this.#trusted) await this.head();
      for (;;) {
        const shard = this.#shard;
        try {
          return await work(shard);
        } catch (error) {
          shard.monitor.noticed(error);
          // To `claim`, a community that has left looks like an epoch that has ended.
          if (!isStaleEpoch(error) || (await this.#isOn(shard))) throw error;
        }
      }
    });
  }

  get #recent(): boolean {
    return performance.now() < this.#recentUntil;
  }

  get #trusted(): boolean {
    return performance.now() < this.#trustedUntil;
  }

  async #isOn(shard: Shard): Promise<boolean> {
    if (!this.#trusted) await this.head();
    return shard === this.#shard;
  }

  async #checked<T>(shard: Shard, reading: PromiseLike<T>, again: Work<T>): Promise<T> {
    const result = await reading;
    return (this.#trusted && shard === this.#shard) || (await this.#isOn(shard)) ? result : this.read(again);
  }

  async #patiently<T>(work: () => Promise<T>): Promise<T> {
    for (const end = performance.now() + PATIENCE_MS; ; await sleep(RETRY_MS)) {
      try {
        return await work();
      } catch (error) {
        if (!isFencedOff(error) || performance.now() > end) throw error;
      }
    }
  }

  #reading(pool: (shard: Shard) => Sql): RoutedSql {
    return routedSql((work) => this.read((shard) => work(pool(shard))));
  }

  #writing(pool: (shard: Shard) => Sql): RoutedSql {
    return routedSql((work) => this.write((shard) => work(pool(shard))));
  }
}
