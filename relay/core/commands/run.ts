import { type NostrEvent, nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { isGroupCommand, Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { hideDirect, openDirect, widenDirect } from '../../features/groups/direct.ts';
import { createGroupInvite, joinGroup, leaveGroup } from '../../features/groups/joining.ts';
import { createGroup, deleteGroup, editGroup } from '../../features/groups/lifecycle.ts';
import { deleteEvents, putUser, removeUser, setPins } from '../../features/groups/moderation.ts';
import {
  joinCommunity,
  leaveCommunity,
  removeMember,
  restrictMember,
  setIcon,
  setMember,
} from '../../features/members/commands.ts';
import { fileReport, resolveReport } from '../../features/members/reports.ts';
import { registerLease } from '../../features/push/register.ts';
import { decideApproval, defineWorkflow, runWorkflow } from '../../features/workflows/commands.ts';
import { asAccepted } from '../access/accepted-event.ts';
import { barrier } from '../access/can.ts';
import { everGranted } from '../access/history.ts';
import { workflowOwner } from '../access/writer.ts';
import type { Answer } from '../admission/answer.ts';
import { channelIdOf, checkRecent, NEEDS_CHANNEL, NO_SUCH_CHANNEL } from '../admission/placement.ts';
import { checkPrevious, References } from '../admission/references.ts';
import type { Tenant } from '../tenants/tenant.ts';
import type { ChannelCommand, Command, CommandContext, Planned } from './command.ts';

function inChannel(command: ChannelCommand): Command {
  return (context) => {
    const id = channelIdOf(context.event) ?? NEEDS_CHANNEL;
    if (id instanceof Refusal) return id;
    const channel = context.view.channel(id);
    return channel && !channel.deleted ? command(context, channel) : NO_SUCH_CHANNEL;
  };
}

const COMMANDS: Record<number, Command | undefined> = {
  [Kind.pushLease]: registerLease,
  [Kind.createGroup]: createGroup,
  [Kind.editGroup]: inChannel(editGroup),
  [Kind.deleteGroup]: inChannel(deleteGroup),
  [Kind.putUser]: inChannel(putUser),
  [Kind.removeUser]: inChannel(removeUser),
  [Kind.deleteEvent]: inChannel(deleteEvents),
  [Kind.setPins]: inChannel(setPins),
  [Kind.createInvite]: inChannel(createGroupInvite),
  [Kind.joinGroup]: inChannel(joinGroup),
  [Kind.leaveGroup]: inChannel(leaveGroup),
  [Kind.openDirect]: openDirect,
  [Kind.widenDirect]: inChannel(widenDirect),
  [Kind.hideDirect]: inChannel(hideDirect),
  [Kind.joinCommunity]: joinCommunity,
  [Kind.leaveCommunity]: leaveCommunity,
  [Kind.addMember]: setMember,
  [Kind.setRole]: setMember,
  [Kind.removeMember]: removeMember,
  [Kind.ban]: restrictMember('banned'),
  [Kind.unban]: restrictMember('unbanned'),
  [Kind.timeout]: restrictMember('timed-out'),
  [Kind.endTimeout]: restrictMember('timeout-ended'),
  [Kind.report]: fileReport,
  [Kind.workflow]: inChannel(defineWorkflow),
  [Kind.runWorkflow]: runWorkflow,
  [Kind.grantApproval]: decideApproval,
  [Kind.denyApproval]: decideApproval,
  [Kind.resolveReport]: resolveReport,
  [Kind.setIcon]: setIcon,
};

/** These are for keys that have no place here yet, or want none. */
const UNBARRED = new Set<number>([Kind.joinCommunity, Kind.leaveCommunity, Kind.joinGroup, Kind.leaveGroup]);
const NIP43_SECONDS = 300;
const REFUSED_BEFORE = new Refusal('blocked', 'this command was refused before; sign a new one');

function checkTime({ event, view, actor }: CommandContext): Refusal | undefined {
  if (event.kind === Kind.report || actor !== event.pubkey) return undefined;
  if (event.kind !== Kind.joinCommunity && event.kind !== Kind.leaveCommunity) return checkRecent(event, view);
  const recent = Math.abs(event.created_at - nowSeconds()) <= NIP43_SECONDS;
  return recent ? undefined : new Refusal('invalid', `created_at must be within ${NIP43_SECONDS} seconds of now`);
}

/** The same event again changes nothing, whatever has happened since. NIP-29 wants a false for a join that adds nobody. */
function replayed({ kind }: NostrEvent): Planned {
  if (kind === Kind.joinGroup || kind === Kind.joinCommunity) return new Refusal('duplicate', 'already processed');
  return { idle: true, result: 'duplicate: already processed' };
}

async function plan(context: CommandContext): Promise<Planned> {
  const { tenant, view, event, actor } = context;
  const command = COMMANDS[event.kind];
  if (!command) return new Refusal('unsupported', `kind ${event.kind} is no NIP-29 action`);
  const refusal = checkTime(context) ?? (UNBARRED.has(event.kind) ? undefined : barrier(view, actor, 'write')?.refusal);
  if (refusal) return refusal;
  const planned = await command(context);
  if (planned instanceof Refusal || planned.keepIn === undefined) return planned;
  const cites = isGroupCommand(event.kind) && event.tags.some(([name]) => name === 'previous');
  const unknown = cites ? checkPrevious(event, await References.read(tenant, [event])) : undefined;
  const kept = asAccepted(event, serializeEvent(event), view, planned.keepIn ?? undefined);
  return unknown ?? { ...planned, drafts: [kept, ...(planned.drafts ?? [])] };
}

/**
 * Whoever holds a refused change of access could send it again once it would pass, so that is recorded too. A
 * `members` community takes a command only from its author, and a stranger there must not make the relay write.
 */
async function planOnce(context: CommandContext): Promise<Planned> {
  const { tenant, view, event } = context;
  const earlier = await tenant.store.workspace.earlier(event.id);
  if (earlier) return earlier.refused ? REFUSED_BEFORE : replayed(event);
  const planned = await plan(context);
  const ofAccess = event.kind >= Kind.putUser && event.kind <= Kind.endTimeout;
  const mayRecord = async (): Promise<boolean> =>
    view.community.mode !== 'members' || (await everGranted(tenant, [event.pubkey])).has(event.pubkey);
  const recorded = planned instanceof Refusal && ofAccess && (await mayRecord());
  return recorded ? { quiet: true, refused: true, result: planned } : planned;
}

/** Carries out a verified command, once. By its answer, the short lists that it changed are signed and stored. */
export function runCommand(tenant: Tenant, event: NostrEvent): Promise<Answer> {
  const { view } = tenant;
  const actor = (event.kind === Kind.editGroup && workflowOwner(event, view)) || event.pubkey;
  const context = { tenant, view, event, actor };
  return tenant.act(actor, () => planOnce(context), event.id);
}
