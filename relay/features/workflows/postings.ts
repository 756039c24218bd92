import { type EventTemplate, nowSeconds, serializeEvent, type Tag } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Effect } from '../../../subsystems/workflow/index.ts';
import { admissionOf } from '../../core/admission/admission.ts';
import type { MethodCall } from '../../core/management/method.ts';
import { applyMetadata, checkDirect } from '../groups/index.ts';
import type { WorkflowIdentity } from './access.ts';

/** An effect that comes to an event. */
export type EventEffect = Exclude<Effect, { seconds: number } | { action: 'call_webhook' }>;

/** The first `p` names the owner, who answers for the event. */
export const ownerTags = (owner: string, channel: string): Tag[] => [
  ['h', channel],
  ['p', owner],
  ['buzz:workflow', 'true'],
];

export function partsOf(effect: EventEffect, owner: string): Omit<EventTemplate, 'created_at'> {
  switch (effect.action) {
    case 'send_message':
      return { kind: Kind.message, content: effect.text, tags: [] };
    case 'send_dm':
      return { kind: Kind.message, content: effect.text, tags: effect.to === owner ? [] : [['p', effect.to]] };
    case 'set_channel_topic':
      return { kind: Kind.editGroup, content: '', tags: [['topic', effect.topic]] };
    case 'add_reaction':
      return { kind: Kind.reaction, content: effect.emoji, tags: [['e', effect.target]] };
  }
}

/** What ingest would refuse it for, found without signing or storing it. */
export async function checkEventEffect(
  { access, features }: MethodCall,
  { view, owner, channel }: WorkflowIdentity,
  effect: EventEffect,
): Promise<Refusal | undefined> {
  const { self } = view.community;
  const { kind, content, tags } = partsOf(effect, owner);
  const created_at = nowSeconds();
  const event = {
    id: '0'.repeat(64),
    sig: '',
    pubkey: self,
    created_at,
    kind,
    content,
    tags: [...ownerTags(owner, channel.id), ...tags],
  };
  const arrival = { event, json: serializeEvent(event), source: 'workflow', keys: [owner] } as const;
  // A direct message's channel may not be there yet.
  const admitted = admissionOf(features).admit(
    view,
    effect.action === 'send_dm' ? { ...arrival, placement: 'unknown' } : arrival,
  );
  if (admitted instanceof Refusal) return admitted;
  if (effect.action === 'send_dm') return checkDirect(access, owner, effect.to === owner ? [] : [effect.to]);
  const edited = kind === Kind.editGroup && applyMetadata(channel, event, false);
  return edited instanceof Refusal ? edited : undefined;
}
