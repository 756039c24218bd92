import { hash, randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { Channel } from '../../../schema/channel.ts';
import { nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { COMMUNITY, type Grant, levelIn, OPERATOR, type Role, rankOfRole } from '../../../schema/grants.ts';
import { agentCode } from '../../../schema/invite-code.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Invite, Mark } from '../../../schema/workspace.ts';
import { roleIn } from '../../core/access/can.ts';
import type { CommunityAccess, Plan } from '../../core/access/community-access.ts';
import { checkMayAdmit, delegate } from '../../core/access/delegation.ts';
import { trackOf } from '../../core/access/grant-index.ts';
import type { PlannedGrant } from '../../core/access/notices.ts';
import { isOthersDirect } from '../../core/access/oversight.ts';
import { NOT_AUTHENTICATED } from '../../core/access/refusals.ts';
import {
  checkAgentOwner,
  checkDates,
  checkWithinGrant,
  need,
  planOf,
  type RoleChange,
  row,
} from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { key, kind, NO_CHANNEL, optional, text, time } from '../../core/management/params.ts';
import type { SigningAccess } from '../../core/tenants/tenant.ts';
import { accessNamed, channelAccess, checkAddsOwnAgent, ownAgentRows } from './programs.ts';

export const INVITE_CLASSES = ['member', 'guest', 'agent'] as const;

const YEAR_SECONDS = 366 * 86_400;

export const inviteTerms = optional({
  class: z.enum(INVITE_CLASSES),
  channels: z.array(z.string()).max(1000),
  ttl_secs: z.int().min(1).max(YEAR_SECONDS),
  max_uses: z.int().min(1).nullable(),
  /** When the access that it gives ends. */
  until: time,
  read_only: z.boolean(),
  kinds: z.array(kind).max(1000),
  /** Without it, an agent is confined to `channels`, if there are any. Null leaves it every public channel. */
  access: channelAccess.nullable(),
  owner: key,
  justification: text,
});

type InviteTerms = z.output<typeof inviteTerms>;

export interface Issued {
  readonly code: string;
  readonly id: string;
  readonly invite: Invite;
}

const DEFAULT_TTL_SECONDS = 72 * 3600;

export const INVALID_INVITE = new Refusal('restricted', 'that is an invalid invite code');
export const EXPIRED_INVITE = new Refusal('restricted', 'that invite code is expired');
export const EXHAUSTED_INVITE = new Refusal('restricted', 'that invite code is used up');

/** Only a code's hash is stored. A channel's own codes are chosen by clients, so they are kept apart by channel. */
export function inviteId(code: string, scope = COMMUNITY): string {
  return `${scope}-${hash('sha256', JSON.stringify(code), 'hex').slice(0, 32)}`;
}

export function createInvite(view: AccessView, actor: string, terms: InviteTerms): Plan<Issued> | Refusal {
  const { class: role = 'member', channels: ids = [], ttl_secs = DEFAULT_TTL_SECONDS, max_uses, until, kinds } = terms;
  const notAdmin = need(view, actor, 'manage');
  const withinOwner = notAdmin && role === 'agent' && (terms.owner ?? actor) === actor ? true : undefined;
  const refusal = (withinOwner ? checkAddsOwnAgent(view, actor) : notAdmin) ?? checkDates({ until });
  if (refusal) return refusal;
  if (role !== 'agent' && terms.access) return invalid('only an agent is confined to channels');
  const { access: named = role === 'agent' && ids.length > 0 ? { write: ids } : null } = terms;
  // Also of an agent that is not confined, a member may name only what they can use.
  const joined = role === 'agent' ? accessNamed(view, actor, named ?? { write: ids }) : undefined;
  if (joined instanceof Refusal) return joined;
  const listed = ids.flatMap((id) => view.channel(id) ?? []);
  if (joined && (listed.length < ids.length || listed.some(({ number }) => !levelIn(joined, number))))
    return invalid('an agent can join only the channels that its access names');
  if (listed.length < ids.length) return NO_CHANNEL;
  const channels = joined ? [...joined.write, ...joined.read].flatMap((scope) => view.channelAt(scope) ?? []) : listed;
  if (channels.some((channel) => channel.type === 'dm' || channel.deleted || isOthersDirect(view, actor, channel)))
    return invalid('nobody can be invited to that channel');
  if ((role === 'agent') !== (kinds !== undefined)) return invalid('an invite for an agent, and no other, lists kinds');
  if (role !== 'guest' && terms.read_only) return invalid('only a guest can be invited just to read');
  if (role !== 'agent' && terms.owner) return invalid('only an agent has an owner');
  const owner = role === 'agent' ? (terms.owner ?? actor) : undefined;
  if (owner === OPERATOR) return invalid('name the member who will own the agent');
  const unfit = owner && checkAgentOwner(view, owner);
  if (unfit) return unfit;
  // In hex, since a command would take a leading hyphen for an option.
  const secret = randomBytes(16).toString('hex');
  const code = owner ? agentCode(owner, secret) : secret;
  const invite: Invite = {
    creator: actor,
    epoch: view.epoch + 1,
    role,
    readOnly: terms.read_only,
    kinds,
    access: named ? joined : undefined,
    withinOwner,
    owner: terms.owner,
    justification: terms.justification,
    channels: channels.map(({ number }) => number),
    expires: Date.now() + ttl_secs * 1000,
    until: until ?? null,
    maxUses: max_uses === undefined && withinOwner ? 1 : (max_uses ?? null),
    uses: 0,
  };
  const id = inviteId(code);
  return { marks: [inviteMark(id, invite)], result: { code, id, invite } };
}

/** Whether a key may make a channel's own invites. */
export function checkInviter(view: AccessView, actor: string, channel: Channel): Refusal | undefined {
  return need(view, actor, 'moderate', channel) ?? checkMayAdmit({ view, actor, channel });
}

export function checkUsable({ expires, until, uses, maxUses }: Invite): Refusal | undefined {
  if ([expires, until].some((time) => time !== null && time <= Date.now())) return EXPIRED_INVITE;
  return maxUses !== null && uses >= maxUses ? EXHAUSTED_INVITE : undefined;
}

/**
 * Revocation is absorbing: what was decided about a key after an invite was made outranks the invite. Returns the scopes
 * in which it does. A pod forgets removals, so this asks Postgres.
 */
export async function overruledScopes(
  { grants }: CommunityAccess,
  key: string,
  { epoch, channels }: Invite,
): Promise<Set<number>> {
  const scopes = [COMMUNITY, ...channels];
  const since = (await grants.latest([key], scopes)).filter(
    (grant) => grant.epoch > epoch && trackOf(grant) >= COMMUNITY,
  );
  const removed = since.some(({ scope, role }) => scope === COMMUNITY && role === 'removed');
  return new Set(removed ? scopes : since.map(({ scope }) => scope));
}

/** For a new invite. */
export function inviteMark(id: string, invite: Invite): Mark {
  const { role, channels, expires, until, maxUses } = invite;
  const about = { invite: { role, channels, expires, until, maxUses }, scope: role ? undefined : channels[0] };
  return { type: 'invite', key: id, detail: invite, about };
}

export function countUse(id: string, invite: Invite): Mark {
  const about = {
    outcome: 'used',
    subject: invite.creator,
    scope: invite.role ? undefined : invite.channels[0],
  } as const;
  return { type: 'invite', key: id, detail: { ...invite, uses: invite.uses + 1 }, about };
}

/** A row by an invite is bounded as if the invite's creator gave it now. */
export function invitedRow(
  claim: Omit<RoleChange, 'actor'>,
  id: string,
  { creator, until, justification, role: wide, owner = creator }: Invite,
  role: Role,
  more: Partial<PlannedGrant> = {},
): PlannedGrant | Refusal {
  const reason = justification || (claim.subject === creator ? claim.justification : undefined);
  const request = { ...claim, actor: creator, justification: reason };
  const terms = delegate(request, role, { until, ...more }, wide === 'agent' ? owner : undefined);
  const why = `invite ${id} by ${creator}${reason ? `: ${reason}` : ''}`;
  return terms instanceof Refusal ? terms : row({ ...claim, justification: why }, role, terms);
}

function rowsFor(
  claim: Omit<RoleChange, 'actor'>,
  id: string,
  invite: Invite,
  overruled: ReadonlySet<number>,
): (PlannedGrant | Refusal)[] {
  const { view, subject } = claim;
  const { role, until, kinds, access, creator, owner = creator } = invite;
  const inChannel = (scope: number): Role => {
    if (invite.readOnly || access?.read.includes(scope)) return 'guest';
    return role === 'agent' ? 'bot' : 'member';
  };
  // A new invite also prolongs the same role, as when a guest is asked to stay another week.
  const prolongs = (held: Grant | undefined, given: string | null): boolean =>
    held?.role === given && held.until !== null && held.until < (until ?? Number.POSITIVE_INFINITY);
  const gains = (scope: number, held = roleIn(view, subject, scope)): boolean =>
    !held || prolongs(held, inChannel(scope));
  const rows = invite.channels
    .filter((scope) => gains(scope) && !overruled.has(scope))
    .flatMap((scope) => view.channelAt(scope) ?? [])
    .filter((channel) => !channel.deleted && !isOthersDirect(view, creator, channel))
    .filter((channel) => !checkWithinGrant({ ...claim, channel }))
    .map((channel) => invitedRow({ ...claim, channel }, id, invite, inChannel(channel.number)));
  const current = view.standing(subject).role;
  const rises = rankOfRole(COMMUNITY, current?.role) < rankOfRole(COMMUNITY, role ?? undefined);
  if (!role || current?.role === 'agent' || current?.role === 'app' || !(rises || prolongs(current, role))) return rows;
  if (overruled.has(COMMUNITY)) return rises ? [] : rows;
  return [invitedRow(claim, id, invite, role, role === 'agent' ? { kinds, access, sponsor: owner } : {}), ...rows];
}

export const checkCreator = (view: AccessView, { creator, withinOwner }: Invite): Refusal | undefined =>
  withinOwner ? checkAddsOwnAgent(view, creator) : need(view, creator, 'manage');

async function claimedRows(
  access: CommunityAccess,
  claim: Omit<RoleChange, 'actor'>,
  id: string,
  invite: Invite,
): Promise<(PlannedGrant | Refusal)[]> {
  const overruled = await overruledScopes(access, claim.subject, invite);
  if (!invite.withinOwner) return rowsFor(claim, id, invite, overruled);
  const request = { ...claim, actor: invite.creator, justification: `invite ${id} by ${invite.creator}` };
  return overruled.has(COMMUNITY) ? [] : ownAgentRows(access, request, invite);
}

/** NIP-43. An invite is only as good as its creator's right to make it now. */
export async function claimInvite(
  access: CommunityAccess,
  key: string,
  code: string,
  reason?: string,
): Promise<Plan<'joined' | 'already_member'> | Refusal> {
  const { view, store } = access;
  const standing = view.standing(key);
  if (standing.ban) return need(view, key, 'read') as Refusal;
  const id = inviteId(code);
  const invite = await store.workspace.mark('invite', id);
  const unusable = !invite || checkCreator(view, invite) ? INVALID_INVITE : checkUsable(invite);
  const claim = { view, subject: key, justification: reason };
  const rows = invite ? await claimedRows(access, claim, id, invite) : [];
  if (invite && rows.length > 0) return unusable ?? planOf(rows, 'joined', { marks: [countUse(id, invite)] });
  if (standing.class === 'member' || (standing.role && invite)) return { idle: true, result: 'already_member' };
  return unusable ?? new Refusal('restricted', 'your access ended after that invite was made; ask for a new one');
}

/** NIP-43: a REQ for kind 28935 makes a member's invite on the spot. Resolves to the event's JSON. */
export async function inviteOnRequest(access: SigningAccess, keys: readonly string[]): Promise<string | Refusal> {
  const { view } = access;
  const actor = keys.find((key) => !need(view, key, 'manage')) ?? keys[0];
  if (actor === undefined) return NOT_AUTHENTICATED;
  const issued = await access.act(actor, () => createInvite(view, actor, {}));
  if (issued instanceof Refusal) return issued;
  const tags = [['-'], ['claim', issued.code]];
  return serializeEvent(await access.sign({ kind: Kind.inviteCode, created_at: nowSeconds(), tags, content: '' }));
}
