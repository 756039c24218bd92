import { hasTag, type NostrEvent, tagValue, tagValues } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import type { Client } from './client.ts';
import { randomHex } from './http.ts';

export interface Channel {
  readonly id: string;
  readonly name: string;
  readonly about?: string;
  readonly direct: boolean;
  /** The people of a direct channel. Any other has none. */
  readonly people: string[];
  readonly private: boolean;
  readonly restricted: boolean;
  readonly hidden: boolean;
  readonly closed: boolean;
  readonly archived: boolean;
}

export interface NewChannel {
  readonly name: string;
  readonly about?: string;
  /** Only its members read and write, and joining takes a moderator's approval. */
  readonly private?: boolean;
  /** NIP-29's flags, such as `restricted` or `hidden`, in place of those that `private` stands for. */
  readonly flags?: readonly string[];
}

/** Reads a kind 39000. */
export function channelOf(event: NostrEvent): Channel {
  const id = tagValue(event, 'd') as string;
  return {
    id,
    name: tagValue(event, 'name') || id,
    about: tagValue(event, 'topic') || tagValue(event, 'about'),
    direct: tagValue(event, 't') === 'dm',
    people: tagValues(event, 'p'),
    private: hasTag(event, 'private'),
    restricted: hasTag(event, 'restricted'),
    hidden: hasTag(event, 'hidden'),
    closed: hasTag(event, 'closed'),
    archived: hasTag(event, 'archived'),
  };
}

/** Every channel that the client can find, by name. */
export async function listChannels(client: Client): Promise<Channel[]> {
  const events = await client.queryAll({ kinds: [Kind.groupMetadata] });
  return events.map(channelOf).sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
}

export async function getChannel(client: Client, id: string): Promise<Channel | undefined> {
  const { events } = await client.query({ kinds: [Kind.groupMetadata], '#d': [id] }).catch((error) => {
    // The relay answers alike for a channel that is hidden and one that is not there.
    if (error?.prefix !== 'restricted') throw error;
    return { events: [] };
  });
  return events.map(channelOf)[0];
}

const bareName = (text: string): string => text.trim().replace(/^#\s*/, '');

/** Whether the text is the channel's name, as people type it: in any case, with or without `#`. */
export const isCalled = (channel: Channel, text: string): boolean =>
  !channel.direct && channel.name.toLowerCase() === bareName(text).toLowerCase();

/**
 * The channel with this id or name. Anyone can make a channel of any id or name, so if the text fits two, it throws
 * instead of choosing. `id:` before an id makes it exact.
 */
export async function findChannel(client: Client, text: string): Promise<Channel> {
  const found = text.startsWith('id:')
    ? [(await getChannel(client, text.slice(3))) ?? []].flat()
    : (await listChannels(client)).filter((channel) => channel.id === text || isCalled(channel, text));
  if (found.length === 1) return found[0];
  if (found.length === 0) throw new Error(`There is no channel ${JSON.stringify(text)} that this key can find.`);
  const ids = found.slice(0, 10).map(({ id }) => JSON.stringify(`id:${id}`));
  throw new Error(`Several channels are called ${JSON.stringify(text)}. Name one of ${ids.join(', ')}.`);
}

/** Resolves to its id. An id can never be used again, so it is the name with a random end. */
export async function createChannel(client: Client, channel: NewChannel): Promise<string> {
  const name = bareName(channel.name);
  if (!name) throw new Error('A channel needs a name.');
  const { flags = channel.private ? ['private', 'restricted', 'closed'] : [], about } = channel;
  const words = name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  // Staff see ids, so a hidden channel's has none of its name.
  const id = (flags.includes('hidden') ? ['private', randomHex(4)] : [...words.slice(0, 5), randomHex(2)]).join('-');
  const tags = [['h', id], ['name', name], ...(about ? [['about', about]] : []), ...flags.map((flag) => [flag])];
  await client.publish({ kind: Kind.createGroup, tags });
  return id;
}

/** Finds or makes the direct channel with these other people, and resolves to its id. The relay can read it. */
export async function openDirect(client: Client, people: readonly string[]): Promise<string> {
  // The answer to a command that was sent before has no channel in it, as after a lost connection.
  const tags = [...people.map((key) => ['p', key]), ['uid', randomHex(8)]];
  const said = await client.send(await client.sign({ kind: Kind.openDirect, tags }));
  const [, answer] = /^response:(.*)$/s.exec(said) ?? [];
  return answer ? JSON.parse(answer).channel_id : openDirect(client, people);
}
