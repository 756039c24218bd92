import { Option } from 'commander';
import { benchmark, eventsOption, MACHINE } from '../harness/options.ts';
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

const { dataDir, events, rounds, only } = benchmark(
  'perf:sync',
  'Measures how soon two relays agree, and import against live ingest.',
)
  .option('--data-dir <folder>', "keep the two relays' data here for the next run")
  .addOption(eventsOption())
  .addOption(new Option('--rounds <count>', 'the repeats of each measurement').argParser(Number).default(3))
  .addOption(new Option('--only <part>', 'run one part').choices(['agree', 'import']))
  .parse()
  .opts<Options>();

console.log(`${OPEN_NOTES.profile.class}; no authentication; stored; rate limits off`);
console.log(`${MACHINE}\n`);
const dataset = cachedDataset(OPEN_NOTES, events, console.error);
const met = [
  only === 'import' || (await agree(dataset, rounds, dataDir)),
  only === 'agree' || (await intake(dataset, rounds)),
];
if (met.includes(false)) process.exitCode = 1;
