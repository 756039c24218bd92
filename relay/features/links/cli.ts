import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { nowSeconds } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { dateArgument } from '../../core/command-line/arguments.ts';
import { type OptionsOf, onHost, run } from '../../core/command-line/methods.ts';
import { print, table } from '../../core/command-line/output.ts';
import { urlArgument, withSyncOptions } from '../sync/index.ts';
import { LINK_METHODS, type statusOf } from './link-methods.ts';
import { ROUTER_FILE_BYTES, readRouterFile } from './router-file.ts';
import { SHARE_METHODS } from './share-methods.ts';

const { addlink, importlinks, listlinks, pauselink, resumelink, removelink } = LINK_METHODS;
const { offershare, acceptshare, listshares, endshare } = SHARE_METHODS;

const STATUS = ['STATE', 'LAG', 'LAST ERROR'];
const statusCells = ({ state, lag, error, error_at }: ReturnType<typeof statusOf>): string[] => [
  state,
  lag === null ? '-' : `${lag} s`,
  error ? `${error_at?.slice(0, 19)}Z ${error}` : '',
];

const describeAdded = ({ id, added }: { id: string; added: boolean }): string =>
  added ? `Added the link ${id}.` : `The link ${id} is there already.`;

async function importRouter(file: string, options: { history?: true; dryRun?: true }, command: Command): Promise<void> {
  const bytes = await buffer(createReadStream(file, { end: ROUTER_FILE_BYTES })).catch(({ code }) => {
    throw new Failure(EXIT.usage, `${file} cannot be read (${code}).`);
  });
  const { links, notes } = readRouterFile(bytes);
  if (links.some(({ direction }) => direction !== 'pull'))
    notes.push('Unlike a router, a link sends only what anyone may read. For more, add it with --gated.');
  if (!options.history)
    notes.push('Like a router, these links leave earlier events alone. To move those too, add --history.');
  for (const note of notes) console.error(note);
  if (options.dryRun)
    return print(command, links, () =>
      table(links.map(({ name, url, direction, filter }) => [name, direction, url, JSON.stringify(filter)])),
    );
  const since = options.history ? {} : { since: nowSeconds() };
  const dated = links.map((link) => ({ ...link, filter: { ...since, ...link.filter } }));
  await run(
    command,
    importlinks,
    [dated],
    (results) => results.map(describeAdded).join('\n') || 'The file has no streams.',
  );
}

function addPlainCommands(program: Command): void {
  const group = program.command('link').description('keep a community in step with other relays');
  withSyncOptions(onHost(group, 'add', 'store a link, which the relay then keeps up'))
    .argument('<url>', 'the other relay', urlArgument)
    .option('--name <name>', 'what to call it; by default, a random id')
    .action((url: string, { host: _, ...options }: OptionsOf<typeof addlink, 1>, command: Command) =>
      run(command, addlink, [url, options], describeAdded),
    );
  onHost(group, 'list', "show each link's state, lag and last error").action((_: unknown, command: Command) =>
    run(command, listlinks, [], (links) =>
      table([
        ['NAME', 'DIRECTION', 'URL', 'RECEIVED', 'SENT', ...STATUS],
        ...links.map((link) => [link.id, link.direction, link.url, link.received, link.sent, ...statusCells(link)]),
      ]),
    ),
  );
  for (const [verb, method, description, done] of [
    ['pause', pauselink, 'stop a link until it is resumed', 'Paused'],
    ['resume', resumelink, 'start a paused link, or retry a failing one now', 'Resumed'],
    ['remove', removelink, 'stop a link and forget it; its events stay', 'Removed'],
  ] as const) {
    onHost(group, verb, description)
      .argument('<name>', "the link's name")
      .action((name: string, _: unknown, command: Command) =>
        run(command, method, [name], () => `${done} the link ${name}.`),
      );
  }
  onHost(group, 'import', "add a link for each URL in a strfry router's file")
    .argument('<file>', "the router's config file")
    .option('--history', 'also move the events from before now, which a router does not')
    .option('--dry-run', 'print the links that the file gives, and add none')
    .action(importRouter);
}

function addShareCommands(program: Command): void {
  const group = program.command('share').description('share a channel with another community');
  const until = ['--until <date>', 'when the share ends by itself', dateArgument] as const;
  onHost(group, 'offer', "print an offer to hand to the other community's owner")
    .argument('<channel>', "the channel's id")
    .argument('<url>', 'the other community', urlArgument)
    .option('--onward', 'let it pass the channel on to further communities')
    .option(...until)
    .option('--url <url>', 'where it reaches this community, if that is not wss://HOST', urlArgument)
    .action(
      (channel: string, url: string, { host: _, ...options }: OptionsOf<typeof offershare, 2>, command: Command) =>
        run(command, offershare, [channel, url, options], ({ offer }) => offer),
    );
  onHost(group, 'accept', 'accept an offer')
    .argument('<offer>', 'as the other side printed it')
    .option('--merge', 'share the channel here that has the same id, with all its history')
    .option(...until)
    .action((offer: string, { host: _, ...options }: OptionsOf<typeof acceptshare, 1>, command: Command) =>
      run(command, acceptshare, [offer, options], ({ id, channel }) =>
        table([[`Accepted the share ${id} of ${channel}.`]]),
      ),
    );
  onHost(group, 'list', "show each share's state, lag and last error").action((_: unknown, command: Command) =>
    run(command, listshares, [], (shares) =>
      table([
        ['ID', 'CHANNEL', 'SIDE', 'PEER', ...STATUS],
        ...shares.map((share) => [share.id, share.channel, share.side, share.url, ...statusCells(share)]),
      ]),
    ),
  );
  onHost(group, 'end', 'end a share or withdraw an offer, for good; each side keeps what it has')
    .argument('<id>', "the share's id")
    .action((id: string, _: unknown, command: Command) => run(command, endshare, [id], () => 'The share has ended.'));
}

export function addLinkCommands(program: Command): void {
  addPlainCommands(program);
  addShareCommands(program);
}
