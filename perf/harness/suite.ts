import { randomUUID } from 'node:crypto';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { nowSeconds } from '../../schema/event.ts';
import { cachedDataset, type Dataset, generateDataset } from '../load/dataset.ts';
import type { Relay } from '../relays/relay.ts';
import { busy } from '../workloads/busy.ts';
import { crowd, rooms, steady } from '../workloads/fanout.ts';
import { idle } from '../workloads/idle.ts';
import { publicMix } from '../workloads/public.ts';
import { byId, feed, replies, scrollback, timeline } from '../workloads/queries.ts';
import type { Workload } from '../workloads/workload.ts';
import { holding, ingest, load, lone, SPREAD_COMMUNITIES, spread } from '../workloads/writes.ts';
import { measure, type Plan } from './measure.ts';
import { type Profile, type Result, summarize } from './result.ts';

/** In the order of play: memory while the relays are fresh, and queries before anything adds to the data set. */
export const WORKLOADS = [
  idle,
  ingest,
  timeline,
  scrollback,
  feed,
  replies,
  byId,
  busy(timeline, { floor: 2.5, target: 4 }),
  busy(scrollback, { floor: 2, target: 3 }),
  busy(feed, { floor: 2, target: 3 }),
  busy(replies, { floor: 1.3, target: 2 }),
  busy(byId, { floor: 1.1, target: 1.5 }),
  lone,
  steady,
  rooms,
  crowd,
  publicMix,
  spread,
];

/** For each second of a round, when ingest cannot use the data set because a relay already has it. */
const EXTRA_EVENTS_PER_SECOND = 25_000;

export type Outcome = Result | { workload: string; error: string };

export function hardware(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${availableParallelism()} × ${cpus()[0]?.model} (${process.arch}), ${memory}, Node ${process.version}`;
}

export function profileOf(
  { relays, traffic }: Pick<Plan, 'relays'> & { traffic: Pick<Plan['traffic'], 'profile'> },
  eventsStored: number,
): Profile {
  return {
    ...traffic.profile,
    eventsStored,
    hardware: hardware(),
    transport: `WebSocket, no TLS, no compression; ${relays.map((relay) => `${relay.name}: ${relay.transport}`).join('; ')}`,
    command: ['npm run perf --', ...process.argv.slice(2)].join(' '),
  };
}

async function play(workload: Workload, plan: Plan, eventsStored: number): Promise<Outcome> {
  try {
    return summarize(workload, await measure(workload, plan), profileOf(plan, eventsStored));
  } catch (error) {
    return { workload: workload.name, error: (error as Error).message };
  }
}

function extraDataset({ traffic, seconds, rounds }: Plan, log: (line: string) => void): Dataset {
  const count = Math.ceil(EXTRA_EVENTS_PER_SECOND * seconds) * rounds;
  log(`signing ${count} events to add on top of the data set`);
  return generateDataset(traffic, randomUUID(), count, nowSeconds() - count);
}

async function inCommunities(relay: Relay): Promise<Relay> {
  return { ...relay, urls: (await relay.communities?.(SPREAD_COMMUNITIES)) ?? relay.urls };
}

/** Plays the chosen workloads. A relay gets the data set only if it lacks it, so a second run is short. */
export async function* runSuite(chosen: Workload[], plan: Plan, log: (line: string) => void): AsyncGenerator<Outcome> {
  const { relays, traffic, dataset } = plan;
  const held = await Promise.all(relays.map((relay) => holding(relay, traffic, dataset)));
  if (chosen.includes(idle)) {
    log('idle: waiting for memory to settle');
    yield await play(idle, plan, held[0] === 'all' ? dataset.count : 0);
  }
  if (chosen.every((workload) => workload === idle)) return;

  if (held.every((share) => share === 'none')) {
    log(`ingest: loading ${dataset.count} events`);
    const outcome = await play(ingest, plan, 0);
    yield outcome;
    if ('error' in outcome) return;
  } else {
    for (const relay of relays.filter((_, index) => held[index] !== 'all')) {
      log(`loading ${dataset.count} events into ${relay.name}`);
      await load(relay, traffic, dataset);
    }
    if (chosen.includes(ingest)) yield await play(ingest, { ...plan, dataset: extraDataset(plan, log) }, dataset.count);
  }
  for (const workload of chosen) {
    if (workload === spread) {
      const whole = held.every((share) => share === 'none');
      const notes = whole ? cachedDataset(traffic, dataset.count, log, 1) : extraDataset(plan, log);
      const spreadOut = await Promise.all(relays.map(inCommunities));
      yield await play(spread, { ...plan, relays: spreadOut, dataset: notes }, dataset.count);
    } else if (workload !== idle && workload !== ingest) yield await play(workload, plan, dataset.count);
  }
}
