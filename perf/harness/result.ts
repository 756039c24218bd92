import { harmonicMean, judge, quantile, type Spread, spreadOf, sum, type Verdict } from '../load/statistics.ts';
import type { Traffic } from '../load/traffic.ts';
import { type Cpu, mapCpu } from '../relays/cpu.ts';
import type { Workload } from '../workloads/workload.ts';
import type { Measurement, Series } from './measure.ts';

/** The size of store at which the Floors and Targets were set. */
export const GOAL_EVENTS = 1_000_000;
const MIN_ROUNDS = 3;
const MAX_FOREIGN_LOAD = 0.15;
/** A host takes its share in pauses of many milliseconds, so a little is enough to set a p99. */
const MAX_STOLEN = 0.02;

export type Profile = Traffic['profile'] & {
  /** The data set's events that the relays held at the start. Workloads that publish add some of their own. */
  eventsStored: number;
  hardware: string;
  transport: string;
  command: string;
};

export interface Figure extends Spread {
  relay: string;
  rounds: number[];
  /** For each operation, in all of the relay's processes. */
  cpuMicroseconds?: number;
  cpuParts?: Cpu;
  catchUpSeconds: number;
  restingMb?: number;
  flood?: number;
  checked: number;
}

export interface Goal {
  bar: number;
  absolute: boolean;
  /** Missing when the bar is a ratio and there is no peer. */
  verdict?: Verdict;
}

export interface Result {
  workload: string;
  unit: string;
  operation: string;
  figures: Figure[];
  /** How many times better than the peer, with the least and most that a pair of rounds gave. */
  ratio?: Spread;
  floor?: Goal;
  target?: Goal;
  compared: number;
  /** Why the figures may not tell what they seem to. */
  doubts: string[];
  profile: Profile;
}

export function figureOf(
  workload: Pick<Workload, 'schedule'>,
  { relay, samples, cpuSeconds, catchUpSeconds }: Series,
): Figure {
  const rounds = samples.map((sample) => sample.value);
  const operations = sum(samples.map((sample) => sample.operations));
  const cpuParts = relay.pids.length > 0 ? mapCpu((part) => (cpuSeconds[part] * 1e6) / operations) : undefined;
  return {
    relay: relay.name,
    ...spreadOf(workload.schedule === 'sliced' ? harmonicMean(rounds) : quantile(rounds, 0.5), rounds),
    rounds,
    cpuMicroseconds: cpuParts && sum(Object.values(cpuParts)),
    cpuParts,
    catchUpSeconds,
    restingMb: samples[0].restingMb,
    flood:
      samples[0].flood &&
      quantile(
        samples.map(({ flood = 0 }) => flood),
        0.5,
      ),
    checked: sum(samples.map((sample) => sample.checked ?? 0)),
  };
}

export function ratioOf({ better }: Pick<Workload, 'better'>, ours: Figure, theirs: Figure): Spread | undefined {
  if (ours.low <= 0 || theirs.low <= 0) return undefined;
  const timesBetter = (a: number, b: number): number => (better === 'higher' ? a / b : b / a);
  const pairs = ours.rounds.map((value, index) => timesBetter(value, theirs.rounds[index]));
  return spreadOf(timesBetter(ours.value, theirs.value), pairs);
}

/** What makes every verdict on a measurement unclear, however well its rounds agree. */
export function disturbances(
  { schedule }: Pick<Workload, 'schedule'>,
  { series, foreignLoad, stolen }: Measurement,
): string[] {
  const found: string[] = [];
  if (schedule === 'once') {
    if (series[0].samples[0].value <= 0) found.push('memory did not grow, so the relay reused what it had freed');
    return found;
  }
  if (series[0].samples.length < MIN_ROUNDS) found.push(`fewer than ${MIN_ROUNDS} rounds do not show the noise`);
  if (foreignLoad > MAX_FOREIGN_LOAD && series.every(({ relay }) => relay.pids.length > 0)) {
    found.push(`too noisy to tell: other processes used ${Math.round(foreignLoad * 100)}% of the machine`);
  }
  if (stolen > MAX_STOLEN) found.push(`too noisy to tell: the host withheld ${Math.round(stolen * 100)}% of the CPU`);
  return found;
}

export function summarize(workload: Workload, measurement: Measurement, profile: Profile): Result {
  const figures = measurement.series.map((series) => figureOf(workload, series));
  const ratio = figures.length > 1 ? ratioOf(workload, figures[0], figures[1]) : undefined;
  const disturbed = disturbances(workload, measurement);
  const doubts = [...disturbed];
  const absolute = workload.goal?.absolute === true;
  const goalAt = (name: string, bar: number): Goal => {
    const spread = absolute ? figures[0] : ratio;
    if (!spread) return { bar, absolute };
    if (disturbed.length > 0) return { bar, absolute, verdict: 'unclear' };
    const verdict = judge(spread, bar, absolute ? workload.better : 'higher');
    if (verdict === 'unclear') doubts.push(`too noisy to tell: rounds fell on both sides of the ${name}`);
    return { bar, absolute, verdict };
  };
  const [floor, target] = workload.goal
    ? [goalAt('Floor', workload.goal.floor), goalAt('Target', workload.goal.target)]
    : [];
  if (ratio && ratio.low < 1 && ratio.high > 1) doubts.push('too noisy to tell which relay is ahead');
  for (const { relay } of measurement.series) {
    if (workload.schedule === 'once' && !relay.fresh) doubts.push(`holds only if ${relay.name} was just started`);
  }
  const { name, unit, operation } = workload;
  return {
    workload: name,
    unit,
    operation,
    figures,
    ratio,
    floor,
    target,
    compared: measurement.compared,
    doubts,
    profile: { ...profile, class: workload.class ?? profile.class },
  };
}
