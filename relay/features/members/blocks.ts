import { tagValues } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { lookUp } from '../../core/query/look-up.ts';

/** Adding someone to a channel sends them a notice. */
export const BLOCKED_BY_SUBJECT = new Refusal('blocked', 'that key has blocked you');

type Blocks = Map<string, { has(key: string): boolean }>;

/** For each of these keys, whom it has blocked: the public part of its kind 10000 list, and those members' own agents. */
export async function readBlocks(access: CommunityAccess, keys: readonly string[]): Promise<Blocks> {
  const lists = await lookUp(access, { authors: new Set(keys), kinds: new Set([Kind.muteList]), limit: keys.length });
  return new Map(
    lists.map((list) => {
      const listed = new Set(tagValues(list, 'p'));
      const has = (key: string): boolean => {
        const { role } = access.view.standing(key);
        return listed.has(key) || (!!role?.withinOwner && listed.has(role.sponsor as string));
      };
      return [list.pubkey, { has }];
    }),
  );
}

export async function isBlockedByAny(
  access: CommunityAccess,
  key: string,
  others: readonly string[],
): Promise<boolean> {
  return [...(await readBlocks(access, others)).values()].some((blocked) => blocked.has(key));
}
