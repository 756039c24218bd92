import type { NostrEvent } from '../../../schema/event.ts';
import type { ExtraStatements, Job } from '../../../schema/jobs.ts';
import type { JobRow, JobStore } from '../../../subsystems/jobs/index.ts';

/** One lease on a job, from its taking until it is let go or lost. */
export class HeldJob implements Job {
  readonly row: JobRow;
  readonly community: number;
  readonly key: string;
  readonly payload: unknown;
  readonly ending = new AbortController();
  readonly signal: AbortSignal = this.ending.signal;
  attempt: number;
  released = false;
  readonly #store: JobStore;
  #outbox: string | null;

  constructor(store: JobStore, row: JobRow) {
    this.#store = store;
    this.row = row;
    this.community = row.community;
    this.key = row.key;
    this.payload = JSON.parse(row.payload);
    this.attempt = row.attempt;
    this.#outbox = row.outbox;
  }

  async outbox(sign: () => Promise<NostrEvent[]>): Promise<NostrEvent[]> {
    if (this.#outbox === null) {
      const signed = JSON.stringify(await sign());
      await this.#store.keep(this.row, signed);
      this.#outbox = signed;
    }
    return JSON.parse(this.#outbox);
  }

  async advance(along?: ExtraStatements): Promise<void> {
    await this.#store.advance(this.row, along);
    this.attempt = 1;
    this.#outbox = null;
  }

  async sleep(ms: number, along?: ExtraStatements): Promise<void> {
    await this.#store.sleep(this.row, ms, along);
    this.released = true;
  }

  async finish(along?: ExtraStatements): Promise<void> {
    await this.#store.finish(this.row, along);
    this.released = true;
  }
}
