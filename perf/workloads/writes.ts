import { Connections } from '../load/connections.ts';
import { AUTHORS, authorKey, type Dataset, framesOf, idOf } from '../load/dataset.ts';
import { liveNotes } from '../load/live-notes.ts';
import { quantile } from '../load/statistics.ts';
import type { Traffic } from '../load/traffic.ts';
import type { Relay } from '../relays/relay.ts';
import { type Context, Demand, type Play, secondsSince, type Workload } from './workload.ts';

export const IN_FLIGHT = 16;

/** Each round publishes its slice of the data set, every author on a connection of its own. */
async function prepareIngest({ connections, traffic, dataset }: Context, duplicatesAllowed: boolean): Promise<Play> {
  const clients = await traffic.connect(connections, AUTHORS, (author) => ({
    key: authorKey(dataset.seed, author),
    topics: dataset.topics,
  }));
  return async (round) => {
    const from = Math.floor((dataset.count * round.index) / round.of);
    const to = Math.floor((dataset.count * (round.index + 1)) / round.of);
    const started = performance.now();
    let accepted = 0;
    for (let first = from; first < Math.min(to, from + AUTHORS); first++) {
      const client = clients[first % AUTHORS];
      let next = first;
      let room = IN_FLIGHT;
      client.onAccepted = (duplicate) => {
        if (duplicate && !duplicatesAllowed) client.fail('the relay took a new event for a duplicate');
        accepted++;
        room++;
      };
      client.onRead = () => {
        const count = Math.min(room, Math.ceil((to - next) / AUTHORS));
        if (count <= 0) return;
        client.send(framesOf(dataset, next, next + (count - 1) * AUTHORS));
        next += count * AUTHORS;
        room -= count;
      };
      client.onRead();
    }
    await connections.until('OK', () => accepted >= to - from);
    return { value: accepted / secondsSince(started), operations: accepted };
  };
}

export const ingest: Workload = {
  name: 'ingest',
  unit: 'events/s',
  operation: 'event',
  better: 'higher',
  goal: { floor: 1.5, target: 2 },
  schedule: 'sliced',
  prepare: (context) => prepareIngest(context, false),
};

export const SPREAD_COMMUNITIES = 100;

/** Played on relays whose addresses are those of their communities. */
export const spread: Workload = {
  ...ingest,
  name: 'spread',
  class: `kind 1 notes in ${SPREAD_COMMUNITIES} open communities, where the relay has communities`,
};

/** Publishes the whole data set unmeasured, whatever part of it the relay has. */
export async function load(relay: Relay, traffic: Traffic, dataset: Dataset): Promise<void> {
  using connections = new Connections(relay.urls);
  const play = await prepareIngest({ relay, connections, traffic, dataset }, true);
  await play({ index: 0, of: 1, seconds: 0, seed: dataset.seed });
}

/** How much of the data set a relay holds, judged by every author's first and last event. */
export async function holding(relay: Relay, traffic: Traffic, dataset: Dataset): Promise<'none' | 'some' | 'all'> {
  const ends = Array.from({ length: AUTHORS }, (_, index) => [index, dataset.count - 1 - index]).flat();
  const ids = [...new Set(ends)].map((index) => idOf(dataset, index));
  using connections = new Connections(relay.urls);
  const clients = await traffic.connect(connections, 1);
  let found = 0;
  clients[0].onEvent = () => found++;
  await connections.subscribe(clients, () => ({ ids, limit: ids.length }));
  return found === 0 ? 'none' : found < ids.length ? 'some' : 'all';
}

export const lone: Workload = {
  name: 'lone',
  unit: 'ms p50',
  operation: 'event',
  better: 'lower',
  goal: { floor: 1.5, target: 2 },
  schedule: 'timed',
  async prepare({ connections, traffic }) {
    const [client] = await traffic.connect(connections, 1);
    const source = liveNotes(traffic, 1, 1);
    const demand = new Demand(2000);
    return async ({ seconds }) => {
      const notes = source.sign(demand.for(seconds));
      const delays: number[] = [];
      const started = performance.now();
      let sentAt = started;
      let done = false;
      client.onAccepted = () => {
        delays.push(performance.now() - sentAt);
        done = delays.length === notes.length || secondsSince(started) >= seconds;
        sentAt = performance.now();
        if (!done) client.send(notes[delays.length].frame);
      };
      client.send(notes[0].frame);
      await connections.until('OK', () => done);
      demand.record(delays.length / secondsSince(started));
      return { value: quantile(delays, 0.5), operations: delays.length };
    };
  },
};
