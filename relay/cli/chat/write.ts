import { openAsBlob } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { bounded } from '../../../schema/bytes.ts';
import { unlessThrown } from '../../../schema/errors.ts';
import { type NostrEvent, tagValue, tagValues } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { Kind } from '../../../schema/kinds.ts';
import { isWriting, TURN_TAG } from '../../client/answers.ts';
import { answerOf, approvalOf } from '../../client/approvals.ts';
import {
  createChannel,
  findChannel,
  getChannel,
  isCalled,
  listChannels,
  type NewChannel,
  openDirect,
} from '../../client/channels.ts';
import type { Client } from '../../client/client.ts';
import { mentionOf, type NewMessage } from '../../client/compose.ts';
import type { Message } from '../../client/conversation.ts';
import { follow } from '../../client/follow.ts';
import { type Attachment, upload } from '../../client/media.ts';
import { channelIdOf, edit, getMessage, post, react, remove } from '../../client/messages.ts';
import { findPerson, membersCalled } from '../../client/people.ts';
import { retrying } from '../../client/retry.ts';
import { print } from '../../core/command-line/output.ts';
import { repeated, subcommand } from '../../core/command-line/parsers.ts';
import { withClient } from '../client/connect.ts';
import { show } from '../client/shown.ts';
import { describeMessage } from './text.ts';

interface PostOptions {
  file?: string[];
  keepMetadata?: true;
  wait?: true;
}

type Place = (client: Client, named: string) => Promise<Pick<NewMessage, 'channel' | 'replyTo'>>;

/** Code is left as it is. */
const AT_NAME = /```.*?```|`[^`\n]*`|(?<![^\s(])@([\p{L}\p{N}_](?:[\p{L}\p{N}_.-]*[\p{L}\p{N}_])?)/gsu;
const MOST_NAMES = 20;
/** Far more than any community takes in one message. */
const LONGEST_INPUT = 4 * 2 ** 20;

const tooLong = (): Error => new Failure(EXIT.usage, 'That is too long for a message. Send it with --file.');

/** `-` stands for standard input. */
async function textOf(words: string[]): Promise<string> {
  if (words.join() !== '-') return words.join(' ');
  const bytes = await buffer(bounded(process.stdin, LONGEST_INPUT, tooLong));
  const text = unlessThrown(() => new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  if (text !== undefined) return text.replace(/\r\n?/g, '\n').trimEnd();
  throw new Failure(EXIT.usage, 'Standard input is not text in UTF-8. Convert it with iconv, or send it with --file.');
}

/** Turns each `@name` of a member into a mention. Any other stays text. */
async function withMentions(client: Client, text: string): Promise<string> {
  const names = [...new Set([...text.matchAll(AT_NAME)].flatMap(([, name]) => name ?? []))].slice(0, MOST_NAMES);
  const keys = new Map(
    await Promise.all(names.map(async (name) => [name, await membersCalled(client, name)] as const)),
  );
  return text.replace(AT_NAME, (whole, name) => {
    const [key, another] = keys.get(name) ?? [];
    if (another) throw new Error(`Several members are called ${name}. Write nostr:npub1… instead.`);
    if (!key && keys.has(name)) console.error(`No member is called ${name}, so @${name} notifies nobody.`);
    return key ? mentionOf(key) : whole;
  });
}

async function uploadFile(client: Client, path: string, { keepMetadata }: PostOptions): Promise<Attachment> {
  if (!(await stat(path).catch(() => undefined))?.isFile()) throw new Failure(EXIT.usage, `${path} is not a file.`);
  const { fileTypeFromFile } = await import('file-type');
  const type = (await fileTypeFromFile(path))?.mime;
  const file = new File([await openAsBlob(path)], basename(path), { type });
  const refuse = (): never => {
    throw new Error(
      `${path} may say where it was taken, and that cannot be removed. --keep-metadata sends it as it is.`,
    );
  };
  return upload(client, file, { keepMetadata: () => keepMetadata ?? refuse() });
}

/** Prints what an agent asks to be allowed, and then its answer. Anyone can tag a message as one, so only those asked count. */
async function awaitAnswer(client: Client, question: NostrEvent, command: Command): Promise<void> {
  const id = channelIdOf(question);
  const people = (await retrying(() => getChannel(client, id), client))?.people ?? [];
  const authors = [...tagValues(question, 'p'), ...people].filter((key) => key !== question.pubkey);
  if (authors.length === 0) throw new Error('The message was posted, but it mentions nobody who could answer it.');
  const filter = { authors, '#h': [id], [`#${TURN_TAG}`]: [question.id] };
  for await (const { event } of follow(client, filter, { after: 0 })) {
    if (isWriting(event) || tagValue(event, 'outcome')) continue;
    const message = await getMessage(client, event.kind === Kind.edit ? (tagValue(event, 'e') ?? '') : event.id);
    const [shown] = await show(client, [message]);
    print(command, shown, describeMessage);
    if (!shown.approval) return;
  }
}

function posting(command: Command, place: Place): void {
  command
    .argument('[text...]', 'or - for standard input; @name mentions a member')
    .option('--file <path>', 'attach a file; can be repeated', repeated)
    .option('--keep-metadata', 'send a photo or a video even if its metadata cannot be removed')
    .option('--wait', "print an agent's answer when it is complete")
    .action(async (named: string, words: string[], options: PostOptions) => {
      const typed = await textOf(words);
      const event = await withClient(async (client) => {
        client.requireSigner();
        const [where, text] = await Promise.all([place(client, named), withMentions(client, typed)]);
        const attachments: Attachment[] = [];
        for (const path of options.file ?? []) attachments.push(await uploadFile(client, path, options));
        return post(client, { ...where, text, attachments });
      });
      if (options.wait) await withClient((client) => awaitAnswer(client, event, command), { lasting: true });
      else print(command, event, ({ id }) => id);
    });
}

/** A command that publishes one event about a message. */
function about(
  command: Command,
  act: (client: Client, message: Message, words: string[]) => Promise<NostrEvent>,
): void {
  command.action(() =>
    withClient(async (client) => {
      const [which, ...words] = command.args;
      print(command, await act(client, await getMessage(client, which), words), ({ id }) => id);
    }),
  );
}

const deciding = (granted: boolean) => async (client: Client, message: Message) => {
  const approval = approvalOf(message.event, message.edit);
  if (!approval) throw new Error('That message asks for no approval.');
  if (approval.outcome) throw new Error(`That approval is already ${approval.outcome}.`);
  const key = await client.requireSigner().getPublicKey();
  if (approval.approvers.length > 0 && !approval.approvers.includes(key))
    throw new Error('That approval is not yours to answer.');
  return client.publish(answerOf(message.event, granted));
};

export function addWriteCommands(chat: Command): void {
  posting(subcommand(chat, 'post <channel>', 'post a message'), async (client, name) => ({
    channel: (await findChannel(client, name)).id,
  }));
  posting(subcommand(chat, 'reply <message>', "reply in a message's thread"), async (client, which) => {
    const { event } = await getMessage(client, which);
    return { channel: channelIdOf(event), replyTo: event };
  });
  posting(
    subcommand(chat, 'dm <person>', 'post in your direct channel with a member, by name or key'),
    async (client, who) => ({
      channel: await openDirect(client, [await findPerson(client, who)]),
    }),
  );
  about(subcommand(chat, 'react <message> [emoji]', 'react to a message (default: +)'), (client, { event }, [emoji]) =>
    react(client, event, emoji),
  );
  about(subcommand(chat, 'edit <message> <text...>', "replace a message's text"), async (client, { event }, words) =>
    edit(client, event, await withMentions(client, await textOf(words))),
  );
  about(subcommand(chat, 'delete <message>', 'delete a message'), (client, { event }) => remove(client, event));
  about(subcommand(chat, 'approve <message>', 'grant what an agent or a workflow asks for'), deciding(true));
  about(subcommand(chat, 'deny <message>', 'refuse what an agent or a workflow asks for'), deciding(false));
  subcommand(chat, 'upload <file>', 'store a file, and print its address')
    .option('--keep-metadata', 'send a photo or a video even if its metadata cannot be removed')
    .action((path: string, options: PostOptions, command: Command) =>
      withClient(async (client) => print(command, await uploadFile(client, path, options), ({ url }) => url)),
    );
  subcommand(chat, 'create <name>', 'create a channel, and print its id')
    .option('--about <text>', 'what it is for')
    .option('--private', 'only its members read and write')
    .action((name: string, options: Omit<NewChannel, 'name'>, command: Command) =>
      withClient(async (client) => {
        // With two of one name, every command that names either would be refused.
        const taken = (await listChannels(client)).find((channel) => isCalled(channel, name));
        if (taken) throw new Error(`The channel ${JSON.stringify(taken.id)} has that name already.`);
        print(command, { id: await createChannel(client, { name, ...options }) }, ({ id }) => id);
      }),
    );
}
