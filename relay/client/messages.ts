// Reading a channel, a thread or a search as folded messages, and writing to them.
import { isHex, type NostrEvent, tagValue } from '../../schema/event.ts';
import { Kind, MESSAGE_KINDS, TIMELINE_KINDS } from '../../schema/kinds.ts';
import type { Client, Filter, Numbered } from './client.ts';
import { deletionDraft, editDraft, messageDraft, type NewMessage, reactionDraft } from './compose.ts';
import { Conversation, type Message } from './conversation.ts';
import { randomHex } from './http.ts';
import { type Attachment, tagOf } from './media.ts';

export interface PageOptions {
  /** By default 50, and at most 200. */
  readonly limit?: number;
  /** The `next` of the page before. */
  readonly cursor?: number;
}

export interface MessagePage {
  readonly messages: Message[];
  /** Set if there are more. */
  readonly next?: number;
}

export const LONGEST_PAGE = 200;
const DEFAULT_PAGE = 50;
const kinds = [...TIMELINE_KINDS];

const sizeOf = ({ limit = DEFAULT_PAGE }: PageOptions): number => Math.min(limit, LONGEST_PAGE);

export const channelIdOf = (event: NostrEvent): string => tagValue(event, 'h') ?? '';

/** The messages in the order given, with their edits, reactions and replies. */
async function fold(client: Client, numbered: readonly Numbered[]): Promise<Message[]> {
  const conversation = new Conversation();
  const ids = numbered.map(({ event }) => event.id);
  for (const { event, seq } of numbered) conversation.add(event, seq);
  // An event of another channel may name one of these, and is no reply to it.
  const channels = [...new Set(numbered.flatMap(({ event }) => tagValue(event, 'h') ?? []))];
  const aimed = { kinds: [...kinds, Kind.edit, Kind.reaction], '#e': ids, '#h': channels, limit: 2000 };
  for (let after: number | undefined = 0; after !== undefined && channels.length > 0; ) {
    const page = await client.queryOrdered({ ...aimed, after });
    for (const { event, seq } of page.numbered) conversation.add(event, seq);
    after = page.more ? page.numbered.at(-1)?.seq : undefined;
  }
  return ids.flatMap((id) => conversation.get(id) ?? []);
}

async function newestPage(client: Client, filters: Filter[], options: PageOptions): Promise<MessagePage> {
  const [limit, before] = [sizeOf(options), options.cursor];
  const { numbered, more } = await client.queryOrdered(...filters.map((each) => ({ ...each, kinds, before, limit })));
  const page = numbered.slice(0, limit).reverse();
  return { messages: await fold(client, page), next: more || numbered.length > limit ? page[0]?.seq : undefined };
}

/** A channel's newest messages that are no replies, oldest first. The next page has earlier ones. */
export function readChannel(client: Client, channel: string, options: PageOptions = {}): Promise<MessagePage> {
  return newestPage(client, [{ '#h': [channel], top_level: true }], options);
}

/** The same for a thread, whose earliest page begins with its `root`. */
export function readThread(
  client: Client,
  channel: string,
  root: string,
  options: PageOptions = {},
): Promise<MessagePage> {
  const parts: Filter[] = [{ ids: [root] }, { '#e': [root] }, { '#E': [root] }];
  return newestPage(
    client,
    parts.map((part) => ({ ...part, '#h': [channel] })),
    options,
  );
}

/** Other people's newest messages that name the key, in any channel. */
export async function readMentions(client: Client, options: PageOptions = {}): Promise<MessagePage> {
  const key = await client.requireSigner().getPublicKey();
  const { messages, next } = await newestPage(client, [{ '#p': [key] }], options);
  return { messages: messages.filter(({ event }) => event.pubkey !== key), next };
}

/** Messages by their words, best first. */
export async function search(
  client: Client,
  words: string,
  options: PageOptions & { channel?: string } = {},
): Promise<MessagePage> {
  const { channel, cursor: page = 1 } = options;
  if (!words.trim()) throw new Error('Give some words to search for.');
  const filter = { search: words, kinds: [...MESSAGE_KINDS], limit: sizeOf(options), page };
  const { events, more } = await client.query(channel === undefined ? filter : { ...filter, '#h': [channel] });
  const ids = events.map(({ id }) => id);
  const { numbered } = await client.queryOrdered({ ids, limit: ids.length });
  numbered.sort((a, b) => ids.indexOf(a.event.id) - ids.indexOf(b.event.id));
  return { messages: await fold(client, numbered), next: more ? page + 1 : undefined };
}

/** A message by its id, or by its number in the relay's order. */
export async function getMessage(client: Client, which: string | number): Promise<Message> {
  const seq = Number(which);
  const isNumber = !isHex(which, 64) && Number.isSafeInteger(seq) && seq > 0;
  if (!isNumber && !isHex(which, 64))
    throw new Error('A message is named by its number, or by its id in 64 hex digits.');
  const filter = isNumber ? { after: seq - 1, before: seq + 1 } : { ids: [String(which)] };
  const [message] = await fold(client, (await client.queryOrdered({ ...filter, kinds })).numbered);
  if (!message) throw new Error(`There is no message ${which} that this key can read.`);
  return message;
}

/** Without it, the same text twice in one second would be one event. */
export const uniqueTag = (): string[] => ['uid', randomHex(8)];

export function post(
  client: Client,
  message: NewMessage & { attachments?: readonly Attachment[] },
): Promise<NostrEvent> {
  const { attachments = [], tags = [] } = message;
  const text = [message.text, ...attachments.map(({ url }) => url)].filter(Boolean).join('\n');
  if (!text.trim()) return Promise.reject(new Error('A message needs some text or a file.'));
  return client.publish(messageDraft({ ...message, text, tags: [...tags, ...attachments.map(tagOf), uniqueTag()] }));
}

export function edit(client: Client, message: NostrEvent, text: string): Promise<NostrEvent> {
  return client.publish(editDraft(channelIdOf(message), message.id, text, [uniqueTag()]));
}

export function react(client: Client, message: NostrEvent, emoji = '+'): Promise<NostrEvent> {
  return client.publish(reactionDraft(channelIdOf(message), message, emoji));
}

/** Deletes a message or a reaction: one's own, or as a moderator. */
export async function remove(client: Client, event: NostrEvent): Promise<NostrEvent> {
  return client.publish(deletionDraft(channelIdOf(event), event, await client.requireSigner().getPublicKey()));
}
