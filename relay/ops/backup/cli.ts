import type { Command } from 'commander';
import { EXIT } from '../../../schema/failure.ts';
import { hostArgument, hostOption, subcommand } from '../../core/command-line/arguments.ts';
import { print, table } from '../../core/command-line/output.ts';
import { withProgress } from '../../core/command-line/progress.ts';
import { withSession } from '../../core/command-line/session.ts';
import type { Summary } from './commands.ts';
import type { Rotation } from './rotate.ts';
import { COUNTED, TABLE_SETS } from './tables.ts';

// Their libraries would slow the start of every other command.
const commands = (): Promise<typeof import('./commands.ts')> => import('./commands.ts');

const LOST_SHOWN = 20;

function report(command: Command, summary: Summary, lead: string, ...more: string[]): void {
  const { hosts, takenAt, events, lost } = summary;
  const others = [...COUNTED, 'objects'].map((name) => `${name}: ${summary[name]}`);
  const line = `${lead} ${hosts[0]} as of ${takenAt}. Events: ${events}, ${others.join(', ')}.`;
  print(command, summary, () => [line, ...more].join('\n'));
  if (lost.length === 0) return;
  console.error(`The backup lacks ${lost.length} objects that were not in the store when it was made:`);
  console.error(table(lost.slice(0, LOST_SHOWN).map((name) => [name])));
  process.exitCode = EXIT.failed;
}

async function restore(file: string, { host }: { host?: string }, command: Command): Promise<void> {
  const [summary, counts] = await (await commands()).restore(file, host);
  const notes = TABLE_SETS.flatMap((set) => set.describeRestored?.(counts) ?? []);
  report(command, { ...summary, ...counts }, 'Restored', ...notes);
}

function describeRotation({ resealed, unreadable, generated }: Rotation): string {
  const done = `Values sealed again: ${resealed}.`;
  if (unreadable.length > 0) return `${done} None of the secrets opens something in: ${unreadable.join(', ')}.`;
  return generated
    ? `${done} The data folder has a new secret: back it up with the database.`
    : `${done} Only the first secret in MERIDIAN_SECRET is needed now.`;
}

async function rotate(_options: unknown, command: Command): Promise<void> {
  const { rotateSecret } = await import('./rotate.ts');
  const rotation: Rotation = { resealed: 0, unreadable: [], generated: false };
  const rotating = withSession((session) => rotateSecret(session, rotation));
  await withProgress(() => rotation.resealed, 'values', rotating);
  print(command, rotation, describeRotation);
  if (rotation.unreadable.length > 0) process.exitCode = EXIT.failed;
}

export function addBackupCommands(program: Command): void {
  const backup = subcommand(program, 'backup', 'write an encrypted backup of a community, or check one');
  backup
    .command('create', { isDefault: true })
    .description('write one; the word "create" can be left out')
    .addOption(hostOption())
    .argument('<file>', 'where to write it')
    .action(async (file: string, { host }: { host: string }, command: Command) =>
      report(command, await (await commands()).backUp(file, host), 'Backed up'),
    );
  subcommand(backup, 'verify', 'check every byte of one; needs no database')
    .argument('<file>', 'the backup')
    .action(async (file: string, _options: unknown, command: Command) => {
      const summary = await (await commands()).verify(file);
      report(command, summary, summary.lost.length > 0 ? 'An incomplete backup of' : 'A whole backup of');
    });
  subcommand(program, 'restore', 'make a community from a backup')
    .option('--host <host>', 'its host, in place of those that it had', hostArgument)
    .argument('<file>', 'the backup')
    .action(restore);
  subcommand(
    subcommand(program, 'secret', "manage the deployment's secret"),
    'rotate',
    'seal every key and stored secret under a new one',
  ).action(rotate);
}
