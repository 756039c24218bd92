import type { Tag } from './event.ts';

export const CHANNEL_TYPES = ['stream', 'forum', 'workflow', 'dm'] as const;

export const FLAGS = ['private', 'restricted', 'hidden', 'closed'] as const;

export const TEXTS = ['name', 'about', 'picture', 'banner', 'topic', 'purpose'] as const;

/** NIP-32 namespaces and their closed lists. Sensitivity goes from open to restricted. Labels never grant. */
export const LABELS: Readonly<Record<string, readonly string[]>> = {
  sensitivity: ['public', 'internal', 'confidential', 'restricted'],
  category: ['team', 'project', 'announcements', 'support', 'social'],
};

export const LONGEST_SLOW_MODE = 86_400;

export type Flags = Record<(typeof FLAGS)[number], boolean>;

/** A NIP-29 group. Each change is stored as a whole new version, so that any past state can be read back. */
export interface Channel extends Flags, Partial<Record<(typeof TEXTS)[number], string>> {
  readonly number: number;
  readonly id: string;
  type: (typeof CHANNEL_TYPES)[number];
  /** It was set up by a workspace client, whose edits name only what they change. */
  workspace: boolean;
  labels: Record<string, string>;
  /** All kinds, if not set. */
  kinds?: number[];
  parent?: string;
  children: string[];
  pins: Tag[];
  archived: boolean;
  /** Seconds without an event, counted from `ttlFrom` at the earliest, after which it is archived. */
  ttl?: number;
  ttlFrom?: number;
  /** The seconds between one person's messages. */
  slowMode?: number;
  /** It was made for a huddle that was started in the channel of this number. */
  huddleOf?: number;
  /** It was made by an import or a sync, from a channel for which this key spoke. It is empty if none did. */
  source?: string;
  deleted: boolean;
  formerReaders?: FormerReaders;
}

/** Who could read a channel when it was deleted. */
export interface FormerReaders {
  /** Whoever reads the community at large. */
  readonly community: boolean;
  /** Of the other keys, under the community's salt. */
  readonly digests: readonly string[];
}

export function newChannel(number: number, id: string, details: Partial<Channel> = {}): Channel {
  const flags = { private: false, restricted: false, hidden: false, closed: false };
  const empty = { labels: {}, children: [], pins: [], archived: false, deleted: false };
  return { number, id, type: 'stream', workspace: false, ...flags, ...empty, ...details };
}

export const SEALED: Flags = { private: true, restricted: true, hidden: true, closed: true };
