import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { nowSeconds } from '../../schema/event.ts';
import { measure, type Plan } from '../harness/measure.ts';
import { benchmark, numberIn } from '../harness/options.ts';
import { disturbances, figureOf, ratioOf } from '../harness/result.ts';
import { profileOf } from '../harness/suite.ts';
import { figureRow, row } from '../harness/text.ts';
import { Connections } from '../load/connections.ts';
import { cachedDataset, generateDataset } from '../load/dataset.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { type OwnRelay, startMeridian, temporaryFolder } from '../relays/meridian.ts';
import { catchUp } from '../relays/rest.ts';
import { withStore } from '../relays/store.ts';
import { WORDY_NOTES } from '../search/vocabulary.ts';
import { byId, feed, replies, timeline } from '../workloads/queries.ts';
import type { Workload } from '../workloads/workload.ts';
import { holding, ingest, load } from '../workloads/writes.ts';
import { COLD_PAGES, timeEach } from './cold.ts';
import { archive, consumed, fill } from './fill.ts';
import { CHUNK, History } from './history.ts';
import { COLD_SEARCHES } from './searches.ts';

const INGESTED_PER_SECOND = 20_000;

type Options = Record<'events' | 'rounds' | 'seconds' | 'pages', number> &
  Partial<{ dataDir: string; loadFor: number; wordy: boolean; archiveOnly: boolean }> & { consumers: string };

const options = benchmark(
  'perf:archive',
  'Compares a community that has archived nine tenths of its events with one that has only the hot tenth.',
)
  .option('--data-dir <folder>', "keep Meridian's data here for the next run")
  .option('--events <count>', 'hot and archived together', numberIn(200 * CHUNK, 30_000_000, 'whole number'), 5_000_000)
  .option(
    '--load-for <seconds>',
    'only go on filling --data-dir; exits with 75 if there is more',
    numberIn(1, 86_400, 'number'),
  )
  .option('--wordy', "draw on 200,000 words by Zipf's law, as a language does, and not on 70")
  .option('--archive-only', 'report the disk, cold pages and searches, and compare nothing')
  .option('--consumers <names>', 'the consumers that run', 'audit,search,workflows,push,archive')
  .option('--rounds <count>', 'of each comparison', numberIn(1, 100, 'whole number'), 6)
  .option('--seconds <seconds>', 'the length of a round', numberIn(0.1, 600, 'number'), 1)
  .option('--pages <count>', 'cold pages and searches of each sort', numberIn(10, 100_000, 'whole number'), 200)
  .parse()
  .opts<Options>();

/** The files as they are, with their dead rows and free room. The write-ahead log does not grow with history. */
async function reportDisk(relay: OwnRelay): Promise<void> {
  const rows = await withStore(
    relay.dataDir,
    ({ reads }) => reads<{ part: string; bytes: number; events: number }[]>`
    select case when relname ~ '^(archive|segment)' then 'rows of the archive' when relname ~ '^search' then 'search index'
      when relname in ('events', 'postings') then 'hot events' else 'other tables' end as part,
      sum(pg_total_relation_size(relid))::bigint as bytes, (select count(*) from stored) as events
    from pg_stat_user_tables group by 1 order by 2 desc`,
  );
  const parts = [{ part: 'segments', bytes: (await archive(relay, 'show')).bytes }, ...rows];
  const all = { part: 'all', bytes: parts.reduce((sum, { bytes }) => sum + Number(bytes), 0) };
  console.log(`\non disk, for each of ${rows[0].events} events`);
  for (const { part, bytes } of [...parts, all]) console.log(`  ${part}: ${Math.round(bytes / rows[0].events)} bytes`);
}

async function reportCold(relay: OwnRelay, history: History): Promise<void> {
  using connections = new Connections(relay.urls);
  const [reader] = await connections.open(1);
  console.log('\ncold pages, for one reader');
  await timeEach(reader, history, COLD_PAGES, options.pages);
  console.log('\nsearches for 50 archived notes');
  await timeEach(reader, history, COLD_SEARCHES, options.pages);
}

async function compare(workload: Workload, plan: Plan): Promise<void> {
  const measurement = await measure(workload, plan);
  const [archived, alone] = measurement.series.map((series) => figureOf(workload, series));
  const ratio = ratioOf(workload, archived, alone);
  console.log(`\n${workload.name}, ${workload.unit}`);
  for (const figure of [archived, alone]) console.log(figureRow(figure, workload.operation));
  if (ratio) console.log(row('ratio', ratio.value.toFixed(2), ratio, disturbances(workload, measurement)));
}

const traffic = options.wordy ? WORDY_NOTES : OPEN_NOTES;
const folder = options.dataDir ?? temporaryFolder();
mkdirSync(folder, { recursive: true });
const hot = cachedDataset(traffic, Math.round(options.events / 10 / CHUNK) * CHUNK, console.error);
const history = new History(traffic, hot, 9 * hot.count);
const relays: OwnRelay[] = [];
const stop = (): Promise<unknown> => Promise.all(relays.splice(0).map((relay) => relay.stop()));

async function start(name: string): Promise<OwnRelay> {
  const relay = { ...(await startMeridian(join(folder, name), { MERIDIAN_CONSUMERS: options.consumers })), name };
  relays.push(relay);
  return relay;
}

async function run(): Promise<void> {
  const archived = await start('archived');
  if (!(await fill(archived, history, options.loadFor ?? Number.POSITIVE_INFINITY))) {
    process.exitCode = 75;
    return;
  }
  if (!options.archiveOnly) await start('hot-only');
  for (const relay of relays) if ((await holding(relay, traffic, hot)) !== 'all') await load(relay, traffic, hot);
  for (const { dataDir } of relays) await consumed(dataDir, options.consumers.split(','));
  for (const relay of relays) while ((await catchUp(relay)) > 1);
  if (options.loadFor) return;

  const plan = { relays, traffic, dataset: hot, rounds: options.rounds, seconds: options.seconds };
  const profile = profileOf(plan, history.count + hot.count);
  console.log(`${history.count} archived and ${hot.count} hot ${profile.class}; no authentication`);
  console.log(`consumers: ${options.consumers}; ${profile.hardware}`);
  await reportDisk(archived);
  await reportCold(archived, history);
  if (options.archiveOnly) return;
  // Code that has met more shapes of request is compiled to be slower, so both sides begin again from none.
  const names = relays.map(({ name }) => name);
  await stop();
  for (const name of names) await catchUp(await start(name));
  for (const workload of [timeline, feed, byId, replies]) await compare(workload, plan);
  const count = Math.ceil(INGESTED_PER_SECOND * options.seconds) * options.rounds;
  await compare(ingest, { ...plan, dataset: generateDataset(traffic, randomUUID(), count, nowSeconds() - count) });
}

await run().finally(stop);
