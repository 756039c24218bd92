import { isHex, type NostrEvent, tagValues } from './event.ts';
import { COMMUNITY } from './grants.ts';
import { keyHint } from './keys.ts';

/**
 * Each stored event carries one number that says who it is for, so that a query can pass over what its reader may
 * not see without reading it. It names a scope and a visibility. Who that lets in is decided when someone reads.
 * Negative numbers are for private kinds.
 */
export const Audience = {
  /** Whoever may read the community. */
  everyone: 0,
  /** The event's parties, of whom more than one is a recipient. */
  parties: -1,
} as const;

export const Visibility = {
  contents: 0,
  /** What it takes to find a channel and ask for it. */
  listing: 1,
  /** Who is in it, and how it was changed: for those who may both find and read it. */
  roster: 2,
  /** Invite codes, join requests and reports: for moderators, and for each one's author. */
  staff: 3,
} as const;

export type Visibility = (typeof Visibility)[keyof typeof Visibility];

export const audienceIn = (scope: number, visibility: Visibility): number => scope * 4 + visibility;
export const COMMUNITY_STAFF = audienceIn(COMMUNITY, Visibility.staff);
export const scopeOf = (audience: number): number => Math.max(0, audience >> 2);
export const visibilityOf = (audience: number): Visibility => (audience & 3) as Visibility;
/** Whether it is the readers of some channel. */
export const isContents = (audience: number): boolean => audience > 0 && visibilityOf(audience) === Visibility.contents;

/** The audience of a private event with this one recipient. It is a hint: the event itself decides. */
export function audienceOfRecipient(key: string): number {
  return -2 - keyHint(key);
}

export function audienceOfPrivate(event: NostrEvent): number {
  const recipients = tagValues(event, 'p');
  if (recipients.length > 1) return Audience.parties;
  return audienceOfRecipient(isHex(recipients[0], 64) ? recipients[0] : event.pubkey);
}
