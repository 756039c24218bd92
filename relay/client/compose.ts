// The events of a conversation, ready to be dated and signed.
import type { EventTemplate, NostrEvent, Tag } from '../../schema/event.ts';
import { npubOf, readPubkey } from '../../schema/keys.ts';
import { Kind } from '../../schema/kinds.ts';
import { threadOf } from '../../schema/threads.ts';

export type Composed = Omit<EventTemplate, 'created_at'>;

export interface NewMessage {
  readonly channel: string;
  readonly text: string;
  /** Any message of a thread, or the id of its first. The reply goes at the thread's end. */
  readonly replyTo?: NostrEvent | string;
  /** Keys to notify, besides those that the text mentions and the author of `replyTo`. */
  readonly notify?: readonly string[];
  readonly tags?: readonly Tag[];
}

/** NIP-27. */
export const MENTION = /nostr:npub1[02-9ac-hj-np-z]{58}/g;
/** The relay's inboxes take no more from one message. */
const MOST_NOTIFIED = 50;

export const mentionOf = (pubkey: string): string => `nostr:${npubOf(pubkey)}`;

export const mentionsIn = (text: string): string[] =>
  (text.match(MENTION) ?? []).flatMap((uri) => readPubkey(uri) ?? []);

const notifying = (keys: readonly string[]): Tag[] =>
  [...new Set(keys)].slice(0, MOST_NOTIFIED).map((key) => ['p', key]);

export function messageDraft({ channel, text, replyTo, notify = [], tags = [] }: NewMessage): Composed {
  const parent = typeof replyTo === 'object' ? replyTo : undefined;
  const root = parent ? (threadOf(parent)?.root ?? parent.id) : (replyTo as string | undefined);
  const keys = [...mentionsIn(text), ...(parent ? [parent.pubkey] : []), ...notify];
  const thread = root ? [['e', root, '', 'root']] : [];
  return { kind: Kind.message, content: text, tags: [['h', channel], ...thread, ...notifying(keys), ...tags] };
}

const aimedAt = (channel: string, id: string): Tag[] => [
  ['h', channel],
  ['e', id],
];

/** `text` replaces the whole of the message. */
export function editDraft(channel: string, id: string, text: string, tags: readonly Tag[] = []): Composed {
  return { kind: Kind.edit, content: text, tags: [...aimedAt(channel, id), ...tags] };
}

export function reactionDraft(channel: string, { id, pubkey }: NostrEvent, emoji: string): Composed {
  return { kind: Kind.reaction, content: emoji, tags: [...aimedAt(channel, id), ['p', pubkey]] };
}

/** An author asks with NIP-09, and anyone else as a moderator. */
export function deletionDraft(channel: string, { id, pubkey }: NostrEvent, by: string): Composed {
  return { kind: pubkey === by ? Kind.deletion : Kind.deleteEvent, content: '', tags: aimedAt(channel, id) };
}
