import { Command, CommanderError } from 'commander';
import { EXIT, Failure } from '../../schema/failure.ts';
import { addClientCommands } from './client-commands.ts';

const program = new Command('meridian')
  .option('--json', 'print the result as JSON')
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();
addClientCommands(program);

await program.parseAsync().catch((error) => {
  if (error instanceof Failure) console.error(error.message);
  else if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error instanceof Failure ? error.status : error.exitCode === 0 ? EXIT.done : EXIT.usage;
});
