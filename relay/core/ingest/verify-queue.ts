import type { Logger } from 'pino';
import { type NostrEvent, serializeEvent } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { MOST_AT_ONCE, Verdict, type Verifier } from '../../../subsystems/verify/index.ts';
import { attached } from '../../runtime/attached.ts';
import { HALF_LIFE_MS, Usage } from '../../runtime/budget/account.ts';
import { LoopLoad } from '../../runtime/budget/loop-load.ts';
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

/** The flow of the connections that have sent a bad signature. Other flows are community ids, negated for ephemeral events. */
export const SUSPECTS = 0;

/** A community's light senders have a flow beside its own. */
export const lightFlow = (flow: number): number => (flow === SUSPECTS ? flow : flow + 0.5);

const BATCH = 1024;
/** Beside a light neighbour, a batch is how long that waits at each step, so it is kept to a few milliseconds. */
export const SHORT_BATCH = 128;
/** A flow that has had this much of late is a flood. */
const FLOOD = BATCH;
const NEIGHBOUR_MS = 1000;
/** Hashing this much takes about as long as a signature. */
const CHECK_BYTES = 4096;
/** A failed batch is checked one by one, so a suspect's check counts as this many, and its batches are small. */
const SUSPECT_WEIGHT = 32;
const SUSPECT_BATCH = 8;
/** A flow is light beside one that has had this many times as much of late. */
const HEAVIER = 8;
/** While the pool is busy, light flows may have this much of the socket thread of late, which is about a tenth. */
const OWN_MS = 0.15 * HALF_LIFE_MS;
/** While the socket thread has no idle time, a trickle of events is gathered for this long, to share a batch and a commit. */
const GATHER_MS = 10;
/** A flow that has had less than this of late is forgotten. */
const FORGOTTEN = 0.01;

interface Flow {
  readonly id: number;
  readonly waiting: Check[];
  /** In checks. */
  readonly usage: Usage;
}

const weightOf = ({ json }: Check): number => 1 + Math.floor(json.length / CHECK_BYTES);

/**
 * Forms the pool's batches from what arrived while the last ones ran. A batch takes from as many flows as fill it, first
 * from those that have had least of late. Light flows that have little get a short one to themselves, and a few
 * events of theirs are checked here at once. Senders bound how much they have waiting.
 */
export class VerifyQueue {
  readonly #verifier: Verifier;
  readonly #log: Logger;
  readonly #flows = new Map<number, Flow>();
  /** The flows that have checks waiting. */
  readonly #active = new Set<Flow>();
  /** The milliseconds that checks have taken on this thread. */
  readonly #own = new Usage();
  readonly #load: Pick<LoopLoad, 'saturated'>;
  #heaviest: Flow | undefined;
  #yieldsUntil = 0;
  #running = 0;
  #inPool = 0;
  #scheduled = false;
  #servedAt = 0;
  #sweepAt = 0;

  constructor(verifier: Verifier, log: Logger, load: Pick<LoopLoad, 'saturated'>) {
    this.#load = load;
    this.#verifier = verifier;
    this.#log = log;
  }

  get depth(): number {
    return [...this.#active].reduce((sum, { waiting }) => sum + waiting.length, this.#inPool);
  }

  /** Whether a flood has had a light neighbour lately: another community or, if it is of typing, its own messages. */
  get yielding(): boolean {
    return performance.now() < this.#yieldsUntil;
  }

  /** Checks the id and signature of an event that is not published. */
  verify(flow: number, event: NostrEvent): Promise<Refusal | undefined> {
    return new Promise((checked) => this.add(flow, { json: serializeEvent(event), checked }));
  }

  add(id: number, check: Check): void {
    let flow = this.#flows.get(id);
    if (!flow) {
      flow = { id, waiting: [], usage: new Usage() };
      this.#flows.set(id, flow);
    }
    if (flow.waiting.push(check) === 1) this.#active.add(flow);
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      const now = performance.now();
      const wait = this.#servedAt + GATHER_MS - now;
      if (wait >= 1 && this.#load.saturated(now) && this.#running === 0 && this.depth <= MOST_AT_ONCE)
        setTimeout(() => this.#serve(), wait);
      else this.#serve();
    });
  }

  #serve(): void {
    const now = performance.now();
    this.#scheduled = false;
    this.#servedAt = now;
    if (this.#running > 0 || !this.#load.saturated(now)) this.#checkHere(now);
    this.#start();
    if (now > this.#sweepAt) this.#sweep(now);
  }

  /** Nobody waits for typing, so it is never worth a batch of its own. */
  #isLight({ id, usage }: Flow, now: number): boolean {
    return id > 0 && usage.recent(now) * HEAVIER < (this.#heaviest?.usage.recent(now) ?? 0);
  }

  /** Spares a few events two thread switches or, if they are a light flow's, the wait for a long batch. */
  #checkHere(now: number): void {
    const idle = this.#running === 0 && this.depth <= MOST_AT_ONCE;
    if (!idle && this.#own.recent(now) > OWN_MS) return;
    const flows: Flow[] = [];
    const checks: Check[] = [];
    for (const flow of this.#active) {
      const may = idle ? flow.id !== SUSPECTS : this.#isLight(flow, now);
      if (!may || checks.length + flow.waiting.length > MOST_AT_ONCE) continue;
      if (!flow.waiting.every(({ json }) => this.#verifier.isQuick(json))) continue;
      flows.push(flow);
      checks.push(...flow.waiting);
    }
    if (checks.length === 0) return;
    for (const flow of flows) this.#take(flow, Number.POSITIVE_INFINITY, [], now);
    const verdicts = this.#verifier.verifyNow(checks.map((check) => check.json));
    stages.verify.record(checks.length, now);
    if (!idle) this.#own.add(performance.now() - now, now);
    for (const [i, check] of checks.entries()) check.checked(refusalOfVerdict(verdicts[i]));
  }

  #start(): void {
    while (this.#active.size > 0 && this.#running < this.#verifier.threads) void this.#run(this.#nextBatch());
  }

  #nextBatch(): Check[] {
    const now = performance.now();
    const [first, ...rest] = [...this.#active].sort((a, b) => a.usage.recent(now) - b.usage.recent(now));
    const batch: Check[] = [];
    if (first.id === SUSPECTS) {
      this.#take(first, SUSPECT_BATCH, batch, now);
      return batch;
    }
    const light = this.#isLight(first, now);
    const most = this.yielding ? SHORT_BATCH : BATCH;
    let weight = this.#take(first, most, batch, now);
    for (const flow of rest) {
      if (weight >= most || (light && weight < SHORT_BATCH && !this.#isLight(flow, now))) break;
      if (flow.id !== SUSPECTS) weight += this.#take(flow, most - weight, batch, now);
    }
    return batch;
  }

  /** Moves a flow's first checks to the batch until they weigh `room`, and returns what they weigh. */
  #take(flow: Flow, room: number, batch: Check[], now: number): number {
    const { waiting, usage } = flow;
    let [count, weight] = [0, 0];
    for (; count < waiting.length && weight < room; count++) weight += weightOf(waiting[count]);
    for (const check of waiting.splice(0, count)) batch.push(check);
    if (waiting.length === 0) this.#active.delete(flow);
    const beside = Math.trunc(flow.id) !== Math.trunc(this.#heaviest?.id ?? 0);
    if (beside && this.#isLight(flow, now) && (this.#heaviest?.usage.recent(now) ?? 0) > FLOOD)
      this.#yieldsUntil = now + NEIGHBOUR_MS;
    usage.add(flow.id === SUSPECTS ? weight * SUSPECT_WEIGHT : weight, now);
    if (usage.recent(now) > (this.#heaviest?.usage.recent(now) ?? 0)) this.#heaviest = flow;
    return weight;
  }

  #sweep(now: number): void {
    this.#sweepAt = now + 10 * HALF_LIFE_MS;
    for (const { id, waiting, usage } of this.#flows.values()) {
      if (waiting.length === 0 && usage.recent(now) < FORGOTTEN) this.#flows.delete(id);
    }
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
  ({ verifier, log }: { verifier: Verifier; log: Logger }) => new VerifyQueue(verifier, log, new LoopLoad()),
);
