import type { Channel } from '../../../schema/channel.ts';
import { type NostrEvent, tagValues } from '../../../schema/event.ts';
import { addressOf, Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { targetsOf } from '../../../schema/targets.ts';
import { RepositoryStore } from '../../../subsystems/git/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { AccessView } from '../../core/access/view.ts';
import { checkHosting } from './access.ts';
import { announcementAddress } from './announcement.ts';

/** The repositories that belong to channels, under both the address and the id of each one's announcement. */
export type ChannelRepositories = ReadonlyMap<string, { readonly owner: string; readonly channel: Channel }>;

const LEFT = new Refusal('restricted', 'that repository belongs to a channel in which you cannot write any more');

/** The addresses and ids of whatever an event would replace or delete, if that could be an announcement. */
function changedBy(event: NostrEvent): readonly string[] {
  if (event.kind === Kind.repository) return [addressOf(event) ?? ''];
  if (event.kind === Kind.deleteEvent) return tagValues(event, 'e');
  return event.kind === Kind.deletion ? targetsOf(event) : [];
}

/** Those that these events' authors announced. */
export async function readChannelRepositories(
  access: CommunityAccess,
  events: readonly NostrEvent[],
): Promise<ChannelRepositories> {
  const owners = new Set(events.filter((event) => changedBy(event).length > 0).map(({ pubkey }) => pubkey));
  const rows = owners.size > 0 ? await new RepositoryStore(access.place.reads).inChannels(access.id, [...owners]) : [];
  const found = new Map<string, { owner: string; channel: Channel }>();
  const ids = rows.length > 0 ? await access.store.newestIds(rows.map(announcementAddress)) : undefined;
  for (const row of rows) {
    const [address, channel] = [announcementAddress(row), access.view.channelAt(row.scope)];
    if (!channel || channel.deleted) continue;
    for (const key of [address, ids?.get(address) ?? address]) found.set(key, { owner: row.owner, channel });
  }
  return found;
}

/** Whoever has left a channel can neither replace nor delete the announcement of its repository. */
export function checkChannelRepositories(
  event: NostrEvent,
  view: AccessView,
  repositories: ChannelRepositories | undefined,
): Refusal | undefined {
  if (!repositories?.size) return undefined;
  const hasLeft = (target: string): boolean => {
    const repository = repositories.get(target);
    return repository?.owner === event.pubkey && checkHosting(view, event.pubkey, repository.channel) !== undefined;
  };
  return changedBy(event).some(hasLeft) ? LEFT : undefined;
}
