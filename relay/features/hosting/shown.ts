// What the hosting routes answer with. The console reads these types too.
import type { Community, Mode } from '../../../schema/community.ts';
import type { Ceilings } from '../../../schema/limits.ts';
import type { Usage } from '../../../subsystems/hosting/index.ts';

/** What `GET /api/hosting` tells anyone. */
export interface Offer {
  readonly domain: string;
  readonly registration: boolean;
  readonly quota: number;
  readonly storedMb: number;
  readonly graceSeconds: number;
}

export interface ShownAccount {
  readonly email?: string;
  readonly quota: number;
  /** Of the communities that count against it. */
  readonly hosts: readonly string[];
}

export interface Session {
  readonly session: string;
  readonly email?: string;
  /** In milliseconds. */
  readonly expires: number;
}

/** The TXT record, at `label` under a domain, that gives the domain to a community. */
export interface Proof {
  readonly label: string;
  readonly value: string;
}

export interface ShownCommunity {
  readonly id: number;
  readonly host: string;
  readonly url: string;
  readonly hosts: readonly string[];
  readonly domains: readonly string[];
  /** The domains whose record has gone, each with the date on which it is taken away. */
  readonly lapsing: Readonly<Record<string, string>>;
  readonly proof: Proof;
  readonly title?: string;
  readonly mode: Mode;
  readonly state: Community['state'];
  readonly self: string;
  readonly createdAt: string;
  readonly eraseAt?: string;
  readonly closedBy?: string;
  readonly owners: readonly string[];
  /** The account whose quota it counts against. */
  readonly registeredBy?: { readonly email?: string };
  readonly ceilings: Ceilings;
  readonly full: boolean;
  readonly usage: Usage & { readonly members: number; readonly channels: number };
}

export interface Admission {
  /** `already_member` if the key has a role that outlasts what a sign-in would give. */
  readonly status: 'admitted' | 'already_member';
  readonly until?: string;
}

/** What `GET /api/staff` tells anyone. */
export interface StaffOffer {
  /** The host of the issuer, if staff can sign in. */
  readonly issuer?: string;
  /** Where its owners manage its domains, hand it over and close it. */
  readonly hosting?: string;
}
