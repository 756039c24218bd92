import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { nowSeconds } from '../../schema/event.ts';
import { Connections } from '../load/connections.ts';
import { AUTHORS, type Dataset, framesOf, generateDataset } from '../load/dataset.ts';
import { quantile } from '../load/statistics.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { treeCpuSeconds } from '../relays/processes.ts';
import { secondsSince } from '../workloads/workload.ts';
import { load } from '../workloads/writes.ts';
import { type Rig, secondsToCatchUp } from './rig.ts';

export const STEADY_RATE = 2000;
export const IDLE_COMMUNITIES = 10_000;
const STEADY_SECONDS = 5;
const IDLE_SECONDS = 5;

/** Events a second, with 16 in flight on each of 200 connections. */
export async function ingestRate({ relay }: Rig, dataset: Dataset): Promise<number> {
  const started = performance.now();
  await load(relay, OPEN_NOTES, dataset);
  return dataset.count / secondsSince(started);
}

async function sendSteadily({ relay }: Rig, dataset: Dataset): Promise<void> {
  using connections = new Connections(relay.urls);
  const clients = await OPEN_NOTES.connect(connections, AUTHORS);
  let accepted = 0;
  for (const client of clients) client.onAccepted = () => accepted++;
  const started = performance.now();
  for (let sent = 0; sent < dataset.count; await sleep(2)) {
    const due = Math.min(dataset.count, secondsSince(started) * STEADY_RATE);
    for (; sent < due; sent++) clients[sent % AUTHORS].send(framesOf(dataset, sent, sent));
  }
  await connections.until('OK', () => accepted === dataset.count);
}

/** For each consumer, the milliseconds from seeing a watermark to seeing its cursor there, sampled every 20 ms. */
export async function steadyDelays(rig: Rig, names: readonly string[]): Promise<{ p50: number; max: number }[]> {
  const count = STEADY_RATE * STEADY_SECONDS;
  const dataset = generateDataset(OPEN_NOTES, randomUUID(), count, nowSeconds() - count);
  const samples: { at: number; head: number; cursors: Record<string, number> }[] = [];
  let sending = true;
  const watch = async (): Promise<void> => {
    for (let behind = true; sending || behind; await sleep(20)) {
      const [{ head, cursors }] = await rig.store.reads<Omit<(typeof samples)[0], 'at'>[]>`
        select (select seq from heads) as head, (select json_object_agg(consumer, seq) from cursors) as cursors`;
      samples.push({ at: performance.now(), head, cursors });
      behind = names.some((name) => cursors[name] < head);
    }
  };
  await Promise.all([watch(), sendSteadily(rig, dataset).finally(() => (sending = false))]);
  return names.map((name) => {
    const delays = samples.map(({ at, head }) => {
      const reached = samples.find((later) => later.at >= at && later.cursors[name] >= head);
      return (reached?.at ?? Number.POSITIVE_INFINITY) - at;
    });
    return { p50: quantile(delays, 0.5), max: Math.max(...delays) };
  });
}

/** The share of a core that the pod and Postgres use over many communities that are caught up and unvisited. */
export async function idleLoad(rig: Rig, names: readonly string[]): Promise<number> {
  await rig.store.reads`
    with made as (
      insert into communities (mode, salt, self, sealed_key)
      select mode, n::text, self, sealed_key from communities, generate_series(2, ${IDLE_COMMUNITIES}) n returning id
    ), logged as (
      insert into acts (community, seq, action) select id, nextval('ingest_seq'), 'community_created' from made
      returning community, seq
    )
    insert into heads (community, seq) select community, seq from logged`;
  for (const name of names) await secondsToCatchUp(rig, name);
  // Consumers go on looking at a community for some seconds after it was written to.
  await sleep(7000);
  const before = treeCpuSeconds(rig.relay.pids);
  await sleep(IDLE_SECONDS * 1000);
  return (treeCpuSeconds(rig.relay.pids) - before) / IDLE_SECONDS;
}
