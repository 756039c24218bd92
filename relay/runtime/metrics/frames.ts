import * as frames from '../../../schema/messages.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import { refusals } from './tally.ts';

/** The frames that can carry a refusal, which is counted as the frame is built. */

export function okFrame(id: string, answer: Refusal | string): string {
  if (typeof answer !== 'string') refusals.OK[answer.prefix]++;
  return frames.okFrame(id, answer);
}

export function closedFrame(subscription: string, refusal: Refusal): string {
  refusals.CLOSED[refusal.prefix]++;
  return frames.closedFrame(subscription, refusal);
}

export function refusalFrame(message: frames.Message, refusal: Refusal): string {
  const frame = frames.refusalFrame(message, refusal);
  const verb = frame.slice(2, frame.indexOf('"', 2)) as keyof typeof refusals;
  refusals[verb][refusal.prefix]++;
  return frame;
}
