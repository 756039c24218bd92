// A shared channel is a link on each side. It pulls that one channel under a key of its own, to which the peer has given
// a grant to read it. So neither side can write at the other, and each decides for itself what it stores.
import type { Channel } from '../../../schema/channel.ts';
import type { Community } from '../../../schema/community.ts';
import type { NewGrant } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Change } from '../../../schema/workspace.ts';
import { type Link, LinkStore, type Share } from '../../../subsystems/links/index.ts';
import { recordAct } from '../../../subsystems/store/index.ts';
import { isDirect } from '../../core/access/can.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { grantRole, need, row } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { CLIENTS, type Rule, Stage } from '../../core/admission/rule.ts';
import { derivedKeyOf } from '../../runtime/seal.ts';
import { hostOf, keptHere, notOnward } from './terms.ts';

const OFFER_MS = 7 * 86_400_000;
const PEERS_READ = new Refusal('restricted', "a peer's key only reads its shared channel");

export const shareKeyOf = (secret: Buffer, community: Community, id: string): Buffer =>
  derivedKeyOf(secret, community, `meridian share ${id}`);

/** Whether the two sides have yet to agree, and now never will. */
const hasLapsed = ({ peerKey, created }: Link): boolean => peerKey === null && Date.now() > created + OFFER_MS;

/** Whoever shares a channel must own the community, and be able to read what will leave it. */
export function checkSharer(view: AccessView, actor: string, channel: Channel): Refusal | undefined {
  if (channel.deleted || isDirect(view, channel) || channel.huddleOf !== undefined)
    return new Refusal('restricted', 'that channel cannot be shared');
  const outside = need(view, actor, 'read', channel);
  return need(view, actor, 'own') ?? (outside && new Refusal('restricted', 'you must be in a channel to share it'));
}

/** A channel that came on the condition that it goes no further is shared with nobody else. */
export function checkOnward(links: readonly Link[], share: Pick<Link, 'id' | 'url' | 'channel'>): Refusal | undefined {
  const origin = keptHere(links).find((each) => each.channel === share.channel && hostOf(each) !== hostOf(share));
  return origin && notOnward(origin);
}

/** The grant that a side's owner decided on, for the key that the peer has named. It lists no kinds to write. */
export function peerGrant(view: AccessView, links: readonly Link[], share: Share, key: string): NewGrant | Refusal {
  const channel = view.channelAt(share.channel) as Channel;
  const elsewhere = (other: Link): boolean =>
    other.channel === share.channel && other.state !== 'ended' && hostOf(other) !== hostOf(share);
  if (share.side === 'accepted' && !share.onward && links.some(elsewhere))
    return new Refusal(
      'restricted',
      'the channel is shared with another community, and its origin does not allow that',
    );
  // Or the row would take the place of a member's, and its removal would remove them.
  if (view.knows(key) || key === view.community.self)
    return new Refusal('restricted', 'the peer named a key that is known here');
  const request = { view, actor: share.author, subject: key, channel, justification: `shared with ${hostOf(share)}` };
  const granted =
    checkSharer(view, share.author, channel) ??
    checkOnward(links, share) ??
    grantRole(request, 'guest', { until: share.until ?? undefined });
  return granted instanceof Refusal ? granted : { ...granted, kinds: [] };
}

/** A share stands only while its peer's grant does, so whatever ends the grant ends the share. */
export function whyOver(view: AccessView, share: Share): string | undefined {
  const { peerKey, channel } = share;
  if (view.channelAt(channel)?.deleted) return 'the channel was deleted';
  if (peerKey === null) return hasLapsed(share) ? 'the offer has lapsed' : undefined;
  return view.recordedRole(peerKey, channel) && !view.standing(peerKey).ban ? undefined : "the peer's grant has ended";
}

/** The row stays, so that its offer cannot be accepted again. */
export function ending(access: CommunityAccess, actor: string, share: Share, cause: string): Change {
  const { id, peerKey, channel: scope } = share;
  const granted = peerKey !== null && access.view.recordedRole(peerKey, scope);
  return {
    grants: granted ? [row({ subject: peerKey, justification: cause }, 'removed', { scope })] : undefined,
    along: (sql) => [
      new LinkStore(access).stop(sql, id, 'ended', cause),
      recordAct(sql, access.id, 'share_ended', { actor, scope }),
    ],
  };
}

function isPeer(view: AccessView, key: string): boolean {
  if (!view.knows(key) || view.standing(key).role) return false;
  return view.scopesOf(key).some((scope) => view.recordedRole(key, scope)?.kinds?.length === 0);
}

/** Any other guest may publish a profile, lists and requests to join. */
export const peersOnlyRead: Rule = {
  sources: CLIENTS,
  stage: Stage.event,
  check: ({ view, actor, keys }) =>
    isPeer(view, actor) || keys.some((key) => key !== actor && isPeer(view, key)) ? PEERS_READ : undefined,
};
