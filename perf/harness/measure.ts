import { randomUUID } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { Connections } from '../load/connections.ts';
import type { Dataset } from '../load/dataset.ts';
import { sum } from '../load/statistics.ts';
import type { Traffic } from '../load/traffic.ts';
import { type Cpu, cpuOf, mapCpu, NO_CPU } from '../relays/cpu.ts';
import { machineCpuSeconds, stolenSeconds } from '../relays/processes.ts';
import type { Relay } from '../relays/relay.ts';
import { catchUp } from '../relays/rest.ts';
import { compareAnswers } from '../workloads/answers.ts';
import { type Play, type Sample, secondsSince, type Workload } from '../workloads/workload.ts';

export interface Plan {
  /** The relay being judged, then its peer if it has one. */
  relays: Relay[];
  traffic: Traffic;
  dataset: Dataset;
  rounds: number;
  seconds: number;
}

export interface Series {
  relay: Relay;
  samples: Sample[];
  /** Over all the rounds, its peer's too, so that work which it put off is still charged to it. */
  cpuSeconds: Cpu;
  /** The longest that it stayed busy after a round. */
  catchUpSeconds: number;
}

export interface Measurement {
  series: Series[];
  /** How many answers were compared between the relays. */
  compared: number;
  /** The share of the machine that went to neither the relays nor the generator. */
  foreignLoad: number;
  /** The share that its host withheld. */
  stolen: number;
}

function blame<T>(relay: Relay, work: Promise<T>): Promise<T> {
  return work.catch((cause: Error) => {
    throw new Error(`${relay.name}: ${cause.message}`, { cause });
  });
}

/** The machine's CPU seconds so far, less the generator's. */
function othersCpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return machineCpuSeconds() - (user + system) / 1e6;
}

/** One of the things that a measurement compares. */
export interface Side {
  relay: Relay;
  prepare(connections: Connections): Promise<Play>;
}

export interface Schedule extends Pick<Plan, 'rounds' | 'seconds'> {
  schedule: Workload['schedule'];
  /** The sides are one relay. Each is then charged for its own turns alone, and has answers of its own. */
  oneRelay?: boolean;
}

/** Plays the sides' rounds in turn: A B, B A, A B, so that neither always goes first. */
export async function alternate(
  sides: Side[],
  { schedule, rounds, seconds, oneRelay }: Schedule,
): Promise<Measurement> {
  const of = schedule === 'once' ? 1 : rounds;
  const relays = sides.map(({ relay }) => relay);
  const connections = relays.map((relay) => new Connections(relay.urls));
  try {
    const plays = await Promise.all(sides.map((side, turn) => blame(side.relay, side.prepare(connections[turn]))));
    for (const [turn, relay] of relays.entries()) {
      const warmUp = { index: -1, of, seconds: seconds / 2, seed: randomUUID() };
      if (oneRelay) await catchUp(relay);
      if (schedule === 'timed') await blame(relay, plays[turn](warmUp));
      await catchUp(relay);
    }

    const series = relays.map((relay): Series => ({ relay, samples: [], cpuSeconds: NO_CPU, catchUpSeconds: 0 }));
    const cpuMarks = relays.map(cpuOf);
    const charge = (side: Series, turn: number): void => {
      const mark = cpuOf(side.relay);
      side.cpuSeconds = mapCpu((part) => side.cpuSeconds[part] + mark[part] - cpuMarks[turn][part]);
      if (oneRelay) cpuMarks.fill(mark);
      else cpuMarks[turn] = mark;
    };
    const [othersBefore, stolenBefore, started] = [othersCpuSeconds(), stolenSeconds(), performance.now()];
    let compared = 0;
    for (let index = 0; index < of; index++) {
      const round = { index, of, seconds, seed: randomUUID() };
      for (const side of index % 2 === 0 ? series : series.toReversed()) {
        const turn = series.indexOf(side);
        side.samples.push(await blame(side.relay, plays[turn](round)));
        side.catchUpSeconds = Math.max(side.catchUpSeconds, await catchUp(side.relay));
        charge(side, turn);
      }
      const [ours, theirs] = series.map(({ samples }) => samples[index].answers);
      if (ours && theirs && !oneRelay) compared += compareAnswers(ours, theirs);
    }
    if (!oneRelay) series.forEach(charge);
    const capacity = secondsSince(started) * availableParallelism();
    const foreign = othersCpuSeconds() - othersBefore - sum(series.flatMap((side) => Object.values(side.cpuSeconds)));
    const stolen = (stolenSeconds() - stolenBefore) / capacity;
    return { series, compared, foreignLoad: Math.max(0, foreign) / capacity, stolen };
  } finally {
    for (const each of connections) each.close();
  }
}

/** Plays one workload on each relay. */
export function measure(workload: Workload, { relays, traffic, dataset, rounds, seconds }: Plan): Promise<Measurement> {
  const sides = relays.map(
    (relay): Side => ({ relay, prepare: (connections) => workload.prepare({ relay, traffic, dataset, connections }) }),
  );
  return alternate(sides, { schedule: workload.schedule, rounds, seconds });
}
