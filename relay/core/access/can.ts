import type { Channel } from '../../../schema/channel.ts';
import type { Mode } from '../../../schema/community.ts';
import {
  type Capability,
  type ChannelAccess,
  COMMUNITY,
  type Grant,
  gives,
  levelIn,
  rankOfRole,
} from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { ARCHIVED, BANNED, NOT_A_MEMBER, NOT_ACTIVE, NOT_AUTHENTICATED, NOT_IN_CHANNEL } from './refusals.ts';
import { type EffectiveGrant, held } from './rows.ts';
import type { AccessView } from './view.ts';

/** `find` is to see that a channel is there, with its name, admins and labels. */
export type Action = Capability | 'find';

/** An answer with its cause. The relay enforces these, and `can`, `why` and `who` print them. */
export interface AccessDecision {
  /** None if it is allowed. */
  readonly refusal: Refusal | undefined;
  readonly reason: string;
  /** The row that decided, if one did. */
  readonly grant: Grant | undefined;
}

const BY_MODE: Record<Mode, readonly Action[]> = {
  open: ['read', 'write', 'create-channel'],
  curated: ['read'],
  members: [],
};

const MOST_NESTED_HUDDLES = 10;

const INSUFFICIENT = new Refusal('restricted', 'insufficient scope');
const NO_UPLOADS = new Refusal('restricted', 'uploading needs a grant in this community');
const NO_PUSH = new Refusal('restricted', 'push needs a grant in this community');
const CONFINED = new Refusal('restricted', 'this key may use only the channels that its grant names');
const READ_ONLY = new Refusal('restricted', 'this key may only read that channel');
const BEYOND_OWNER = new Refusal('restricted', 'this agent may do no more than its owner');
const DELETED = new Refusal('restricted', 'the channel was deleted');

const allow = (reason: string, grant?: Grant): AccessDecision => ({ refusal: undefined, reason, grant });
const deny = (refusal: Refusal, reason: string, grant?: Grant): AccessDecision => ({ refusal, reason, grant });

function allows(grant: Grant | undefined, action: Action): grant is Grant {
  return gives(grant, action === 'find' ? 'read' : action);
}

const LACKS: Record<EffectiveGrant['state'], string> = {
  held: 'its role does not allow it',
  'not yet': 'its grant has not started',
  expired: 'its grant has expired',
  removed: 'it was removed',
  suspended: 'its role there goes beyond what it may hold as an agent or an app',
};

function lacking(refusal: Refusal, key: string | undefined, holding: EffectiveGrant | undefined): AccessDecision {
  if (key === undefined) return deny(NOT_AUTHENTICATED, 'it needs a grant');
  if (!holding) return deny(refusal, 'it has no grant');
  if (holding.grant.subject !== key) return deny(refusal, "the agent's owner is no longer a member", holding.grant);
  return deny(holding.state === 'held' ? INSUFFICIENT : refusal, LACKS[holding.state], holding.grant);
}

/** What stops a key from doing this anywhere in the community, whatever its roles. */
export function barrier(view: AccessView, key: string | undefined, action: Action): AccessDecision | undefined {
  const { state, mode } = view.community;
  if (state !== 'active') return deny(NOT_ACTIVE, 'the community is not active');
  const { ban, timeout, holding, class: participant } = view.standing(key);
  if (ban) return deny(BANNED, 'it is banned', ban);
  if (mode === 'members' && participant === 'visitor') return lacking(NOT_A_MEMBER, key, holding);
  if (!timeout || action === 'read' || action === 'find') return undefined;
  const end = Math.ceil((timeout.until ?? 0) / 1000);
  return deny(new Refusal('restricted', `you are timed out until ${end}`), 'it is timed out', timeout);
}

function inCommunity(view: AccessView, key: string | undefined, action: Action): AccessDecision {
  const { role, holding } = view.standing(key);
  if (allows(role, action)) return allow('its role in the community allows it', role);
  if (BY_MODE[view.community.mode].includes(action)) return allow("the community's mode lets anyone");
  return lacking(NOT_A_MEMBER, key, holding);
}

/** For each thing that a channel can be open to: the flag that closes it, and what it takes in the community. */
const OPEN_TO: Partial<Record<Action, { flag: keyof Channel; needs: Action; reason: string }>> = {
  read: { flag: 'private', needs: 'read', reason: 'the channel is not private' },
  find: { flag: 'hidden', needs: 'read', reason: 'the channel is not hidden' },
  write: { flag: 'restricted', needs: 'write', reason: 'the channel is not restricted' },
};

/** Huddles may be started in huddles, but a ring of them must not hold itself up. */
function parentOfHuddle(view: AccessView, channel: Channel): Channel | undefined {
  let above: Channel | undefined = channel;
  for (let depth = 0; above && depth < MOST_NESTED_HUDDLES; depth++) above = view.channelAt(above.huddleOf ?? 0);
  return above ? undefined : view.channelAt(channel.huddleOf ?? 0);
}

/** A huddle's channel counts as its direct parent does while it is private and holds nobody else. */
export function isDirect(view: AccessView, channel: Channel): boolean {
  if (channel.type === 'dm') return true;
  const parent = (channel.private || channel.deleted) && parentOfHuddle(view, channel);
  if (!parent || !isDirect(view, parent)) return false;
  for (const key of view.subjectsOf(channel.number))
    if (held(view.holdingIn(key, channel.number)) && !held(view.holdingIn(key, parent.number))) return false;
  return true;
}

/** Whether it is an agent or an app whose grant names its channels. */
export const isConfined = (view: AccessView, key: string): boolean => !!view.standing(key).role?.access;

/** A place in a huddle that was joined from its parent counts as the parent does. */
function levelOf(view: AccessView, key: string, access: ChannelAccess, channel: Channel): ReturnType<typeof levelIn> {
  const level = levelIn(access, channel.number);
  if (level || view.holdingIn(key, channel.number)?.grant.granter !== view.community.self) return level;
  const parent = parentOfHuddle(view, channel);
  return parent && levelOf(view, key, access, parent);
}

/** What an agent's or an app's own grant rules out in a channel, whatever its role there. Direct channels are its own affair. */
export function beyondGrant(
  view: AccessView,
  key: string,
  action: Action,
  channel: Channel,
): AccessDecision | undefined {
  const { role } = view.standing(key);
  if (!(role?.access || role?.withinOwner) || isDirect(view, channel)) return undefined;
  const level = role.access ? levelOf(view, key, role.access, channel) : 'write';
  if (!level) return deny(CONFINED, 'its grant does not name the channel', role);
  if (level === 'read' && action !== 'read' && action !== 'find')
    return deny(READ_ONLY, 'its grant names the channel for reading only', role);
  const theirs = role.withinOwner && can(view, role.sponsor as string, action, channel).refusal;
  return theirs && theirs !== ARCHIVED ? deny(BEYOND_OWNER, 'its owner may not', role) : undefined;
}

/** Membership gives more than reading and writing, so a member's own agent has it only where, and as high as, they do. */
function isSuspended(view: AccessView, key: string, grant: Grant, channel: Channel): boolean {
  const { role } = view.standing(key);
  if (beyondGrant(view, key, 'read', channel)) return true;
  if (!role?.withinOwner) return grant.withinOwner;
  if (isDirect(view, channel)) return false;
  const theirs = roleIn(view, role.sponsor as string, channel.number);
  if (!theirs) return gives(grant, 'write');
  return gives(grant, 'moderate') && rankOfRole(grant.scope, grant.role) > rankOfRole(theirs.scope, theirs.role);
}

/** What a key holds in a channel. A grant that came through a huddle's parent lasts while it can read the parent. */
export function grantInChannel(view: AccessView, key: string, channel: Channel): EffectiveGrant | undefined {
  const holding = view.holdingIn(key, channel.number);
  if (holding?.state !== 'held') return holding;
  if (isSuspended(view, key, holding.grant, channel)) return { ...holding, state: 'suspended' };
  if (channel.huddleOf === undefined || holding.grant.granter !== view.community.self) return holding;
  const parent = parentOfHuddle(view, channel);
  return parent && !inChannel(view, key, 'read', parent).refusal ? holding : { ...holding, state: 'expired' };
}

function inChannel(view: AccessView, key: string | undefined, action: Action, channel: Channel): AccessDecision {
  if (channel.deleted) return deny(DELETED, 'the channel was deleted');
  const beyond = key !== undefined && beyondGrant(view, key, action, channel);
  if (beyond) return beyond;
  const standing = view.standing(key);
  const holding = key === undefined || standing.fallen ? undefined : grantInChannel(view, key, channel);
  const role = held(holding);
  const open = OPEN_TO[action];
  let decision = allows(role, action) ? allow('its role in the channel allows it', role) : undefined;
  if (!decision && open && !role && !channel[open.flag]) {
    const wide = inCommunity(view, key, open.needs);
    if (!wide.refusal) decision = allow(open.reason, wide.grant);
  }
  // The community's staff look after every channel but a direct one. That does not let them read it.
  const staff = standing.role;
  if (!decision && !open && allows(staff, action === 'own' ? 'manage' : action) && !isDirect(view, channel)) {
    decision = allow('its role in the community allows it', staff);
  }
  if (!decision) return lacking(NOT_IN_CHANNEL, key, standing.fallen ? standing.holding : holding);
  return action === 'write' && channel.archived ? deny(ARCHIVED, 'the channel is archived') : decision;
}

/** A channel that a member's own agent made would be one that its owner is not in. */
function atLarge(view: AccessView, key: string | undefined, action: Action): AccessDecision {
  const decision = inCommunity(view, key, action);
  const { role } = view.standing(key);
  if (decision.refusal) return decision;
  if (role?.access) return deny(CONFINED, 'its grant confines it to some channels', role);
  return role?.withinOwner && action === 'create-channel'
    ? deny(BEYOND_OWNER, 'its owner makes its channels', role)
    : decision;
}

/** Whether a key, or with none an anonymous client, may do something in a channel or in the community at large. */
export function can(view: AccessView, key: string | undefined, action: Action, channel?: Channel): AccessDecision {
  const barred = barrier(view, key, action);
  if (!barred) return channel ? inChannel(view, key, action, channel) : atLarge(view, key, action);
  if (!key || !channel || barred.refusal !== NOT_A_MEMBER || barred.grant?.scope === COMMUNITY) return barred;
  // A guest who has lost their last channel is a stranger again, and it is that channel's row that says why.
  const own = view.holdingIn(key, channel.number);
  return own && !held(own) ? lacking(NOT_A_MEMBER, key, own) : barred;
}

/** Whether a voucher has a say: it may let a key post where an open community would, short of channels that are not public. */
export function isVouchable(view: AccessView, key: string, channel?: Channel): boolean {
  if (view.community.mode !== 'curated' || barrier(view, key, 'write')) return false;
  const { role } = view.standing(key);
  if (role?.access || role?.withinOwner) return false;
  if (!channel) return true;
  const closed = channel.private || channel.hidden || channel.restricted || channel.archived || channel.deleted;
  return !closed && !roleIn(view, key, channel.number);
}

/** Why a key may not publish an ordinary event there. All else that takes `write` takes a grant. */
export function checkPost(view: AccessView, key: string, channel?: Channel): Refusal | undefined {
  const { refusal } = can(view, key, 'write', channel);
  const vouched = refusal && isVouchable(view, key, channel) && view.vouchers.some((each) => each.vouchesFor(key));
  return vouched ? undefined : refusal;
}

/** Uploading needs a grant in every mode: a role that writes in the community, or a guest's that writes in a channel. */
export function canUpload(view: AccessView, key: string): AccessDecision {
  const barred = barrier(view, key, 'write');
  if (barred) return barred;
  const { role, holding, class: participant } = view.standing(key);
  if (role?.access?.write.length === 0) return deny(CONFINED, 'its grant names no channel to write in', role);
  const scopes = participant === 'guest' ? channelsOf(view, key).map(({ number }) => roleIn(view, key, number)) : [];
  const grant = [role, ...scopes].find((each) => gives(each, 'write'));
  return grant ? allow('its role allows it', grant) : lacking(NO_UPLOADS, key, holding);
}

/** Push needs a grant in every mode: any role in the community, or a guest's in a channel. */
export function canPush(view: AccessView, key: string): AccessDecision {
  const barred = barrier(view, key, 'read');
  if (barred) return barred;
  const { role, holding, class: participant } = view.standing(key);
  const channel = participant === 'guest' ? channelsOf(view, key)[0] : undefined;
  const grant = role ?? (channel && roleIn(view, key, channel.number));
  return grant ? allow('it has a grant', grant) : lacking(NO_PUSH, key, holding);
}

function channelsOf(view: AccessView, key: string): Channel[] {
  const joined = view.scopesOf(key).filter((scope) => roleIn(view, key, scope));
  return joined.flatMap((scope) => view.channelAt(scope) ?? []).filter(({ deleted }) => !deleted);
}

/** The role that a key holds in a scope, if it is there at all. */
export function roleIn(view: AccessView, key: string, scope: number): Grant | undefined {
  if (barrier(view, key, 'read')) return undefined;
  const standing = view.standing(key);
  if (scope === COMMUNITY || standing.fallen) return standing.role;
  const channel = view.channelAt(scope);
  return channel && held(grantInChannel(view, key, channel));
}

/** The rows that make a scope's members now. */
export function membersOf(view: AccessView, scope: number): Grant[] {
  return [...view.subjectsOf(scope)].flatMap((key) => roleIn(view, key, scope) ?? []);
}

/** Whether two keys are both in some channel, which is all that a guest may know of other people. */
export function shareChannel(view: AccessView, guest: string, other: string): boolean {
  const both = (scope: number): boolean => [guest, other].every((key) => roleIn(view, key, scope));
  return view.scopesOf(guest).some((scope) => !view.channelAt(scope)?.deleted && both(scope));
}

/** Whose profile and presence a key sees if it cannot read the community at large. Anyone may write to a confined program. */
export function knowsOf(view: AccessView, key: string, other: string): boolean {
  return isConfined(view, key) || shareChannel(view, key, other);
}

/** An agent writes only the kinds that its grant lists. It can always delete. */
export function checkAgentKind(view: AccessView, key: string, kind: number): Refusal | undefined {
  const allowed = kind === Kind.deletion || (view.standing(key).role?.kinds?.includes(kind) ?? true);
  return allowed ? undefined : new Refusal('restricted', `this agent may not write kind ${kind}`);
}
