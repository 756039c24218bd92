import { randomBytes } from 'node:crypto';
import { Argument } from 'commander';
import { withCluster } from '../cluster/rig.ts';
import { printReport } from '../faults/print.ts';
import { runFaults } from '../faults/run.ts';
import { benchmark, MACHINE, numberIn } from '../harness/options.ts';
import { AUTHORS } from '../load/dataset.ts';
import { measureIdle, populate } from './idle.ts';
import { moveFaults } from './moves.ts';
import { measurePause } from './pause.ts';

type Options = { seed: string } & Record<'events' | 'communities' | 'seconds', number>;

const PARTS = {
  async faults(): Promise<void> {
    console.log(`Seed ${seed}`);
    printReport(await runFaults({ seed, seconds: 0, longestFaultMs: 0, catalogue: moveFaults, log: console.log }));
  },
  pause: () => withCluster(async (cluster, _, postgres) => console.log(await measurePause(postgres, cluster, events))),
  idle: () =>
    withCluster(async (cluster, pid) =>
      console.log(await measureIdle(pid, cluster, await populate(cluster, communities), seconds)),
    ),
};

const program = benchmark(
  'perf:shards',
  'Kills a mover at each phase under the fault run, times a move, and measures a pod with many communities.',
)
  .addArgument(new Argument('[parts...]', 'what to run').choices(Object.keys(PARTS)).default(Object.keys(PARTS)))
  .option('--seed <text>', 'repeats an earlier order of faults', randomBytes(4).toString('hex'))
  .option('--events <count>', 'the history that is moved', numberIn(AUTHORS, 500_000, 'whole number'), 100_000)
  .option('--communities <count>', 'how many the idle pod has', numberIn(1, 100_000, 'whole number'), 10_000)
  .option('--seconds <seconds>', 'how long it is watched', numberIn(1, 3600, 'number'), 40)
  .parse();
const { seed, events, communities, seconds } = program.opts<Options>();

console.log(MACHINE);
for (const part of program.processedArgs[0] as (keyof typeof PARTS)[]) await PARTS[part]();
