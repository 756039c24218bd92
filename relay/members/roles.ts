import type { Channel } from '../../schema/channel.ts';
import {
  CHANNEL_ROLES,
  COMMUNITY,
  COMMUNITY_ROLES,
  definitionOf,
  type NewGrant,
  OPERATOR,
  type Restriction,
  type Role,
  rankOfRole,
} from '../../schema/grants.ts';
import { Refusal } from '../../schema/reasons.ts';
import { type Action, can, membersOf, roleIn } from '../access/can.ts';
import { held } from '../access/rows.ts';
import type { AccessView } from '../access/view.ts';

/** Who acts on whom, where, and why. The actor is a key, or the operator. */
export interface Request {
  readonly view: AccessView;
  readonly actor: string;
  readonly subject: string;
  readonly channel?: Channel;
  readonly justification?: string;
}

export type Terms = Pick<NewGrant, 'since' | 'until' | 'sponsor' | 'kinds' | 'interest'>;

const OWNER_RANK = COMMUNITY_ROLES.owner.rank;
const LONGEST_JUSTIFICATION = 1000;

const OUTRANKED = new Refusal('restricted', "insufficient scope: that key's role is not below yours");

export function need(view: AccessView, actor: string, action: Action, channel?: Channel): Refusal | undefined {
  return actor === OPERATOR ? undefined : can(view, actor, action, channel).refusal;
}

const scopeOf = ({ channel }: Request): number => channel?.number ?? COMMUNITY;

/** In a channel, the community's admins count as its owners, and its moderators as its moderators. */
function actorRank(request: Request): number {
  const { view, actor, channel } = request;
  if (!need(view, actor, 'own', channel)) return OWNER_RANK;
  const ranks = [COMMUNITY, scopeOf(request)].map((scope) => rankOfRole(scope, roleIn(view, actor, scope)?.role));
  return Math.max(...ranks);
}

/** The role on record, which a ban does not take away: an admin cannot get at a banned owner. */
function recordedRole({ view, subject, channel }: Request): string | undefined {
  return (channel ? held(view.holdingIn(subject, channel.number)) : view.standing(subject).role)?.role;
}

function checkOutranks(request: Request): Refusal | undefined {
  const rank = actorRank(request);
  const above = rank === OWNER_RANK || rank > rankOfRole(scopeOf(request), recordedRole(request));
  return above || request.actor === request.subject ? undefined : OUTRANKED;
}

function checkKeepsAnOwner(request: Request): Refusal | undefined {
  const { view, actor, subject } = request;
  if (actor === OPERATOR || recordedRole(request) !== 'owner') return undefined;
  const another = membersOf(view, scopeOf(request)).some(
    (grant) => grant.role === 'owner' && grant.subject !== subject,
  );
  return another ? undefined : new Refusal('invalid', 'the last owner cannot go; appoint another first');
}

/** Whoever has authority for a week cannot use it to keep any, under their own key or another. */
function checkWithinTerm({ view, actor, channel }: Request, { until }: Terms): Refusal | undefined {
  const end = actor === OPERATOR ? undefined : can(view, actor, 'moderate', channel).grant?.until;
  if (!end || (until ?? Number.POSITIVE_INFINITY) <= end) return undefined;
  return new Refusal(
    'restricted',
    `insufficient scope: your own role ends at ${new Date(end).toISOString()}, and so must this`,
  );
}

function checkChannel({ channel }: Request): Refusal | undefined {
  if (channel?.deleted) return new Refusal('invalid', 'the channel was deleted');
  return channel?.type === 'dm' ? new Refusal('invalid', 'the people in a direct channel are fixed') : undefined;
}

export function checkDates({ since, until }: Terms): Refusal | undefined {
  const ends = until ?? Number.POSITIVE_INFINITY;
  return ends > Math.max(Date.now(), since ?? 0)
    ? undefined
    : new Refusal('invalid', 'the end must be after the start, and after now');
}

function checkAgent(
  { view, subject, channel }: Request,
  role: string,
  { sponsor, kinds, interest }: Terms,
): Refusal | undefined {
  if (role === 'app') return interest ? undefined : new Refusal('invalid', 'an app is installed, with an interest');
  if (channel || role !== 'agent')
    return sponsor || kinds ? new Refusal('invalid', 'only an agent has an owner and kinds') : undefined;
  if (!sponsor || !kinds) return new Refusal('invalid', 'an agent needs an owner and a list of kinds');
  const member = sponsor !== subject && view.standing(sponsor).class === 'member';
  return member ? undefined : new Refusal('invalid', "an agent's owner must be a member");
}

export function row(request: Omit<Request, 'view' | 'actor'>, role: Role, more: Partial<NewGrant> = {}): NewGrant {
  const justification = (request.justification ?? '').slice(0, LONGEST_JUSTIFICATION);
  return { subject: request.subject, scope: request.channel?.number ?? COMMUNITY, role, justification, ...more };
}

/** The row that gives a role, if the actor may give it. */
export function grantRole(request: Request, role: string, terms: Terms = {}): NewGrant | Refusal {
  const { view, actor, subject, channel } = request;
  const definition = definitionOf(scopeOf(request), role);
  if (!definition) {
    return new Refusal(
      'invalid',
      `the role must be one of ${Object.keys(channel ? CHANNEL_ROLES : COMMUNITY_ROLES).join(', ')}`,
    );
  }
  const elevated = !channel || definition.capabilities.includes('moderate');
  const staysOwner = role === 'owner' && !terms.until;
  const refusal =
    need(view, actor, elevated ? 'manage' : 'moderate', channel) ??
    checkChannel(request) ??
    checkOutranks(request) ??
    (definition.rank > actorRank(request)
      ? new Refusal('restricted', 'insufficient scope: that role is above yours')
      : undefined) ??
    (staysOwner ? undefined : checkKeepsAnOwner(request)) ??
    checkDates(terms) ??
    (definition.capabilities.includes('moderate') || actor === subject ? checkWithinTerm(request, terms) : undefined) ??
    checkAgent(request, role, terms);
  if (refusal) return refusal;
  const standing = view.standing(subject);
  if (!channel || view.community.mode !== 'members' || standing.role) return row(request, role as Role, terms);
  // Anyone can make a channel, so only those who admit people to the community can bring an outsider in through one.
  const admits = !need(view, actor, 'manage');
  if (admits || standing.class === 'guest') return row(request, role as Role, { ...terms, admits });
  return new Refusal('restricted', 'that key is not a relay member; an admin of the community has to admit it');
}

/** The row that takes a key out of a channel, or out of the community and all its channels. Anyone may leave. */
export function revoke(request: Request): NewGrant | Refusal {
  const { view, actor, subject, channel } = request;
  const authority = actor === subject ? undefined : need(view, actor, channel ? 'moderate' : 'manage', channel);
  const fixed = actor === OPERATOR ? undefined : checkChannel(request);
  return authority ?? fixed ?? checkOutranks(request) ?? checkKeepsAnOwner(request) ?? row(request, 'removed');
}

/** The row that starts or ends a ban or a timeout. */
export function restrict(request: Request, role: Exclude<Restriction, 'removed'>, until?: number): NewGrant | Refusal {
  const { view, actor, subject } = request;
  const refusal = need(view, actor, 'moderate') ?? checkOutranks(request) ?? checkDates({ until });
  if (refusal) return refusal;
  if (actor === subject) return new Refusal('invalid', 'that is your own key');
  if (role === 'timed-out' && until === undefined) return new Refusal('invalid', 'a timeout needs an end');
  return row(request, role, { until });
}

/** A plan of these rows, or the first refusal among them. */
export function planOf<Result>(
  rows: readonly (NewGrant | Refusal)[],
  result: Result,
): { grants: NewGrant[]; result: Result } | Refusal {
  return rows.find((each) => each instanceof Refusal) ?? { grants: rows as NewGrant[], result };
}

/** Removals for the keys whose place in the community has ended, and whose channel rows only its mode keeps asleep. */
export function removeLapsed(view: AccessView): NewGrant[] {
  const lapsed = (key: string): boolean =>
    view.standing(key).class === 'visitor' &&
    view.standing(key).holding?.state === 'expired' &&
    view.scopesOf(key).some((scope) => held(view.holdingIn(key, scope)));
  return [...view.subjectsOf()]
    .filter(lapsed)
    .map((subject) => row({ subject, justification: 'had lapsed when the community was opened' }, 'removed'));
}

/** Removals from the channels in which a lapsed key's rows sleep, if these rows bring it back as no more than a guest. */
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
