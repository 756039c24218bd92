// Messages as the command line, MCP and an agent's prompt show them.
import { npubOf } from '../../../schema/keys.ts';
import { Kind } from '../../../schema/kinds.ts';
import { approvalOf } from '../../client/approvals.ts';
import type { Client } from '../../client/client.ts';
import type { Message } from '../../client/conversation.ts';
import { channelIdOf } from '../../client/messages.ts';
import { getPeople } from '../../client/people.ts';

export type ShownMessage = Readonly<ReturnType<typeof shownAs>>;

/** Other people's text cannot steer a terminal, or turn the line around. */
export const printable = (text: string): string =>
  text
    .replaceAll('\r\n', '\n')
    .replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, (control) => `\\u{${control.charCodeAt(0).toString(16)}}`);

/** A signer chooses its own dates, and the far future is not one that can be printed. */
const timeOf = (seconds: number): string => `${new Date(Math.min(seconds, 1e11) * 1000).toISOString().slice(0, 19)}Z`;

function shownAs({ event, seq, root, text, edit, replies, reactions }: Message, name?: string) {
  const approval = approvalOf(event, edit);
  const counts = [...reactions].map(([emoji, keys]) => [emoji, keys.size] as const);
  return {
    id: event.id,
    seq,
    channel: channelIdOf(event),
    /** The id of the message that it replies under. */
    thread: root,
    author: npubOf(event.pubkey),
    name,
    at: timeOf(event.created_at),
    text: approval && event.kind === Kind.approvalRequested ? approval.title : text,
    edited: edit && true,
    replies: replies.length || undefined,
    reactions: counts.length > 0 ? Object.fromEntries(counts) : undefined,
    approval,
  };
}

export async function show(client: Client, messages: readonly Message[]): Promise<ShownMessage[]> {
  const people = await getPeople(
    client,
    messages.map(({ event }) => event.pubkey),
  );
  return messages.map((message) => shownAs(message, people.get(message.event.pubkey)?.name));
}
