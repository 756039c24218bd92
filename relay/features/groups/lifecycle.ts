import { type Channel, newChannel } from '../../../schema/channel.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import type { ExtraStatements } from '../../../schema/jobs.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { WorkflowStore } from '../../../subsystems/workflow/index.ts';
import { isDirect, roleIn } from '../../core/access/can.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { NEEDS_REASON, ownRank } from '../../core/access/delegation.ts';
import { formerReadersOf } from '../../core/access/former-readers.ts';
import { noticeOf } from '../../core/access/notices.ts';
import { need, row } from '../../core/access/roles.ts';
import { channelIdOf, NEEDS_CHANNEL, nextChannel } from '../../core/admission/placement.ts';
import { type ChannelCommand, type Command, type Planned, reasonOf } from '../../core/commands/command.ts';
import { moveReportsOut } from '../members/index.ts';
import { applyMetadata, editsOnlyTopic, isWholeEdit, keptFlags, raisesSensitivity } from './metadata.ts';
import { type EditContext, placeInTree, removeFromTree } from './subgroups.ts';

const LONGEST_JUSTIFICATION = 1000;

/**
 * Restricting asks for a justification, and opening does not. A restricted label is refused without one. The
 * `private` flag is not, since ordinary clients have nowhere to type one; the answer asks instead.
 */
export function edit(context: EditContext, before: Channel, whole: boolean): Planned {
  const { event, actor } = context;
  const after = applyMetadata(before, event, whole);
  if (after instanceof Refusal) return after;
  const channels = placeInTree(context, after, whole);
  if (channels instanceof Refusal) return channels;
  const justification = reasonOf(event).trim().slice(0, LONGEST_JUSTIFICATION);
  if (justification === '' && raisesSensitivity(before, after)) {
    return invalid('a restricted label needs a justification, in the content or a reason tag');
  }
  const intrudes = before.private && !after.private && ownRank({ ...context, channel: before }) === 0;
  if (intrudes && justification === '') return NEEDS_REASON;
  const entry = { channel: channels[0], by: actor, reason: justification };
  // A notice names a key, and the operator has none.
  const notices =
    intrudes && actor !== OPERATOR ? [noticeOf(entry, 'made this private channel and its history public')] : [];
  const unexplained = justification === '' && after.private && !before.private;
  const kept = keptFlags(before, event, whole);
  const notes = [
    unexplained && 'the channel is private now; give a justification in the content to have it recorded',
    kept.length > 0 && `the channel stays ${kept.join(', ')}; to lift that, send a public tag`,
  ].filter(Boolean);
  const result = notes.length > 0 ? `info: ${notes.join('; ')}` : '';
  return { channels, justification, notices, keepIn: channels[0], result };
}

export const createGroup: Command = (context) => {
  const { view, event, actor } = context;
  const id = channelIdOf(event) ?? NEEDS_CHANNEL;
  if (id instanceof Refusal) return id;
  const channel = need(view, actor, 'create-channel') ?? nextChannel(view, id);
  if (channel instanceof Refusal) return channel;
  const plan = edit(context, channel, true);
  if (plan instanceof Refusal) return plan;
  return { ...plan, grants: [row({ subject: actor, channel, justification: 'created the channel' }, 'owner')] };
};

export const editGroup: ChannelCommand = (context, channel) => {
  const { view, event, actor } = context;
  const asMember = editsOnlyTopic(event) && roleIn(view, actor, channel.number) !== undefined;
  return (
    need(view, actor, asMember ? 'write' : 'manage', channel) ?? edit(context, channel, isWholeEdit(event, channel))
  );
};

/** Its events are erased in the background, and nobody can read them meanwhile. */
export async function planDeletion(access: CommunityAccess, channel: Channel) {
  const { view } = access;
  const reports = await moveReportsOut(access, channel);
  // Its grants stay on record, and would tell staff who is in the parent.
  const huddleOf = isDirect(view, channel) ? channel.huddleOf : undefined;
  const gone = newChannel(channel.number, channel.id, {
    deleted: true,
    huddleOf,
    formerReaders: formerReadersOf(view, channel),
  });
  const along: ExtraStatements = (sql) => [new WorkflowStore(sql, view.community.id).retireIn(channel.number)];
  return { ...reports, channels: [gone, ...removeFromTree(view, channel)], along, keepIn: gone };
}

/** The 9008 itself is kept. */
export const deleteGroup: ChannelCommand = async ({ tenant, view, actor }, channel) =>
  need(view, actor, 'own', channel) ?? { ...(await planDeletion(tenant, channel)), result: '' };
