import { Option } from 'commander';
import { FEATURES } from '../../relay/relay.ts';
import { consumerNames } from '../../relay/runtime/consumers/catalogue.ts';
import { readSettings } from '../../relay/runtime/settings.ts';
import { benchmark, eventsOption, MACHINE } from '../harness/options.ts';
import { cachedDataset } from '../load/dataset.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { IDLE_COMMUNITIES, idleLoad, ingestRate, STEADY_RATE, steadyDelays } from './parts.ts';
import { secondsToCatchUp, withOnly, withRig } from './rig.ts';

const names = consumerNames(FEATURES, readSettings({}));
const whole = (value: number): string => Math.round(value).toLocaleString('en');

async function ingest(events: number): Promise<void> {
  const dataset = cachedDataset(OPEN_NOTES, events, console.error);
  const stopped = await withRig([], async (rig) => {
    const rate = await ingestRate(rig, dataset);
    console.log(`ingest of ${whole(events)} events, consumers stopped: ${whole(rate)} events/s`);
    for (const name of names) {
      const seconds = await withOnly(rig, name, () => secondsToCatchUp(rig, name));
      console.log(`  ${name} catches up from zero, alone: ${whole(events / seconds)} events/s`);
    }
    return rate;
  });
  await withRig(names, async (rig) => {
    const rate = await ingestRate(rig, dataset);
    console.log(`ingest, consumers running: ${whole(rate)} events/s (${(100 * (rate / stopped - 1)).toFixed(1)}%)`);
    const waits = await Promise.all(names.map((name) => secondsToCatchUp(rig, name)));
    for (const [i, name] of names.entries())
      console.log(`  ${name} has it all ${waits[i].toFixed(1)} s after the last OK`);
  });
}

async function steady(): Promise<void> {
  const delays = await withRig(names, async (rig) => {
    for (const name of names) await secondsToCatchUp(rig, name);
    return steadyDelays(rig, names);
  });
  console.log(`at a steady ${whole(STEADY_RATE)} events/s, from commit to cursor:`);
  for (const [i, { p50, max }] of delays.entries())
    console.log(`  ${names[i]}: ${whole(p50)} ms p50, ${whole(max)} ms at most`);
}

async function idle(): Promise<void> {
  for (const running of [[], names]) {
    const share = await withRig(running, (rig) => idleLoad(rig, running));
    const state = running.length > 0 ? 'running' : 'stopped';
    console.log(
      `${whole(IDLE_COMMUNITIES)} idle communities, consumers ${state}: ${(100 * share).toFixed(1)}% of a core`,
    );
  }
}

const PARTS = { ingest, steady, idle };

const { events, only } = benchmark(
  'perf:consumers',
  'Measures how fast consumers catch up, and what they cost a pod, on new embedded databases.',
)
  .addOption(eventsOption())
  .addOption(new Option('--only <parts...>', 'some of the parts').choices(Object.keys(PARTS)))
  .parse()
  .opts<{ events: number; only?: string[] }>();

for (const [name, part] of Object.entries(PARTS)) if (only?.includes(name) ?? true) await part(events);
console.log(`\n${OPEN_NOTES.profile.class}, stored, no authentication, one pod with its Postgres and the generator`);
console.log(MACHINE);
console.log(['npm run perf:consumers --', ...process.argv.slice(2)].join(' '));
