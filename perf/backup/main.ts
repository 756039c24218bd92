import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '../../relay/test/support/client.ts';
import { newKey } from '../../relay/test/support/keys.ts';
import { benchmark, eventsOption, MACHINE } from '../harness/options.ts';
import { cachedDataset } from '../load/dataset.ts';
import { quantile } from '../load/statistics.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { waitsDuring } from '../load/venue.ts';
import { type OwnRelay, startMeridian, temporaryFolder } from '../relays/meridian.ts';
import { residentKb } from '../relays/processes.ts';
import { catchUp } from '../relays/rest.ts';
import { secondsSince } from '../workloads/workload.ts';
import { holding, load } from '../workloads/writes.ts';

const NEIGHBOUR = 'neighbour.test';
const SAMPLE_MS = 50;

/** Times a command, while it samples its memory and a neighbouring community's time from EVENT to OK. */
async function measure(relay: OwnRelay, name: string, events: number, args: string[]): Promise<string> {
  const [client, key] = [await Client.connect(relay.port, { host: NEIGHBOUR }), newKey()];
  const mb: number[] = [];
  const started = performance.now();
  const running = relay.command(...args, '--json');
  const timed = Promise.allSettled([running]).then(() => secondsSince(started));
  const waits = await waitsDuring(client, running, SAMPLE_MS, () => {
    mb.push(residentKb([running.child.pid as number], 'VmRSS') / 1024);
    return key.sign();
  });
  const { stdout } = await running;
  const seconds = await timed;
  await client.close();
  const { events: held, exported } = JSON.parse(stdout);
  if (!((held ?? exported) >= events)) throw new Error(`${name} left events out: ${stdout}`);
  const quarters = [0, 1, 2, 3].map((i) => Math.max(...mb.slice((mb.length * i) / 4, (mb.length * (i + 1)) / 4)));
  return [
    `${name}: ${seconds.toFixed(1)} s, ${Math.round(events / seconds)} events a second`,
    `peak memory by quarter ${quarters.map(Math.round).join(', ')} MB`,
    `a neighbour's OK p50 ${quantile(waits, 0.5).toFixed(1)}, p99 ${quantile(waits, 0.99).toFixed(1)} ms`,
  ].join('; ');
}

const options = benchmark('perf:backup', 'Measures the time and the memory of export, backup, verify and restore.')
  .option('--data-dir <folder>', "keep Meridian's data here for the next run")
  .addOption(eventsOption())
  .option('--load-only', 'fill --data-dir, and measure nothing')
  .parse()
  .opts<{ dataDir?: string; events: number; loadOnly?: true }>();

const files = temporaryFolder();
await using relay = await startMeridian(options.dataDir, {
  MERIDIAN_BACKUP_PASSPHRASE: randomBytes(16).toString('hex'),
});
const { events } = options;
const dataset = cachedDataset(OPEN_NOTES, events, console.error);
if ((await holding(relay, OPEN_NOTES, dataset)) !== 'all') await load(relay, OPEN_NOTES, dataset);
if (!(await relay.command('community', 'list')).stdout.includes(NEIGHBOUR)) {
  await relay.command('community', 'create', NEIGHBOUR, '--owner', newKey().pubkey, '--mode', 'open');
}
while ((await catchUp(relay)) > 1);
console.log(`${events} ${OPEN_NOTES.profile.class}; embedded Postgres; the relay is running`);
console.log(`${MACHINE}\n`);
const [dump, backup] = [join(files, 'export.jsonl'), join(files, 'backup')];
const commands = {
  export: ['export', '--host', 'localhost', dump],
  backup: ['backup', '--host', 'localhost', backup],
  verify: ['backup', 'verify', backup],
  restore: ['restore', backup, '--host', `copy-${Date.now()}.test`],
};
if (!options.loadOnly) {
  for (const [name, args] of Object.entries(commands)) console.log(await measure(relay, name, events, args));
  const size = (file: string): number => Math.round(statSync(file).size / 1e6);
  console.log(`the export is ${size(dump)} MB, and the backup ${size(backup)} MB`);
}
