// An event's way in. It is in one of these states, and can be refused in each:
//
//   arrived      `Sender.submit` runs the admission rules, before any signature is checked
//   verifying    it waits in the verify queue, whose verdicts come in any order (verify-queue.ts)
//   screening    if there are rules that wait or keep count, they are asked about it (screening.ts)
//   paced        with many tags, it may wait for a turn at indexing (pacing.ts)
//   verified     `Submission.checked` keeps it in its sender's line until those before it have their verdicts
//   queued       it waits in its community's commit queue for a batch (commit-queue.ts)
//   committing   it is admitted again if it refers to others or access has changed, and stored (batch-writer.ts)
//   answered     `Submission.answer` frees its room, and the OK goes out
//
// The steps are methods, since an async function would cost each event its promises.

import { type NostrEvent, serializeEvent } from '../../../schema/event.ts';
import { isEphemeral } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { AcceptedEvent } from '../../../subsystems/store/index.ts';
import { eventBytes } from '../../runtime/budget/costs.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { AccessView } from '../access/view.ts';
import type { Answer } from '../admission/admission.ts';
import { type Admission, admissionOf } from '../admission/admission.ts';
import { type Arrival, type Source, Stage } from '../admission/rule.ts';
import { SilentRefusal } from '../admission/verified-rule.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { type CommitQueue, commitQueueOf } from './commit-queue.ts';
import { Screening } from './screening.ts';
import { BAD_SIGNATURE, type Check, lightFlow, SUSPECTS, type VerifyQueue, verifyQueueOf } from './verify-queue.ts';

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
  readonly commitQueue: CommitQueue;
  readonly client: Answered;
  readonly #community: number;
  readonly #view: AccessView;
  readonly #admission: Admission;
  readonly #verifyQueue: VerifyQueue;
  readonly #screening: Screening | undefined;
  readonly #source: Source;
  readonly #address: string | undefined;
  #window = FIRST_WINDOW;
  #suspect = false;
  #commanding = false;
  #inFlight = 0;
  #bytes = 0;
  #first: Submission | undefined;
  #last: Submission | undefined;
  /** Kept by the commit queue: how many of its events wait there, all in one pipeline so that they keep their order. */
  committing = 0;
  commitPipeline = 0;

  constructor(tenant: Tenant, client: Answered, source: Source, address?: string) {
    this.commitQueue = commitQueueOf(tenant);
    this.client = client;
    this.#community = tenant.id;
    this.#view = tenant.view;
    this.#admission = admissionOf(tenant.pod.features);
    this.#verifyQueue = verifyQueueOf(tenant.pod);
    this.#screening = Screening.of(tenant);
    this.#source = source;
    this.#address = address;
  }

  /** Either refuses the event now, or answers it later, once, to the client. */
  submit(event: NostrEvent, keys: readonly string[]): Refusal | undefined {
    const arrival = { event, json: serializeEvent(event), source: this.#source, keys, address: this.#address };
    const isCommand = this.#admission.commandOf(event) !== undefined;
    const accepted = this.#admission.admit(this.#view, arrival, undefined, isCommand ? Stage.sender : Stage.write);
    if (accepted instanceof Refusal) return accepted;
    const submission = new Submission(this, arrival, accepted, this.#view.epoch, isCommand);
    const refusal = this.commitQueue.reserve(submission);
    if (refusal) return refusal;
    const flow = this.idle && this.isLight ? lightFlow(this.verifyFlow) : this.verifyFlow;
    this.append(submission);
    // Typing has a flow of its own, so that a flood of it does not hold up the community's messages.
    this.#verifyQueue.add(isEphemeral(event.kind) ? -flow : flow, this.#screening?.add(submission) ?? submission);
    return undefined;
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

  get verifyFlow(): number {
    return this.#suspect ? SUSPECTS : this.#community;
  }

  /** Puts an event at the end of the line. It counts against the window until it leaves with its answer. */
  append(submission: Submission): void {
    this.#commanding = submission.isCommand;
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
    // Otherwise one that the garbage collector has promoted would keep all that follow alive.
    first.next = undefined;
    if (!this.#first) this.#last = undefined;
    this.#learn(first.verdict === 'valid' ? undefined : first.verdict);
    return first;
  }

  leave({ isCommand, json }: Submission): void {
    if (isCommand) this.#commanding = false;
    this.#inFlight--;
    this.#bytes -= json.length;
  }

  /** Checks an event that proves a key. A bad signature makes this sender a suspect, as one in a published event does. */
  async verify(event: NostrEvent): Promise<Refusal | undefined> {
    const refusal = await this.#verifyQueue.verify(this.verifyFlow, event);
    this.#learn(refusal);
    return refusal;
  }

  #learn(refusal: Refusal | undefined): void {
    this.#suspect ||= refusal === BAD_SIGNATURE;
    if (this.#suspect) this.#window = FIRST_WINDOW;
    else if (!refusal && this.#window < WIDEST_WINDOW) this.#window++;
  }
}

/** An event that has been admitted and awaits its answer. */
export class Submission implements Check {
  readonly sender: Sender;
  readonly arrival: Arrival;
  readonly isCommand: boolean;
  /** The memory that it is charged. */
  readonly bytes: number;
  accepted: AcceptedEvent;
  /** The epoch in which `accepted` was decided. */
  epoch: number;
  verdict: Refusal | 'valid' | undefined;
  /** The one behind it in its sender's line. */
  next: Submission | undefined;

  constructor(sender: Sender, arrival: Arrival, accepted: AcceptedEvent, epoch: number, isCommand = false) {
    this.sender = sender;
    this.arrival = arrival;
    this.isCommand = isCommand;
    this.bytes = eventBytes(accepted.json, accepted.event);
    this.accepted = accepted;
    this.epoch = epoch;
  }

  get json(): string {
    return this.accepted.json;
  }

  get event(): NostrEvent {
    return this.accepted.event;
  }

  checked(refusal: Refusal | undefined): void {
    const turn = refusal ? undefined : this.sender.commitQueue.paced(this);
    if (!turn) this.#judge(refusal);
    else
      void turn.then(
        () => this.#judge(undefined),
        (late: Refusal) => this.#judge(late),
      );
  }

  /** Verdicts come in any order, so this one may let none of its sender's events go on, or several. */
  #judge(refusal: Refusal | undefined): void {
    const { sender } = this;
    this.verdict = refusal ?? 'valid';
    for (let first = sender.takeChecked(); first; first = sender.takeChecked()) {
      const { verdict } = first;
      if (verdict instanceof Refusal) first.answer(verdict instanceof SilentRefusal ? verdict.cause : verdict);
      else sender.commitQueue.add(first);
    }
  }

  answer(answer: Answer): void {
    const { sender } = this;
    sender.leave(this);
    sender.commitQueue.leave(this);
    sender.client.answered(this.event, answer);
  }
}
