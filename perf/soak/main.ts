import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { metrics } from '../../relay/test/support/metrics.ts';
import { benchmark, numberIn } from '../harness/options.ts';
import { owner, Venue } from '../load/venue.ts';
import { startMeridian } from '../relays/meridian.ts';
import { treeCpuSeconds } from '../relays/processes.ts';
import { secondsSince } from '../workloads/workload.ts';
import { judgeMemory, type Memory, RULE, SETTINGS, sampleMemory } from './memory.ts';
import { type Activity, furnish, MIX } from './mix.ts';

const MOST_SAMPLES = 30;
/** Memory that is flat under much less than the stated load proves nothing. */
const LEAST_SHARE_DONE = 0.8;

interface Tally {
  name: string;
  planned: number;
  done: number;
  failures: string[];
}

const { minutes, json } = benchmark(
  'perf:soak',
  'Plays a paced, mixed load, and says whether memory is flat. It needs Linux.',
)
  .option('--minutes <count>', 'how long to play', numberIn(1, 1440, 'number'), 30)
  .option('--json <file>', 'where the samples go', join(tmpdir(), `meridian-soak-${Date.now()}.json`))
  .parse()
  .opts<{ minutes: number; json: string }>();

/** A late round is not made up for, so a stall is followed by no burst. */
async function play(venue: Venue, { perSecond, act }: Activity, tally: Tally, end: number): Promise<void> {
  const client = await venue.connect(owner);
  for (let round = 0, due = performance.now(); due < end; round++) {
    await sleep(Math.max(0, due - performance.now()));
    await act(client, venue, round).then(
      () => tally.done++,
      (error: Error) => tally.failures.push(error.message.slice(0, 300)),
    );
    due = Math.max(due + 1000 / perSecond, performance.now());
  }
}

await using relay = await startMeridian(undefined, SETTINGS);
const venue = await Venue.create({ relay }, 'soak', 'open');
await furnish(venue, relay);
const [started, cpuBefore] = [performance.now(), treeCpuSeconds([process.pid])];
const tallies: Tally[] = [];
const playing = Object.entries(MIX).map(([name, activity]) => {
  const tally = { name, planned: Math.round(activity.perSecond * minutes * 60), done: 0, failures: [] };
  tallies.push(tally);
  return play(venue, activity, tally, started + minutes * 60_000);
});

const samples: (Memory & { seconds: number })[] = [];
const save = (more?: object): void =>
  writeFileSync(json, JSON.stringify({ minutes, rule: RULE, samples, tallies, ...more }, null, 2));
const count = Math.min(MOST_SAMPLES, Math.floor(minutes * 6));
while (samples.length < count) {
  await sleep(Math.max(0, started + ((samples.length + 1) * minutes * 60_000) / count - performance.now()));
  samples.push({ seconds: Math.round(secondsSince(started)), ...(await sampleMemory(relay)) });
  console.log(JSON.stringify(samples.at(-1)));
  save();
}
await Promise.all(playing);

const cores = (treeCpuSeconds([process.pid]) - cpuBefore) / secondsSince(started);
const counters = await metrics(relay.greeting);
const findings = judgeMemory(samples);
const faults = [
  ...findings.map(({ name, flat }) => !flat && `${name} is not flat`),
  ...tallies.map(({ name, failures }) => failures.length > 0 && `${name} failed: ${failures[0]}`),
  ...tallies.map(({ name, done, planned }) => done < LEAST_SHARE_DONE * planned && `${name} fell behind`),
  counters.meridian_errors_total !== 0 && `the relay counted ${counters.meridian_errors_total} errors`,
  !counters['meridian_scans_total{by="cache"}'] && 'no scan was answered from the cache',
  !counters['meridian_slow_reader_total{lane="history"}'] && 'no reader was slow',
].filter(Boolean);
save({ cores, findings, faults, counters });
console.table(tallies.map(({ failures, ...tally }) => ({ ...tally, failed: failures.length })));
console.table(findings);
console.log(`${RULE}\nThe relay, Postgres and the load took ${cores.toFixed(2)} cores. The samples are in ${json}.`);
console.log(faults.length === 0 ? 'Memory is flat.' : `FAILED: ${faults.join('; ')}.`);
process.exitCode = faults.length === 0 ? 0 : 1;
