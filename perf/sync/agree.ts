import { randomInt, randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { Dataset } from '../load/dataset.ts';
import { createSigner, throwawayKey } from '../load/signer.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import type { OwnRelay } from '../relays/meridian.ts';
import { startMeridian } from '../relays/meridian.ts';
import { catchUp } from '../relays/rest.ts';
import { secondsSince } from '../workloads/workload.ts';
import { holding, load } from '../workloads/writes.ts';
import { count, post } from './relays.ts';

const DIFFERENCE = 100;
const GOAL_SECONDS = 10;

/** Gives each relay half of the difference, scattered over the data set's dates, and times one `meridian sync`. */
async function round(relays: OwnRelay[], dataset: Dataset): Promise<number> {
  const seed = randomUUID();
  const [sign, key] = [createSigner(seed), throwawayKey(seed)];
  const events = Array.from({ length: DIFFERENCE }, (_, i) =>
    sign(key, { kind: 1, created_at: dataset.start + randomInt(dataset.count), tags: [], content: `${i}` }),
  );
  for (const [i, event] of events.entries()) await post(relays[i % 2], '/events', event);
  for (const relay of relays) await catchUp(relay);

  const [near, far] = relays;
  const started = performance.now();
  const { stdout } = await near.command('sync', '--host', 'localhost', '--direction', 'both', far.urls[0].href);
  const seconds = secondsSince(started);

  const held = await Promise.all(relays.map((relay) => count(relay, { authors: [key.pubkey] })));
  const totals = await Promise.all(relays.map((relay) => count(relay, { kinds: [1] })));
  if (held.some((found) => found !== DIFFERENCE) || totals[0] !== totals[1]) throw new Error('the relays differ');
  console.log(`${totals[0]} events agree after ${seconds.toFixed(2)} s: ${stdout.trim()}`);
  return seconds;
}

/** Two relays, each with its own Postgres. Says whether every round met the goal. */
export async function agree(dataset: Dataset, rounds: number, dataDir?: string): Promise<boolean> {
  await using near = await startMeridian(dataDir && join(dataDir, 'near'));
  await using far = await startMeridian(dataDir && join(dataDir, 'far'));
  for (const relay of [near, far])
    if ((await holding(relay, OPEN_NOTES, dataset)) !== 'all') await load(relay, OPEN_NOTES, dataset);
  let slowest = 0;
  for (let i = 0; i < rounds; i++) slowest = Math.max(slowest, await round([near, far], dataset));
  console.log(`slowest: ${slowest.toFixed(2)} s (goal: ${GOAL_SECONDS} s)\n`);
  return slowest <= GOAL_SECONDS;
}
