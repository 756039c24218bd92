import { randomBytes } from 'node:crypto';
import { Option } from 'commander';
import { benchmark, numberIn } from '../harness/options.ts';
import { FAULTS, LINK_FAULTS } from './faults.ts';
import { printReport } from './print.ts';
import { runFaults } from './run.ts';

const { seed, seconds, faults } = benchmark(
  'perf:faults',
  'Breaks a throwaway cluster of three pods in a seeded order, and checks what its clients saw.',
)
  .option('--seed <text>', 'repeats an earlier order of faults', randomBytes(4).toString('hex'))
  .option('--seconds <seconds>', 'how long to go on', numberIn(0, 3600, 'number'), 120)
  .addOption(new Option('--faults <names...>', 'only these').choices(Object.keys({ ...FAULTS, ...LINK_FAULTS })))
  .parse()
  .opts<{ seed: string; seconds: number; faults?: string[] }>();

console.log(`Seed ${seed}`);
// The longest faults outlast the five seconds after which a pod closes gated subscriptions.
const report = await runFaults({ seed, seconds, faults, longestFaultMs: 6400, streamsAndLink: true, log: console.log });
printReport(report);
