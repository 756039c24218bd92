import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { type Channel, SEALED } from '../../../schema/channel.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { originOfHost } from '../../../schema/hosts.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Change } from '../../../schema/workspace.ts';
import { type Link, LinkStore, type NewLink, SharedAuthors } from '../../../subsystems/links/index.ts';
import { recordAct } from '../../../subsystems/store/index.ts';
import { isOthersDirect } from '../../core/access/oversight.ts';
import { checkDates, need, row } from '../../core/access/roles.ts';
import { nextChannel } from '../../core/admission/placement.ts';
import { changing, type MethodCall, method, reading } from '../../core/management/method.ts';
import { NO_CHANNEL, optional, time } from '../../core/management/params.ts';
import { proveKey } from './greeting.ts';
import { relayUrl, statusOf, urlShown, wake } from './link-methods.ts';
import { channelId, offerText, shareId, writeOffer } from './offer.ts';
import { checkOnward, checkSharer, ending, shareKeyOf, whyOver } from './share.ts';
import { checkAddress, checkRoom, hostOf, isOwnHost, isShare } from './terms.ts';

const NO_SHARE = invalid('there is no such share');

type Side = Pick<NewLink, 'id' | 'url' | 'side' | 'onward' | 'until'>;

/** This side's row. The peer's grant follows once it has answered for itself: see `agreement.ts`. */
function record(call: MethodCall, links: readonly Link[], channel: Channel, side: Side): Change | Refusal {
  const { access, actor, settings } = call;
  const offered = side.side === 'offered';
  const link: NewLink & Pick<Link, 'channel'> = {
    ...side,
    channel: channel.number,
    direction: 'pull',
    filter: { '#h': [channel.id] },
    gated: [`channel:${channel.id}`],
    author: actor,
    state: offered ? 'offered' : 'starting',
    checked: access.confirmed,
  };
  const twice = (other: Link): boolean =>
    other.channel === channel.number && other.state !== 'ended' && hostOf(other) === hostOf(link);
  // At another port it may be another deployment. If it is not, the two sides do not agree.
  if (isOwnHost(access.view, link.url) && !new URL(link.url).port) return invalid('that is this community');
  if (links.some(twice))
    return new Refusal('duplicate', `the channel has a share with ${hostOf(link)}; end that first`);
  const refusal = checkAddress(link, settings) ?? checkDates(side) ?? checkRoom(links, 1) ?? checkOnward(links, link);
  const along: Change['along'] = (sql) => [
    new LinkStore(access).add(sql, link),
    wake(sql, access.id, link.id),
    recordAct(sql, access.id, offered ? 'share_offered' : 'share_accepted', { actor, scope: channel.number }),
  ];
  return refusal ?? { along };
}

const offershare = method(
  z.tuple([channelId, relayUrl, optional({ onward: z.boolean(), until: time, url: relayUrl })]),
  (call, name, peer, { onward, until, url }) =>
    call.act(async () => {
      const { access, actor } = call;
      const { view } = access;
      const channel = view.channel(name);
      const refusal = need(view, actor, 'own');
      if (refusal || !channel || isOthersDirect(view, actor, channel)) return refusal ?? NO_CHANNEL;
      const here = url ?? `${originOfHost(view.community.hosts[0], call.settings.port).replace('http', 'ws')}/`;
      if (!isOwnHost(view, here)) return invalid('url must name a host of this community');
      const id = randomBytes(16).toString('hex');
      const side = { id, url: peer, side: 'offered', onward, until } as const;
      const change =
        checkSharer(view, actor, channel) ?? record(call, await new LinkStore(access).list(), channel, side);
      const offer = writeOffer({ url: here, id, channel: name });
      return change instanceof Refusal ? change : { ...change, result: { id, offer } };
    }),
);

const acceptshare = method(
  z.tuple([offerText, optional({ merge: z.boolean(), until: time })]),
  (call, { id, url, channel: name }, { merge, until }) =>
    call.act(async () => {
      const { access, actor } = call;
      const { view } = access;
      const refusal = need(view, actor, 'own');
      if (refusal) return refusal;
      const links = await new LinkStore(access).list();
      if (links.some((link) => link.id === id))
        return new Refusal('duplicate', 'that offer has been used; ask for a new one');
      const existing = view.channel(name);
      if (existing && !merge)
        return new Refusal(
          'duplicate',
          'a channel here has that id; to share it and all its history, accept with merge',
        );
      const channel = existing ?? nextChannel(view, name, { ...SEALED, name: name.slice(0, 100) });
      if (channel instanceof Refusal) return channel;
      const change =
        (existing && checkSharer(view, actor, existing)) ??
        record(call, links, channel, { id, url, side: 'accepted', until });
      if (change instanceof Refusal) return change;
      const owner = actor === OPERATOR ? view.owner : actor;
      const grants = owner ? [row({ subject: owner, channel, justification: 'accepted the share' }, 'owner')] : [];
      return { ...change, ...(!existing && { channels: [channel], grants }), result: { id, channel: name } };
    }),
);

const greetshare = method(z.tuple([shareId, channelId]), async ({ access, secret }, id, channel) => {
  const { view } = access;
  const share = await new LinkStore(access).get(id);
  // A view that is older than the row may lack the peer's grant, as if it had ended.
  await access.confirm();
  if (!share || !isShare(share) || view.channelAt(share.channel)?.id !== channel) return NO_SHARE;
  if (share.state === 'ended' || whyOver(view, share)) return { state: 'ended' } as const;
  // The peer is there, so this is the time to call it.
  if (share.state === 'offered') await access.tables.run((sql) => wake(sql, access.id, id));
  const { key, proof } = proveKey(shareKeyOf(secret, view.community, id), id, share.side);
  const state = share.peerKey === null ? 'waiting' : 'agreed';
  return { state, side: share.side, peer: hostOf(share), key, proof, onward: share.onward } as const;
});

const getsharedchannel = method(z.tuple([channelId]), async ({ access, actor }, name) => {
  const { view } = access;
  const channel = view.channel(name);
  if (!channel || need(view, actor, 'read', channel)) return NO_CHANNEL;
  const shares = (await new LinkStore(access).shares()).filter(
    (each) => each.channel === channel.number && each.peerKey,
  );
  const authors = shares.length > 0 ? await new SharedAuthors(access.tables, access.id, channel.number).list() : [];
  return {
    peers: shares.map((share) => ({ host: hostOf(share), pubkey: share.peerKey, ended: share.state === 'ended' })),
    authors: authors.filter(({ pubkey }) => !view.recordedRole(pubkey, channel.number)),
  };
});

export const SHARE_METHODS = {
  /**
   * Offers to [share a channel](shared-channels.md) with the community at a URL, and returns the offer to hand over.
   * @params channel url options
   * @who Owners who may read the channel
   */
  offershare,
  /**
   * Accepts another community's offer of a channel, which has the same id on both sides.
   * @params offer options
   * @who Owners
   */
  acceptshare,
  /**
   * Tells the other side of a share how it stands here, and proves which key this side reads with. The answer opens nothing.
   * @params id channel
   * @who Whoever knows the share's id
   */
  greetshare,
  /**
   * Shows which communities a channel is shared with, and who has written from those.
   * @params channel
   * @who The channel's readers
   */
  getsharedchannel,
  /** Lists the offers and shared channels, with the state, lag and last error of each. */
  listshares: reading('own', async ({ access, actor }) =>
    (await new LinkStore(access).shares()).map((share) => {
      const { id, url, side, onward, peerKey, channel } = share;
      return {
        id,
        channel: access.view.channelAt(channel)?.id,
        url: urlShown(actor, url),
        side,
        onward,
        pubkey: peerKey,
        ...statusOf(actor, share),
      };
    }),
  ),
  /**
   * Ends a share or withdraws an offer, for good. Each side keeps the events that it has.
   * @params id
   */
  endshare: changing('own', z.tuple([shareId]), async ({ access, actor }, id) => {
    const store = new LinkStore(access);
    const share = await store.get(id);
    if (!share || !isShare(share)) return NO_SHARE;
    return share.state === 'ended' ? { quiet: true } : ending(access, actor, share, 'it was ended here');
  }),
};
