import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { coalesced } from '../../../schema/batcher.ts';
import type { ConnectionOptions } from '../../../schema/database.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { isStaleEpoch } from '../../../schema/sql.ts';
import { finishSwitch, tendMoves } from './handover.ts';
import { reconcile } from './reconcile.ts';
import { type Located, ShardRouter } from './router.ts';
import { Shard, type ShardName, type Shared } from './shard.ts';

/** When the directory has been silent for this long, the shards are asked directly. */
const HEDGE_MS = 250;
const RECONCILE_MS = 2000;

/** The databases of a deployment, and where each community is among them. */
export class Shards {
  /** Shard 0, which also holds the directory. */
  readonly home: Shard;
  readonly #known = new Map<number, Shard>();
  readonly #sealed = new Map<number, Buffer>();
  readonly #timelines = new Map<Shard, { timeline: number; waiting?: Promise<true> }>();
  readonly #routers = new Map<number, ShardRouter>();
  readonly #watchers = new Set<(shard: Shard) => void>();
  readonly shared: Shared;
  /** Learns of the shards that were added, and of their new addresses. */
  readonly refresh = coalesced(() => this.#readShards());

  constructor(home: Shard, shared: Shared) {
    this.home = home;
    this.shared = shared;
    this.#known.set(home.number, home);
  }

  /** Those that the last `refresh` found. */
  get all(): Shard[] {
    return [...this.#known.values()];
  }

  get others(): Shard[] {
    return this.all.slice(1);
  }

  async get(number: number): Promise<Shard> {
    if (!this.#known.has(number)) await this.refresh();
    const shard = this.#known.get(number);
    if (!shard) throw new Error(`The directory has no shard ${number}`);
    return shard;
  }

  named(name: string): Shard {
    const shard = this.all.find((each) => each.name === name);
    if (shard) return shard;
    throw new Failure(EXIT.failed, `No shard is named ${name}. See them with: meridian shard list`);
  }

  /** Starts `work` on every shard, and on each that becomes known before the signal. Resolves when all of it has ended. */
  async each(signal: AbortSignal, work: (shard: Shard) => Promise<unknown>): Promise<void> {
    const running = this.all.map(work);
    const watcher = (shard: Shard): unknown => running.push(work(shard));
    this.#watchers.add(watcher);
    if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve, { once: true }));
    this.#watchers.delete(watcher);
    await Promise.all(running);
  }

  /** Does what movers that died, a failover or a restore have left undone on a shard, and says whether there is more. */
  async tend(shard: Shard): Promise<boolean> {
    if (this.#known.size === 1) return false;
    const [more] = await Promise.all([tendMoves(this, shard), reconcile(this, shard)]);
    return more;
  }

  router(id: number): ShardRouter {
    let router = this.#routers.get(id);
    if (!router) {
      router = new ShardRouter(id, this.home, (community, last) => this.#locate(community, last));
      this.#routers.set(id, router);
    }
    return router;
  }

  /**
   * The directory's answer. While that is away, the first other shard to know one gives it, so that the loss of
   * shard 0 costs only the communities that live there.
   */
  ask<T>(directory: Promise<T>, shard: (shard: Shard) => Promise<T | undefined>): Promise<T> {
    if (this.#known.size === 1) return directory;
    const answered = directory.then(
      () => true,
      () => false,
    );
    const directly = async (): Promise<T> => {
      if (await Promise.race([answered, sleep(HEDGE_MS, false, { ref: false })])) return directory;
      return Promise.any(this.others.map(async (other) => (await shard(other)) ?? Promise.reject()));
    };
    return Promise.any([directory, directly()]).catch(() => directory);
  }

  async #locate(id: number, last: Shard | undefined): Promise<Located | undefined> {
    const first = last ?? (this.#known.size === 1 ? this.home : undefined);
    const found =
      (first && (await this.#follow(id, first))) ??
      (await this.ask(this.#lookUp(id), (shard) => this.#follow(id, shard)));
    if (!found) this.#routers.delete(id);
    return found;
  }

  /** A move tells the directory before its old shard forgets where it went, so the same answer twice is final. */
  async #lookUp(id: number, tried?: number): Promise<Located | undefined> {
    const [row] = await this.home.control<{ shard: number }[]>`select shard from placements where community = ${id}`;
    const number = row?.shard ?? 0;
    if (number === tried) return undefined;
    return (await this.#follow(id, await this.get(number))) ?? this.#lookUp(id, number);
  }

  /** Finds the community on this shard, or where a move has taken it from here, even if its mover died half way. */
  async #follow(id: number, shard: Shard): Promise<Located | undefined> {
    const head = await shard.headOf(id).catch((error: unknown) => {
      if (!isStaleEpoch(error)) throw error;
    });
    if (head) return (await this.#reconciling(shard, head.timeline)) ? this.#follow(id, shard) : { shard, head };
    const next = await finishSwitch(this, shard, id);
    return next && this.#follow(id, next);
  }

  /** In a new timeline, a shard's answers wait a moment for `reconcile`. If that fails, a pod's tending tries again. */
  #reconciling(shard: Shard, timeline: number): Promise<true> | undefined {
    if (this.#known.size === 1) return undefined;
    const known = this.#timelines.get(shard);
    if (known?.timeline === timeline) return known.waiting;
    const done = reconcile(this, shard).catch(() => undefined);
    const waiting = Promise.race([done, sleep(RECONCILE_MS, undefined, { ref: false })]).then((): true => {
      this.#timelines.set(shard, { timeline });
      return true;
    });
    this.#timelines.set(shard, { timeline, waiting });
    return waiting;
  }

  async #readShards(): Promise<void> {
    const rows = await this.home.control<(ShardName & { sealed: Buffer; options: ConnectionOptions })[]>`
      select number, name, sealed_url as sealed, options from shards
      union all select -number, null, null, null from shard_identity order by number`;
    if (rows[0].number < 0) {
      throw new Failure(
        EXIT.config,
        'DATABASE_URL names an added shard. It must name the main one, which has the directory.',
      );
    }
    for (const row of rows.slice(1)) {
      if (this.#sealed.get(row.number)?.equals(row.sealed)) continue;
      const connection = { url: this.shared.unseal(row.sealed, row.name), options: row.options };
      this.#sealed.set(row.number, row.sealed);
      const known = this.#known.get(row.number);
      if (known) {
        // A rotation of the secret seals the same URL again.
        if (!isDeepStrictEqual(connection, known.connection)) known.monitor.repoint(connection);
        continue;
      }
      const shard = new Shard(row, connection, this.shared);
      this.#known.set(row.number, shard);
      for (const watcher of this.#watchers) watcher(shard);
    }
  }
}
