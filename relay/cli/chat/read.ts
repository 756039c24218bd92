import type { Command } from 'commander';
import { npubOf } from '../../../schema/keys.ts';
import { Kind, TIMELINE_KINDS, targetOf } from '../../../schema/kinds.ts';
import { threadOf } from '../../../schema/threads.ts';
import { findChannel, listChannels } from '../../client/channels.ts';
import type { Client } from '../../client/client.ts';
import { Conversation } from '../../client/conversation.ts';
import { type Followed, follow } from '../../client/follow.ts';
import {
  channelIdOf,
  getMessage,
  LONGEST_PAGE,
  type MessagePage,
  type PageOptions,
  readChannel,
  readMentions,
  readThread,
  search,
} from '../../client/messages.ts';
import { getPeople } from '../../client/people.ts';
import { retrying } from '../../client/retry.ts';
import { print, table } from '../../core/command-line/output.ts';
import { subcommand, wholeNumber } from '../../core/command-line/parsers.ts';
import { withClient } from '../client/connect.ts';
import { type ShownMessage, show } from '../client/shown.ts';
import { describeMessage } from './text.ts';

const position = wholeNumber(0, Number.MAX_SAFE_INTEGER, 'Give a number that an earlier answer showed.');

function paged(
  command: Command,
  read: (client: Client, args: string[], options: PageOptions & { channel?: string }) => Promise<MessagePage>,
): void {
  command
    .option('--limit <count>', 'how many messages', wholeNumber(1, LONGEST_PAGE), 50)
    .option('--cursor <number>', 'go on from an earlier answer', position)
    .action(() =>
      withClient(async (client) => {
        const { messages, next } = await read(client, command.args, command.opts());
        const everywhere = ['search', 'mentions'].includes(command.name());
        print(command, { messages: await show(client, messages), next }, (page) =>
          [
            ...page.messages.map((message) => describeMessage(message, everywhere)),
            ...(page.messages.length === 0 ? ['No messages.'] : []),
            ...(next === undefined ? [] : [`There are more: add --cursor ${next}`]),
          ].join('\n'),
        );
      }),
    );
}

/** A message as it came, or for an edit, the message as it now stands. */
async function shownLive(client: Client, { event, seq }: Followed): Promise<ShownMessage[]> {
  if (event.kind === Kind.edit) {
    // The message may have been deleted since.
    const edited = await getMessage(client, targetOf(event) ?? '').catch(() => undefined);
    return edited?.edit?.id === event.id ? show(client, [edited]) : [];
  }
  const conversation = new Conversation();
  conversation.add(event, seq);
  return show(client, conversation.messages());
}

async function followChannel(name: string, { after }: { after?: number }, command: Command): Promise<void> {
  const { id } = await withClient((client) => findChannel(client, name));
  const work = async (client: Client): Promise<void> => {
    for await (const followed of follow(client, { '#h': [id], kinds: [...TIMELINE_KINDS, Kind.edit] }, { after })) {
      for (const shown of await retrying(() => shownLive(client, followed), client))
        print(command, { ...shown, cursor: followed.cursor }, (message) => describeMessage(message));
    }
  };
  await withClient(work, { lasting: true });
}

async function printChannels(client: Client, command: Command): Promise<void> {
  const channels = await listChannels(client);
  const people = await getPeople(
    client,
    channels.flatMap((channel) => channel.people),
  );
  const rows = channels.map(({ id, name, about, archived, ...channel }) => [
    id,
    channel.people.map((key) => people.get(key)?.name ?? npubOf(key)).join(', ') || name,
    archived ? 'archived' : channel.people.length > 0 ? 'direct' : channel.private ? 'private' : 'public',
    about,
  ]);
  print(command, channels, () => table([['ID', 'NAME', 'TYPE', 'ABOUT'], ...rows]));
}

export function addReadCommands(chat: Command): void {
  subcommand(chat, 'list', 'list the channels').action((_: unknown, command: Command) =>
    withClient((client) => printChannels(client, command)),
  );
  paged(subcommand(chat, 'read <channel>', "print a channel's latest messages"), async (client, [name], options) =>
    readChannel(client, (await findChannel(client, name)).id, options),
  );
  paged(subcommand(chat, 'thread <message>', "print a message's thread"), async (client, [which], options) => {
    const { event } = await getMessage(client, which);
    return readThread(client, channelIdOf(event), threadOf(event)?.root ?? event.id, options);
  });
  paged(subcommand(chat, 'mentions', 'print the messages that name you'), (client, _, options) =>
    readMentions(client, options),
  );
  paged(
    subcommand(chat, 'search <words...>', 'find messages').option('--channel <channel>', 'in this one only'),
    async (client, words, { channel, ...options }) =>
      search(client, words.join(' '), { ...options, channel: channel && (await findChannel(client, channel)).id }),
  );
  subcommand(chat, 'follow <channel>', 'print messages and edits as they come; with --json, one on each line')
    .option('--after <number>', 'begin after this cursor, where 0 is the beginning (default: now)', position)
    .action(followChannel);
}
