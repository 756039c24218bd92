import { scopeOf } from '../../../schema/audience.ts';
import { hasTag, tagValues } from '../../../schema/event.ts';
import { type Filter, matches, tagCondition } from '../../../schema/filter.ts';
import type { Grant } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { roleIn } from '../../core/access/can.ts';
import type { AccessView } from '../../core/access/view.ts';
import { signedAnswer } from '../../core/http/views.ts';
import { lookUp } from '../../core/query/look-up.ts';
import type { Requester } from '../../core/query/requester.ts';
import type { Substitute } from '../../core/query/slots.ts';
import type { SigningAccess } from '../../core/tenants/tenant.ts';
import { MOST_LISTED_MEMBERS } from './member-lists.ts';
import { channelMembers, PARTIAL } from './state-events.ts';

export const asksWhoIsIn = (filter: Filter): boolean =>
  filter.kinds?.has(Kind.groupMembers) === true && tagCondition(filter, 'p') !== undefined;

/** These keys' grants in the channels that may be too large to list, by the channel's number. */
function grantsByChannel(view: AccessView, keys: Iterable<string>): Map<number, Grant[]> {
  const byChannel = new Map<number, Grant[]>();
  for (const key of keys) {
    for (const scope of view.scopesOf(key)) {
      const grant = view.subjectsOf(scope).size > MOST_LISTED_MEMBERS && roleIn(view, key, scope);
      if (grant && !byChannel.get(scope)?.push(grant)) byChannel.set(scope, [grant]);
    }
  }
  return byChannel;
}

/**
 * Clients find their channels by a kind 39002 with their key in `p`. Where the stored list is partial, they get one
 * with the members that they asked about, if they may read the stored one.
 */
export async function substituteLists(
  access: SigningAccess,
  requester: Requester,
  filters: readonly Filter[],
): Promise<Substitute[]> {
  const { view } = access;
  const asking = filters.filter(asksWhoIsIn);
  const byChannel = grantsByChannel(view, new Set(asking.flatMap((filter) => [...(tagCondition(filter, 'p') ?? [])])));
  if (byChannel.size === 0) return [];
  const ids = new Set([...byChannel.keys()].flatMap((scope) => view.channelAt(scope)?.id ?? []));
  const named = { kinds: new Set([Kind.groupMembers]), tags: [{ name: 'd', values: ids }], limit: ids.size };
  return (await lookUp(access, named, requester)).flatMap((stored) => {
    const scope = scopeOf(stored.entry.audience);
    const [channel, grants = []] = [view.channelAt(scope), byChannel.get(scope)];
    const listed = new Set(tagValues(stored, 'p'));
    if (!channel || !hasTag(stored, PARTIAL) || grants.every(({ subject }) => listed.has(subject))) return [];
    const list = channelMembers(channel, { grants, partial: true });
    // A client keeps the newest version, so it is dated after the stored one, and again with each new role.
    const created_at = grants.reduce((at, { since }) => Math.max(at, Math.floor(since / 1000)), stored.created_at + 1);
    const unsigned = { ...list, created_at, id: '', pubkey: stored.pubkey };
    if (!asking.some((filter) => matches(filter, unsigned))) return [];
    return { stored, sign: () => signedAnswer(access, list, created_at) };
  });
}
