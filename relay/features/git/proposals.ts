import { tagValue, tagValues } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { lookUpIds } from '../../core/query/look-up.ts';
import type { Repository } from './repository.ts';

/** GRASP-01 keeps the commits of a pull request under the id of its event, which may come after them. */
export const PROPOSALS = 'refs/nostr/';
export const PROPOSAL_WAIT_MS = 20 * 60_000;

export const isProposal = (ref: string): boolean => ref.startsWith(PROPOSALS);

/** For each of these refs whose pull request is here and is for this repository, the commit that it names. */
export async function proposedTips(
  access: CommunityAccess,
  { maintainers, name }: Repository,
  refs: readonly string[],
): Promise<Map<string, string>> {
  const ids = refs.filter(isProposal).map((ref) => ref.slice(PROPOSALS.length));
  const events = ids.length === 0 ? [] : await lookUpIds(access, ids);
  const addresses = new Set([...maintainers].map((key) => `${Kind.repository}:${key}:${name}`));
  const requests = events
    .filter(({ kind }) => kind === Kind.pullRequest || kind === Kind.pullRequestUpdate)
    .filter((event) => tagValues(event, 'a').some((address) => addresses.has(address)));
  return new Map(requests.map((event) => [PROPOSALS + event.id, tagValue(event, 'c') ?? '']));
}
