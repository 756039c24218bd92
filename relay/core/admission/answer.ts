import { Refusal } from '../../../schema/reasons.ts';
import type { Outcome } from '../../../subsystems/store/index.ts';

/** A refusal, or the message of an `OK true`. */
export type Answer = Refusal | string;

const ANSWERS: Record<Exclude<Outcome, number>, Answer> = {
  duplicate: 'duplicate: already have this event',
  unkept: 'info: carried out; the request itself is not kept',
  deleted: new Refusal('blocked', 'this event was deleted'),
  replaced: new Refusal('duplicate', 'a newer version of this event was published'),
};

export function answerOf(outcome: Outcome): Answer {
  return typeof outcome === 'number' ? '' : ANSWERS[outcome];
}
