import type { NostrEvent } from '../../../schema/event.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { Answer } from '../admission/answer.ts';
import { isCommand } from '../commands/catalogue.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { type CommitQueue, commitQueueOf } from './commit-queue.ts';
import type { Submission } from './submission.ts';
import { BAD_SIGNATURE, SUSPECTS, verifyQueueOf } from './verify-queue.ts';

/** The window opens as signatures prove good, so a new connection can spoil little of a batch. */
const FIRST_WINDOW = 16;
const WIDEST_WINDOW = 1024;
const MOST_BYTES = 2 * 1024 * 1024;

export interface Answered {
  readonly holder: Holder;
  answered(event: NostrEvent, answer: Answer): void;
}

/**
 * What one connection or request has under way: how much more it may send, and the line in which its events await
 * their verdicts, so that they reach the commit in the order sent, whichever thread checked them.
 */
export class Sender {
  readonly tenant: Tenant;
  readonly commitQueue: CommitQueue;
  readonly client: Answered;
  #window = FIRST_WINDOW;
  #suspect = false;
  #commanding = false;
  #inFlight = 0;
  #bytes = 0;
  #first: Submission | undefined;
  #last: Submission | undefined;
  /** Kept by the intake: how many of its events wait there, all in one lane so that they keep their order. */
  committing = 0;
  commitLane = 0;

  constructor(tenant: Tenant, client: Answered) {
    this.tenant = tenant;
    this.commitQueue = commitQueueOf(tenant);
    this.client = client;
  }

  get idle(): boolean {
    return this.#inFlight === 0;
  }

  /** The client holds back further events until an answer makes room, and everything until a command has its answer. */
  get full(): boolean {
    if (this.#commanding || this.#inFlight >= this.#window || this.#bytes >= MOST_BYTES) return true;
    const { holder } = this.client;
    return this.#inFlight > 0 && holder.budget.memory.denies(holder, this.#bytes);
  }

  /** Whether its client uses little while another keeps the pod busy. Its events then pass that one's in the queues. */
  get isLight(): boolean {
    const { holder } = this.client;
    return holder.budget.thread.isLight(holder);
  }

  get verifyLane(): number {
    return this.#suspect ? SUSPECTS : this.tenant.id;
  }

  /** Puts an event at the end of the line. It counts against the window until it leaves with its answer. */
  admit(submission: Submission): void {
    this.#commanding = isCommand(submission.event);
    this.#inFlight++;
    this.#bytes += submission.json.length;
    if (this.#last) this.#last.next = submission;
    else this.#first = submission;
    this.#last = submission;
  }

  /** Takes the event at the front of the line, if it has its verdict. */
  takeChecked(): Submission | undefined {
    const first = this.#first;
    if (!first?.verdict) return undefined;
    this.#first = first.next;
    // Or one that has reached the old generation would keep all that follow alive.
    first.next = undefined;
    if (!this.#first) this.#last = undefined;
    this.#learn(first.verdict === 'valid' ? undefined : first.verdict);
    return first;
  }

  leave({ event, json }: Submission): void {
    if (isCommand(event)) this.#commanding = false;
    this.#inFlight--;
    this.#bytes -= json.length;
  }

  /** Checks an event that proves a key. A bad signature makes this sender a suspect, as one in a published event does. */
  async verify(event: NostrEvent): Promise<Refusal | undefined> {
    const refusal = await verifyQueueOf(this.tenant.pod).verify(this.verifyLane, event);
    this.#learn(refusal);
    return refusal;
  }

  #learn(refusal: Refusal | undefined): void {
    this.#suspect ||= refusal === BAD_SIGNATURE;
    if (this.#suspect) this.#window = FIRST_WINDOW;
    else if (!refusal && this.#window < WIDEST_WINDOW) this.#window++;
  }
}
