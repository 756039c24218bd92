import { Command, CommanderError } from 'commander';
import { ArchiveError, DamagedSegment } from '../../schema/archive.ts';
import { EXIT, Failure } from '../../schema/failure.ts';
import { isUnreachable } from '../../subsystems/store/index.ts';
import { reportFailure } from '../core/command-line/output.ts';
import { addBackupCommands } from '../ops/backup/cli.ts';
import { addDoctorCommand } from '../ops/doctor/cli.ts';
import { addShardCommands } from '../ops/shards/cli.ts';
import { addTransferCommands } from '../ops/transfer/cli.ts';
import { FEATURES } from '../relay.ts';
import { VERSION } from '../runtime/version.ts';
import { addClientCommands } from './client-commands.ts';
import { addCommunityCommands } from './community.ts';
import { addConsumerCommands } from './consumer.ts';
import { addDbCommands } from './db.ts';
import { addManageCommand } from './manage.ts';
import { addServeCommand } from './serve.ts';

const program = new Command('meridian')
  .description('A multi-tenant Nostr relay')
  .version(VERSION)
  .option('--json', 'print the result as JSON')
  .setOptionValue('features', FEATURES)
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();

for (const add of [
  addServeCommand,
  addCommunityCommands,
  ...FEATURES.flatMap((feature) => feature.cli ?? []),
  addClientCommands,
  addManageCommand,
  addConsumerCommands,
  addDbCommands,
  addDoctorCommand,
  addTransferCommands,
  addBackupCommands,
  addShardCommands,
])
  add(program);

function asFailure(error: unknown): never {
  if (error instanceof ArchiveError)
    throw new Failure(error instanceof DamagedSegment ? EXIT.failed : EXIT.tryLater, error.message);
  if (!(error instanceof CommanderError || error instanceof Failure) && isUnreachable(error))
    throw new Failure(EXIT.tryLater, `Postgres stopped answering (${(error as Error).message}). Try again.`);
  throw error;
}

await program.parseAsync().catch(asFailure).catch(reportFailure);
