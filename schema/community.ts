import type { Ceilings, Limits } from './limits.ts';

export const MODES = ['members', 'curated', 'open'] as const;

export type Mode = (typeof MODES)[number];

export interface CommunitySettings {
  name?: string;
  description?: string;
  icon?: string;
  banner?: string;
  contact?: string;
  /** NIP-11's `pubkey`: whom people write to. */
  adminKey?: string;
  termsOfService?: string;
  privacyPolicy?: string;
  /** Every connection gets NIP-67's hints, and not only one that asks. */
  eoseHints?: boolean;
  /** NIP-13: the leading zero bits that an event's id needs. */
  minPow?: number;
  /** Members cannot add agents of their own. */
  adminOnlyAgents?: boolean;
  /** If there are any, only these kinds are accepted. */
  allowedKinds?: number[];
  disallowedKinds?: number[];
  /** The unguessable link of an upload is enough to fetch it, for clients that cannot sign. */
  lastingLinks?: boolean;
  limits?: Partial<Limits>;
  /** The operator's ceilings for this community alone, under the deployment's. */
  ceilings?: Ceilings;
  /** It stores as much as `ceilings.storedMb` allows. */
  full?: true;
  /** The owner who closed it, if it was not the operator. Owners can then reopen it. */
  closedBy?: string;
  /** The hosts that its owners proved by DNS. */
  domains?: string[];
  /** Of those, the ones whose record has gone, each with the ISO date on which it is taken away. */
  lapsing?: Record<string, string>;
  /** Regular events older than this many days are moved to the archive. */
  hotDays?: number;
  /** And older than this, they are erased. */
  keepDays?: number;
  /** By kind, the days that hold in place of `keepDays`. */
  keepKinds?: Record<number, number | 'forever'>;
  /** The oldest regular events are erased while all events together take more megabytes than this. */
  keepMb?: number;
}

export interface Community {
  readonly id: number;
  /** The canonical host, then the aliases. */
  readonly hosts: readonly string[];
  readonly state: 'active' | 'suspended' | 'deleted';
  readonly mode: Mode;
  readonly settings: CommunitySettings;
  /** Keys the community's index digests. A restore changes its mask: see `splitSalt`. */
  readonly salt: string;
  /** The public half of the community's signing key. */
  readonly self: string;
  readonly sealedKey: Uint8Array;
  readonly createdAt: Date;
  readonly eraseAt: Date | null;
}

/** The part of a salt that never changes, and the mask in hex that a restored community has after a dot. */
export function splitSalt(salt: string): [secret: string, mask: string] {
  const [secret, mask = ''] = salt.split('.');
  return [secret, mask];
}

/** How far a community has come: its watermark, and the access epoch in force there. */
export interface Head {
  readonly seq: number;
  readonly epoch: number;
  /** The first number of its database's present timeline. Lower numbers and epochs may have been given out and lost. */
  readonly timeline: number;
  /** Who has a read lease, if this pod has asked for one and no writer is waiting. */
  readonly leasedTo?: string | null;
}

/** Its name in what pods share. The key tells it from a community of the same number in another deployment. */
export const uniqueNameOf = ({ id, self }: Pick<Community, 'id' | 'self'>): string => `${id}-${self.slice(0, 16)}`;
