import type { Logger } from 'pino';
import { type NostrEvent, serializeEvent } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { MOST_AT_ONCE, Verdict, type Verifier } from '../../../subsystems/verify/index.ts';
import { attached } from '../../runtime/attached.ts';
import { logError } from '../../runtime/log.ts';
import { stages } from '../../runtime/metrics/tally.ts';

export const BAD_SIGNATURE = new Refusal('invalid', 'the signature is wrong');
const BAD_ID = new Refusal('invalid', 'the id is not the hash of the event');
const POOL_FAILED = new Refusal('error', 'the signature could not be checked; try again');

export function refusalOfVerdict(verdict: number): Refusal | undefined {
  if (verdict === Verdict.valid) return undefined;
  return verdict === Verdict.badId ? BAD_ID : BAD_SIGNATURE;
}

export interface Check {
  readonly json: string;
  checked(refusal: Refusal | undefined): void;
}

/** The lane of the connections that have sent a bad signature. Other lanes are community ids. */
export const SUSPECTS = 0;

/** A community's light senders have a lane beside its own, which does not count as a competitor. */
export const lightLane = (lane: number): number => (lane === SUSPECTS ? lane : lane + 0.5);

const BATCH = 1024;
/** While lanes compete, a batch is how long one waits for another, so it is kept to a few milliseconds. */
export const SHARED_BATCH = 128;
const SHARED_MS = 1000;
/** A failed batch is checked one by one, so a suspect's turn is kept to about a millisecond. */
const SUSPECT_BATCH = 8;

/**
 * Forms the pool's batches from what arrived while the last ones ran. Lanes take turns, so a flood delays another
 * community by one batch at most. Quiet lanes share a batch. Senders bound how much they have waiting.
 */
export class VerifyQueue {
  readonly #verifier: Verifier;
  readonly #log: Logger;
  readonly #lanes = new Map<number, Check[]>();
  #running = 0;
  #inPool = 0;
  #scheduled = false;
  #lastAdded: number | undefined;
  #lastServed = SUSPECTS;
  #sharedUntil = 0;

  constructor(verifier: Verifier, log: Logger) {
    this.#verifier = verifier;
    this.#log = log;
  }

  get depth(): number {
    return [...this.#lanes.values()].reduce((sum, { length }) => sum + length, this.#inPool);
  }

  /** Whether more than one lane has had work lately. */
  get shared(): boolean {
    return performance.now() < this.#sharedUntil;
  }

  /** Checks the id and signature of an event that is not published. */
  verify(lane: number, event: NostrEvent): Promise<Refusal | undefined> {
    return new Promise((checked) => this.add(lane, { json: serializeEvent(event), checked }));
  }

  add(lane: number, check: Check): void {
    const own = Math.trunc(lane);
    if (own !== (this.#lastAdded ?? own)) this.#sharedUntil = performance.now() + SHARED_MS;
    this.#lastAdded = own;
    const waiting = this.#lanes.get(lane);
    if (waiting) waiting.push(check);
    else this.#lanes.set(lane, [check]);
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.#checkQuietLanes();
      this.#start();
    });
  }

  /** A few events from lanes that are not keeping the pool busy are checked here, which spares them two thread switches. */
  #checkQuietLanes(): void {
    const lanes: number[] = [];
    const checks: Check[] = [];
    for (const [lane, waiting] of this.#lanes) {
      const busy = lane === SUSPECTS || (this.#running > 0 && lane === this.#lastServed);
      if (busy || checks.length + waiting.length > MOST_AT_ONCE) continue;
      lanes.push(lane);
      checks.push(...waiting);
    }
    const began = performance.now();
    const verdicts = checks.length > 0 ? this.#verifier.verifyNow(checks.map((check) => check.json)) : undefined;
    if (!verdicts) return;
    stages.verify.record(checks.length, began);
    for (const lane of lanes) this.#lanes.delete(lane);
    for (const [i, check] of checks.entries()) check.checked(refusalOfVerdict(verdicts[i]));
  }

  #start(): void {
    while (this.#lanes.size > 0 && this.#running < this.#verifier.threads) void this.#run(this.#nextBatch());
  }

  #nextBatch(): Check[] {
    const batch: Check[] = [];
    const most = this.shared ? SHARED_BATCH : BATCH;
    // The lane that was served last goes behind those that came while its batch ran.
    const served = this.#lanes.get(this.#lastServed);
    if (served && this.#lanes.delete(this.#lastServed)) this.#lanes.set(this.#lastServed, served);
    for (const [lane, waiting] of this.#lanes) {
      const apart = lane === SUSPECTS || batch.length + waiting.length > most;
      if (apart && batch.length > 0) break;
      batch.push(...waiting.splice(0, lane === SUSPECTS ? SUSPECT_BATCH : most));
      this.#lastServed = lane;
      if (waiting.length === 0) this.#lanes.delete(lane);
      if (apart) break;
    }
    return batch;
  }

  async #run(batch: Check[]): Promise<void> {
    const began = performance.now();
    this.#running++;
    this.#inPool += batch.length;
    const verdicts = await this.#verifier
      .verify(batch.map((check) => check.json))
      .catch((error: unknown) =>
        logError(this.#log.child({}, { msgPrefix: 'Signatures could not be checked: ' }), error),
      );
    this.#running--;
    this.#inPool -= batch.length;
    stages.verify.record(batch.length, began);
    // The pool gets its next batch before this thread turns to the results.
    this.#start();
    for (let i = 0; i < batch.length; i++) batch[i].checked(verdicts ? refusalOfVerdict(verdicts[i]) : POOL_FAILED);
  }
}

export const verifyQueueOf = attached(
  ({ verifier, log }: { verifier: Verifier; log: Logger }) => new VerifyQueue(verifier, log),
);
