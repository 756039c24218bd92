import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../relay/test/support/client.ts';
import { nowSeconds } from '../../schema/event.ts';
import type { AcceptedEvent } from '../../subsystems/store/index.ts';
import { consumed, draftOf } from '../archive/fill.ts';
import { benchmark, numberIn } from '../harness/options.ts';
import { throwawayKey } from '../load/signer.ts';
import { quantile } from '../load/statistics.ts';
import { newcomer, waitsDuring } from '../load/venue.ts';
import { type OwnRelay, startMeridian } from '../relays/meridian.ts';
import { withStore } from '../relays/store.ts';
import { secondsSince } from '../workloads/workload.ts';

const SPAMMER = throwawayKey('spammer').pubkey;
const FILTER = ['--host', 'localhost', '--filter', JSON.stringify({ authors: [SPAMMER] })];
const CHUNK = 2000;
const PAUSE_MS = 20;
const QUIET_MS = 2000;

const { events, dataDir, only } = benchmark(
  'perf:cleanup',
  'Measures a large deletion by filter, and what it does to the waits of another writer.',
)
  .option('--events <count>', 'how many to erase', numberIn(CHUNK, 1e8, 'whole number'), 1_000_000)
  .option('--data-dir <path>', 'keep the data here, so that a load can go on where it stopped')
  .option('--only <step>', 'load or delete')
  .parse()
  .opts<{ events: number; dataDir?: string; only?: string }>();

/** A note with a mention and a hashtag. Nothing checks its signature. */
function spam(n: number): AcceptedEvent {
  const random = randomBytes(128).toString('hex');
  return draftOf({
    id: random.slice(0, 64),
    pubkey: SPAMMER,
    created_at: nowSeconds() - 86_400 + (n >> 5),
    kind: 1,
    tags: [
      ['p', random.slice(64, 128)],
      ['t', 'airdrop'],
    ],
    content: `Claim your free coins today, number ${n}`,
    sig: random.slice(128),
  });
}

const count = async (relay: OwnRelay): Promise<number> =>
  Number((await relay.command('scan', '--count', ...FILTER)).stdout);

async function load(relay: OwnRelay): Promise<void> {
  await withStore(relay.dataDir, async (store) => {
    const [community] = await store.directory.list();
    const [{ stored }] = await store.reads<{ stored: number }[]>`select count(*) as stored from events where kind = 1`;
    console.error(`${stored} are stored already`);
    for (let at = stored; at < events; at += CHUNK) {
      const drafts = Array.from({ length: Math.min(CHUNK, events - at) }, (_, i) => spam(at + i));
      await store.of(community).commit(null, drafts);
    }
  });
  await consumed(relay.dataDir, ['search', 'audit', 'workflows', 'push']);
}

const writer = newcomer();

async function describeWaits(client: Client, work: Promise<unknown>): Promise<string> {
  const waits = await waitsDuring(client, work, PAUSE_MS, () => writer.sign());
  const [median, p99, longest] = [0.5, 0.99, 1].map((share) => quantile(waits, share).toFixed(1));
  return `${waits.length} notes: median ${median} ms, p99 ${p99} ms, longest ${longest} ms`;
}

async function erase(relay: OwnRelay): Promise<void> {
  const client = await Client.connect(relay.port);
  console.log(`Before: ${await describeWaits(client, sleep(QUIET_MS))}`);
  const began = performance.now();
  const deleting = relay.command('delete', '--yes', '--json', ...FILTER);
  deleting.child.stderr?.pipe(process.stderr);
  const waits = await describeWaits(client, deleting);
  const [{ erased }, seconds] = [JSON.parse((await deleting).stdout), secondsSince(began)];
  console.log(
    `Erased ${erased} in ${seconds.toFixed(1)} s, ${Math.round(erased / seconds)} a second\nMeanwhile: ${waits}`,
  );
  await client.close();
  if ((await count(relay)) > 0) throw new Error('Some are left');
}

await using relay = await startMeridian(dataDir);
if (only !== 'delete') await load(relay);
if (only !== 'load') await erase(relay);
