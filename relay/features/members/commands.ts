import { hasTag, tagValue } from '../../../schema/event.ts';
import type { NewGrant, Restriction } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { BANNED, NOT_A_MEMBER } from '../../core/access/refusals.ts';
import { grantRole, need, planOf, type RoleChange, restrict, revoke } from '../../core/access/roles.ts';
import { CLIENTS, type Rule } from '../../core/admission/rule.ts';
import { commandIsRecent, kindAllowed, mayWrite, notBarred, proofOfWork } from '../../core/admission/rules.ts';
import {
  type Command,
  type CommandContext,
  type CommandDefinition,
  type Planned,
  reasonOf,
  subjectsOf,
  timeIn,
} from '../../core/commands/command.ts';
import { claimInvite, INVALID_INVITE } from './invites.ts';
import { fileReport, resolveReport } from './reports.ts';

const LONGEST_ICON = 1000;
const NIP43_SECONDS = 300;

const ALREADY_A_MEMBER = 'duplicate: you are already a member of this relay';

/** Some clients ask to join each relay that is added, to learn whether they may use it. That changes nothing. */
function joinWithoutCode({ view, actor }: CommandContext): Planned {
  const { ban, class: participant } = view.standing(actor);
  if (ban) return BANNED;
  if (participant !== 'visitor') return { idle: true, result: ALREADY_A_MEMBER };
  return view.community.mode === 'open' ? { idle: true, result: 'info: this relay is open to all' } : INVALID_INVITE;
}

/** NIP-43. */
const joinCommunity: Command = async (context) => {
  const { tenant, event, actor } = context;
  const code = tagValue(event, 'claim');
  if (!code?.trim()) return joinWithoutCode(context);
  const plan = await claimInvite(tenant, actor, code, reasonOf(event));
  if (plan instanceof Refusal) return plan;
  const welcome = `info: welcome to ${tenant.view.community.hosts[0]}`;
  return { ...plan, result: plan.result === 'joined' ? welcome : ALREADY_A_MEMBER };
};

const leaveCommunity: Command = ({ view, actor }) =>
  view.standing(actor).class === 'visitor'
    ? NOT_A_MEMBER
    : planOf([revoke({ view, actor, subject: actor, justification: 'left' })], '');

/** The workspace commands name people in `p` tags, and are carried out without being stored. */
function forEachSubject(
  { view, event, actor }: CommandContext,
  act: (request: RoleChange) => NewGrant | Refusal | [],
): Planned {
  const subjects = subjectsOf(event);
  if (subjects instanceof Refusal) return subjects;
  const justification = reasonOf(event);
  const rows = subjects.flatMap((subject) => act({ view, actor, subject, justification }));
  return planOf(rows, '');
}

/** Adding someone who is already in changes nothing. Only setting their role does. */
const setMember: Command = (context) => {
  const { view, event, actor } = context;
  return forEachSubject(context, (request) => {
    const already = event.kind === Kind.addMember && view.standing(request.subject).class === 'member';
    return already ? (need(view, actor, 'manage') ?? []) : grantRole(request, tagValue(event, 'role') ?? 'member');
  });
};

const removeMember: Command = (context) =>
  need(context.view, context.actor, 'manage') ?? forEachSubject(context, revoke);

function restrictMember(role: Exclude<Restriction, 'removed'>): Command {
  return (context) => {
    const until = role === 'banned' || role === 'timed-out' ? timeIn(tagValue(context.event, 'expiration')) : undefined;
    return until instanceof Refusal ? until : forEachSubject(context, (request) => restrict(request, role, until));
  };
}

const setIcon: Command = ({ view, event, actor }) => {
  const icon = tagValue(event, 'icon') || undefined;
  if (icon && icon.length > LONGEST_ICON) return invalid(`icon may be ${LONGEST_ICON} characters long`);
  return need(view, actor, 'manage') ?? { settings: { ...view.community.settings, icon }, result: '' };
};

export const requestIsFresh: Rule = {
  sources: CLIENTS,
  kinds: [Kind.joinCommunity, Kind.leaveCommunity],
  check: ({ event, now }) =>
    Math.abs(event.created_at - now) > NIP43_SECONDS
      ? invalid(`created_at must be within ${NIP43_SECONDS} seconds of now`)
      : undefined,
};

export const COMMANDS: readonly CommandDefinition[] = [
  { kinds: [Kind.joinCommunity], plan: joinCommunity, except: [commandIsRecent, notBarred], refusesRepeat: true },
  { kinds: [Kind.leaveCommunity], plan: leaveCommunity, except: [commandIsRecent, notBarred] },
  { kinds: [Kind.addMember, Kind.setRole], plan: setMember, changesAccess: true },
  { kinds: [Kind.removeMember], plan: removeMember, changesAccess: true },
  { kinds: [Kind.setIcon], plan: setIcon, changesAccess: true },
  { kinds: [Kind.ban], plan: restrictMember('banned'), changesAccess: true },
  // NIP-75's zap goal has the same number.
  {
    kinds: [Kind.unban],
    plan: restrictMember('unbanned'),
    changesAccess: true,
    when: (event) => !hasTag(event, 'amount'),
  },
  { kinds: [Kind.timeout], plan: restrictMember('timed-out'), changesAccess: true },
  { kinds: [Kind.endTimeout], plan: restrictMember('timeout-ended'), changesAccess: true },
  {
    kinds: [Kind.report],
    plan: fileReport,
    kept: true,
    also: [mayWrite, kindAllowed, proofOfWork],
    except: [commandIsRecent],
  },
  { kinds: [Kind.resolveReport], plan: resolveReport },
];
