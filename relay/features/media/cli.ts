import { Argument, type Command } from 'commander';
import { MB } from '../../../schema/media.ts';
import { keyArgument, parser, subcommand, wholeNumber } from '../../core/command-line/arguments.ts';
import { onHost, run, running } from '../../core/command-line/methods.ts';
import { table } from '../../core/command-line/output.ts';
import type { ResultOf } from '../../core/management/method.ts';
import { MEDIA_METHODS } from './methods.ts';

/** People have the blob's URL more often than its hash. */
const hashArgument = parser(
  "Give a blob's SHA-256 or its URL.",
  (text) => /(?:^|\/)([0-9a-f]{64})(?:[.?]|$)/.exec(text)?.[1],
);
const megabytesArgument = wholeNumber(0, 999_999_999, 'Give a whole number of megabytes.');
const blobOperand = (): Argument => new Argument('<blob>', 'its SHA-256 or URL').argParser(hashArgument);
const done = (): string => 'Done.';

function blobTable(blobs: ResultOf<typeof MEDIA_METHODS.listblobs>): string {
  const rows = blobs.map((blob) => [blob.sha256, blob.size, blob.type, new Date(blob.uploaded * 1000).toISOString()]);
  return table([['SHA-256', 'BYTES', 'TYPE', 'UPLOADED'], ...rows]);
}

export function addMediaCommands(program: Command): void {
  const media = subcommand(program, 'media', "manage a community's uploads");
  onHost(media, 'takedown', 'delete every copy of a blob, and refuse it from now on')
    .addArgument(blobOperand())
    .option('--why <text>', 'the reason, for the record')
    .action((hash: string, { why }: { why?: string }, command: Command) =>
      run(command, MEDIA_METHODS.banblob, [hash, why], done),
    );
  onHost(media, 'allow', 'let a blob that was taken down be uploaded again')
    .addArgument(blobOperand())
    .action((hash: string, _: unknown, command: Command) => run(command, MEDIA_METHODS.allowblob, [hash], done));
  onHost(media, 'takedowns', 'list the blobs that were taken down').action(
    running(MEDIA_METHODS.listbannedblobs, (bans) =>
      table([['SHA-256', 'BY', 'WHY'], ...bans.map(({ sha256, by, reason }) => [sha256, by, reason])]),
    ),
  );
  onHost(media, 'list', "list a key's uploads, the newest 1,000 at a time")
    .argument('<pubkey>', 'in hex or as an npub', keyArgument)
    .option('--after <blob>', 'the last one of the page before', hashArgument)
    .action((key: string, { after }: { after?: string }, command: Command) =>
      run(command, MEDIA_METHODS.listblobs, [key, after], blobTable),
    );
  onHost(media, 'usage', "show how much of the community's quota, or a key's, is used")
    .argument('[pubkey]', 'in hex or as an npub', keyArgument)
    .action((key: string | undefined, _: unknown, command: Command) =>
      run(
        command,
        MEDIA_METHODS.blobusage,
        [key],
        ({ used, quota }) => `${(used / MB).toFixed(1)} MB of ${quota / MB} MB`,
      ),
    );
  onHost(media, 'quota', 'give a key a quota of its own')
    .argument('<pubkey>', 'in hex or as an npub', keyArgument)
    .argument('[megabytes]', "leave it out for the community's default", megabytesArgument)
    .action((key: string, megabytes: number | undefined, _: unknown, command: Command) =>
      run(command, MEDIA_METHODS.setkeyquota, [key, megabytes], done),
    );
  onHost(media, 'links', 'choose whether the link of an upload works without a token')
    .addArgument(new Argument('<kind>').choices(['lasting', 'short']))
    .action((kind: string, _: unknown, command: Command) =>
      run(command, MEDIA_METHODS.setlastinglinks, [kind === 'lasting'], done),
    );
}
