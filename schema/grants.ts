import type { AppInterest } from './apps.ts';
import type { Tag } from './event.ts';

/** Everything that a role can allow. In a channel, `manage` edits it and sets roles, and `own` deletes it. */
export type Capability = 'read' | 'write' | 'create-channel' | 'moderate' | 'manage' | 'own';

interface RoleDefinition {
  /** Nobody changes the role of an equal or a superior, or hands out a role above their own. */
  readonly rank: number;
  readonly capabilities: readonly Capability[];
  readonly description: string;
}

const MEMBER: Capability[] = ['read', 'write', 'create-channel'];

export const COMMUNITY_ROLES = {
  owner: {
    rank: 6,
    capabilities: [...MEMBER, 'moderate', 'manage', 'own'],
    description: 'appoints and removes owners and admins',
  },
  admin: { rank: 5, capabilities: [...MEMBER, 'moderate', 'manage'], description: 'manages members and channels' },
  moderator: { rank: 4, capabilities: [...MEMBER, 'moderate'], description: 'bans, times out and removes events' },
  member: { rank: 3, capabilities: MEMBER, description: 'reads, writes and creates channels' },
  agent: { rank: 2, capabilities: MEMBER, description: 'a program that writes the listed kinds for its owner' },
  app: {
    rank: 2,
    capabilities: ['read', 'write'],
    description: 'a program that follows a feed and writes the listed kinds',
  },
  guest: { rank: 1, capabilities: [], description: 'sees only the channels that it is granted' },
} as const satisfies Record<string, RoleDefinition>;

export const CHANNEL_ROLES = {
  owner: { rank: 6, capabilities: ['read', 'write', 'moderate', 'manage', 'own'], description: 'can delete the group' },
  admin: {
    rank: 5,
    capabilities: ['read', 'write', 'moderate', 'manage'],
    description: 'edits the group and sets roles',
  },
  moderator: { rank: 4, capabilities: ['read', 'write', 'moderate'], description: 'adds, removes, pins and deletes' },
  member: { rank: 3, capabilities: ['read', 'write'], description: 'reads and writes' },
  bot: { rank: 2, capabilities: ['read', 'write'], description: 'a program that reads and writes' },
  guest: { rank: 1, capabilities: ['read'], description: 'only reads' },
} as const satisfies Record<string, RoleDefinition>;

export type CommunityRole = keyof typeof COMMUNITY_ROLES;
export type ChannelRole = keyof typeof CHANNEL_ROLES;

/** Rows that take away. A ban and a timeout suspend the other grants, and each is ended by a row of its own. */
export type Restriction = 'removed' | 'banned' | 'unbanned' | 'timed-out' | 'timeout-ended';

export type Role = CommunityRole | ChannelRole | Restriction;

/** The scope of a community-wide row. Channels are numbered from 1. */
export const COMMUNITY = 0;

/** The granter of what was done from the command line. */
export const OPERATOR = 'operator';

export function definitionOf(scope: number, role: string | undefined): RoleDefinition | undefined {
  const roles: Record<string, RoleDefinition> = scope === COMMUNITY ? COMMUNITY_ROLES : CHANNEL_ROLES;
  return role !== undefined && Object.hasOwn(roles, role) ? roles[role] : undefined;
}

export function rankOfRole(scope: number, role: string | undefined): number {
  return definitionOf(scope, role)?.rank ?? 0;
}

export function gives(grant: Pick<NewGrant, 'scope' | 'role'> | undefined, capability: Capability): boolean {
  return grant !== undefined && definitionOf(grant.scope, grant.role)?.capabilities.includes(capability) === true;
}

/** The only channels that an agent or an app may use, by number or by id. It also reads those that it writes. */
export interface ChannelAccess<Name = number> {
  readonly read: readonly Name[];
  readonly write: readonly Name[];
}

export function levelIn<Name>(access: ChannelAccess<Name>, channel: Name): 'read' | 'write' | undefined {
  if (access.write.includes(channel)) return 'write';
  return access.read.includes(channel) ? 'read' : undefined;
}

/** Times are in milliseconds, by Postgres's clock. */
export interface NewGrant {
  readonly subject: string;
  readonly scope: number;
  readonly role: Role;
  readonly justification: string;
  /** Now, if not given or already past. */
  readonly since?: number;
  readonly until?: number | null;
  /** A channel row that also lets its subject into a members-only community, as a guest. */
  readonly admits?: boolean;
  /** The key that the row rests on: an agent's owner, or in a channel, whoever took it by a role in the community. */
  readonly sponsor?: string | null;
  /** The kinds that an agent or an app may write. */
  readonly kinds?: readonly number[] | null;
  readonly interest?: AppInterest | null;
  /** It confines an agent or an app. One without it uses the community as a member does. */
  readonly access?: ChannelAccess | null;
  /** A member gave this to their own agent, which can never do more than they can. */
  readonly withinOwner?: boolean;
}

/** One row of the append-only store that holds all access. */
export interface Grant extends Required<NewGrant> {
  readonly seq: number;
  readonly epoch: number;
  readonly granter: string;
  readonly recorded: number;
}

/** Each listed key's role, from either kind of member list. */
export function rolesListed(tags: readonly Tag[]): Map<string, string> {
  return new Map(
    tags.filter(([name]) => name === 'p' || name === 'member').map((tag) => [tag[1], tag.at(-1) as string]),
  );
}
