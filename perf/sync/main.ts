import { availableParallelism, cpus } from 'node:os';
import { Command, Option } from 'commander';
import { GOAL_EVENTS } from '../harness/result.ts';
import { cachedDataset } from '../load/dataset.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { agree } from './agree.ts';
import { intake } from './intake.ts';

interface Options {
  dataDir?: string;
  events: number;
  rounds: number;
  only?: 'agree' | 'import';
}

const { dataDir, events, rounds, only } = new Command('npm run perf:sync --')
  .description('Measures how soon two relays agree, and import against live ingest.')
  .option('--data-dir <folder>', "keep the two relays' data here for the next run")
  .addOption(new Option('--events <count>', 'the size of the data set').argParser(Number).default(GOAL_EVENTS))
  .addOption(new Option('--rounds <count>', 'the repeats of each measurement').argParser(Number).default(3))
  .addOption(new Option('--only <part>', 'run one part').choices(['agree', 'import']))
  .parse()
  .opts<Options>();

console.log(`${OPEN_NOTES.profile.class}; no authentication; stored; rate limits off`);
console.log(`${availableParallelism()} × ${cpus()[0]?.model} (${process.arch}), Node ${process.version}\n`);
const dataset = cachedDataset(OPEN_NOTES, events, console.error);
const met = [
  only === 'import' || (await agree(dataset, rounds, dataDir)),
  only === 'agree' || (await intake(dataset, rounds)),
];
if (met.includes(false)) process.exitCode = 1;
