import type { Channel } from './channel.ts';
import type { Community, CommunitySettings, Head, Mode } from './community.ts';
import type { EventTemplate } from './event.ts';
import type { ChannelAccess, CommunityRole, Grant, NewGrant } from './grants.ts';
import type { ExtraStatements } from './jobs.ts';

export interface Invite {
  readonly creator: string;
  /** The epoch that it began. It readmits nobody who was removed later. */
  readonly epoch: number;
  /** None for a channel's own code. */
  readonly role: CommunityRole | null;
  readonly channels: readonly number[];
  /** Its users only read its channels. */
  readonly readOnly?: boolean;
  /** For an agent. */
  readonly kinds?: readonly number[];
  readonly access?: ChannelAccess;
  /** Its creator is no admin, and adds an agent of their own. */
  readonly withinOwner?: true;
  /** The agent's owner, if that is not the creator. */
  readonly owner?: string;
  /** The creator's reason, for the private channels that they are not in. */
  readonly justification?: string;
  /** In milliseconds: when the code stops working, and when the grants that it makes end. */
  readonly expires: number | null;
  readonly until: number | null;
  readonly maxUses: number | null;
  readonly uses: number;
  /** The kind 9009 that made it. Deleting that withdraws it. */
  readonly event?: string;
}

/** The OpenID Connect issuer by which a community admits its staff. */
export interface StaffIssuer {
  readonly issuer: string;
  readonly clientId: string;
  readonly sealedSecret?: string;
  readonly allow: readonly string[];
  readonly ttlSeconds: number;
  /** The owner who set it. */
  readonly by: string;
}

/** The small registries of a community, and what each holds under a key. */
export interface Marks {
  'banned-event': { reason: string };
  'blocked-address': { reason: string };
  'banned-blob': { reason: string; by: string };
  /** A key's own storage quota. */
  quota: { bytes: number };
  invite: Invite;
  'join-request': { channel: number; pubkey: string; event: string };
  report: { event: string; unnamed?: string[]; shared?: boolean };
  /** NIP-05, by name and by key. */
  name: { pubkey: string };
  'name-of': { name: string };
  'staff-issuer': StaffIssuer;
  /** The key with which a person last signed in. */
  staff: { pubkey: string };
  /** The account that signed in with this key, before it took another. */
  'former-staff-key': { account: string };
}

export type MarkType = keyof Marks;

/** The ones that every write is checked against, which a pod therefore keeps in its view. */
export const VIEW_MARKS = ['banned-event', 'blocked-address'] as const;

/** What the log records of a mark. It is never erased, so it holds no text that anyone wrote. */
export interface MarkSubject {
  readonly subject?: string;
  readonly scope?: number;
  readonly event?: string;
  /** What became of a request to join, or of an invite. */
  readonly outcome?: 'approved' | 'denied' | 'used';
  /** An invite's terms. */
  readonly invite?: Pick<Invite, 'role' | 'channels' | 'expires' | 'until' | 'maxUses'>;
}

/** A null detail removes the mark. */
export type Mark<Type extends MarkType = MarkType> = {
  [Each in Type]: {
    readonly type: Each;
    readonly key: string;
    readonly detail: Marks[Each] | null;
    readonly about?: MarkSubject;
  };
}[Type];

/** What changed in a community after some number, read in one snapshot. */
export interface AccessDelta extends Head {
  readonly community: Community;
  /** When the epoch began. No grant starts or ends within an epoch. */
  readonly began: number;
  readonly grants: readonly Grant[];
  /** For a load, how many rows `grants` were picked from. */
  readonly candidates?: number;
  /** The earlier grants that have lost their justifications. */
  readonly redacted?: readonly Pick<Grant, 'seq' | 'subject'>[];
  /** The newest version of each that changed. */
  readonly channels: readonly Channel[];
  readonly marks: readonly Mark<(typeof VIEW_MARKS)[number]>[];
}

/** Reading so many grants takes about a millisecond, and so does adding them to a view. */
export const GRANTS_AT_ONCE = 250;

/** What the community, under its own key, tells a channel of an act. */
export interface Notice {
  readonly channel: Channel;
  readonly template: Omit<EventTemplate, 'created_at'>;
}

/** An administrative act. It is applied whole or not at all, and only in the epoch in which it was decided. */
export interface Change {
  readonly grants?: readonly NewGrant[];
  readonly channels?: readonly Channel[];
  /** Why, for the versions in `channels`. */
  readonly justification?: string;
  readonly marks?: readonly Mark[];
  readonly notices?: readonly Notice[];
  readonly settings?: CommunitySettings;
  readonly mode?: Mode;
  /** Ids of events to remove. */
  readonly erase?: readonly string[];
  /** Statements on other tables, which run last. One that logs an act returns its number as `head`. */
  readonly along?: ExtraStatements;
  /** It changes nobody's access, and nothing that another act reads, so the epoch stays. */
  readonly quiet?: boolean;
  /** Its command is only recorded, so that it cannot take effect later. */
  readonly refused?: true;
}
