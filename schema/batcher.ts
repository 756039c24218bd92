export interface BatcherOptions<Job> {
  /** Batches that may run at once. By default one. */
  readonly concurrency?: number;
  /** A batch takes jobs until their weights reach this, and always at least one. */
  readonly maxWeight: number;
  /** By default each job weighs 1. */
  readonly weigh?: (job: Job) => number;
}

interface Waiting<Job, Result> {
  readonly job: Job;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * Runs together the jobs that arrive in one tick or while earlier batches run. A job's batch always starts after the
 * job was added. Callers bound how many jobs they have waiting.
 */
export class Batcher<Job, Result> {
  readonly #run: (jobs: Job[]) => Promise<Result[]>;
  readonly #options: Required<BatcherOptions<Job>>;
  readonly #waiting: Waiting<Job, Result>[] = [];
  #running = 0;
  #scheduled = false;

  constructor(run: (jobs: Job[]) => Promise<Result[]>, options: BatcherOptions<Job>) {
    this.#run = run;
    this.#options = { concurrency: 1, weigh: () => 1, ...options };
  }

  add(job: Job): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ job, resolve, reject });
      this.#schedule();
    });
  }

  #schedule(): void {
    if (this.#scheduled || this.#waiting.length === 0 || this.#running >= this.#options.concurrency) return;
    this.#scheduled = true;
    setImmediate(() => void this.#runNext());
  }

  async #runNext(): Promise<void> {
    const { maxWeight, weigh } = this.#options;
    let count = 0;
    for (let weight = 0; count < this.#waiting.length && weight < maxWeight; count++) {
      weight += weigh(this.#waiting[count].job);
    }
    const batch = this.#waiting.splice(0, count);
    this.#scheduled = false;
    this.#running++;
    this.#schedule();
    try {
      const results = await this.#run(batch.map(({ job }) => job));
      for (let i = 0; i < batch.length; i++) batch[i].resolve(results[i]);
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
    this.#running--;
    this.#schedule();
  }
}

/** Runs `work` once at a time. Each call resolves after a run that began after it, which it may share with others. */
export function coalesced(work: () => Promise<void>): () => Promise<void> {
  const runs = new Batcher<void, void>(() => work().then(() => []), { maxWeight: 1, weigh: () => 0 });
  return () => runs.add();
}
