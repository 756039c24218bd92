import { isHex, type NostrEvent, type Tag, tagValue } from './event.ts';
import { Kind, MESSAGE_KINDS } from './kinds.ts';
import { takesTargetsChannel } from './targets.ts';

type Tagged = Pick<NostrEvent, 'kind' | 'tags'>;

export interface Thread {
  readonly root: string;
  readonly parent: string;
}

/** Where a reply sits. A direct reply may have only a `root` marker (NIP-10) or only a `reply` one. */
export function threadOf(event: Tagged): Thread | undefined {
  if (!MESSAGE_KINDS.has(event.kind)) return undefined;
  const marked = (marker: string): string | undefined =>
    event.tags.find((tag) => tag[0] === 'e' && tag[3] === marker)?.[1];
  const comment = event.kind === Kind.comment;
  const root = comment ? tagValue(event, 'E') : marked('root');
  const parent = (comment ? tagValue(event, 'e') : marked('reply')) ?? root;
  return isHex(parent, 64) ? { root: isHex(root, 64) ? root : parent, parent } : undefined;
}

/** Names for `impliedTags` that no client can write or ask for, since only one-letter tags are indexed. */
export const Implied = { parent: 'parent', root: 'root' } as const;

/**
 * Tags that a channel event is found by without carrying them: the channel that it took from its target, and a
 * message's place in its thread. Counting replies is then an index scan, which no delete or race can put wrong.
 */
export function impliedTags(event: Tagged & Pick<NostrEvent, 'content'>, channel: string): Tag[] {
  const channelTags = takesTargetsChannel(event) ? [['h', channel]] : [];
  const thread = threadOf(event);
  if (!thread) return channelTags;
  return [...channelTags, [Implied.root, `${channel}:${thread.root}`], [Implied.parent, `${channel}:${thread.parent}`]];
}

/** Whether a message belongs on its channel's main page: it is no reply, or a direct one that was broadcast. */
export function isTopLevel(event: Tagged): boolean {
  const thread = threadOf(event);
  return !thread || (thread.root === thread.parent && tagValue(event, 'broadcast') === '1');
}
