import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Dataset, eventOf } from '../load/dataset.ts';
import { quantile } from '../load/statistics.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { type OwnRelay, startMeridian, temporaryFolder } from '../relays/meridian.ts';
import { catchUp } from '../relays/rest.ts';
import { secondsSince } from '../workloads/workload.ts';
import { load } from '../workloads/writes.ts';
import { count } from './relays.ts';

function* linesOf(dataset: Dataset): Generator<string> {
  for (let i = 0; i < dataset.count; i++) yield `${JSON.stringify(eventOf(dataset, i))}\n`;
}

/** The events a second at which `fill` puts the data set into a new relay. */
async function rateOf(name: string, dataset: Dataset, fill: (relay: OwnRelay) => Promise<unknown>): Promise<number> {
  await using relay = await startMeridian();
  await catchUp(relay);
  const started = performance.now();
  await fill(relay);
  const seconds = secondsSince(started);
  if ((await count(relay, { kinds: [1] })) !== dataset.count) throw new Error(`${name} lost events`);
  console.log(`${name}: ${dataset.count} events in ${seconds.toFixed(2)} s`);
  return dataset.count / seconds;
}

/** The same events by `meridian import` and over sockets, in turns. Says whether import was at least as fast. */
export async function intake(dataset: Dataset, rounds: number): Promise<boolean> {
  const file = join(temporaryFolder(), 'dump.jsonl');
  const rates: number[][] = [[], []];
  await pipeline(linesOf(dataset), createWriteStream(file, { flush: true }));
  for (let i = 0; i < rounds; i++) {
    rates[0].push(await rateOf('import', dataset, (relay) => relay.command('import', '--host', 'localhost', file)));
    rates[1].push(await rateOf('live ingest', dataset, (relay) => load(relay, OPEN_NOTES, dataset)));
  }
  const [imported, live] = rates.map((values) => Math.round(quantile(values, 0.5)));
  console.log(
    `medians: import ${imported}, live ingest ${live} events/s; ratio ${(imported / live).toFixed(2)} (goal: 1)`,
  );
  return imported >= live;
}
