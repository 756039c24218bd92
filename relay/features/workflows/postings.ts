import { type EventTemplate, nowSeconds, serializeEvent, type Tag } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Effect } from '../../../subsystems/workflow/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { checkAgentKind } from '../../core/access/writer.ts';
import { decide } from '../../core/admission/admission.ts';
import { checkEvent, checkKind } from '../../core/admission/rules.ts';
import { checkDirect } from '../groups/direct.ts';
import { applyMetadata } from '../groups/metadata.ts';
import type { WorkflowIdentity } from './access.ts';

/** An effect that comes to an event. */
export type Posting = Exclude<Effect, { seconds: number } | { action: 'call_webhook' }>;

/** Ingest decides an event that has these with the access of the first `p`. */
export const ownerTags = (owner: string, channel: string): Tag[] => [
  ['h', channel],
  ['p', owner],
  ['buzz:workflow', 'true'],
];

export function partsOf(effect: Posting, owner: string): Omit<EventTemplate, 'created_at'> {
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
export async function checkPosting(
  access: CommunityAccess,
  { view, owner, channel }: WorkflowIdentity,
  effect: Posting,
): Promise<Refusal | undefined> {
  const { self, settings } = view.community;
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
  const refusal = checkEvent(event, view, created_at);
  if (refusal) return refusal;
  // The direct channel may not be there yet.
  if (effect.action === 'send_dm') {
    const others = effect.to === owner ? [] : [effect.to];
    return (
      (await checkDirect(access, owner, others)) ?? checkAgentKind(view, owner, kind) ?? checkKind(event, settings)
    );
  }
  const draft = decide(event, serializeEvent(event), view, [self]);
  const edited = kind === Kind.editGroup && applyMetadata(channel, event, false);
  return [draft, edited].find((each) => each instanceof Refusal);
}
