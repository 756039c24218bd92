import type { Channel } from '../../../schema/channel.ts';
import { CHANNEL_ROLES, COMMUNITY, rankOfRole } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { can, checkAgentKind, roleIn } from '../../core/access/can.ts';
import { NOT_IN_CHANNEL } from '../../core/access/refusals.ts';
import type { AccessView } from '../../core/access/view.ts';
import { roleOfRule } from './announcement.ts';

/** Whose a repository is. */
export interface RepositoryOwnership {
  readonly owner: string;
  readonly channel: Channel | undefined;
  /** They count only where there is no channel. */
  readonly maintainers: ReadonlySet<string>;
}

export type RefChange = 'create' | 'fast-forward' | 'rewrite' | 'delete';

const NEEDS_GRANT = new Refusal('restricted', 'repositories need a grant');
const { member, admin, owner } = CHANNEL_ROLES;

/** Writing by a grant in that very scope. What a mode or an open channel lets anyone do does not count. */
function checkGranted(view: AccessView, key: string, channel?: Channel): Refusal | undefined {
  const { refusal, grant } = can(view, key, 'write', channel);
  if (refusal) return refusal;
  // In a public community anyone can join a channel, and that is no grant in the community.
  if (view.standing(key).class === 'visitor') return NEEDS_GRANT;
  if (grant?.scope === (channel?.number ?? COMMUNITY)) return undefined;
  return channel ? NOT_IN_CHANNEL : NEEDS_GRANT;
}

/** Whether a key's announcement creates a repository. */
export function checkHosting(view: AccessView, key: string, channel: Channel | undefined): Refusal | undefined {
  return checkGranted(view, key) ?? (channel && checkGranted(view, key, channel));
}

/** A key's rank in a repository, on the scale of channel roles, or why it may push nothing. */
export function rankIn(view: AccessView, key: string, ownership: RepositoryOwnership): number | Refusal {
  const { channel } = ownership;
  const refusal = checkGranted(view, key, channel) ?? checkAgentKind(view, key, Kind.repositoryState);
  if (refusal) return refusal;
  if (key === ownership.owner) return owner.rank;
  if (channel) return Math.max(member.rank, rankOfRole(channel.number, roleIn(view, key, channel.number)?.role));
  return ownership.maintainers.has(key)
    ? admin.rank
    : new Refusal('restricted', 'only its owner and maintainers may push');
}

/** Members create branches and tags and fast-forward branches, and admins do the rest. Rules only ever tighten that. */
export function checkMove(rank: number, ref: string, move: RefChange, rules: readonly string[]): Refusal | undefined {
  const branch = ref.startsWith('refs/heads/');
  const everyday = move === 'create' ? branch || ref.startsWith('refs/tags/') : move === 'fast-forward' && branch;
  if (!everyday && rank < admin.rank) return new Refusal('restricted', `only an admin may ${move} this ref`);
  const allows = (rule: string): boolean => {
    if (rule === 'no-force-push') return move !== 'rewrite';
    if (rule === 'no-delete') return move !== 'delete';
    // `require-patch` allows no push, and neither does a rule that an import brought and nobody knows.
    const role = roleOfRule(rule);
    return role !== undefined && rank >= CHANNEL_ROLES[role].rank;
  };
  const broken = rules.find((rule) => !allows(rule));
  return broken === undefined ? undefined : new Refusal('restricted', `this ref is protected by ${broken}`);
}

/** Whether a key, or with none anyone, may offer commits for a pull request. */
export function checkProposer(
  view: AccessView,
  key: string | undefined,
  ownership: RepositoryOwnership,
): Refusal | undefined {
  return can(view, key, key === undefined && !ownership.channel ? 'read' : 'write', ownership.channel).refusal;
}
