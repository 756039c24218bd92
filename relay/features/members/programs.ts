// The channels of an agent or an app, and how a member who is no admin adds an agent of their own.
import { z } from 'zod';
import type { Channel } from '../../../schema/channel.ts';
import { type ChannelAccess, COMMUNITY, COMMUNITY_ROLES, gives, levelIn, rankOfRole } from '../../../schema/grants.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Invite } from '../../../schema/workspace.ts';
import { can, isDirect, roleIn } from '../../core/access/can.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { delegate } from '../../core/access/delegation.ts';
import { trackOf } from '../../core/access/grant-index.ts';
import type { PlannedGrant } from '../../core/access/notices.ts';
import { isOthersDirect } from '../../core/access/oversight.ts';
import { ARCHIVED } from '../../core/access/refusals.ts';
import { need, type RoleChange, row } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { NO_CHANNEL } from '../../core/management/params.ts';

const MOST_OWN_AGENTS = 10;

const ids = z.array(z.string()).max(1000);
export const channelAccess = z.strictObject({ read: ids, write: ids }).partial();

const REMOVED_BY_OTHERS = new Refusal('restricted', 'someone else has removed that key, and only they can let it back');

/** The channels that an actor names for a program. One who is no admin can name only what they may do themselves. */
export function accessNamed(
  view: AccessView,
  actor: string,
  named: z.output<typeof channelAccess>,
): ChannelAccess | Refusal {
  const isAdmin = !need(view, actor, 'manage');
  const access = { read: [] as number[], write: [] as number[] };
  for (const id of new Set([...(named.write ?? []), ...(named.read ?? [])])) {
    const channel = view.channel(id);
    if (!channel || channel.deleted || isOthersDirect(view, actor, channel)) return NO_CHANNEL;
    if (!isAdmin && need(view, actor, 'find', channel)) return NO_CHANNEL;
    if (channel.type === 'dm') return invalid('a direct channel is for the people in it, and no grant names it');
    const level = named.write?.includes(id) ? 'write' : 'read';
    for (const action of isAdmin ? [] : (['read', level] as const)) {
      const { refusal } = can(view, actor, action, channel);
      if (refusal && refusal !== ARCHIVED)
        return new Refusal('restricted', `you may not ${action} ${JSON.stringify(id)}, so your agent may not`);
    }
    access[level].push(channel.number);
  }
  return access;
}

export function checkAddsOwnAgent(view: AccessView, owner: string): Refusal | undefined {
  const refusal = need(view, owner, 'write');
  if (refusal) return refusal;
  if (view.standing(owner).class !== 'member') return new Refusal('restricted', 'only a member may add an agent');
  if (view.community.settings.adminOnlyAgents) return new Refusal('restricted', 'only admins add agents here');
  const owned = [...view.holdersOf(COMMUNITY, 'agent')].filter((key) => view.standing(key).role?.sponsor === owner);
  return owned.length < MOST_OWN_AGENTS
    ? undefined
    : new Refusal('blocked', `a member may have ${MOST_OWN_AGENTS} agents; remove one first`);
}

/** Of these scopes, those in which the last word on an agent was not its own or its owner's, with that word. */
async function decidedByOthers(
  { grants }: CommunityAccess,
  { actor, subject }: RoleChange,
  scopes: readonly number[],
): Promise<Map<number, string>> {
  const rows = (await grants.latest([subject], scopes)).filter((each) => trackOf(each) >= COMMUNITY);
  const decided = new Map<number, string>();
  for (const { scope, granter, role } of rows) {
    // Leaving does not shed a decision.
    if (granter !== actor && granter !== subject) decided.set(scope, role);
    else if (role !== 'removed') decided.delete(scope);
  }
  return decided;
}

/** The roles that make a program a member of the channels in which it is to have more than it holds. */
async function joiningRows(
  community: CommunityAccess,
  request: RoleChange,
  granted: PlannedGrant,
  wanted: ChannelAccess,
): Promise<(PlannedGrant | Refusal)[]> {
  const { view, actor, subject } = request;
  const byMember = need(view, actor, 'manage') !== undefined || (granted.withinOwner && granted.sponsor === actor);
  const scopes = [...wanted.write, ...wanted.read];
  const decided = byMember ? await decidedByOthers(community, request, scopes) : undefined;
  return scopes.flatMap((scope) => {
    const channel = view.channelAt(scope) as Channel;
    const level = levelIn(wanted, scope) as 'read' | 'write';
    const role = level === 'write' ? 'bot' : 'guest';
    if (channel.deleted || gives(view.recordedRole(subject, scope), level)) return [];
    if (!decided) {
      const terms = delegate({ ...request, channel }, role, { since: granted.since }, granted.sponsor);
      return terms instanceof Refusal ? terms : row({ ...request, channel }, role, terms);
    }
    if (decided.get(scope) === 'removed') return REMOVED_BY_OTHERS;
    // In a public channel that its owner has not joined, it takes part as they do.
    if (decided.has(scope) || !roleIn(view, actor, scope)) return [];
    const entry = channel.private ? { channel, by: actor, reason: '' } : undefined;
    return row({ ...request, channel }, role, { withinOwner: true, entry });
  });
}

/**
 * A program's new row in the community, and the rows that follow from it. It joins the channels that it gains over
 * `before`. It leaves those that are not named, or its roles there would come back unseen if the bound were lifted.
 */
export async function withChannelRows(
  community: CommunityAccess,
  request: RoleChange,
  granted: PlannedGrant,
  before: ChannelAccess | null | undefined,
): Promise<PlannedGrant[] | Refusal> {
  const { view, subject } = request;
  const { access } = granted;
  if (!access) return [granted];
  const left = view
    .scopesOf(subject)
    .filter((scope) => !levelIn(access, scope) && view.recordedRole(subject, scope))
    .flatMap((scope) => view.channelAt(scope) ?? [])
    .filter((channel) => !channel.deleted && !isDirect(view, channel) && channel.huddleOf === undefined);
  const gains = (level: 'read' | 'write'): number[] =>
    access[level].filter((scope) => !before || !(before.write.includes(scope) || before[level].includes(scope)));
  const joined = await joiningRows(community, request, granted, { read: gains('read'), write: gains('write') });
  const rows = [granted, ...left.map((channel) => row({ ...request, channel }, 'removed')), ...joined];
  return rows.find((each) => each instanceof Refusal) ?? (rows as PlannedGrant[]);
}

/** What a key gets by a member's invite. The request's actor is that member. */
export async function ownAgentRows(
  community: CommunityAccess,
  request: RoleChange,
  { kinds, access, channels, until }: Invite,
): Promise<(PlannedGrant | Refusal)[]> {
  const { view, actor, subject } = request;
  if (rankOfRole(COMMUNITY, view.standing(subject).role?.role) >= COMMUNITY_ROLES.agent.rank) return [];
  if ((await decidedByOthers(community, request, [COMMUNITY])).get(COMMUNITY) === 'removed') return [REMOVED_BY_OTHERS];
  const granted = row(request, 'agent', { sponsor: actor, kinds, access, until, withinOwner: true });
  const rows = access
    ? await withChannelRows(community, request, granted, undefined)
    : [granted, ...(await joiningRows(community, request, granted, { read: [], write: channels }))];
  return [rows].flat();
}
