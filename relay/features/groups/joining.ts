import type { Channel } from '../../../schema/channel.ts';
import { tagValue } from '../../../schema/event.ts';
import { expiryOf } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Invite, Mark } from '../../../schema/workspace.ts';
import { barrier, beyondGrant, roleIn } from '../../core/access/can.ts';
import type { PlannedGrant } from '../../core/access/notices.ts';
import { ARCHIVED, NOT_IN_CHANNEL } from '../../core/access/refusals.ts';
import { checkDates, need, planOf, revoke, row } from '../../core/access/roles.ts';
import {
  type ChannelCommand,
  type CommandContext,
  type Planned,
  reasonOf,
  timeIn,
} from '../../core/commands/command.ts';
import { lookUpIds } from '../../core/query/look-up.ts';
import {
  checkInviter,
  checkUsable,
  countUse,
  INVALID_INVITE,
  invitedRow,
  inviteId,
  inviteMark,
  overruledScopes,
} from '../members/index.ts';

/** Some clients compare the whole text. */
const ALREADY_IN = new Refusal('duplicate', 'already a member');
const NEEDS_CODE = new Refusal('restricted', 'channel is private; joining needs an invite code');
const PENDING = new Refusal('restricted', 'your request is pending; a moderator of the group has to approve it');

export function joinRequestKey({ number }: Channel, pubkey: string): string {
  return `${number}-${pubkey}`;
}

/** Takes a key's request to join off the list of those that wait. */
export function settledRequest(channel: Channel, subject: string, outcome?: 'approved' | 'denied'): Mark {
  const about = { subject, scope: channel.number, outcome };
  return { type: 'join-request', key: joinRequestKey(channel, subject), detail: null, about };
}

/** Besides its `code`, a 9009 may have `expiration`, `max_uses`, and `until` for the access that it gives. */
export const createGroupInvite: ChannelCommand = ({ view, event, actor }, channel) => {
  const [code, maxUses] = [tagValue(event, 'code'), tagValue(event, 'max_uses')];
  const until = timeIn(tagValue(event, 'until'));
  const refusal = checkInviter(view, actor, channel) ?? (until instanceof Refusal ? until : checkDates({ until }));
  if (refusal) return refusal;
  if (!code) return invalid('it needs a code tag');
  if (maxUses !== undefined && !/^[1-9]\d{0,8}$/.test(maxUses)) return invalid('max_uses must be a positive number');
  const expiry = expiryOf(event);
  const invite: Invite = {
    creator: actor,
    epoch: view.epoch + 1,
    role: null,
    channels: [channel.number],
    expires: expiry === undefined ? null : Math.min(expiry * 1000, 8e15),
    until: (until as number | undefined) ?? null,
    maxUses: maxUses === undefined ? null : Number(maxUses),
    uses: 0,
    event: event.id,
  };
  return {
    marks: [inviteMark(inviteId(code, channel.number), invite)],
    keepIn: channel,
    result: '',
  };
};

function admit({ actor }: CommandContext, channel: Channel, grant: PlannedGrant | Refusal, ...marks: Mark[]): Planned {
  return planOf([grant], '', { marks: [settledRequest(channel, actor), ...marks], keepIn: channel });
}

/** A code from an admin of the community also lets an outsider in, as a guest. */
async function joinWithCode(context: CommandContext, channel: Channel, code: string): Promise<Planned> {
  const { tenant, view, event, actor } = context;
  const id = inviteId(code, channel.number);
  const invite = await tenant.store.workspace.mark('invite', id);
  if (!invite || checkInviter(view, invite.creator, channel)) return INVALID_INVITE;
  const refusal = checkUsable(invite);
  if (refusal) return refusal;
  const [made] = await lookUpIds(tenant, [invite.event ?? '']);
  if (!made) return INVALID_INVITE;
  if ((await overruledScopes(tenant, actor, invite)).has(channel.number)) {
    return new Refusal('restricted', 'your access ended after that invite was made; ask for a new one');
  }
  const { role, ban, timeout } = view.standing(actor);
  const admits = view.community.mode === 'members' && !role && !need(view, invite.creator, 'manage');
  const barred = admits && !ban && !timeout ? undefined : barrier(view, actor, 'write')?.refusal;
  // Only moderators read a 9009, so its text is passed on only where it is its author's reason for coming in.
  const claim = { view, subject: actor, channel, justification: reasonOf(event) || reasonOf(made.parse()) };
  return barred ?? admit(context, channel, invitedRow(claim, id, invite, 'member', { admits }), countUse(id, invite));
}

/** Without a code, an open channel admits at once, and a private or closed one keeps the request for its moderators. */
export const joinGroup: ChannelCommand = (context, channel) => {
  const { view, event, actor } = context;
  // Its id is recorded, so that it cannot be played again after a removal.
  if (roleIn(view, actor, channel.number)) return { quiet: true, result: ALREADY_IN };
  const beyond = beyondGrant(view, actor, 'read', channel)?.refusal;
  if (beyond) return beyond;
  const code = tagValue(event, 'code');
  if (code) return joinWithCode(context, channel, code);
  const barred = barrier(view, actor, 'write')?.refusal ?? (need(view, actor, 'find', channel) && NEEDS_CODE);
  if (barred) return barred;
  if (channel.archived) return ARCHIVED;
  if (!channel.private && !channel.closed && !need(view, actor, 'write'))
    return admit(context, channel, row({ subject: actor, channel, justification: 'joined an open channel' }, 'member'));
  const detail = { channel: channel.number, pubkey: actor, event: event.id };
  const mark: Mark = {
    type: 'join-request',
    key: joinRequestKey(channel, actor),
    detail,
    about: { scope: channel.number },
  };
  return { marks: [mark], keepIn: channel, quiet: true, result: PENDING };
};

export const leaveGroup: ChannelCommand = ({ view, event, actor }, channel) => {
  if (view.holdingIn(actor, channel.number)?.state !== 'held') return NOT_IN_CHANNEL;
  // Someone who is silenced may leave, but not with a parting message.
  const keepIn = event.content && barrier(view, actor, 'write') ? undefined : channel;
  return planOf([revoke({ view, actor, subject: actor, channel, justification: 'left' })], '', { keepIn });
};
