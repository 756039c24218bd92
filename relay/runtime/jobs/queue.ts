import { setTimeout as sleep } from 'node:timers/promises';
import { type Job, TryAgain } from '../../../schema/jobs.ts';
import { HeldJob, isLostLease, LEASE_MS, renewLeases, takeJobs } from '../../../subsystems/jobs/index.ts';
import { isFencedOff, type Shard, type Store } from '../../../subsystems/store/index.ts';
import { every } from '../every.ts';

export interface Handler<Payload = unknown> {
  /** Tries in a row without progress, after which the job is given up. */
  readonly attempts: number;
  /** The longest wait before the second try. It doubles with each one, up to an hour. */
  readonly backoffMs: number;
  /** Throwing asks for another try. It may run again after any await, so its effects must bear repeating. */
  run(job: Job<Payload>): Promise<void>;
  /** Records that the tries are used up. `error` is missing if the last one died with its pod. */
  giveUp?(job: Job<Payload>, error: unknown): Promise<void>;
}

/** How late a job can start when no pod was woken for it. */
const POLL_MS = 250;
/** Jobs running on one pod, and one community's share of them. */
const MOST_RUNNING = 256;
const SHARE = 64;
const LONGEST_BACKOFF_MS = 3_600_000;
const GIVE_UP_ATTEMPTS = 5;
const STOP_MS = 3000;

/** Between half of the doubled wait and all of it, so that jobs that failed together do not return together. */
export function backoff(firstMs: number, attempt: number): number {
  return Math.min(firstMs * 2 ** (attempt - 1), LONGEST_BACKOFF_MS) * (1 - Math.random() / 2);
}

/**
 * Runs the durable queue's jobs on this pod, at least once each. A suspended community's jobs wait.
 *
 * A due job is taken under a lease, which is renewed while it runs. It then finishes, sleeps until a time, or fails and
 * is due again after a backoff. With its attempts used up, it is given up. If its lease lapses, any pod may take it.
 */
export class JobQueue {
  readonly #store: Store;
  readonly #failed: (error: unknown) => void;
  readonly #mostRunning: number;
  readonly #handlers = new Map<string, Handler>();
  readonly #running = new Map<HeldJob, Promise<void>>();
  /** Whether the last look may have left due jobs for want of room. */
  #full = false;
  /** Counts the calls of `wake`, and wakes the shards' loops that are waiting. */
  #wakes = 0;
  readonly #waiting = new Map<Shard, () => void>();

  constructor(store: Store, failed: (error: unknown) => void, mostRunning = MOST_RUNNING) {
    this.#mostRunning = mostRunning;
    this.#store = store;
    this.#failed = failed;
  }

  get depth(): number {
    return this.#running.size;
  }

  /** A pod takes only the types that it handles. A type is a plain word. */
  handle<Payload>(type: string, handler: Handler<Payload>): void {
    this.#handlers.set(type, handler as Handler);
  }

  /** Call it once an `enqueue` has committed, and the job starts without waiting for a poll. */
  wake(): void {
    this.#wakes++;
    for (const wakeLoop of this.#waiting.values()) wakeLoop();
  }

  /** Works until the signal. Then it gives running jobs a moment, and hands back the rest. */
  async run(signal: AbortSignal): Promise<void> {
    const stopped = new AbortController();
    const { shards } = this.#store;
    const renewing = shards.each(stopped.signal, (shard) =>
      every(LEASE_MS / 4, stopped.signal, () => this.#renew(shard), this.#failed),
    );
    signal.addEventListener('abort', () => this.wake());
    await shards.each(signal, (shard) => every(POLL_MS, signal, () => this.#take(shard), this.#failed));
    await Promise.race([Promise.all(this.#running.values()), sleep(STOP_MS, undefined, { ref: false })]);
    for (const job of this.#running.keys()) job.ending.abort();
    stopped.abort();
    await Promise.all([renewing, ...this.#running.values()]);
  }

  async #take(shard: Shard): Promise<true> {
    const wakes = this.#wakes;
    const types = [...this.#handlers.keys()];
    const running = [...this.#running.keys()].map((job) => job.community);
    const most = this.#mostRunning - running.length;
    const rows =
      most > 0 && types.length > 0 ? await takeJobs(shard.tables, { types, most, share: SHARE, running }) : [];
    for (const row of rows) {
      const job = new HeldJob((work) => this.#store.router(row.community).tables.run(work), row);
      running.push(job.community);
      this.#running.set(job, this.#runToEnd(job));
    }
    this.#full = running.length >= SHARE;
    if (this.#wakes > wakes) return true;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, POLL_MS);
      this.#waiting.set(shard, () => resolve(clearTimeout(timer)));
    });
    return true;
  }

  async #runToEnd(job: HeldJob): Promise<void> {
    await this.#work(job, this.#handlers.get(job.row.type) as Handler).catch((error: unknown) => this.#report(error));
    this.#running.delete(job);
    if (this.#full) this.wake();
  }

  async #work(job: HeldJob, handler: Handler): Promise<void> {
    let failure: unknown;
    if (job.attempt <= handler.attempts) {
      try {
        await handler.run(job);
        return job.released ? undefined : await job.finish();
      } catch (error) {
        if (isLostLease(error)) return;
        if (job.signal.aborted) return job.retry(0, job.attempt - 1);
        this.#report(error);
        failure = error;
      }
    }
    if (job.attempt < handler.attempts) {
      const asked = failure instanceof TryAgain ? Math.min(failure.afterMs, LONGEST_BACKOFF_MS) : 0;
      return job.retry(Math.max(asked, backoff(handler.backoffMs, job.attempt)), job.attempt);
    }
    // If this fails too, the lease runs out and it is tried again, but not for ever.
    if (job.attempt <= handler.attempts + GIVE_UP_ATTEMPTS) await handler.giveUp?.(job, failure);
    if (!job.released) await job.finish();
  }

  #report(error: unknown): void {
    if (!(error instanceof TryAgain) && !isLostLease(error)) this.#failed(error);
  }

  async #renew(shard: Shard): Promise<void> {
    const jobs = [...this.#running.keys()].filter((job) => this.#store.router(job.community).shard === shard);
    if (jobs.length === 0) return;
    const lost = await renewLeases(
      shard.tables,
      jobs.map((job) => job.row),
    ).catch(async (error: unknown) => {
      // Nothing else may be looking for where a community has gone, and its jobs' leases went along.
      if (isFencedOff(error)) await this.#store.directory.heads(jobs.map((job) => job.community));
      throw error;
    });
    for (const job of jobs) if (lost.has(job.row.id)) job.ending.abort();
  }
}
