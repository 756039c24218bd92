import type { Channel } from '../../schema/channel.ts';
import type { NewGrant } from '../../schema/grants.ts';
import { npubOf } from '../../schema/keys.ts';
import { Kind } from '../../schema/kinds.ts';
import type { Notice } from '../../schema/workspace.ts';

/** An admin of the community opens a private channel that they are not in. */
export interface Entry {
  readonly channel: Channel;
  readonly by: string;
  readonly reason: string;
}

export interface PlannedGrant extends NewGrant {
  readonly entry?: Entry;
}

const LONGEST_REASON = 1000;
const MOST_NAMED = 10;

const mention = (key: string): string => `nostr:${npubOf(key)}`;

/** It is a chat message, since that is the one kind that every NIP-29 client shows. */
export function noticeOf({ channel, by, reason }: Entry, deed: string): Notice {
  const because = reason === '' ? '' : ` Reason: ${reason.slice(0, LONGEST_REASON)}`;
  const content = `${mention(by)}, an admin of the community, ${deed}.${because}`;
  const tags = [
    ['h', channel.id],
    ['actor', by],
  ];
  return { channel, template: { kind: Kind.message, tags, content } };
}

/** One notice for each private channel that these rows let someone into from outside. */
export function noticesOf(rows: readonly PlannedGrant[]): Notice[] {
  const entries = new Map(rows.flatMap(({ scope, entry }) => (entry ? [[scope, entry] as const] : [])));
  return [...entries].map(([scope, entry]) => {
    const keys = rows.filter((row) => row.entry && row.scope === scope).map(({ subject }) => subject);
    const names = keys.slice(0, MOST_NAMED).map((key) => (key === entry.by ? 'themselves' : mention(key)));
    const more = keys.length > MOST_NAMED ? ` and ${keys.length - MOST_NAMED} more` : '';
    return noticeOf(entry, `let ${names.join(', ')}${more} into this private channel`);
  });
}
