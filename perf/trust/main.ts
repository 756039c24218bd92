import { hash, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type NostrEvent, nowSeconds } from '../../schema/event.ts';
import { benchmark, MACHINE } from '../harness/options.ts';
import { Connections } from '../load/connections.ts';
import { AUTHORS, authorKey, cachedDataset } from '../load/dataset.ts';
import { createSigner, type Key, throwawayKey } from '../load/signer.ts';
import { quantile } from '../load/statistics.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { type OwnRelay, startMeridian } from '../relays/meridian.ts';
import { residentKb } from '../relays/processes.ts';
import { secondsSince } from '../workloads/workload.ts';
import { ingest } from '../workloads/writes.ts';

const HOST = 'localhost';
const LISTS = 1000;
const FOLLOWS = 1000;
const PAIRS = 6;
const EVENTS_PER_ROUND = 30_000;

const { data, prepare } = benchmark('perf:trust', 'Measures a web of trust of a million follows, each of another key.')
  .option('--data <folder>', 'where `--prepare` leaves the lists for one later run')
  .option('--prepare', 'only publish the lists')
  .parse()
  .opts<{ data?: string; prepare?: true }>();

const sign = createSigner(randomUUID());
const dataset = cachedDataset(OPEN_NOTES, (2 * PAIRS + 1) * EVENTS_PER_ROUND, console.error);
const member = throwawayKey('trust member');
const followed = Array.from({ length: LISTS }, (_, i) => throwawayKey(`trust ${i}`));

const listOf = (author: Key, keys: readonly string[], created_at = nowSeconds()): NostrEvent =>
  sign(author, { kind: 3, created_at, content: '', tags: keys.map((key) => ['p', key]) });

async function isAccepted({ urls: [{ port }] }: OwnRelay, event: NostrEvent): Promise<boolean> {
  const response = await fetch(`http://127.0.0.1:${port}/events`, { method: 'POST', body: JSON.stringify(event) });
  const text = await response.text();
  if (!response.ok && response.status !== 403) throw new Error(text);
  return response.ok;
}

const writes = (relay: OwnRelay, key: Key): Promise<boolean> =>
  isAccepted(relay, sign(key, { kind: 1, created_at: nowSeconds(), tags: [], content: randomUUID() }));

/** A member follows a thousand keys, who follow a thousand each. The data set's authors are among those. */
async function publishLists(relay: OwnRelay): Promise<void> {
  await relay.command('grant', 'add', '--host', HOST, member.pubkey, '--role', 'member');
  const earlier = nowSeconds() - 100;
  const first = followed.map(({ pubkey }) => pubkey);
  await isAccepted(relay, listOf(member, first, earlier));
  for (const [i, author] of followed.entries()) {
    const keys = Array.from({ length: FOLLOWS }, (_, j) => hash('sha256', `${i} ${j}`));
    if (i < AUTHORS) keys[0] = dataset.pubkeys[i];
    await isAccepted(relay, listOf(author, keys, earlier));
  }
  await sleep(2000);
}

/** Resolves to the milliseconds for which the first event then waits. */
async function setTrust(relay: OwnRelay, on: boolean): Promise<number> {
  await relay.command('community', 'set', HOST, '--mode', on ? 'curated' : 'open', '--trust-depth', on ? '2' : '0');
  const started = performance.now();
  if (!(await writes(relay, authorKey(dataset.seed, 0)))) throw new Error('A trusted key was refused');
  return performance.now() - started;
}

async function measureChanges(relay: OwnRelay): Promise<void> {
  const friend = throwawayKey('trust friend');
  const delays: number[] = [];
  for (let i = 0; i < 6; i++) {
    const follows = i % 2 === 0;
    await isAccepted(relay, listOf(followed[LISTS - 1], follows ? [friend.pubkey] : [], nowSeconds() + i));
    const started = performance.now();
    while ((await writes(relay, friend)) !== follows) await sleep(20);
    delays.push(secondsSince(started));
  }
  console.log(`a follow or an unfollow applies after: ${delays.map((each) => each.toFixed(2)).join(', ')} s`);
}

/** The same authors write with the community open, and through the web of trust, by turns. */
async function measureIngest(relay: OwnRelay): Promise<void> {
  const connections = new Connections(relay.urls);
  const play = await ingest.prepare({ relay, connections, traffic: OPEN_NOTES, dataset });
  const round = async (index: number): Promise<number> =>
    (await play({ index, of: 2 * PAIRS + 1, seconds: 0, seed: dataset.seed })).value;
  await round(0);
  const rates = { open: [] as number[], trusted: [] as number[] };
  for (let i = 0, before = true; i < 2 * PAIRS; i++) {
    const on = i % 4 === 0 || i % 4 === 3;
    if (on !== before) await setTrust(relay, on).then(() => sleep(1000));
    before = on;
    rates[on ? 'trusted' : 'open'].push(await round(i + 1));
  }
  connections.close();
  for (const [name, each] of Object.entries(rates))
    console.log(`ingest, ${name}: median ${Math.round(quantile(each, 0.5))} events/s of ${each.map(Math.round)}`);
}

const prepared = data !== undefined && existsSync(data);
await using relay = await startMeridian(data);
if (!prepared) await publishLists(relay);
if (!prepare) {
  await setTrust(relay, false);
  await sleep(2000);
  const before = residentKb(relay.pids, 'VmRSS');
  console.log(`the first event waits ${Math.round(await setTrust(relay, true))} ms for the graph`);
  console.log(`the pod's resident memory grows by ${Math.round((residentKb(relay.pids, 'VmRSS') - before) / 1000)} MB`);
  await measureIngest(relay);
  await measureChanges(relay);
  console.log(MACHINE);
}
