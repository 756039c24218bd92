import { z } from 'zod';
import { scopeOf } from '../../../schema/audience.ts';
import type { CommunitySettings } from '../../../schema/community.ts';
import { COMMUNITY, type NewGrant } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Change } from '../../../schema/workspace.ts';
import { checkErasable } from '../../features/groups/erasable.ts';
import { openReports, settleReports } from '../../features/members/reports.ts';
import { type Action, membersOf } from '../access/can.ts';
import { grantRole, need, planOf, type RoleChange, restrict, revoke } from '../access/roles.ts';
import type { AccessView } from '../access/view.ts';
import { lookUpIds } from '../query/look-up.ts';
import { address, eventId, key, kind, type Method, type MethodCall, method, text, time } from './params.ts';

const reason = text.optional();
/** Each pod keeps these lists in memory. */
const MOST_MARKS = 100_000;

export function change(
  { access, actor, act }: MethodCall,
  needs: Action,
  plan: () => Change | Refusal | Promise<Change | Refusal>,
): Promise<unknown> {
  return act(async () => {
    const planned = need(access.view, actor, needs) ?? (await plan());
    return planned instanceof Refusal ? planned : { ...planned, result: true };
  });
}

/** A decision about a key also settles the reports about it. */
function aboutKey(
  call: MethodCall,
  subject: string,
  justification: string | undefined,
  decide: (request: RoleChange) => NewGrant | Refusal | [],
): Promise<unknown> {
  const { access, actor } = call;
  return change(call, 'moderate', async () => {
    const plan = planOf([decide({ view: access.view, actor, subject, justification })].flat(), true);
    return plan instanceof Refusal ? plan : { ...plan, marks: await settleReports(access, actor, subject) };
  });
}

const onKey = (decide: (request: RoleChange) => NewGrant | Refusal | []): Method =>
  method(z.tuple([key, reason]), (call, subject, why) => aboutKey(call, subject, why, decide));

const listing = (needs: Action, list: (view: AccessView, call: MethodCall) => unknown): Method =>
  method(z.tuple([]), (call) => need(call.access.view, call.actor, needs) ?? list(call.access.view, call));

function setting<Value>(
  value: z.ZodType<Value>,
  apply: (value: Value, settings: CommunitySettings) => CommunitySettings,
): Method {
  return method(z.tuple([value]), (call, given) =>
    change(call, 'manage', () => {
      const { settings } = call.access.view.community;
      return { settings: { ...settings, ...apply(given, settings) } };
    }),
  );
}

function mark(
  view: AccessView,
  type: keyof AccessView['marks'],
  name: string,
  why: string | undefined | null,
): Change | Refusal {
  if (why !== null && view.marks[type].size >= MOST_MARKS)
    return new Refusal('blocked', `that list holds ${MOST_MARKS} entries at most`);
  return { marks: [{ type, key: name, detail: why === null ? null : { reason: why ?? '' } }] };
}

async function checkBannable({ access, actor }: MethodCall, id: string): Promise<Refusal | undefined> {
  const [event] = await lookUpIds(access, [id]);
  if (!event) return undefined;
  const { audience } = event.entry;
  return checkErasable(access, actor, { event, audience, channel: access.view.channelAt(scopeOf(audience)) });
}

function decideEvent(ban: boolean): Method {
  return method(z.tuple([eventId, reason]), (call, id, why) =>
    change(call, 'moderate', async () => {
      const refusal = ban ? await checkBannable(call, id) : undefined;
      const marked = refusal ?? mark(call.access.view, 'banned-event', id, ban ? why : null);
      if (marked instanceof Refusal) return marked;
      const erase = ban ? [id] : [];
      return { marks: [...(marked.marks ?? []), ...(await settleReports(call.access, call.actor, id))], erase };
    }),
  );
}

const without = (kinds: number[] | undefined, unwanted: number): number[] =>
  kinds?.filter((each) => each !== unwanted) ?? [];

/** The methods that NIP-86 names, and timeouts. */
export const STANDARD_METHODS: Record<string, Method> = {
  banpubkey: onKey((request) => restrict(request, 'banned')),
  unbanpubkey: onKey((request) => restrict(request, 'unbanned')),
  timeoutpubkey: method(z.tuple([key, time, reason]), (call, subject, until, why) =>
    aboutKey(call, subject, why, (request) => restrict(request, 'timed-out', until)),
  ),
  untimeoutpubkey: onKey((request) => restrict(request, 'timeout-ended')),
  allowpubkey: onKey((request) =>
    request.view.standing(request.subject).class === 'member' ? [] : grantRole(request, 'member'),
  ),
  unallowpubkey: onKey(revoke),
  assignrole: method(z.tuple([key, z.string()]), (call, subject, role) =>
    aboutKey(call, subject, undefined, (request) => grantRole(request, role)),
  ),
  unassignrole: method(z.tuple([key, z.string()]), (call, subject, role) =>
    aboutKey(call, subject, undefined, (request) => {
      const standing = request.view.standing(subject);
      if (standing.role?.role !== role) return new Refusal('invalid', 'that key does not have that role');
      return standing.class === 'member' && role !== 'member'
        ? grantRole(request, 'member', { until: standing.role.until })
        : revoke(request);
    }),
  ),
  listbannedpubkeys: listing('moderate', (view) =>
    [...view.subjectsOf(COMMUNITY)].flatMap((pubkey) => {
      const { ban } = view.standing(pubkey);
      return ban ? { pubkey, reason: ban.justification } : [];
    }),
  ),
  listallowedpubkeys: listing('moderate', (view) =>
    membersOf(view, COMMUNITY).map(({ subject, justification }) => ({ pubkey: subject, reason: justification })),
  ),

  banevent: decideEvent(true),
  allowevent: decideEvent(false),
  listbannedevents: listing('moderate', (view) =>
    [...view.marks['banned-event']].map(([id, why]) => ({ id, reason: why })),
  ),
  listeventsneedingmoderation: listing('moderate', (_view, call) => openReports(call)),

  changerelayname: setting(text, (name) => ({ name: name || undefined })),
  changerelaydescription: setting(z.string().max(10_000), (description) => ({ description: description || undefined })),
  changerelayicon: setting(text, (icon) => ({ icon: icon || undefined })),
  allowkind: setting(kind, (allowed, { allowedKinds, disallowedKinds }) =>
    // Taking back a refusal must not turn into a list that refuses everything else.
    disallowedKinds?.includes(allowed) && !allowedKinds?.length
      ? { disallowedKinds: without(disallowedKinds, allowed) }
      : {
          allowedKinds: [...without(allowedKinds, allowed), allowed],
          disallowedKinds: without(disallowedKinds, allowed),
        },
  ),
  disallowkind: setting(kind, (refused, { allowedKinds, disallowedKinds }) => ({
    allowedKinds: without(allowedKinds, refused),
    disallowedKinds: [...without(disallowedKinds, refused), refused],
  })),
  listallowedkinds: listing('moderate', (view) => view.community.settings.allowedKinds ?? []),

  blockip: method(z.tuple([address, reason]), (call, ip, why) =>
    change(call, 'manage', () => mark(call.access.view, 'blocked-address', ip, why)),
  ),
  unblockip: method(z.tuple([address, reason]), (call, ip) =>
    change(call, 'manage', () => mark(call.access.view, 'blocked-address', ip, null)),
  ),
  listblockedips: listing('manage', (view) =>
    [...view.marks['blocked-address']].map(([ip, why]) => ({ ip, reason: why })),
  ),
};
