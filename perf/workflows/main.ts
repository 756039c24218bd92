import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Option } from 'commander';
import { benchmark } from '../harness/options.ts';
import { quantile } from '../load/statistics.ts';
import { startMeridian } from '../relays/meridian.ts';
import { Stage } from './stage.ts';

const REPLIES = 50;
const RUNS = 600;
const IDLE_WORKFLOWS = 1000;
const ROUNDS = 5;
const ROUND_EVENTS = 10_000;

const figure = (value: number): string => Math.round(value).toLocaleString('en');

async function reply(stage: Stage): Promise<string> {
  const delays: number[] = [];
  for (let i = 0; i < REPLIES; i++) {
    // Out of step with the relay's timers.
    await sleep(Math.random() * 30);
    delays.push((await stage.trigger('bot', 1)).replied);
  }
  return `${figure(quantile(delays, 0.5))} ms p50, ${figure(quantile(delays, 0.95))} ms p95, of ${REPLIES} triggers one at a time`;
}

async function runs(stage: Stage): Promise<string> {
  const { ended } = await stage.trigger('bot', RUNS);
  return `${figure((RUNS / ended) * 1000)} runs/s, for a burst of ${RUNS}, each with its reply and its history`;
}

/** Rounds alternate between a channel with no workflow and one whose workflows all look at every message. */
async function ingest(stage: Stage): Promise<string> {
  const filters = Array.from({ length: IDLE_WORKFLOWS }, (_, i) => `trigger_text.contains('!command${i} ')`);
  await stage.channel('bare', []);
  await stage.channel('watched', filters);
  const rates: Record<string, number[]> = { bare: [], watched: [] };
  const lags: number[] = [];
  for (let round = 0; round <= ROUNDS; round++) {
    for (const channel of round % 2 ? ['bare', 'watched'] : ['watched', 'bare']) {
      const frames = Array.from({ length: ROUND_EVENTS }, (_, i) =>
        stage.frame(channel, `Message ${i} is about nothing much.`),
      );
      const began = performance.now();
      const ended = await stage.publish(frames);
      // The answer shows that the filters have caught up, so no round pays for the last.
      const { replied } = await stage.trigger('bot', 1);
      if (round === 0) continue;
      rates[channel].push((ROUND_EVENTS / (ended - began)) * 1000);
      if (channel === 'watched') lags.push(replied);
    }
  }
  const spread = (all: number[]): string =>
    `${figure(quantile(all, 0.5))} events/s (${figure(Math.min(...all))} to ${figure(Math.max(...all))})`;
  return [
    `${spread(rates.watched)} under ${figure(IDLE_WORKFLOWS)} workflows that do not match`,
    `${spread(rates.bare)} under none`,
    `caught up ${figure(quantile(lags, 0.5))} ms later; medians of ${ROUNDS} rounds of ${figure(ROUND_EVENTS)}`,
  ].join('; ');
}

const MEASURES = { reply, runs, ingest };
const NAMES = Object.keys(MEASURES) as (keyof typeof MEASURES)[];

const { only } = benchmark('perf:workflows', 'Measures workflows on a fresh relay with its embedded Postgres.')
  .addOption(new Option('--only <names...>').choices(NAMES).default(NAMES))
  .parse()
  .opts<{ only: typeof NAMES }>();

await using relay = await startMeridian();
const stage = new Stage(relay);
await stage.open(relay);
await stage.channel('bot', ["trigger_text.startsWith('!ping')"]);
await stage.trigger('bot', 100);
console.log(
  `One pod, ${relay.transport}, stored kind 9, no authentication, ${availableParallelism()} cores (${process.arch})`,
);
for (const name of only) console.log(`${name}: ${await MEASURES[name](stage)}`);

stage.connections.close();
