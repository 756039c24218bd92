// What a link may carry, and by whose right. The methods check it when a link is made, and its keeper at each epoch.
import { scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import type { NostrEvent } from '../../../schema/event.ts';
import type { Filter } from '../../../schema/filter.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { hostOfUrl } from '../../../schema/hosts.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Link, NewLink, Share } from '../../../subsystems/links/index.ts';
import { isDirect } from '../../core/access/can.ts';
import type { EntryMeta } from '../../core/access/reader.ts';
import { need } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import type { Admission } from '../../core/admission/admission.ts';
import { addressList, bareHost, isForbiddenAddress } from '../../runtime/addresses.ts';
import { forbidden } from '../../runtime/outgoing/client.ts';
import type { Settings } from '../../runtime/settings.ts';
import { checkNamed, readSyncFilter, SyncPolicy } from '../sync/index.ts';

/** The type of the job that keeps a link up. Its key is the link's id. */
export const KEEP = 'link';
export const MOST_LINKS = 64;

const ANYWHERE = addressList(['0.0.0.0/0', '::/0']);
const CHANNEL = 'channel:';

type Terms = Pick<NewLink, 'url' | 'direction' | 'filter' | 'gated' | 'author'>;

export const isShare = (link: Link): link is Share => link.channel !== null;
/** With any port, since two deployments may be on one machine. */
export const hostOf = ({ url }: Pick<Link, 'url'>): string => new URL(url).host;
/** Whether a URL's host is one of this community's, at whatever port. */
export const isOwnHost = ({ community }: AccessView, url: string): boolean =>
  community.hosts.includes(hostOfUrl(url) ?? '');
export const channelsNamed = ({ gated }: Pick<Link, 'gated'>): string[] =>
  gated.flatMap((name) => (name.startsWith(CHANNEL) ? name.slice(CHANNEL.length) : []));

/** The operator's links go anywhere, as `meridian sync` does. */
export const allowedFor = ({ author }: Pick<Link, 'author'>, { outgoingAllow }: Settings): Settings['outgoingAllow'] =>
  author === OPERATOR ? ANYWHERE : outgoingAllow;

/** Only to answer at once. A name is judged each time that it is dialled. */
export function checkAddress(link: Pick<Link, 'url' | 'author'>, settings: Settings): Refusal | undefined {
  const refused = isForbiddenAddress(bareHost(link.url), allowedFor(link, settings));
  return refused ? new Refusal('restricted', forbidden().message) : undefined;
}

export function checkRoom(links: readonly Link[], more: number): Refusal | undefined {
  return links.filter(({ state }) => state !== 'ended').length + more > MOST_LINKS
    ? new Refusal('blocked', `a community may have ${MOST_LINKS} links and shared channels`)
    : undefined;
}

/**
 * The shares by which a channel came here on the condition that it goes no further. Their end does not lift that. Only a
 * later offer from the same host does. The links are oldest first.
 */
export function keptHere(links: readonly Link[]): Share[] {
  const accepted = links.filter(isShare).filter(({ side, peerKey }) => side === 'accepted' && peerKey !== null);
  const latest = new Map(accepted.map((share) => [`${share.channel} ${hostOf(share)}`, share]));
  return [...latest.values()].filter(({ onward }) => !onward);
}

export const notOnward = (origin: Link): Refusal =>
  new Refusal('restricted', `that channel is shared by ${hostOf(origin)}, which has not allowed passing it on`);

/** What an owner names must be theirs to read, and for a pull, to write. */
function checkAuthor(view: AccessView, link: Terms): Refusal | undefined {
  const { author, gated, direction } = link;
  if (author === OPERATOR) return undefined;
  if (need(view, author, 'own')) return new Refusal('restricted', 'whoever added it is no longer an owner');
  const wide = gated.find((name) => name === 'private' || name === 'channels');
  if (wide) return new Refusal('restricted', `only the operator may let "${wide}" cross; name each channel`);
  for (const id of channelsNamed(link)) {
    const channel = view.channel(id);
    const may = (action: 'read' | 'write'): boolean => !!channel && !need(view, author, action, channel);
    if (!channel || isDirect(view, channel) || !may('read') || (direction !== 'push' && !may('write')))
      return new Refusal('restricted', `a link's owner must be in the channel ${JSON.stringify(id)}`);
  }
  return undefined;
}

/** The filter of a link that may run as the community now is. */
export function checkLink(view: AccessView, admission: Admission, link: Terms): Filter | Refusal {
  const { gated, direction } = link;
  if ('limit' in link.filter || 'before_id' in link.filter)
    return invalid('a link takes every match; bound it with since and until');
  const filter = checkAuthor(view, link) ?? readSyncFilter(link.filter, view.limits);
  if (filter instanceof Refusal) return filter;
  const ways = { pull: direction !== 'push', push: direction !== 'pull' };
  const unnamed = checkNamed(view, new SyncPolicy(view, gated, admission), { filter, gated, ...ways });
  return unnamed ? invalid(unnamed) : filter;
}

/** A sync's policy, which also keeps in the channels that may not be passed on. */
export class LinkPolicy extends SyncPolicy {
  /** By their numbers. */
  kept: ReadonlySet<number> = new Set();
  /** A shared channel's own test of what comes in. */
  takes: ((event: NostrEvent, channel: Channel) => boolean) | undefined;

  override precheck(entry: EntryMeta): boolean {
    return !this.kept.has(scopeOf(entry.audience)) && super.precheck(entry);
  }

  override letsIn(event: NostrEvent, channel: Channel): boolean {
    return this.takes ? this.takes(event, channel) : super.letsIn(event, channel);
  }
}
