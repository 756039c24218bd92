import { z } from 'zod';
import { COMMUNITY, type NewGrant } from '../../../schema/grants.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { membersOf } from '../../core/access/can.ts';
import { grantRole, need, planOf, type RoleChange, restrict, revoke } from '../../core/access/roles.ts';
import { change, type MethodCall, method, reading } from '../../core/management/method.ts';
import { key, text, time } from '../../core/management/params.ts';
import { openReports, settleReports } from './reports.ts';

type Decide = (request: RoleChange) => NewGrant | Refusal | (NewGrant | Refusal)[];

/** A decision about a key also settles the reports about it. */
function aboutKey(
  call: MethodCall,
  subject: string,
  justification: string | undefined,
  decide: Decide,
): Promise<true | Refusal> {
  const { access, actor } = call;
  return change(call, 'moderate', async () => {
    const plan = planOf([decide({ view: access.view, actor, subject, justification })].flat(), true);
    return plan instanceof Refusal ? plan : { ...plan, marks: await settleReports(access, actor, subject) };
  });
}

const onKey = (decide: Decide) =>
  method(z.tuple([key, text.optional()]), (call, subject, why) => aboutKey(call, subject, why, decide));

/** Clients also lift a ban with it. That promotes no guest, and a moderator's admits nobody. */
const allow: Decide = (request) => {
  const { view, actor, subject } = request;
  const { ban, class: participant } = view.standing(subject);
  if (!ban) return participant === 'member' ? [] : grantRole(request, 'member');
  if (ban.subject !== subject) return invalid("that agent shares its owner's ban, so lift that one");
  const admits = participant === 'visitor' && !need(view, actor, 'manage');
  return [restrict(request, 'unbanned'), ...(admits ? [grantRole(request, 'member')] : [])];
};

/** NIP-86's methods about keys, and timeouts. */
export const KEY_METHODS = {
  /**
   * Bans a key from reading and writing.
   * @params key reason
   * @who Moderators
   */
  banpubkey: onKey((request) => restrict(request, 'banned')),
  /**
   * Lifts a key's ban, so that its grants apply again.
   * @params key reason
   * @who Moderators
   */
  unbanpubkey: onKey((request) => restrict(request, 'unbanned')),
  /**
   * Stops a key from writing until a given time.
   * @params key until reason
   * @who Moderators
   */
  timeoutpubkey: method(z.tuple([key, time, text.optional()]), (call, subject, until, why) =>
    aboutKey(call, subject, why, (request) => restrict(request, 'timed-out', until)),
  ),
  /**
   * Ends a key's timeout.
   * @params key reason
   * @who Moderators
   */
  untimeoutpubkey: onKey((request) => restrict(request, 'timeout-ended')),
  /**
   * Makes a key a member, and lifts its ban if it has one.
   * @params key reason
   * @who Admins. Moderators can only lift a ban.
   */
  allowpubkey: onKey(allow),
  /**
   * Removes a key from the community.
   * @params key reason
   * @who Admins
   */
  unallowpubkey: onKey(revoke),
  /**
   * Gives a key one of the fixed [roles](access.md#roles).
   * @params key role
   * @who Admins
   */
  assignrole: method(z.tuple([key, z.string()]), (call, subject, role) =>
    aboutKey(call, subject, undefined, (request) => grantRole(request, role)),
  ),
  /**
   * Takes a role away, which leaves staff as members and removes anyone else.
   * @params key role
   * @who Admins
   */
  unassignrole: method(z.tuple([key, z.string()]), (call, subject, role) =>
    aboutKey(call, subject, undefined, (request) => {
      const standing = request.view.standing(subject);
      if (standing.role?.role !== role) return invalid('that key does not have that role');
      return standing.class === 'member' && role !== 'member'
        ? grantRole(request, 'member', { until: standing.role.until })
        : revoke(request);
    }),
  ),
  /** Lists the banned keys. */
  listbannedpubkeys: reading('moderate', ({ access: { view } }) =>
    [...view.subjectsOf(COMMUNITY)].flatMap((pubkey) => {
      const { ban } = view.standing(pubkey);
      return ban ? { pubkey, reason: ban.justification } : [];
    }),
  ),
  /** Lists the community's members. */
  listallowedpubkeys: reading('moderate', ({ access: { view } }) =>
    membersOf(view, COMMUNITY).map(({ subject, justification }) => ({ pubkey: subject, reason: justification })),
  ),

  /** Lists the open [reports](moderation.md#reports). */
  listeventsneedingmoderation: reading('moderate', openReports),
};
