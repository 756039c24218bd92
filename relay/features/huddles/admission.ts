import type { Channel } from '../../../schema/channel.ts';
import { isRecord } from '../../../schema/event.ts';
import { CHANNEL_ROLES } from '../../../schema/grants.ts';
import { readJson } from '../../../schema/json.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type AccessDecision, barrier, can, roleIn } from '../../core/access/can.ts';
import type { CommunityAccess, Plan } from '../../core/access/community-access.ts';
import { ownRank } from '../../core/access/delegation.ts';
import { ARCHIVED } from '../../core/access/refusals.ts';
import { row } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { NO_SUCH_CHANNEL } from '../../core/admission/placement.ts';
import { lookUp } from '../../core/query/look-up.ts';

const RECENT_STARTS = 200;

/** A peer hears as well as talks, and a private channel may take posts from people who cannot read it. */
function canConverse(view: AccessView, key: string, channel: Channel): AccessDecision {
  const writing = can(view, key, 'write', channel);
  return writing.refusal ? writing : can(view, key, 'read', channel);
}

/** Whoever may read and post in a channel may join its huddle. Someone who joined from its parent must still be able to there. */
export function checkSeat(view: AccessView, key: string, scope: number): Refusal | undefined {
  const channel = view.channelAt(scope);
  if (!channel) return NO_SUCH_CHANNEL;
  const { refusal, grant } = canConverse(view, key, channel);
  const parent = grant?.granter === view.community.self ? view.channelAt(channel.huddleOf ?? 0) : undefined;
  return refusal ?? (parent && canConverse(view, key, parent).refusal);
}

/** The link lets people in for good, so it takes a lasting admin of the channel itself, and not of the community. */
function mayLink(view: AccessView, actor: string, channel: Channel): boolean {
  if (can(view, actor, 'manage', channel).refusal) return false;
  for (const then of view.forecast([actor], channel.number))
    if (ownRank({ view: then, actor, channel }) < CHANNEL_ROLES.admin.rank) return false;
  return true;
}

/** A client only claims a parent. What makes it one is a kind 48100 there, by an admin of the huddle's channel. */
async function wasStartedIn(access: CommunityAccess, parent: Channel, channel: Channel): Promise<boolean> {
  const tags = [{ name: 'h', values: new Set([parent.id]) }];
  const starts = await lookUp(access, { kinds: new Set([Kind.huddleStarted]), tags, limit: RECENT_STARTS });
  return starts.some(({ content, pubkey }) => {
    const named = readJson(Buffer.from(content));
    return isRecord(named) && named.ephemeral_channel_id === channel.id && mayLink(access.view, pubkey, channel);
  });
}

/** Plans what it takes for a key to join: linking the channel to its parent, and adding a member of the parent to it. */
export async function planJoin(
  access: CommunityAccess,
  key: string,
  id: string,
  parentId: string | undefined,
): Promise<Plan<Channel> | Refusal> {
  const { view } = access;
  const found = barrier(view, key, 'write')?.refusal ?? view.channel(id) ?? NO_SUCH_CHANNEL;
  if (found instanceof Refusal) return found;
  const claimed =
    found.huddleOf === undefined && parentId !== undefined && parentId !== id ? view.channel(parentId) : undefined;
  const linking = claimed !== undefined && (await wasStartedIn(access, claimed, found));
  const channel = linking ? { ...found, huddleOf: claimed.number } : found;
  const channels = linking ? [channel] : [];
  const refusal = checkSeat(view, key, channel.number);
  if (!refusal) return { channels, idle: !linking, result: channel };
  const parent = view.channelAt(channel.huddleOf ?? 0);
  if (!parent || channel.deleted || canConverse(view, key, parent).refusal) return refusal;
  // A role that is too low, or a removal, is a decision about this key that joining from the parent must not undo.
  if ((await access.grants.latest([key], [channel.number])).length > 0) return refusal;
  if (channel.archived) return ARCHIVED;
  const { until } = roleIn(view, key, parent.number) ?? {};
  const grant = row({ subject: key, channel, justification: 'joined a huddle from its parent' }, 'member', { until });
  return { channels, grants: [grant], result: channel };
}
