import { tagValues } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { lookUp } from '../../core/query/look-up.ts';

/** Adding someone to a channel sends them a notice. */
export const BLOCKED_BY_SUBJECT = new Refusal('blocked', 'that key has blocked you');

/** For each of these keys, whom it has blocked: the public part of its kind 10000 list. */
export async function readBlocks(access: CommunityAccess, keys: readonly string[]): Promise<Map<string, Set<string>>> {
  const lists = await lookUp(access, { authors: new Set(keys), kinds: new Set([Kind.muteList]), limit: keys.length });
  return new Map(lists.map((list) => [list.pubkey, new Set(tagValues(list, 'p'))]));
}

export async function isBlockedByAny(
  access: CommunityAccess,
  key: string,
  others: readonly string[],
): Promise<boolean> {
  return [...(await readBlocks(access, others)).values()].some((blocked) => blocked.has(key));
}
