// What one person has yet to read. The relay, the SDK and the console share these.
import { isHex, type NostrEvent, type Tag } from './event.ts';

/** A count stops here. */
export const MOST_UNREAD = 100;
export const MOST_INBOX_ITEMS = 100;
export const MOST_MARKS_AT_ONCE = 100;

export interface ChannelUnread {
  readonly id: string;
  /** The numbers of its newest top-level message, or 0, and of the last that the person has read. */
  readonly last: number;
  readonly read: number;
  readonly unread: number;
}

/** A message that names the person in a `p` tag, or replies in a thread that they began. */
export interface InboxItem {
  readonly id: string;
  readonly seq: number;
  readonly channel: string;
  /** The thread in which it has to be read. */
  readonly root?: string;
  readonly unread: boolean;
}

/** The content of a kind 39007. */
export interface Feed {
  /** It covers the events up to this number. An ordered request with this as `after` has the rest. */
  readonly through: number;
  readonly channels: ChannelUnread[];
  /** Newest first. */
  readonly inbox: InboxItem[];
}

/** The person has read a channel's top-level messages, or one thread, up to `seq`. */
export interface ReadMark {
  readonly channel: string;
  readonly seq: number;
  readonly root?: string;
}

export const tagOfMark = ({ channel, seq, root }: ReadMark): Tag => [
  'read',
  channel,
  `${seq}`,
  ...(root ? [root] : []),
];

/** The marks of a kind 20003, unless one of them is malformed. */
export function marksOf({ tags }: Pick<NostrEvent, 'tags'>): ReadMark[] | undefined {
  const given = tags.filter(([name]) => name === 'read');
  const valid = given.every(
    ([, , seq = '', root]) => /^\d{1,16}$/.test(seq) && (root === undefined || isHex(root, 64)),
  );
  return valid ? given.map(([, channel, seq, root]) => ({ channel, seq: Number(seq), root })) : undefined;
}
