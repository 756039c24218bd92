import { Counter } from 'prom-client';
import type { Consumer, LogPage, Offload } from '../../../schema/consumer.ts';
import { type ConsumerLease, type Due, isFenced, isFencedOff, type Shard } from '../../../subsystems/store/index.ts';
import { every } from '../every.ts';
import { registry } from '../metrics/registry.ts';
import type { ConsumerHost } from './catalogue.ts';
import { restFor, SATURATED, TICK_MS } from './throttle.ts';

/** A consumer has a lease of its own on each shard, and `store` is that shard. */
export type ConsumerContext = { readonly store: Shard } & Pick<ConsumerHost, 'errors' | 'throttle' | 'jobs'>;

/** How often it looks for work while its own pod commits nothing. */
const POLL_MS = 200;
/** How often it looks at every community, and not only at those that were written to lately. */
const FULL_POLL_MS = 20_000;
/** What "lately" means. A commit that takes longer than this may have to wait for a full poll. */
const FLOOR_MS = 3000;
/** Communities that are worked on at once. Those that are failing share one of the places. */
const MOST_AT_ONCE = 3;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 30_000;

const backfilled = new Counter({
  name: 'meridian_consumer_backfill_total',
  help: 'Entries that this process took while the consumer was starting cold or more than a batch behind.',
  labelNames: ['consumer'],
  registers: [registry],
});

/** `ahead` is the page after the cursor, if it was read while the last one was applied. */
type Backlog = { -readonly [Key in keyof Due]: Due[Key] } & { ahead?: LogPage };

/**
 * The work of one consumer under one lease. A community with a backlog is in one of these states:
 *
 * - Queued: it waits for its turn.
 * - Running: one batch of it is applied. Then it is queued again, rests, or has caught up and is forgotten.
 * - Resting: after a failure, for a pause that doubles; while an import runs; or for the consumer's `lingerMs`.
 */
export class ConsumerSession {
  readonly lease: ConsumerLease;
  readonly #context: ConsumerContext;
  readonly #consumer: Consumer;
  readonly #offload: Offload;
  readonly #ended = new AbortController();
  readonly #polling: Promise<void>;
  readonly #queued = new Map<number, Backlog>();
  readonly #running = new Map<number, { failing: boolean; done: Promise<void> }>();
  readonly #resting = new Map<number, { until: number; backlog: Backlog; forImport?: boolean }>();
  /** Two earlier watermarks. Whatever was still committing at the older one has since been seen. */
  #floors = [0, 0];
  #floorAt = 0;
  /** The lowest cursor among the communities that have caught up since the last poll, and may have more by now. */
  #lowestDone = Number.POSITIVE_INFINITY;
  #fullPollAt = 0;
  #pollAt = 0;
  #commits = 0;

  constructor(context: ConsumerContext, consumer: Consumer, lease: ConsumerLease, offload: Offload) {
    this.lease = lease;
    this.#offload = offload;
    this.#context = context;
    this.#consumer = consumer;
    backfilled.inc({ consumer: consumer.name }, 0);
    const look = async (): Promise<true> => {
      await this.#findDue();
      await context.throttle.tick();
      return true;
    };
    this.#polling = every(TICK_MS, this.#ended.signal, look, context.errors.report);
  }

  async end(): Promise<void> {
    this.#ended.abort();
    await Promise.all([this.#polling, ...[...this.#running.values()].map(({ done }) => done)]);
  }

  async #findDue(): Promise<void> {
    const { store, throttle } = this.#context;
    const now = performance.now();
    const busy = this.#running.size > 0 || this.#consumer.lingerMs !== undefined;
    if (now < this.#pollAt && (busy || throttle.commits === this.#commits)) return;
    this.#pollAt = now + POLL_MS;
    this.#commits = throttle.commits;
    for (const [id, { until, backlog, forImport }] of this.#resting) {
      if (until > now && (!forImport || (await store.cursors.isImporting(id, SATURATED)))) continue;
      this.#resting.delete(id);
      if (backlog.failures > 0) this.#queued.set(id, backlog);
      else this.#lowestDone = Math.min(this.#lowestDone, backlog.cursor);
    }
    const full = now >= this.#fullPollAt;
    const watermark = now >= this.#floorAt ? await store.cursors.watermark() : undefined;
    const floor = full ? 0 : Math.min(this.#floors[0], this.#lowestDone);
    this.#lowestDone = Number.POSITIVE_INFINITY;
    if (full) this.#fullPollAt = now + FULL_POLL_MS;
    // What is read about a community that is being worked on may be out of date by the time it arrives.
    const known = new Set([...this.#queued.keys(), ...this.#running.keys(), ...this.#resting.keys()]);
    for (const due of await store.cursors.due(this.lease.consumer, floor)) {
      if (!known.has(due.community.id)) this.#queued.set(due.community.id, { ...due });
    }
    if (watermark !== undefined) {
      this.#floors = [this.#floors[1], watermark];
      this.#floorAt = now + FLOOR_MS;
    }
    this.#startQueued();
  }

  #startQueued(): void {
    for (const [id, backlog] of this.#queued) {
      if (this.#running.size === MOST_AT_ONCE || this.#ended.signal.aborted) return;
      const failing = backlog.failures > 0;
      if (failing && [...this.#running.values()].some((run) => run.failing)) continue;
      this.#queued.delete(id);
      const done = this.#attempt(backlog).then((more) => {
        this.#running.delete(id);
        if (more) this.#queued.set(id, backlog);
        else this.#lowestDone = Math.min(this.#lowestDone, backlog.cursor);
        this.#startQueued();
      });
      this.#running.set(id, { failing, done });
    }
  }

  /** Says whether the community goes straight back in the queue. */
  async #attempt(backlog: Backlog): Promise<boolean> {
    const { store, throttle, errors } = this.#context;
    const { id } = backlog.community;
    try {
      const owedMs = await throttle.turn(this.#ended.signal, (shrink) => this.#step(backlog, shrink));
      backlog.failures = 0;
      if (backlog.cursor < backlog.head && !owedMs) return true;
      const restMs = owedMs || this.#consumer.lingerMs;
      if (restMs) this.#resting.set(id, { until: performance.now() + restMs, backlog, forImport: owedMs > 0 });
    } catch (error) {
      if (isFenced(error) || isFencedOff(error)) {
        // A commit whose answer was lost may have moved the cursor, so it is read again.
        this.#fullPollAt = 0;
        return false;
      }
      errors.report(error);
      const pause = Math.min(FIRST_RETRY_MS * 2 ** backlog.failures++, LONGEST_RETRY_MS) * (0.75 + Math.random() / 2);
      await errors.guard(store.cursors.fail(this.lease, id, (error as Error).message.slice(0, 200)));
      this.#resting.set(id, { until: performance.now() + pause, backlog });
    }
    return false;
  }

  /** Returns how long to leave the community alone. An import is in another process, so the throttle does not see it. */
  async #step(backlog: Backlog, shrink: number): Promise<number> {
    const began = performance.now();
    const { cursors } = this.#context.store;
    const consumer = this.#consumer;
    const { community } = backlog;
    if (backlog.clearing) {
      backlog.clearing = await cursors.clear(this.lease, community.id);
      return 0;
    }
    // A smaller batch may pass where a whole one timed out, and gets as near as it can to an entry that always fails.
    const most = Math.ceil(consumer.batchSize / shrink / 2 ** Math.min(backlog.failures, 30));
    const read = (after: number): Promise<LogPage> => cursors.read(community.id, consumer.interest, after, most);
    const batch = { ...(backlog.ahead ?? (await read(backlog.cursor))), community };
    backlog.ahead = undefined;
    const imported = batch.entries.some((entry) => entry.type === 'event' && entry.imported);
    const importing = imported && (await cursors.isImporting(community.id, SATURATED));
    // Only while no community waits for its turn, which bounds the pages held. A failed read is made again.
    const readsAhead = batch.through < backlog.head && backlog.failures === 0 && this.#queued.size === 0 && !importing;
    const ahead = readsAhead ? read(batch.through).catch(() => undefined) : undefined;
    await cursors.advance(this.lease, batch, (sql) => consumer.apply(batch, sql, this.#offload));
    if (consumer.enqueues && batch.entries.length > 0) this.#context.jobs?.wake();
    backlog.ahead = await ahead;
    if (batch.through < backlog.head || batch.after === 0)
      backfilled.inc({ consumer: consumer.name }, batch.entries.length);
    backlog.cursor = batch.through;
    return importing ? restFor(performance.now() - began) : 0;
  }
}
