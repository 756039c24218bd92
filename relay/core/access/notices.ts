import type { Channel } from '../../../schema/channel.ts';
import type { NewGrant } from '../../../schema/grants.ts';
import { npubOf } from '../../../schema/keys.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { Notice } from '../../../schema/workspace.ts';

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
/** Each costs a signature. */
const MOST_NOTICES = 200;
/** Workspace clients show it in the channel's timeline. */
const SYSTEM_MESSAGE = 40_099;

function noticeIn({ channel, by }: Entry, kind: number, content: string): Notice {
  const tags = Object.entries({ h: channel.id, actor: by });
  return { channel, template: { kind, tags, content } };
}

/** What an admin has to give a reason for is told in a chat message, the one kind that every NIP-29 client shows. */
export function noticeOf(entry: Entry, deed: string): Notice {
  const reason = entry.reason.slice(0, LONGEST_REASON);
  const content = `nostr:${npubOf(entry.by)}, an admin of the community, ${deed}. Reason: ${reason}`;
  return noticeIn(entry, Kind.message, content);
}

/** Tells private channels who has been let in from outside. Beyond the first of a crowd, the member list does. */
export function noticesOf(rows: readonly PlannedGrant[]): Notice[] {
  const entries = rows.flatMap(({ subject, entry }) => (entry ? { target: subject, entry } : []));
  const own = entries.filter(({ target, entry }) => target === entry.by);
  const others = entries.filter(({ target, entry }) => target !== entry.by).slice(0, MOST_NOTICES);
  return [
    ...own.map(({ entry }) => noticeOf(entry, 'let themselves into this private channel')),
    ...others.map(({ target, entry }) =>
      noticeIn(entry, SYSTEM_MESSAGE, JSON.stringify({ type: 'member_joined', actor: entry.by, target })),
    ),
  ];
}
