import { z } from 'zod';
import type { Community } from '../../../schema/community.ts';
import { COMMUNITY, type NewGrant } from '../../../schema/grants.ts';
import { allowList, checkAllowed, issuerUrl, type VerifiedIdentity } from '../../../schema/hosting/allow.ts';
import type { OidcClient } from '../../../schema/hosting/settings.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Mark, StaffIssuer } from '../../../schema/workspace.ts';
import { barrier } from '../../core/access/can.ts';
import type { CommunityAccess, Plan } from '../../core/access/community-access.ts';
import { termOf } from '../../core/access/delegation.ts';
import { historyOf } from '../../core/access/history.ts';
import { BANNED } from '../../core/access/refusals.ts';
import { need, row } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { change, changing, type MethodCall, method, reading } from '../../core/management/method.ts';
import { derivedKeyOf, seal, unseal } from '../../runtime/seal.ts';
import { checkIssuer } from './oidc.ts';

const DAY_SECONDS = 86_400;
const LONGEST_TTL_SECONDS = 90 * DAY_SECONDS;
const PURPOSE = 'staff issuer';
const OFF = new Refusal('unsupported', 'this community has no staff sign-in');
const OVERRULED = new Refusal('restricted', 'an admin has ended your membership, and only an admin can restore it');

export function clientOf(
  { issuer, clientId, sealedSecret }: StaffIssuer,
  community: Community,
  secret: Buffer,
): OidcClient {
  const plain =
    sealedSecret && unseal(derivedKeyOf(secret, community, PURPOSE), Buffer.from(sealedSecret, 'base64'), PURPOSE);
  return { issuer, clientId, secret: plain?.toString() };
}

const stored = ({ store }: CommunityAccess): Promise<StaffIssuer | undefined> =>
  store.workspace.mark('staff-issuer', '');

/** Like an invite, it is only as good as the right of whoever set it to admit people now. */
const isInForce = (view: AccessView, { by }: StaffIssuer): boolean => !need(view, by, 'manage');

/** Staff sign-in goes with the community, if it rests on an owner who is handing that over. */
export async function passIssuerOn(access: CommunityAccess, leaving: readonly string[], to: string): Promise<Mark[]> {
  const issuer = await stored(access);
  if (!issuer || !leaving.includes(issuer.by) || !isInForce(access.view, issuer)) return [];
  return [{ type: 'staff-issuer', key: '', detail: { ...issuer, by: to }, about: { subject: to } }];
}

export async function staffIssuerOf(access: CommunityAccess): Promise<StaffIssuer | Refusal> {
  const issuer = await stored(access);
  if (!issuer) return OFF;
  return isInForce(access.view, issuer)
    ? issuer
    : new Refusal('unsupported', 'an owner has to set up staff sign-in again');
}

/** What an admin decided about a key outranks a sign-in. Leaving, and changing keys, do not. */
async function checkStanding(access: CommunityAccess, subject: string): Promise<Refusal | undefined> {
  const view = await historyOf(access, subject);
  const { ban, holding, role } = view.standing(subject);
  if (ban) return BANNED;
  const { self } = view.community;
  const demoted =
    role?.role === 'guest' && view.rowsOf(subject).some(({ granter, seq }) => granter === self && seq < role.seq);
  const ended = holding?.grant.scope === COMMUNITY && (holding.state === 'removed' || demoted);
  return ended && ![subject, self].includes(holding.grant.granter) ? OVERRULED : undefined;
}

export type Admission =
  | { readonly status: 'admitted' | 'already_member'; readonly until?: string }
  | { readonly status: 'has_other_key'; readonly pubkey: string };

/** The community itself is the granter. A person has one key at a time, so an account cannot let a crowd in. */
export async function admit(
  access: CommunityAccess,
  issuer: string,
  person: VerifiedIdentity,
  subject: string,
  replace: boolean,
): Promise<Plan<Admission> | Refusal> {
  const { view, store } = access;
  const { self } = view.community;
  const terms = await staffIssuerOf(access);
  if (terms instanceof Refusal || terms.issuer !== issuer) return OFF;
  const before = (await store.workspace.mark('staff', person.account))?.pubkey ?? subject;
  const timedOut = before !== subject && view.standing(before).timeout && barrier(view, before, 'write')?.refusal;
  const refusal =
    checkAllowed(person, terms.allow) ??
    (await checkStanding(access, before)) ??
    (await checkStanding(access, subject)) ??
    timedOut;
  if (refusal) return refusal;
  const { role, class: participant } = view.standing(subject);
  if (participant === 'agent') return new Refusal('restricted', 'that key belongs to a program');
  if (before !== subject && !replace) return { idle: true, result: { status: 'has_other_key', pubkey: before } };

  const who = `${person.email ?? `account ${person.account.slice(0, 12)}`} at ${issuer}`;
  const until = Math.min(Date.now() + terms.ttlSeconds * 1000, termOf({ view, actor: terms.by, subject }, 'member'));
  const outlasts =
    participant === 'member' && role?.granter !== self && (role?.role !== 'member' || (role.until ?? until) >= until);
  const grants: NewGrant[] = outlasts
    ? []
    : [row({ subject, justification: `signed in as ${who}` }, 'member', { until })];
  if (before !== subject && view.standing(before).role?.granter === self)
    grants.push(row({ subject: before, justification: `${who} signed in with another key` }, 'removed'));
  const marks: Mark[] = [{ type: 'staff', key: person.account, detail: { pubkey: subject } }];
  if (before !== subject) marks.push({ type: 'former-staff-key', key: before, detail: { account: person.account } });
  return {
    grants,
    marks,
    result: outlasts ? { status: 'already_member' } : { status: 'admitted', until: new Date(until).toISOString() },
  };
}

const issuerSchema = z.strictObject({
  issuer: issuerUrl,
  clientId: z.string().trim().min(1).max(1000),
  clientSecret: z.string().trim().max(4000).optional(),
  allow: allowList,
  ttlSeconds: z.int().min(1).max(LONGEST_TTL_SECONDS).optional(),
});

/** What is left out stays, except a `clientSecret` that would go to another issuer or client. */
async function setIssuer(
  call: MethodCall,
  { clientSecret, ...given }: z.output<typeof issuerSchema>,
): Promise<true | Refusal> {
  const { access, actor, secret, outgoing } = call;
  if (!outgoing) return new Refusal('unsupported', 'call this method over HTTP');
  const refusal = need(access.view, actor, 'own') ?? (await checkIssuer({ client: given, through: outgoing }));
  if (refusal) return refusal;
  return change(call, 'own', async () => {
    const before = await stored(access);
    const kept =
      before?.issuer === given.issuer && before.clientId === given.clientId ? before.sealedSecret : undefined;
    const sealed =
      clientSecret &&
      seal(derivedKeyOf(secret, access.view.community, PURPOSE), Buffer.from(clientSecret), PURPOSE).toString('base64');
    const ttlSeconds = given.ttlSeconds ?? before?.ttlSeconds ?? DAY_SECONDS;
    const detail = { ...given, ttlSeconds, sealedSecret: (sealed ?? kept) || undefined, by: actor };
    return { marks: [{ type: 'staff-issuer', key: '', detail }] };
  });
}

async function showIssuer({ access }: MethodCall) {
  const issuer = await stored(access);
  if (!issuer) return null;
  const { sealedSecret, ...shown } = issuer;
  return { ...shown, hasSecret: sealedSecret !== undefined, inForce: isInForce(access.view, issuer) };
}

export const STAFF_METHODS = {
  /**
   * Names the OpenID Connect issuer for [staff sign-in](hosting.md#staff-sign-in). It works only over HTTP.
   * @params issuer
   * @who Owners
   */
  setstaffissuer: method(z.tuple([issuerSchema]), setIssuer),
  /** Shows the issuer for staff sign-in, without the client's secret. */
  getstaffissuer: reading('manage', showIssuer),
  /** Turns staff sign-in off. */
  removestaffissuer: changing('own', z.tuple([]), () => ({
    marks: [{ type: 'staff-issuer', key: '', detail: null }],
  })),
};
