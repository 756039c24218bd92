import { scopeOf, Visibility, visibilityOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import type { AccessView } from '../access/view.ts';

/** Who may read an event, from the widest set to the narrowest. `moderators` is for a report outside any channel. */
export const READERS = ['anyone', 'community', 'channel', 'direct', 'moderators'] as const;

export type Readers = (typeof READERS)[number];

export const isWider = (one: Readers, other: Readers): boolean => READERS.indexOf(one) < READERS.indexOf(other);

export const narrower = (one: Readers, other: Readers = one): Readers => (isWider(one, other) ? other : one);

/** The readers of a channel, or with none, of the community. */
export function readersIn(view: AccessView, channel: Channel | undefined): Readers {
  if (channel?.type === 'dm') return 'direct';
  if (channel?.private) return 'channel';
  return view.community.mode === 'members' ? 'community' : 'anyone';
}

/** A private kind says who its readers are by itself, wherever it is stored. */
export function readersOfAudience(view: AccessView, audience: number): Readers | undefined {
  if (audience < 0) return undefined;
  const channel = view.channelAt(scopeOf(audience));
  return !channel && visibilityOf(audience) === Visibility.staff ? 'moderators' : readersIn(view, channel);
}
