#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { ArchiveError, DamagedSegment } from '../../schema/archive.ts';
import { EXIT, Failure } from '../../schema/failure.ts';
import { isUnreachable } from '../../subsystems/store/index.ts';
import { addAppCommands } from '../features/apps/cli.ts';
import { addArchiveCommands } from '../features/archive/cli.ts';
import { addAuditCommands } from '../features/audit/cli.ts';
import { addMediaCommands } from '../features/media/cli.ts';
import { addAccessCommands } from '../features/members/cli.ts';
import { addSyncCommand } from '../features/sync/cli.ts';
import { addWorkflowCommands } from '../features/workflows/cli.ts';
import { addBackupCommands } from '../ops/backup/cli.ts';
import { addDoctorCommand } from '../ops/doctor/cli.ts';
import { addShardCommands } from '../ops/shards/cli.ts';
import { addTransferCommands } from '../ops/transfer/cli.ts';
import { VERSION } from '../runtime/version.ts';
import { addCommunityCommands } from './community.ts';
import { addConsumerCommands } from './consumer.ts';
import { addDbCommands } from './db.ts';
import { addServeCommand } from './serve.ts';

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

await program.parseAsync().catch(report);
