// From a device, through Mosquitto and the feeder, into stored events: at a steady rate, and from a backlog.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { connectAsync } from 'mqtt';
import { Client, createChannel, keySigner } from '../../relay/client/index.ts';
import { startMosquitto } from '../../relay/test/feeder/mosquitto.ts';
import { newKey } from '../../relay/test/support/keys.ts';
import { numberIn } from '../harness/options.ts';
import { quantile } from '../load/statistics.ts';
import { COMMAND, startMeridian, temporaryFolder } from '../relays/meridian.ts';

const { rate, seconds, backlog, bytes } = new Command('perf:feeder')
  .option('--rate <number>', 'messages a second in the steady part', numberIn(1, 1e6, 'whole number'), 5000)
  .option('--seconds <number>', 'how long that lasts', numberIn(1, 3600, 'number'), 20)
  .option('--backlog <number>', 'messages that wait at the broker', numberIn(1, 1e7, 'whole number'), 60_000)
  .option('--bytes <number>', 'the size of a payload', numberIn(64, 100_000, 'whole number'), 256)
  .parse()
  .opts<Record<'rate' | 'seconds' | 'backlog' | 'bytes', number>>();
const TOPICS = 100;
const POLL_MS = 100;

const [relay, home] = [await startMeridian(), temporaryFolder()];
const broker = await startMosquitto(home);
const device = await connectAsync(broker.url, { log: () => undefined });
const [url, key, file] = [`ws://localhost:${relay.urls[0].port}`, newKey(), join(home, 'feeder.yaml')];
const client = new Client({ url, signer: keySigner(key.secret) });
let [sent, stopFeeder] = [0, (): unknown => undefined];

async function startFeeder(): Promise<void> {
  const env = { ...process.env, MERIDIAN_URL: url, NOSTR_SECRET_KEY: Buffer.from(key.secret).toString('hex') };
  const child = spawn(process.execPath, [COMMAND, 'feeder', 'mqtt', file], {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const closed = once(child, 'close');
  stopFeeder = (): unknown => child.kill() && closed;
  await Promise.race([once(child.stdout, 'data'), closed.then(() => Promise.reject(new Error('The feeder ended.')))]);
}

function publish(): Promise<unknown> {
  const head = JSON.stringify({ n: ++sent, at: Date.now(), pad: '' });
  const payload = `${head.slice(0, -2).padEnd(bytes - 2, '.')}"}`;
  return device.publishAsync(`plant/${sent % TOPICS}/reading`, payload, { qos: 1 });
}

/** The payload of the event that was stored last. */
async function newest(): Promise<{ n: number; at: number }> {
  await sleep(POLL_MS);
  const { numbered } = await client.queryOrdered({ kinds: [9], limit: 1 });
  return JSON.parse(numbered[0]?.event.content ?? `{"n":0,"at":${Date.now()}}`);
}

async function rateUntil(count: number, total: number, began: number, ages: number[] = []): Promise<number> {
  for (let last = await newest(); last.n < total; last = await newest()) ages.push(Date.now() - last.at);
  return Math.round((count * 1000) / (performance.now() - began));
}

async function steady(): Promise<void> {
  const [total, began, ages] = [Math.round(rate * seconds), performance.now(), [] as number[]];
  const stored = rateUntil(total, total, began, ages);
  while (sent < total) {
    const due = Math.min(total, ((performance.now() - began) * rate) / 1000);
    await Promise.all([sleep(10), ...Array.from({ length: Math.min(1000, Math.ceil(due - sent)) }, publish)]);
  }
  console.log(`Offered ${rate} a second for ${seconds} s: ${await stored} stored a second`);
  console.log(`Age of the newest stored message: p50 ${quantile(ages, 0.5)} ms, p99 ${quantile(ages, 0.99)} ms`);
}

async function fromBacklog(): Promise<void> {
  await stopFeeder();
  const total = sent + backlog;
  while (sent < total) await Promise.all(Array.from({ length: Math.min(1000, total - sent) }, publish));
  const [stored] = await Promise.all([rateUntil(backlog, total, performance.now()), startFeeder()]);
  console.log(`A backlog of ${backlog}, with the feeder's start: ${stored} stored a second`);
}

try {
  await relay.command('grant', 'add', key.pubkey, '--host', 'localhost', '--role', 'owner');
  await createChannel(client, { name: 'plant', private: true });
  writeFileSync(file, `broker: ${broker.url}\nstate_dir: state\nroutes:\n  - topic: plant/#\n    channel: plant\n`);
  console.log(`QoS 1, ${bytes} bytes, ${TOPICS} topics, one private channel, no rate limits, ${relay.transport}`);
  await startFeeder();
  await steady();
  await fromBacklog();
  await stopFeeder();
  const { stdout } = await relay.command('scan', '--host', 'localhost', '--filter', '{"kinds":[9]}', '--count');
  console.log(`Published ${sent}, stored ${stdout.trim()}`);
  if (Number(stdout) !== sent) process.exitCode = 1;
} finally {
  await stopFeeder();
  client.close();
  await Promise.all([device.endAsync(true), broker.stop(), relay.stop()]);
  rmSync(home, { recursive: true });
}
