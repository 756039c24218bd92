// An event's way in, from top to bottom. It waits twice, each time in a queue that forms batches and takes the next step:
//
//   submit    cheap refusals, then it waits for its signature check (verify-queue.ts)
//   checked   back in the order sent, then it waits for its commit (commit-queue.ts, commit.ts)
//   answer    its room is freed, and the OK goes out
//
// The steps are methods, since an async function would cost each event its promises.

import { type NostrEvent, nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { isEphemeral } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { AcceptedEvent } from '../../../subsystems/store/index.ts';
import { eventBytes } from '../../runtime/budget/costs.ts';
import { decide } from '../admission/admission.ts';
import type { Answer } from '../admission/answer.ts';
import { checkEvent } from '../admission/rules.ts';
import type { Sender } from './sender.ts';
import { type Check, lightLane, verifyQueueOf } from './verify-queue.ts';

/** Either refuses the event now, or answers it later, once, to the sender's client. */
export function submit(sender: Sender, event: NostrEvent, keys: readonly string[]): Refusal | undefined {
  const { view, pod } = sender.tenant;
  const draft = checkEvent(event, view, nowSeconds()) ?? decide(event, serializeEvent(event), view, keys);
  if (draft instanceof Refusal) return draft;
  const submission = new Submission(sender, keys, draft, view.epoch);
  const refusal = sender.commitQueue.admit(submission);
  if (refusal) return refusal;
  const lane = sender.idle && sender.isLight ? lightLane(sender.verifyLane) : sender.verifyLane;
  sender.admit(submission);
  // Typing has a lane of its own, so that a flood of it does not hold up the community's messages.
  verifyQueueOf(pod).add(isEphemeral(event.kind) ? -lane : lane, submission);
  return undefined;
}

/** An event that has passed the cheap checks and awaits its answer. */
export class Submission implements Check {
  readonly sender: Sender;
  /** The sender's keys when it was sent. */
  readonly keys: readonly string[];
  /** The memory that it is charged. */
  readonly bytes: number;
  draft: AcceptedEvent;
  /** The epoch in which `draft` was decided. */
  epoch: number;
  verdict: Refusal | 'valid' | undefined;
  /** The one behind it in its sender's line. */
  next: Submission | undefined;

  constructor(sender: Sender, keys: readonly string[], draft: AcceptedEvent, epoch: number) {
    this.sender = sender;
    this.keys = keys;
    this.bytes = eventBytes(draft.json, draft.event);
    this.draft = draft;
    this.epoch = epoch;
  }

  get json(): string {
    return this.draft.json;
  }

  get event(): NostrEvent {
    return this.draft.event;
  }

  /** Verdicts come in any order, so this one may let none of its sender's events go on, or several. */
  checked(refusal: Refusal | undefined): void {
    const { sender } = this;
    this.verdict = refusal ?? 'valid';
    for (let first = sender.takeChecked(); first; first = sender.takeChecked()) {
      if (first.verdict instanceof Refusal) first.answer(first.verdict);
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
