// Nobody can tell a second key from another person, so what a granter gives anyone is bounded by what the granter has.
import { COMMUNITY, definitionOf, gives, type NewGrant, OPERATOR, rankOfRole } from '../../../schema/grants.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { grantInChannel } from './can.ts';
import type { Entry } from './notices.ts';
import type { RoleChange } from './roles.ts';
import { held } from './rows.ts';
import type { AccessView } from './view.ts';

export type GrantTerms = Pick<
  NewGrant,
  'since' | 'until' | 'sponsor' | 'kinds' | 'interest' | 'admits' | 'access' | 'withinOwner'
>;

/** A row's terms as its granter can give them, with what its channel is to be told. */
export interface Delegated extends GrantTerms {
  readonly entry?: Entry;
}

const NOT_INSIDE = new Refusal(
  'restricted',
  'insufficient scope: a moderator admits nobody to a private channel that they are not in',
);

export const NEEDS_REASON = invalid(
  'you are not a member of this private channel, so give a reason; its members will see it',
);

export const scopeOf = ({ channel }: Pick<RoleChange, 'channel'>): number => channel?.number ?? COMMUNITY;

export function isStaffRole(scope: number, role: string): boolean {
  return definitionOf(scope, role)?.capabilities.includes('moderate') === true;
}

/** What it takes to give a role. */
export function capabilityToGive(scope: number, role: string): 'moderate' | 'manage' | 'own' {
  if (scope !== COMMUNITY) return isStaffRole(scope, role) ? 'manage' : 'moderate';
  return definitionOf(scope, role)?.capabilities.includes('manage') ? 'own' : 'manage';
}

function rankIn(view: AccessView, key: string, scope: number): number {
  return rankOfRole(scope, view.recordedRole(key, scope)?.role);
}

/** A key's rank in a channel, unless it is only there by its role in the community. */
export function ownRank({ view, actor, channel }: Omit<RoleChange, 'subject'>): number {
  const grant = channel && held(grantInChannel(view, actor, channel));
  return grant && !grant.sponsor ? rankOfRole(grant.scope, grant.role) : 0;
}

function isOpenToAll({ channel }: RoleChange, role: string): boolean {
  return channel !== undefined && !channel.private && !channel.closed && !isStaffRole(channel.number, role);
}

/** Whether the actor, at the view's time, has the access that this role gives, or could take it. */
function hasAccess(request: RoleChange, role: string, { admits }: GrantTerms): boolean {
  const { view, actor, channel } = request;
  const scope = scopeOf(request);
  const wide = view.standing(actor).role;
  const own = view.recordedRole(actor, scope);
  if (admits && !wide) return false;
  if (isStaffRole(scope, role)) return [own, wide].some((grant) => gives(grant, capabilityToGive(scope, role)));
  if (rankIn(view, actor, scope) >= rankOfRole(scope, role) || isOpenToAll(request, role)) return true;
  return channel !== undefined && gives(wide, channel.private && !own ? 'manage' : 'moderate');
}

/** The first time, from now on, at which something does not hold of the actor and the subject. */
function firstTimeWithout(request: RoleChange, holds: (then: RoleChange) => boolean): number {
  for (const view of request.view.forecast([request.actor, request.subject], scopeOf(request)))
    if (!holds({ ...request, view })) return view.time;
  return Number.POSITIVE_INFINITY;
}

/** When the actor's own access ends, unless the subject would have the role even then. */
export function termOf(request: RoleChange, role: string, terms: GrantTerms = {}): number {
  if (request.actor === OPERATOR) return Number.POSITIVE_INFINITY;
  const scope = scopeOf(request);
  return firstTimeWithout(
    request,
    (then) => hasAccess(then, role, terms) || rankIn(then.view, then.subject, scope) >= rankOfRole(scope, role),
  );
}

export function beyondTerm(end: number): Refusal {
  return new Refusal(
    'restricted',
    `insufficient scope: your own role ends at ${new Date(end).toISOString()}, and so must this`,
  );
}

/** The community's moderators look after a private channel from outside, and only its admins may let anyone in. */
export function checkMayAdmit(request: Omit<RoleChange, 'subject'>): Refusal | undefined {
  const { view, actor, channel } = request;
  const outside = actor !== OPERATOR && channel?.private && ownRank(request) === 0;
  return outside && !gives(view.standing(actor).role, 'manage') ? NOT_INSIDE : undefined;
}

/**
 * Bounds a role that the actor has the right to give. It ends when the actor's own access does. What the actor takes
 * in a channel, or gives an own agent, by a role in the community rests on that role. `owner` is the subject's, if it
 * is an agent or is about to be.
 */
export function delegate(
  request: RoleChange,
  role: string,
  terms: GrantTerms,
  owner = request.view.standing(request.subject).role?.sponsor,
): Delegated | Refusal {
  const { actor, subject, channel, justification = '' } = request;
  if (actor === OPERATOR) return terms;
  const refusal = checkMayAdmit(request);
  if (refusal) return refusal;
  const term = termOf(request, role, terms);
  if (term <= (terms.since ?? 0)) return beyondTerm(term);
  const end = Math.min(terms.until ?? Number.POSITIVE_INFINITY, term);
  const bounded = { ...terms, until: Number.isFinite(end) ? end : undefined };
  if (!channel || isOpenToAll(request, role)) return bounded;
  const hasThroughout = (rank: number): boolean => firstTimeWithout(request, (then) => ownRank(then) >= rank) >= end;
  const borrowed = (actor === subject || actor === owner) && !hasThroughout(rankOfRole(channel.number, role));
  const intrudes = channel.private && !hasThroughout(1);
  const reason = justification.trim();
  if (intrudes && actor === subject && reason === '') return NEEDS_REASON;
  return {
    ...bounded,
    sponsor: borrowed ? actor : undefined,
    entry: intrudes ? { channel, by: actor, reason } : undefined,
  };
}
