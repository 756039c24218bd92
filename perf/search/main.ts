import { availableParallelism, cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import { GOAL_EVENTS } from '../harness/result.ts';
import { stopOnSignal } from '../harness/stop.ts';
import type { Client } from '../load/client.ts';
import { Connections } from '../load/connections.ts';
import { cachedDataset, type Dataset, eventOf } from '../load/dataset.ts';
import { liveNotes } from '../load/live-notes.ts';
import { seededRandom } from '../load/random.ts';
import { startMeridian } from '../relays/meridian.ts';
import type { Relay } from '../relays/relay.ts';
import { catchUp } from '../relays/rest.ts';
import { secondsSince } from '../workloads/workload.ts';
import { holding, load } from '../workloads/writes.ts';
import { ask, spread } from './ask.ts';
import { type Category, categoriesOf } from './questions.ts';
import { WORDY_NOTES } from './vocabulary.ts';

const LIMIT = 50;
const WARM_UP = 20;
const STEADY_RATE = 2000;
const WRITERS = 20;
const PATIENCE_SECONDS = 900;

/** Waits for a COUNT of the last note's text. A search would find it in the log, however far the index is behind. */
async function untilSearchable(relay: Relay, dataset: Dataset): Promise<void> {
  const { content } = eventOf(dataset, dataset.count - 1);
  const body = JSON.stringify([{ search: `"${content}"` }]);
  for (const started = performance.now(); secondsSince(started) < PATIENCE_SECONDS; await sleep(250)) {
    const answer = await fetch(`http://${relay.urls[0].host}/count`, { method: 'POST', body });
    if (((await answer.json()) as { count?: number }).count) return;
  }
  throw new Error(`the data set was not searchable after ${PATIENCE_SECONDS} s`);
}

/** One reader asks one question after another, and checks every answer. */
async function latencies(client: Client, category: Category, seconds: number): Promise<number[]> {
  const random = seededRandom(category.name);
  const ms: number[] = [];
  for (const started = performance.now(); ms.length <= WARM_UP || secondsSince(started) < seconds; ) {
    const { filter, pattern, least } = category.ask(random);
    const asked = performance.now();
    const events = await ask(client, { ...filter, limit: LIMIT });
    ms.push(performance.now() - asked);
    if (events.length < Math.min(least, LIMIT) || !events.every(({ content }) => pattern.test(content))) {
      throw new Error(`wrong answer to ${JSON.stringify(filter)}`);
    }
  }
  return ms.slice(WARM_UP);
}

/** Under steady writes, the time from sending a note until a new search for its text has it among the stored ones. */
async function delays(connections: Connections, reader: Client, seconds: number): Promise<number[]> {
  const writers = await connections.open(WRITERS);
  const notes = liveNotes(WORDY_NOTES, WRITERS, 10).sign(Math.ceil(STEADY_RATE * seconds));
  const started = performance.now();
  let sent = 0;
  let sentAt = started;
  const timer = setInterval(() => {
    const due = Math.min(notes.length, secondsSince(started) * STEADY_RATE);
    for (sentAt = performance.now(); sent < due; sent++) writers[sent % WRITERS].send(notes[sent].frame);
  }, 5);
  const ms: number[] = [];
  try {
    for (await sleep(50); sent < notes.length; await sleep(50)) {
      const [{ event }, since] = [notes[sent - 1], sentAt];
      const filter = { search: event.content.split(' ').slice(0, 3).join(' '), limit: LIMIT };
      while (!(await ask(reader, filter)).some(({ id }) => id === event.id)) {
        connections.check();
        if (secondsSince(since) > 30) throw new Error('a note never became searchable');
      }
      ms.push(performance.now() - since);
    }
  } finally {
    clearInterval(timer);
  }
  return ms;
}

const options = new Command('npm run perf:search --')
  .description('Measures search: latencies, and how soon events can be found.')
  .option('--data-dir <folder>', "keep Meridian's data here for the next run")
  .addOption(new Option('--events <count>', 'the size of the data set').argParser(Number).default(GOAL_EVENTS))
  .addOption(new Option('--seconds <seconds>', 'the length of each measurement').argParser(Number).default(4))
  .parse()
  .opts<{ dataDir?: string; events: number; seconds: number }>();

const dataset = cachedDataset(WORDY_NOTES, options.events, console.error);
const categories = categoriesOf(dataset);
const relay = await startMeridian(options.dataDir);
stopOnSignal(() => relay.stop());
const connections = new Connections(relay.urls);
try {
  console.log(`${dataset.count} ${WORDY_NOTES.profile.class}; no authentication; limit ${LIMIT}; one reader`);
  console.log(`${availableParallelism()} × ${cpus()[0]?.model} (${process.arch}), Node ${process.version}\n`);
  const started = performance.now();
  const loading = (await holding(relay, WORDY_NOTES, dataset)) !== 'all';
  if (loading) {
    await load(relay, WORDY_NOTES, dataset);
    console.log(`stored after ${secondsSince(started).toFixed(1)} s`);
  }
  await untilSearchable(relay, dataset);
  console.log(`searchable ${secondsSince(started).toFixed(1)} s after ${loading ? 'the first event' : 'the start'}`);
  await catchUp(relay);

  const [reader] = await connections.open(1);
  for (const category of categories) {
    const ms = await latencies(reader, category, options.seconds);
    console.log(`${category.name} (words in ${category.notes.join(' to ')} notes): ${spread(ms)}`);
  }
  const ms = await delays(connections, reader, options.seconds);
  console.log(`from sent to found, at ${STEADY_RATE} events a second: ${spread(ms)}`);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  connections.close();
  await relay.stop();
}
