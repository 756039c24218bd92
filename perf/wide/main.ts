import { benchmark, namesIn } from '../harness/options.ts';
import { number } from '../harness/text.ts';
import { quantile } from '../load/statistics.ts';
import { residentKb, treeCpuSeconds } from '../relays/processes.ts';
import { catchUp } from '../relays/rest.ts';
import { COMMANDS, MOVE } from './commands.ts';
import { CONSOLE } from './console.ts';
import type { Feature, Trial } from './feature.ts';
import { HTTP } from './http.ts';
import { OPENING } from './opening.ts';
import { COLD, READS } from './reads.ts';
import { SERVICES } from './services.ts';
import { Stage, type World } from './world.ts';
import { WRITES } from './writes.ts';

/** A feature that times the making of shared data comes before those that use it. */
const FEATURES = [...WRITES, ...READS, ...OPENING, ...HTTP, ...SERVICES, ...COMMANDS, ...CONSOLE, COLD, MOVE];
/** How far growth may pass the job's before it is pointed out. Single timings are noisy. */
const SLACK = 1.5;
/** Resident memory moves by this much with the collector's timing alone. */
const NOISE_MB = 8;
const SAMPLE_MS = 20;

interface Figure {
  ms: number;
  cpuMs: number;
  peakMb: number;
  addedMb: number;
}

async function measure({ n, run }: Feature, world: World): Promise<Figure> {
  let figure: Figure | undefined;
  const time: Trial['time'] = async (work, repeats = 1) => {
    const { relay } = world.stage;
    await catchUp(relay);
    const resident = (): number => residentKb(relay.pids, 'VmRSS') / 1024;
    const [mb, ms, cpuBefore] = [[resident()], [] as number[], treeCpuSeconds(relay.pids)];
    const sampling = setInterval(() => mb.push(resident()), SAMPLE_MS).unref();
    for (;;) {
      const started = performance.now();
      const result = await work(ms.length);
      if (ms.push(performance.now() - started) < repeats) continue;
      clearInterval(sampling);
      const [peakMb, cpu] = [Math.max(...mb, resident()), treeCpuSeconds(relay.pids) - cpuBefore];
      figure = { ms: quantile(ms, 0.5), cpuMs: (1000 * cpu) / repeats, peakMb, addedMb: peakMb - mb[0] };
      return result;
    }
  };
  await run({ world, n: n * world.scale, time });
  if (!figure) throw new Error('it timed nothing');
  return figure;
}

function line(name: string, figures: string[], remark: string): string {
  return `${name.padEnd(16)}${figures.map((figure) => figure.padStart(11)).join('')}  ${remark}`;
}

function row({ name, about, n, fixed }: Feature, small: Figure, large: Figure): string {
  const growth = large.ms / small.ms;
  const figures = [number(n), number(small.ms), number(large.ms), `${growth.toFixed(1)}×`, number(large.cpuMs)];
  const memory = [`+${Math.round(small.addedMb)}`, `+${Math.round(large.addedMb)}`, `${Math.round(large.peakMb)}`];
  const allowed = SLACK * (fixed ? 1 : 10);
  const outgrows = growth > allowed || large.addedMb > allowed * Math.max(small.addedMb, NOISE_MB);
  return line(name, [...figures, ...memory], `${outgrows ? 'OUTGROWS ITS JOB: ' : ''}${about}`);
}

const { only = FEATURES } = benchmark(
  'perf:wide',
  'Times features through the interfaces that users call, at a size n and at 10n, and checks the answers.',
)
  .option('--only <names>', 'these features, with commas between them', namesIn(FEATURES))
  .parse()
  .opts<{ only?: Feature[] }>();

const stage = new Stage();
try {
  await stage.start();
  // Most writes are timed once. Without a warm-up the small size would pay for compiling, and hide the growth.
  const [warmUp, small, large] = Object.entries({ warm: 1, small: 1, large: 10 }).map(([name, scale]) => ({
    stage,
    name,
    scale,
  }));
  console.log("CPU is the relay's and Postgres's. MB is what the relay's resident memory rose by, and its peak.\n");
  console.log(line('', ['n', 'ms at n', 'ms at 10n', 'growth', 'CPU at 10n', 'MB at n', 'MB at 10n', 'peak MB'], ''));
  for (const feature of only) {
    try {
      if (WRITES.includes(feature)) await measure(feature, warmUp);
      console.log(row(feature, await measure(feature, small), await measure(feature, large)));
    } catch (error) {
      console.log(line(feature.name, [], `FAILED: ${(error as Error).message.slice(0, 1000)}`));
      process.exitCode = 1;
    }
  }
} finally {
  await stage.stop();
}
