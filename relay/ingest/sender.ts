import { type NostrEvent, nowSeconds, serializeEvent } from '../../schema/event.ts';
import { isEphemeral } from '../../schema/kinds.ts';
import { Refusal } from '../../schema/reasons.ts';
import { isCommand } from '../commands/catalogue.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { decide } from './decide.ts';
import { checkEvent } from './rules.ts';
import { type Answer, Submission } from './submission.ts';
import { BAD_SIGNATURE, SUSPECTS } from './verify-queue.ts';

/** The window opens as signatures prove good, so a new connection can spoil little of a batch. */
const FIRST_WINDOW = 16;
const WIDEST_WINDOW = 1024;
const MOST_BYTES = 2 * 1024 * 1024;

export interface Answered {
  answered(event: NostrEvent, answer: Answer): void;
}

/**
 * The write path of one connection or request: cheap refusals, then the pool, then the community's commit.
 * Its events reach the commit in the order sent, whichever thread checked them.
 */
export class Sender {
  readonly #tenant: Tenant;
  readonly #client: Answered;
  #window = FIRST_WINDOW;
  #suspect = false;
  #commanding = false;
  #inFlight = 0;
  #bytes = 0;
  #first: Submission | undefined;
  #last: Submission | undefined;
  /** How many of its events wait in the commit queue, all in one lane so that they keep their order. */
  committing = 0;
  commitLane = 0;

  constructor(tenant: Tenant, client: Answered) {
    this.#tenant = tenant;
    this.#client = client;
  }

  get idle(): boolean {
    return this.#inFlight === 0;
  }

  /** The owner holds back further events until an answer makes room, and everything until a command has its answer. */
  get full(): boolean {
    return this.#commanding || this.#inFlight >= this.#window || this.#bytes >= MOST_BYTES;
  }

  /** Either refuses the event now, or answers it later. */
  submit(event: NostrEvent, keys: readonly string[]): Refusal | undefined {
    const { view, intake } = this.#tenant;
    const draft = checkEvent(event, view, nowSeconds()) ?? decide(event, serializeEvent(event), view, keys);
    if (draft instanceof Refusal) return draft;
    const refusal = intake.admit(draft.json.length);
    if (refusal) return refusal;
    this.#commanding = isCommand(event);
    this.#inFlight++;
    this.#bytes += draft.json.length;
    const submission = new Submission(this, keys, draft, view.epoch);
    if (this.#last) this.#last.next = submission;
    else this.#first = submission;
    this.#last = submission;
    // Typing has a lane of its own, so that a flood of it does not hold up the community's messages.
    this.#tenant.pod.verifyQueue.add(isEphemeral(event.kind) ? -this.#lane : this.#lane, submission);
    return undefined;
  }

  /** Checks an event that proves a key. A bad signature makes this sender a suspect, as one in a published event does. */
  async verify(event: NostrEvent): Promise<Refusal | undefined> {
    const refusal = await this.#tenant.pod.verifyQueue.verify(this.#lane, event);
    this.#learn(refusal);
    return refusal;
  }

  /** Passes on the checked events at the front of the line. */
  release(): void {
    for (let first = this.#first; first?.verdict; first = this.#first) {
      this.#first = first.next;
      // Or one that has reached the old generation would keep all that follow alive.
      first.next = undefined;
      if (!this.#first) this.#last = undefined;
      this.#learn(first.verdict === 'valid' ? undefined : first.verdict);
      if (first.verdict === 'valid') this.#tenant.intake.add(first);
      else first.answer(first.verdict);
    }
  }

  finish({ event, json }: Submission, answer: Answer): void {
    if (isCommand(event)) this.#commanding = false;
    this.#inFlight--;
    this.#bytes -= json.length;
    this.#tenant.intake.leave(json.length);
    this.#client.answered(event, answer);
  }

  get #lane(): number {
    return this.#suspect ? SUSPECTS : this.#tenant.id;
  }

  #learn(refusal: Refusal | undefined): void {
    this.#suspect ||= refusal === BAD_SIGNATURE;
    if (this.#suspect) this.#window = FIRST_WINDOW;
    else if (!refusal && this.#window < WIDEST_WINDOW) this.#window++;
  }
}
