import { Argument, type Command, InvalidArgumentError } from 'commander';
import { MB } from '../../../schema/media.ts';
import { keyArgument } from '../../core/command-line/arguments.ts';
import { onHost, run } from '../../core/command-line/methods.ts';
import { table } from '../../core/command-line/output.ts';
import type { BannedBlob, BlobUsage, ShownBlob } from './methods.ts';

/** People have the blob's URL more often than its hash. */
function hashArgument(text: string): string {
  const hash = /(?:^|\/)([0-9a-f]{64})(?:[.?]|$)/.exec(text)?.[1];
  if (!hash) throw new InvalidArgumentError("Give a blob's SHA-256 or its URL.");
  return hash;
}

function megabytesArgument(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number of megabytes.');
}

export function addMediaCommands(program: Command): void {
  const group = program.command('media').description("manage a community's uploads");
  const add = <Result>(name: string, description: string, call: (command: Command) => Promise<Result>): Command =>
    onHost(group, name, description).action(async function () {
      await call(this);
    });
  const blob = (): Argument => new Argument('<blob>', 'its SHA-256 or URL').argParser(hashArgument);
  const done = (): string => 'Done.';

  add('takedown', 'delete every copy of a blob, and refuse it from now on', (command) =>
    run(command, 'banblob', [command.processedArgs[0], command.opts().why], done),
  )
    .addArgument(blob())
    .option('--why <text>', 'the reason, for the record');
  add('allow', 'let a blob that was taken down be uploaded again', (command) =>
    run(command, 'allowblob', command.processedArgs, done),
  ).addArgument(blob());
  add('takedowns', 'list the blobs that were taken down', (command) =>
    run(command, 'listbannedblobs', [], (bans: BannedBlob[]) =>
      table([['SHA-256', 'BY', 'WHY'], ...bans.map(({ sha256, by, reason }) => [sha256, by, reason])]),
    ),
  );
  add('list', "list a key's uploads, the newest 1,000 at a time", (command) =>
    run(command, 'listblobs', [command.processedArgs[0], command.opts().after], (blobs: ShownBlob[]) =>
      table([
        ['SHA-256', 'BYTES', 'TYPE', 'UPLOADED'],
        ...blobs.map(({ sha256, size, type, uploaded }) => [
          sha256,
          size,
          type,
          new Date(uploaded * 1000).toISOString(),
        ]),
      ]),
    ),
  )
    .argument('<pubkey>', 'in hex or as an npub', keyArgument)
    .option('--after <blob>', 'the last one of the page before', hashArgument);
  add('usage', "show how much of the community's quota, or a key's, is used", (command) =>
    run(
      command,
      'blobusage',
      command.processedArgs,
      ({ used, quota }: BlobUsage) => `${(used / MB).toFixed(1)} MB of ${quota / MB} MB`,
    ),
  ).argument('[pubkey]', 'in hex or as an npub', keyArgument);
  add('quota', 'give a key a quota of its own', (command) => run(command, 'setkeyquota', command.processedArgs, done))
    .argument('<pubkey>', 'in hex or as an npub', keyArgument)
    .argument('[megabytes]', "leave it out for the community's default", megabytesArgument);
  add('links', 'choose whether the link of an upload works without a token', (command) =>
    run(command, 'setlastinglinks', [command.processedArgs[0] === 'lasting'], done),
  ).addArgument(new Argument('<kind>').choices(['lasting', 'short']));
}
