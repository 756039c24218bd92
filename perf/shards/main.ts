import { randomBytes } from 'node:crypto';
import { availableParallelism, cpus } from 'node:os';
import { Argument, Command } from 'commander';
import { type Cluster, startCluster } from '../../relay/test/support/cluster.ts';
import { startPostgres, type TestPostgres } from '../../relay/test/support/postgres.ts';
import { printReport } from '../faults/print.ts';
import { runFaults } from '../faults/run.ts';
import { numberIn } from '../harness/options.ts';
import { stopOnSignal } from '../harness/stop.ts';
import { AUTHORS } from '../load/dataset.ts';
import { measureIdle, populate } from './idle.ts';
import { moveFaults } from './moves.ts';
import { measurePause } from './pause.ts';

async function onCluster(work: (postgres: TestPostgres, cluster: Cluster) => Promise<string>): Promise<void> {
  const postgres = await startPostgres();
  try {
    const cluster = await startCluster(await postgres.createDatabase());
    console.log(await work(postgres, cluster).finally(cluster.stop));
  } finally {
    await postgres.destroy();
  }
}

const PARTS = {
  async faults(): Promise<void> {
    console.log(`Seed ${seed}`);
    printReport(await runFaults({ seed, seconds: 0, longestFaultMs: 0, catalogue: moveFaults, log: console.log }));
  },
  pause: (): Promise<void> => onCluster((postgres, cluster) => measurePause(postgres, cluster, events)),
  idle: (): Promise<void> =>
    onCluster(async (postgres, cluster) =>
      measureIdle(postgres, cluster, await populate(cluster, communities), seconds),
    ),
};

const program = new Command('npm run perf:shards --')
  .description(
    'Kills a mover at each phase under the fault run, times a move, and measures a pod with many communities.',
  )
  .addArgument(new Argument('[parts...]', 'what to run').choices(Object.keys(PARTS)).default(Object.keys(PARTS)))
  .option('--seed <text>', 'repeats an earlier order of faults', randomBytes(4).toString('hex'))
  .option('--events <count>', 'the history that is moved', numberIn(AUTHORS, 500_000, 'whole number'), 100_000)
  .option('--communities <count>', 'how many the idle pod has', numberIn(1, 100_000, 'whole number'), 10_000)
  .option('--seconds <seconds>', 'how long it is watched', numberIn(1, 3600, 'number'), 40)
  .exitOverride((error) => process.exit(error.exitCode === 0 ? 0 : 2))
  .parse();
const { seed, events, communities, seconds } = program.opts<{
  seed: string;
  events: number;
  communities: number;
  seconds: number;
}>();

// The servers are ended by `exit` listeners, which a signal would skip.
stopOnSignal();
console.log(`${availableParallelism()} × ${cpus()[0]?.model} (${process.arch}), Node ${process.version}`);
for (const part of program.processedArgs[0] as (keyof typeof PARTS)[]) await PARTS[part]();
