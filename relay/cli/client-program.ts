import { Command } from 'commander';
import { reportFailure } from '../core/command-line/output.ts';
import { addClientCommands } from './client-commands.ts';

const program = new Command('meridian')
  .option('--json', 'print the result as JSON')
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();
addClientCommands(program);

await program.parseAsync().catch(reportFailure);
