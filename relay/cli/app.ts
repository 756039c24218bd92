import type { Command } from 'commander';
import type { ShownGrant } from '../members/explain.ts';
import { dateArgument, keyOperand, kindsArgument, repeated } from './arguments.ts';
import { type Options, onHost, run } from './methods.ts';
import { table } from './output.ts';

function appTable(apps: readonly ShownGrant[]): string {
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

export function addAppCommands(program: Command): void {
  const app = program.command('app').description('manage the programs that follow a community');
  const onKey = (name: string, description: string): Command =>
    onHost(app, name, description)
      .addArgument(keyOperand())
      .option('--justification <text>', 'why; it is kept with the grant');

  onKey('install', 'make a key an app, or give an app new terms')
    .option('--reads <kinds>', 'the kinds in its feed, such as 9,7 (default: all)', kindsArgument)
    .option('--channel <id>', 'keep its feed to this channel; may be repeated', repeated)
    .option('--writes <kinds>', 'the kinds that it may write (default: none)', kindsArgument)
    .option('--since <date>', 'when it starts', dateArgument)
    .option('--until <date>', 'when it ends', dateArgument)
    .action(async (key: string, { host: _, reads, channel, writes, ...terms }: Options, command: Command) => {
      const options = { ...terms, kinds: writes, interest: { kinds: reads, channels: channel } };
      await run(command, 'installapp', [key, options], (grant: ShownGrant) => appTable([grant]));
    });
  onHost(app, 'list', 'list the apps that are installed or have yet to start').action(
    async (_options: Options, command: Command) => {
      await run(command, 'listapps', [], appTable);
    },
  );
  onKey('remove', 'end its access to the community and all its channels').action(
    async (key: string, { justification }: Options, command: Command) => {
      await run(command, 'removeapp', [key, { justification }], () => `Removed ${key}.`);
    },
  );
}
