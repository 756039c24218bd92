import { type NostrEvent, tagValues } from '../../../../schema/event.ts';
import { isWorkflowOutput, Kind, MESSAGE_KINDS, targetOf } from '../../../../schema/kinds.ts';
import { threadOf } from '../../../../schema/threads.ts';

export interface Message {
  readonly event: NostrEvent;
  /** The first message of the thread that it is a reply in. */
  readonly root: string | undefined;
  edit?: NostrEvent;
  /** By emoji, then by key. */
  readonly reactions: Map<string, Map<string, NostrEvent>>;
  replies: number;
}

const SIGNS = new Map([
  ['', '👍'],
  ['+', '👍'],
  ['-', '👎'],
]);

/** The relay has checked who may send a 9005 or an edit, but it stores a kind 5 that names another's event. */
function withoutDeleted(events: ReadonlyMap<string, NostrEvent>): NostrEvent[] {
  const kept = new Map(events);
  for (const deletion of events.values()) {
    if (deletion.kind !== Kind.deletion && deletion.kind !== Kind.deleteEvent) continue;
    for (const id of tagValues(deletion, 'e'))
      if (deletion.kind === Kind.deleteEvent || events.get(id)?.pubkey === deletion.pubkey) kept.delete(id);
  }
  return [...kept.values()];
}

/** The messages among some events, oldest first, each with what the others did to it. */
export function messagesOf(events: ReadonlyMap<string, NostrEvent>): Map<string, Message> {
  // A workflow often answers within the second of the message that set it off.
  const timeOf = (event: NostrEvent): number => event.created_at + (isWorkflowOutput(event) ? 0.5 : 0);
  const inOrder = withoutDeleted(events).sort((a, b) => timeOf(a) - timeOf(b));
  const messages = new Map<string, Message>();
  for (const event of inOrder) {
    if (MESSAGE_KINDS.has(event.kind))
      messages.set(event.id, { event, root: threadOf(event)?.root, reactions: new Map(), replies: 0 });
  }
  for (const event of inOrder) {
    const target = messages.get(messages.get(event.id)?.root ?? targetOf(event) ?? '');
    if (!target) continue;
    if (messages.get(event.id)?.root) target.replies++;
    if (event.kind === Kind.edit) target.edit = event;
    if (event.kind === Kind.reaction) {
      const emoji = SIGNS.get(event.content) ?? event.content.slice(0, 32);
      target.reactions.set(emoji, (target.reactions.get(emoji) ?? new Map()).set(event.pubkey, event));
    }
  }
  return messages;
}
