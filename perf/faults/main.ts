import { randomBytes } from 'node:crypto';
import { Command, Option } from 'commander';
import { numberIn } from '../harness/options.ts';
import { stopOnSignal } from '../harness/stop.ts';
import { FAULTS } from './faults.ts';
import { printReport } from './print.ts';
import { runFaults } from './run.ts';

const { seed, seconds, faults } = new Command('npm run perf:faults --')
  .description('Breaks a throwaway cluster of three pods in a seeded order, and checks what its clients saw.')
  .option('--seed <text>', 'repeats an earlier order of faults', randomBytes(4).toString('hex'))
  .option('--seconds <seconds>', 'how long to go on', numberIn(0, 3600, 'number'), 120)
  .addOption(new Option('--faults <names...>', 'only these').choices(Object.keys(FAULTS)))
  .exitOverride((error) => process.exit(error.exitCode === 0 ? 0 : 2))
  .parse()
  .opts<{ seed: string; seconds: number; faults?: string[] }>();

// The servers are ended by `exit` listeners, which a signal would skip.
stopOnSignal();
console.log(`Seed ${seed}`);
// The longest faults outlast the five seconds after which a pod closes gated subscriptions.
const report = await runFaults({ seed, seconds, faults, longestFaultMs: 6400, log: console.log });
printReport(report);
