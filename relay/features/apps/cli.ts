import { type Command, Option } from 'commander';
import { dateArgument, keyOperand, kindsArgument, repeated } from '../../core/command-line/arguments.ts';
import { onHost, run } from '../../core/command-line/methods.ts';
import { table } from '../../core/command-line/output.ts';
import type { ResultOf } from '../../core/management/method.ts';
import { APP_METHODS } from './methods.ts';

interface InstallOptions {
  reads?: number[] | 'all';
  channel?: string[];
  allChannels?: true;
  writes?: number[] | 'none';
  since?: number;
  until?: number | 'never';
  justification?: string;
}

function appTable(apps: ResultOf<typeof APP_METHODS.listapps>): string {
  const rows = apps.map((app) => [
    app.subject,
    app.interest?.kinds ?? 'all',
    app.interest?.channels ?? 'all',
    app.kinds?.length ? app.kinds : 'nothing',
    app.since,
    app.until,
    app.justification,
  ]);
  return table([['KEY', 'READS', 'CHANNELS', 'WRITES', 'SINCE', 'UNTIL', 'JUSTIFICATION'], ...rows]);
}

/** Parses an argument, unless it is this word. */
function unless(word: string, parse: (text: string) => unknown): (text: string) => unknown {
  return (text) => (text === word ? word : parse(text));
}

export function addAppCommands(program: Command): void {
  const app = program.command('app').description('manage the programs that follow a community');
  const onKey = (name: string, description: string): Command =>
    onHost(app, name, description)
      .addArgument(keyOperand())
      .option('--justification <text>', 'why; it is kept with the grant');

  onKey('install', 'make a key an app, or change the terms that are named')
    .option(
      '--reads <kinds>',
      'the kinds in its feed, such as 9,7, or "all" (at first: all)',
      unless('all', kindsArgument),
    )
    .option('--channel <id>', 'keep its feed to this channel; may be repeated', repeated)
    .addOption(new Option('--all-channels', 'do not keep its feed to some channels').conflicts('channel'))
    .option(
      '--writes <kinds>',
      'the kinds that it may write, or "none" (at first: none)',
      unless('none', kindsArgument),
    )
    .option('--since <date>', 'when it starts', dateArgument)
    .option('--until <date>', 'when it ends, or "never"', unless('never', dateArgument))
    .action((key: string, given: InstallOptions, command: Command) => {
      const { reads, channel, allChannels, writes, since, until, justification } = given;
      const options = {
        interest: { kinds: reads === 'all' ? null : reads, channels: allChannels ? null : channel },
        kinds: writes === 'none' ? [] : writes,
        since,
        until: until === 'never' ? null : until,
        justification,
      };
      return run(command, APP_METHODS.installapp, [key, options], (grant) => appTable([grant]));
    });
  onHost(app, 'list', 'list the apps that are installed or have yet to start').action(
    (_options: unknown, command: Command) => run(command, APP_METHODS.listapps, [], appTable),
  );
  onKey('remove', 'end its access to the community and all its channels').action(
    (key: string, { justification }: { justification?: string }, command: Command) =>
      run(command, APP_METHODS.removeapp, [key, { justification }], () => `Removed ${key}.`),
  );
}
