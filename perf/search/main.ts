import { setTimeout as sleep } from 'node:timers/promises';
import { Option } from 'commander';
import { benchmark, eventsOption, MACHINE } from '../harness/options.ts';
import type { Client } from '../load/client.ts';
import { Connections } from '../load/connections.ts';
import { cachedDataset, type Dataset, eventOf } from '../load/dataset.ts';
import { liveNotes } from '../load/live-notes.ts';
import { seededRandom } from '../load/random.ts';
import { startMeridian } from '../relays/meridian.ts';
import type { Relay } from '../relays/relay.ts';
import { catchUp } from '../relays/rest.ts';
import { count } from '../sync/relays.ts';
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
  for (const started = performance.now(); secondsSince(started) < PATIENCE_SECONDS; await sleep(250)) {
    if (await count(relay, { search: `"${content}"` })) return;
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

const options = benchmark('perf:search', 'Measures search: latencies, and how soon events can be found.')
  .option('--data-dir <folder>', "keep Meridian's data here for the next run")
  .addOption(eventsOption())
  .addOption(new Option('--seconds <seconds>', 'the length of each measurement').argParser(Number).default(4))
  .parse()
  .opts<{ dataDir?: string; events: number; seconds: number }>();

const dataset = cachedDataset(WORDY_NOTES, options.events, console.error);
const categories = categoriesOf(dataset);
await using relay = await startMeridian(options.dataDir);
using connections = new Connections(relay.urls);
console.log(`${dataset.count} ${WORDY_NOTES.profile.class}; no authentication; limit ${LIMIT}; one reader`);
console.log(`${MACHINE}\n`);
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
