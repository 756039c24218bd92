import { computed, signal } from '@preact/signals';
import { type NostrEvent, tagValue } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { type Channel as ChannelFacts, channelOf } from '../../../client/channels.ts';
import { myGrants } from './community.ts';
import { reconnect, subscribe } from './http.ts';
import type { Loaded } from './load.ts';
import { collecting } from './load.ts';
import { nameOf } from './profiles.ts';
import { me } from './session.ts';

export interface Channel extends ChannelFacts {
  /** The relay's statement of it. */
  readonly event: NostrEvent;
}

export const MOST_CHANNELS = 2000;

/** The channels that the reader can find, by name. `more` says that there are more than it holds. */
export const channels = signal<{ value?: Channel[]; error?: Error; more?: boolean }>({});

const byId = computed(() => new Map(channels.value.value?.map((channel) => [channel.id, channel])));
const myRoles = computed(() => new Map(myGrants.value.map(({ channel, role }) => [channel, role])));

export const channelNamed = (id: string): Channel | undefined => byId.value.get(id);
export const myRoleIn = (id: string): string | undefined => myRoles.value.get(id);

/** Keeps `channels` current. The list stays up while it is read again, as it must be when the reader's grants change. */
export function followChannels(): () => void {
  const found = new Map<string, Channel>();
  const add = (event: NostrEvent): void => {
    const channel = event.kind === Kind.groupMetadata && { ...channelOf(event), event };
    if (!channel) found.delete(tagValue(event, 'h') ?? '');
    else if (event.created_at >= (found.get(channel.id)?.event.created_at ?? 0)) found.set(channel.id, channel);
  };
  const show = (more: boolean): void => {
    channels.value = { value: [...found.values()].sort((a, b) => a.name.localeCompare(b.name)), more };
  };
  const filters = [
    { kinds: [Kind.groupMetadata], limit: MOST_CHANNELS },
    { kinds: [Kind.deleteGroup], limit: 0 },
  ];
  return subscribe(filters, {
    ...collecting(found, add, show),
    closed(error) {
      if (error.retryMs === undefined || !channels.peek().value) channels.value = { error };
    },
  });
}

export const useChannels = (): Loaded<Channel[]> & { more?: boolean } => ({ ...channels.value, reload: reconnect });

/** Whether a form may offer it as a place for something new. */
export const isPostable = ({ people, archived }: Channel): boolean => people.length === 0 && !archived;

export const othersIn = ({ people }: Channel): string[] => people.filter((key) => key !== me.value);

/** A channel's name without its sign, or the other people of a direct one. */
export function labelOf(channel: Channel): string {
  return channel.direct ? othersIn(channel).map(nameOf).join(', ') || 'Only you' : channel.name;
}

export const titleOf = (channel: Channel): string => (channel.direct ? '' : '#') + labelOf(channel);

/** A channel that the reader cannot find is known only by its id. */
export function nameIn(id: string): string {
  const channel = channelNamed(id);
  return channel ? titleOf(channel) : `#${id}`;
}

export const optionsOf = (list: readonly Channel[] = []): [string, string][] =>
  list.map((channel) => [channel.id, titleOf(channel)]);

me.subscribe(() => {
  channels.value = {};
});
