import type { Channel } from '../../../schema/channel.ts';
import { type NostrEvent, tagValue, tagValues } from '../../../schema/event.ts';
import { hostOfAddress, hostOfUrl } from '../../../schema/hosts.ts';
import { addressOf, Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { targetsOf } from '../../../schema/targets.ts';
import { RepositoryStore } from '../../../subsystems/git/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { NO_SUCH_CHANNEL } from '../../core/admission/placement.ts';
import type { Lookup } from '../../core/admission/references.ts';
import { type Candidate, CLIENTS, type Rule, Stage, TRANSFERS } from '../../core/admission/rule.ts';
import { checkHosting } from './access.ts';
import {
  allValues,
  announcementAddress,
  BAD_NAME,
  channelNamed,
  checkProtections,
  isRepositoryName,
} from './announcement.ts';

/** The repositories that belong to channels, under both the address and the id of each one's announcement. */
type ChannelRepositories = ReadonlyMap<string, { readonly owner: string; readonly channel: Channel }>;

const LEFT = new Refusal('restricted', 'that repository belongs to a channel in which you cannot write any more');

/** The addresses and ids of whatever an event would replace or delete, if that could be an announcement. */
function changedBy(event: NostrEvent): readonly string[] {
  if (event.kind === Kind.repository) return [addressOf(event) ?? ''];
  if (event.kind === Kind.deleteEvent) return tagValues(event, 'e');
  return event.kind === Kind.deletion ? targetsOf(event) : [];
}

/** Those that these events' authors announced. */
async function readChannelRepositories(
  access: CommunityAccess,
  events: readonly NostrEvent[],
): Promise<ChannelRepositories> {
  const owners = new Set(events.filter((event) => changedBy(event).length > 0).map(({ pubkey }) => pubkey));
  const rows = owners.size > 0 ? await new RepositoryStore(access.router.reads, access.id).inChannels([...owners]) : [];
  const found = new Map<string, { owner: string; channel: Channel }>();
  const ids = rows.length > 0 ? await access.store.newestIds(rows.map(announcementAddress)) : undefined;
  for (const row of rows) {
    const [address, channel] = [announcementAddress(row), access.view.channelAt(row.scope)];
    if (!channel || channel.deleted) continue;
    for (const key of [address, ids?.get(address) ?? address]) found.set(key, { owner: row.owner, channel });
  }
  return found;
}

const channelRepositories: Lookup<ChannelRepositories> = {
  // A deletion of an announcement refers to it, and so is looked up in any case.
  isNeeded: ({ kind }, view) => (kind === Kind.repository || kind === Kind.deleteEvent) && view.channels.length > 0,
  read: readChannelRepositories,
};

/** Whoever has left a channel can neither replace nor delete the announcement of its repository. */
function checkStillInChannel({ event, view, source, references }: Candidate): Refusal | undefined {
  const repositories = references?.found(channelRepositories);
  // A copy of the announcement that is here changes nothing.
  if (!repositories?.size || (TRANSFERS.includes(source) && repositories.has(event.id))) return undefined;
  const hasLeft = (target: string): boolean => {
    const repository = repositories.get(target);
    return repository?.owner === event.pubkey && checkHosting(view, event.pubkey, repository.channel) !== undefined;
  };
  return changedBy(event).some(hasLeft) ? LEFT : undefined;
}

/**
 * Refuses an announcement that means a repository here and cannot have one. One of a repository elsewhere is an
 * ordinary event, as it is on any relay.
 */
function checkAnnouncement({ event, view }: Candidate): Refusal | undefined {
  const isHere = (host: string | undefined): boolean => view.community.hosts.includes(host ?? '');
  const urls = allValues(event, 'clone');
  const ours = urls.filter((url) => isHere(hostOfUrl(url)));
  const id = channelNamed(event);
  const channel = id === undefined ? undefined : view.channel(id);
  if (id !== undefined && !channel) return NO_SUCH_CHANNEL;
  const refusal = checkHosting(view, event.pubkey, channel);
  if (!channel && ours.length === 0 && (refusal || urls.length > 0)) return undefined;
  if (refusal) return refusal;
  if (!isRepositoryName(tagValue(event, 'd') ?? '')) return BAD_NAME;
  if ((tagValue(event, 'buzz-channel') ?? id) !== id)
    return invalid('the h and buzz-channel tags name different channels');
  const grasp = ours.some((url) => URL.parse(url)?.pathname.startsWith('/npub1'));
  if (grasp && !allValues(event, 'relays').some((relay) => isHere(hostOfAddress(relay))))
    return invalid('GRASP-01 needs this service in both the clone and the relays tag');
  return checkProtections(event);
}

/**
 * A member's announcement would make a repository here, and its state would move the refs. A state signed by this
 * community's key comes from a restored copy, and names commits that are not here.
 */
function checkHostedElsewhere({ event: { kind, pubkey }, view }: Candidate): Refusal | undefined {
  const isOurs =
    (kind === Kind.repositoryState && pubkey === view.community.self) || !checkHosting(view, pubkey, undefined);
  return isOurs ? new Refusal('restricted', "another relay cannot change this community's repositories") : undefined;
}

export const RULES: readonly Rule[] = [
  {
    sources: [...CLIENTS, ...TRANSFERS],
    skips: TRANSFERS,
    stage: Stage.event,
    kinds: [Kind.repository, Kind.deletion, Kind.deleteEvent],
    lookup: channelRepositories,
    check: checkStillInChannel,
  },
  { sources: CLIENTS, kinds: [Kind.repository], check: checkAnnouncement },
  { sources: ['sync'], skips: ['sync'], kinds: [Kind.repository, Kind.repositoryState], check: checkHostedElsewhere },
];
