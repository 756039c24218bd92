import { Command, CommanderError } from 'commander';
import { ArchiveError, DamagedSegment } from '../../schema/archive.ts';
import { EXIT, Failure } from '../../schema/failure.ts';
import { isUnreachable } from '../../subsystems/store/index.ts';
import { VERSION } from '../version.ts';
import { addAccessCommands } from './access.ts';
import { addAppCommands } from './app.ts';
import { addArchiveCommands } from './archive.ts';
import { addAuditCommands } from './audit.ts';
import { addBackupCommands } from './backup.ts';
import { addCommunityCommands } from './community.ts';
import { addConsumerCommands } from './consumer.ts';
import { addDbCommands } from './db.ts';
import { addDoctorCommand } from './doctor.ts';
import { addMediaCommands } from './media.ts';
import { addServeCommand } from './serve.ts';
import { addShardCommands } from './shard.ts';
import { addSyncCommand } from './sync.ts';
import { addTransferCommands } from './transfer.ts';
import { addWorkflowCommands } from './workflow.ts';

const program = new Command('meridian')
  .description('A multi-tenant Nostr relay')
  .version(VERSION)
  .option('--json', 'print the result as JSON')
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();

for (const add of [
  addServeCommand,
  addCommunityCommands,
  addAccessCommands,
  addAppCommands,
  addArchiveCommands,
  addAuditCommands,
  addConsumerCommands,
  addMediaCommands,
  addWorkflowCommands,
  addDbCommands,
  addDoctorCommand,
  addTransferCommands,
  addBackupCommands,
  addSyncCommand,
  addShardCommands,
])
  add(program);

function report(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
  } else if (error instanceof Failure) {
    console.error(error.message);
    process.exitCode = error.status;
  } else if (error instanceof ArchiveError) {
    console.error(error.message);
    process.exitCode = error instanceof DamagedSegment ? EXIT.failed : EXIT.tryLater;
  } else if (isUnreachable(error)) {
    console.error(`Postgres stopped answering (${(error as Error).message}). Try again.`);
    process.exitCode = EXIT.tryLater;
  } else {
    throw error;
  }
}

export async function run(): Promise<void> {
  await program.parseAsync().catch(report);
}
