import type { Channel } from '../../../schema/channel.ts';
import {
  CHANNEL_ROLES,
  COMMUNITY,
  COMMUNITY_ROLES,
  definitionOf,
  type Grant,
  type NewGrant,
  OPERATOR,
  type Restriction,
  type Role,
  rankOfRole,
} from '../../../schema/grants.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { canSign } from '../../../schema/signatures/point.ts';
import type { Change } from '../../../schema/workspace.ts';
import { type Action, beyondGrant, can, roleIn } from './can.ts';
import type { Plan } from './community-access.ts';
import {
  beyondTerm,
  capabilityToGive,
  checkMayAdmit,
  delegate,
  type GrantTerms,
  isStaffRole,
  scopeOf,
  termOf,
} from './delegation.ts';
import { noticesOf, type PlannedGrant } from './notices.ts';
import { held } from './rows.ts';
import type { AccessView } from './view.ts';

/** Who acts on whom, where, and why. The actor is a key, or the operator. */
export interface RoleChange {
  readonly view: AccessView;
  readonly actor: string;
  readonly subject: string;
  readonly channel?: Channel;
  readonly justification?: string;
}

const OWNER_RANK = COMMUNITY_ROLES.owner.rank;
const LONGEST_JUSTIFICATION = 1000;
const MOST_UPCOMING = 20;

const NO_CONSENT = new Refusal(
  'restricted',
  'a key becomes an agent only with its own consent; have it claim an invite of the class agent',
);
const NO_KEY = invalid('nobody can sign as that key, so it cannot be an owner; check it for a typing mistake');
const OUTRANKED = new Refusal('restricted', "insufficient scope: that key's role is not below yours");

export function need(view: AccessView, actor: string, action: Action, channel?: Channel): Refusal | undefined {
  return actor === OPERATOR ? undefined : can(view, actor, action, channel).refusal;
}

/** Only an owner whose role has no end may give the community away or erase its data. This holds while it is closed too. */
export function isPermanentOwner(view: AccessView, actor: string): boolean {
  const { role, ban } = view.standing(actor);
  const grants = [role, ...view.upcoming(actor, COMMUNITY)];
  return actor === OPERATOR || (!ban && grants.every((grant) => grant?.role === 'owner' && grant.until === null));
}

/** In a channel, the community's admins count as its owners, and its moderators as its moderators. */
function actorRank(request: RoleChange): number {
  const { view, actor, channel } = request;
  if (!need(view, actor, 'own', channel)) return OWNER_RANK;
  const ranks = [COMMUNITY, scopeOf(request)].map((scope) => rankOfRole(scope, roleIn(view, actor, scope)?.role));
  return Math.max(...ranks);
}

/** The highest rank on record, now or from a later date. A ban does not lower it: an admin cannot get at a banned owner. */
function recordedRank(request: RoleChange): number {
  const { view, subject } = request;
  const scope = scopeOf(request);
  const current = view.recordedRole(subject, scope);
  return Math.max(...[current, ...view.upcoming(subject, scope)].map((grant) => rankOfRole(scope, grant?.role)));
}

function checkOutranks(request: RoleChange): Refusal | undefined {
  const rank = actorRank(request);
  const above = rank === OWNER_RANK || rank > recordedRank(request);
  return above || request.actor === request.subject ? undefined : OUTRANKED;
}

/** An ordinary client cannot name an end, so a plain member's role is cut to the granter's term instead. */
function checkWithinTerm(request: RoleChange, role: string, terms: GrantTerms): Refusal | undefined {
  if (!terms.until && request.actor !== request.subject && !isStaffRole(scopeOf(request), role)) return undefined;
  const end = termOf(request, role, terms);
  return (terms.until ?? Number.POSITIVE_INFINITY) <= end ? undefined : beyondTerm(end);
}

/** Each of them stays in every pod's memory, and is read for each decision about the key. */
function checkUpcoming(request: RoleChange, { since = 0 }: GrantTerms): Refusal | undefined {
  const before = request.view.upcoming(request.subject, scopeOf(request)).filter((grant) => grant.since <= since);
  return before.length < MOST_UPCOMING
    ? undefined
    : new Refusal('blocked', `a key may have ${MOST_UPCOMING} grants that have yet to start`);
}

function checkChannel({ actor, channel }: RoleChange): Refusal | undefined {
  if (channel?.deleted) return invalid('the channel was deleted');
  // An import makes a direct channel without its people, whom only the operator can let back in.
  if (actor === OPERATOR && channel && 'source' in channel) return undefined;
  return channel?.type === 'dm' ? invalid('the people in a direct channel are fixed') : undefined;
}

export function checkDates({ since, until }: GrantTerms): Refusal | undefined {
  const ends = until ?? Number.POSITIVE_INFINITY;
  return ends > Math.max(Date.now(), since ?? 0)
    ? undefined
    : invalid('the end must be after the start, and after now');
}

export function checkAgentOwner(view: AccessView, owner: string): Refusal | undefined {
  return view.standing(owner).class === 'member' ? undefined : invalid("an agent's owner must be a member");
}

/** The last role in the community, or removal from it, that was recorded for the subject. */
function lastRole({ view, subject }: RoleChange): Grant | undefined {
  return view
    .rowsOf(subject)
    .findLast(({ scope, role }) => scope === COMMUNITY && (role === 'removed' || definitionOf(scope, role)));
}

/** A key consents by claiming an agent's invite. After that its terms may change, and its owner may not. */
function hasConsented(request: RoleChange, owner: string): boolean {
  const last = lastRole(request);
  return last?.role === 'agent' && last.sponsor === owner;
}

/** An omission never widens a program's access, so a new grant keeps the bounds of the last. */
function boundsOf(request: RoleChange, role: string, given: GrantTerms): GrantTerms {
  if (request.channel || (role !== 'agent' && role !== 'app')) return {};
  const last = lastRole(request);
  const { access = last?.access } = given;
  return { access, withinOwner: role === 'agent' && last?.withinOwner };
}

/** A role in a channel that a program's own grant rules out would give it nothing. */
export function checkWithinGrant({ view, subject, channel }: Omit<RoleChange, 'actor'>): Refusal | undefined {
  const beyond = channel && beyondGrant(view, subject, 'read', channel);
  return beyond && new Refusal('restricted', `that agent or app cannot be in this channel, since ${beyond.reason}`);
}

export const ownsAgent = ({ view, actor, subject }: RoleChange): boolean =>
  view.standing(subject).role?.sponsor === actor;

function checkAgent(request: RoleChange, role: string, { sponsor, kinds, interest }: GrantTerms): Refusal | undefined {
  const { view, actor, subject, channel } = request;
  if (role === 'app') return interest ? undefined : invalid('an app is installed, with an interest');
  if (channel || role !== 'agent')
    return sponsor || kinds ? invalid('only an agent has an owner and kinds') : undefined;
  if (!sponsor || !kinds) return invalid('an agent needs an owner and a list of kinds');
  if (sponsor === subject) return invalid('an agent cannot be its own owner');
  return (
    checkAgentOwner(view, sponsor) ?? (actor === OPERATOR || hasConsented(request, sponsor) ? undefined : NO_CONSENT)
  );
}

export function row(
  request: Omit<RoleChange, 'view' | 'actor'>,
  role: Role,
  more: Partial<PlannedGrant> = {},
): PlannedGrant {
  const justification = (request.justification ?? '').slice(0, LONGEST_JUSTIFICATION);
  return { subject: request.subject, scope: request.channel?.number ?? COMMUNITY, role, justification, ...more };
}

/** The row that gives a role, if the actor may give it. */
export function grantRole(request: RoleChange, role: string, given: GrantTerms = {}): PlannedGrant | Refusal {
  const { view, actor, subject, channel } = request;
  const definition = definitionOf(scopeOf(request), role);
  if (!definition) {
    return invalid(`the role must be one of ${Object.keys(channel ? CHANNEL_ROLES : COMMUNITY_ROLES).join(', ')}`);
  }
  const standing = view.standing(subject);
  const outsider = channel !== undefined && view.community.mode === 'members' && !standing.role;
  // Anyone can make a channel, so only those who admit people to the community can bring an outsider in through one.
  const terms = { ...given, ...boundsOf(request, role, given), admits: outsider && !need(view, actor, 'manage') };
  const refusal =
    need(view, actor, capabilityToGive(scopeOf(request), role), channel) ??
    checkChannel(request) ??
    (role === 'owner' && !channel && !canSign(subject) ? NO_KEY : undefined) ??
    checkOutranks(request) ??
    (definition.rank > actorRank(request)
      ? new Refusal('restricted', 'insufficient scope: that role is above yours')
      : undefined) ??
    checkMayAdmit(request) ??
    checkWithinGrant(request) ??
    checkDates(terms) ??
    checkUpcoming(request, terms) ??
    checkWithinTerm(request, role, terms) ??
    checkAgent(request, role, terms);
  if (refusal) return refusal;
  if (outsider && !terms.admits && standing.class !== 'guest')
    return new Refusal('restricted', 'that key is not a relay member; an admin of the community has to admit it');
  const bounded = delegate(request, role, terms);
  return bounded instanceof Refusal ? bounded : row(request, role as Role, bounded);
}

/**
 * The row that takes a key out of a channel, or out of the community and all its channels. Anyone may leave,
 * and remove an agent of theirs from the community.
 */
export function revoke(request: RoleChange): NewGrant | Refusal {
  const { view, actor, subject, channel } = request;
  const own = actor === subject || (!channel && ownsAgent(request));
  const authority = own ? undefined : need(view, actor, channel ? 'moderate' : 'manage', channel);
  const fixed = actor === OPERATOR ? undefined : checkChannel(request);
  return authority ?? fixed ?? checkOutranks(request) ?? row(request, 'removed');
}

/** The row that starts or ends a ban or a timeout. */
export function restrict(
  request: RoleChange,
  role: Exclude<Restriction, 'removed'>,
  until?: number,
): NewGrant | Refusal {
  const { view, actor, subject } = request;
  const refusal = need(view, actor, 'moderate') ?? checkOutranks(request) ?? checkDates({ until });
  if (refusal) return refusal;
  if (actor === subject) return invalid('that is your own key');
  if (role === 'timed-out' && until === undefined) return invalid('a timeout needs an end');
  return row(request, role, { until });
}

/** A plan of these rows and whatever `more` goes with them, or the first refusal among the rows. */
export function planOf<Result>(
  rows: readonly (PlannedGrant | Refusal)[],
  result: Result,
  more?: Change & { keepIn?: Channel },
): Plan<Result> | Refusal {
  const grants = rows as PlannedGrant[];
  return rows.find((each) => each instanceof Refusal) ?? { ...more, grants, notices: noticesOf(grants), result };
}

/** Removals for the keys whose access to the community has expired, and whose channel grants only its mode suspends. */
export function removeLapsed(view: AccessView): NewGrant[] {
  const lapsed = (key: string): boolean =>
    view.standing(key).class === 'visitor' &&
    view.standing(key).holding?.state === 'expired' &&
    view.scopesOf(key).some((scope) => held(view.holdingIn(key, scope)));
  return [...view.subjectsOf()]
    .filter(lapsed)
    .map((subject) => row({ subject, justification: 'had lapsed when the community was opened' }, 'removed'));
}

/** Removals from the channels in which an expired key still has grants, if these rows bring it back as a mere guest. */
export function removeSleeping(view: AccessView, rows: readonly NewGrant[]): NewGrant[] {
  if (view.community.mode !== 'members') return [];
  const guests = rows.filter(({ scope, role, admits }) => (scope === COMMUNITY ? role === 'guest' : admits));
  const given = new Set(rows.map(({ subject, scope }) => `${subject}:${scope}`));
  return [...new Set(guests.map(({ subject }) => subject))]
    .filter((subject) => view.standing(subject).class === 'visitor')
    .flatMap((subject) =>
      view
        .scopesOf(subject)
        .filter((scope) => held(view.holdingIn(subject, scope)) && !given.has(`${subject}:${scope}`))
        .map((scope) => row({ subject, justification: 'had lapsed, and came back as a guest' }, 'removed', { scope })),
    );
}
