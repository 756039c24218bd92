import { availableParallelism } from 'node:os';
import { benchmark, namesIn, numberIn } from '../harness/options.ts';
import { stopOnSignal } from '../harness/stop.ts';
import { quantile } from '../load/statistics.ts';
import { Deployment } from './deployment.ts';
import type { Load } from './load.ts';
import { LOADS } from './loads.ts';
import { type Options, type Outcome, playLoad } from './trial.ts';

const GOAL = { p99Ms: 50, readySeconds: 5 };

const { only, data, prepare, ...options } = benchmark(
  'perf:neighbours',
  "Plays abusive loads against a pod, and measures its memory and a quiet community's delays. It needs Linux.",
)
  .option('--only <loads>', 'these loads, with commas between them', namesIn(LOADS))
  .option('--memory <mb>', "the pod's MERIDIAN_MEMORY_MB", numberIn(256, 65_536, 'whole number'), 512)
  .option('--addresses <count>', 'how many addresses a load comes from', numberIn(1, 250, 'whole number'), 1)
  .option('--seconds <count>', 'how long a load lasts, at least', numberIn(1, 600, 'whole number'), 30)
  .option('--data <folder>', 'keep the data here, and use what has been set up there and not yet played')
  .option('--prepare', 'set the loads up in that folder, and play none')
  .addHelpText('after', `\nLoads:\n${LOADS.map(({ name, about }) => `  ${name.padEnd(21)}${about}`).join('\n')}`)
  .parse()
  .opts<Options & { only?: Load[]; data?: string; prepare?: true }>();

/** Prints a load's figures, and says whether they meet the goal. */
function report({ name }: Load, { delays, failures, peakMb, readySeconds, told }: Outcome): boolean {
  const p99 = (step: keyof typeof delays): number => quantile(delays[step], 0.99);
  const met =
    peakMb < options.memory &&
    Math.max(p99('write'), p99('query'), p99('search')) < GOAL.p99Ms &&
    readySeconds < GOAL.readySeconds &&
    failures.length === 0;
  const slowest = Math.max(...delays.write, ...delays.query, ...delays.search);
  const steps = (Object.keys(delays) as (keyof typeof delays)[]).map((step) => `${step} ${p99(step).toFixed(0)}`);
  const verdict = met ? 'met' : 'MISSED';
  console.log(
    `${name}: ${verdict}; peak ${peakMb.toFixed(0)} MB; p99 in ms: ${steps.join(', ')}; slowest ${slowest.toFixed(0)}; ready in ${readySeconds.toFixed(1)} s`,
  );
  if (failures.length > 0) console.log(`  ${failures.length} of the neighbours' steps failed, first ${failures[0]}`);
  for (const [text, count] of [...told].sort((a, b) => b[1] - a[1]).slice(0, 4))
    console.log(`  told ${count} times: ${text}`);
  return met;
}

for (const onS3 of [false, true]) {
  const loads = (only ?? LOADS).filter(({ stallsBucket = false }) => stallsBucket === onS3);
  // The bucket is in memory, so what is set up on it cannot be kept.
  if (loads.length === 0 || (onS3 && prepare)) continue;
  const deployment = new Deployment(onS3 ? undefined : data);
  stopOnSignal(() => deployment.destroy());
  try {
    await deployment.create(onS3, loads);
    if (prepare) continue;
    const machine = `${availableParallelism()} ${process.arch} cores shared with Postgres and the clients`;
    console.log(
      `[${options.memory} MB, ${deployment.relay.transport}, from ${options.addresses} addresses, ${machine}]`,
    );
    for (const load of loads) if (!report(load, await playLoad(deployment, load, options))) process.exitCode = 1;
  } finally {
    await deployment.destroy();
  }
}
