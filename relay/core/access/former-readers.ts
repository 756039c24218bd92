// Views forget a deleted channel's grants, so its last version says who may still be shown the 9008 that ended it.
import { hash } from 'node:crypto';
import type { Channel, FormerReaders } from '../../../schema/channel.ts';
import { splitSalt } from '../../../schema/community.ts';
import { Kind } from '../../../schema/kinds.ts';
import { can } from './can.ts';
import type { AccessView } from './view.ts';

/** The 9008 of a deleted channel is stored as a private event, outside the channel, so that it is not erased with it. */
export const isChannelDeletion = (kind: number, audience: number): boolean => kind === Kind.deleteGroup && audience < 0;

function digestOf(view: AccessView, { number }: Channel, key: string): string {
  const [secret] = splitSalt(view.community.salt);
  return hash('sha256', `${secret}:reader:${number}:${key}`, 'base64url').slice(0, 12);
}

/** Those who can both find and read a channel that is about to be deleted. */
export function formerReadersOf(view: AccessView, channel: Channel): FormerReaders {
  const community = !channel.private && !channel.hidden;
  const digests = [...view.subjectsOf(channel.number)]
    .filter((key) => !community || can(view, key, 'read').refusal)
    .filter((key) => !can(view, key, 'read', channel).refusal && !can(view, key, 'find', channel).refusal)
    .map((key) => digestOf(view, channel, key));
  return { community, digests: digests.sort() };
}

/** Whether a key, or with none an anonymous client, was among them. The caller leaves out keys that are barred. */
export function wasReader(view: AccessView, key: string | undefined, channel: Channel): boolean {
  const { community = false, digests = [] } = channel.formerReaders ?? {};
  if (community && !can(view, key, 'read').refusal) return true;
  return key !== undefined && digests.includes(digestOf(view, channel, key));
}
