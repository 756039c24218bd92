import { readPubkey } from '../../schema/keys.ts';
import { flatten, type Step, StepFailure, type Variables } from './definition.ts';
import { holds } from './sandbox.ts';
import { render, type Secrets } from './templates.ts';
import { type Call, renderCall } from './webhook.ts';

/** What a step asks for, with its templates filled in. A run carries it out, and a dry run shows it. */
export type Effect =
  | { action: 'send_message'; text: string; replyTo: string | undefined }
  | { action: 'send_dm'; to: string; text: string }
  | { action: 'set_channel_topic'; topic: string }
  | { action: 'add_reaction'; emoji: string; target: string }
  | ({ action: 'call_webhook'; accept: number[] } & Call)
  | { action: 'request_approval'; from: string; message: string; seconds: number }
  | { action: 'delay'; seconds: number };

export type EffectOf<Action> = Extract<Effect, { action: Action }>;

const APPROVAL_SECONDS = 86_400;
/** It must fit in an event with every character escaped, or the run would wait for an approval that nobody saw. */
const LONGEST_REQUEST = 32_768;

function messageOf({ trigger }: Variables): string {
  if (!trigger.message_id) throw new StepFailure('the run was not set off by a message');
  return String(trigger.message_id);
}

/** The effect of one of the steps, or nothing if its condition skips it. */
export async function effectOf(
  steps: Step[],
  at: number,
  scope: Variables,
  secrets: Secrets,
): Promise<Effect | undefined> {
  const step = steps[at];
  if (step.if && !(await holds(step.if, flatten(scope, steps.slice(0, at))))) return undefined;
  const fill = (template: string): string => render(template, scope);
  const { action } = step;
  switch (action) {
    case 'send_message':
      return { action, text: fill(step.text), replyTo: step.reply_in_thread ? messageOf(scope) : undefined };
    case 'send_dm': {
      const to = readPubkey(fill(step.to));
      if (!to) throw new StepFailure('its recipient did not come to a public key');
      return { action, to, text: fill(step.text) };
    }
    case 'set_channel_topic':
      return { action, topic: fill(step.topic) };
    case 'add_reaction':
      return { action, emoji: fill(step.emoji), target: messageOf(scope) };
    case 'call_webhook':
      return { action, ...renderCall(step, { ...scope, secrets }), accept: step.accept };
    case 'request_approval': {
      const seconds = step.timeout ?? step.timeout_secs ?? APPROVAL_SECONDS;
      const message = fill(step.message);
      if (message.length > LONGEST_REQUEST) throw new StepFailure(`its message is over ${LONGEST_REQUEST} characters`);
      return { action, from: step.from, message, seconds };
    }
    case 'delay':
      return { action, seconds: step.duration };
  }
}
