import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { Command } from 'commander';
import { startMosquitto } from '../../relay/test/feeder/mosquitto.ts';
import { Client } from '../../relay/test/support/client.ts';
import { Kind } from '../../schema/kinds.ts';
import { namesIn, numberIn } from '../harness/options.ts';
import { stopOnSignal } from '../harness/stop.ts';
import { hardware } from '../harness/suite.ts';
import { number, row } from '../harness/text.ts';
import { judge, quantile, type Spread, spreadOf, sum } from '../load/statistics.ts';
import { newcomer, owner, pTags, publish, times } from '../load/venue.ts';
import { startPod } from '../relays/cluster-pod.ts';
import { temporaryFolder } from '../relays/meridian.ts';
import type { Relay } from '../relays/relay.ts';
import { BURST, PAYLOAD_BYTES, type Server } from './connection.ts';
import { Flood, type Round } from './flood.ts';
import { mqttServer } from './mqtt.ts';
import { streamServer } from './streams.ts';

const GOAL = { times: 2, perSecond: 600_000 };
const CHANNEL = 'plant';
const WORKLOADS = [
  { name: '1-to-1', readers: 1 },
  { name: '1-to-100', readers: 100 },
];

const { only, seconds, rounds } = new Command('npm run perf:streams --')
  .description('Measures streams beside Mosquitto at QoS 0, and chat while they run flat out. It needs Linux.')
  .option('--only <workloads>', 'these workloads, with commas between them', namesIn(WORKLOADS))
  .option('--seconds <count>', 'how long a round lasts', numberIn(0.1, 600, 'number'), 1.5)
  .option('--rounds <count>', 'how many rounds each server has', numberIn(1, 100, 'whole number'), 3)
  .parse()
  .opts<{ only?: typeof WORKLOADS; seconds: number; rounds: number }>();

const rateOf = (played: Round[]): number =>
  sum(played.map(({ delivered }) => delivered)) / sum(played.map((round) => round.seconds));

/** Streams in a private channel: in full batches, with a batch for each frame, and with the readers on another pod. */
async function streamServers({ urls: [url], otherPod = [], pids, busPids = [] }: Relay): Promise<Server[]> {
  const members = times(101, newcomer);
  const client = await Client.connect(Number(url.port), { host: url.host });
  await publish(client, [owner.sign({ kind: Kind.createGroup, tags: [['h', CHANNEL], ['private'], ['restricted']] })]);
  await publish(client, [owner.sign({ kind: Kind.putUser, tags: [['h', CHANNEL], ...pTags(members)] })]);
  await client.close();
  const setup = {
    channel: CHANNEL,
    members,
    pids: [...pids, ...busPids],
    urls: { read: url, write: url },
    batch: BURST,
  };
  return [
    streamServer('Meridian', setup),
    streamServer('with no batching', { ...setup, batch: 1 }),
    streamServer('across two pods', { ...setup, urls: { read: otherPod[0], write: url } }),
  ];
}

/** Each server's connections are open only for its own round, since they share a stream. */
async function play<Result>(server: Server, readers: number, work: (flood: Flood) => Promise<Result>): Promise<Result> {
  const flood = await Flood.open(server, readers);
  return work(flood).finally(() => flood.close());
}

function printRate(server: Server, played: Round[]): Spread {
  const total = (part: keyof Round): number => sum(played.map((round) => round[part]));
  const cpu = (part: keyof Round): string =>
    `${number((total(part) / total('delivered')) * 1e9)} ns (${(total(part) / total('seconds')).toFixed(2)} cores)`;
  const rate = spreadOf(
    rateOf(played),
    played.map((round) => rateOf([round])),
  );
  console.log(
    row(server.name, number(rate.value), rate, [
      `server ${cpu('serverCpu')}`,
      `generator ${cpu('generatorCpu')}`,
      total('dropped') > 0 && `${total('dropped')} dropped`,
    ]),
  );
  return rate;
}

/** The servers take turns, so that a slow spell of the machine falls on all. The first round warms them up. */
async function compare(servers: Server[], readers: number): Promise<void> {
  const played = servers.map((): Round[] => []);
  for (const length of [seconds / 3, ...times(rounds, () => seconds)])
    for (const [index, server] of servers.entries())
      played[index].push(await play(server, readers, (flood) => flood.round(length)));
  const [theirs, ours] = servers.map((server, index) => printRate(server, played[index].slice(1)));
  const ratio = { value: ours.value / theirs.value, low: ours.low / theirs.high, high: ours.high / theirs.low };
  console.log(
    row('times Mosquitto', `${number(ratio.value)}×`, ratio, [
      `${GOAL.times}× ${judge(ratio, GOAL.times, 'higher')}`,
      `${number(GOAL.perSecond)} a second ${judge(ours, GOAL.perSecond, 'higher')}`,
    ]),
  );
}

async function chatFor(chat: Worker, length: number): Promise<string> {
  chat.postMessage(length);
  const [delays] = await once(chat, 'message');
  return `p50 ${number(quantile(delays, 0.5))} ms, p99 ${number(quantile(delays, 0.99))} ms`;
}

const folder = temporaryFolder();
const started: { stop(): Promise<unknown> }[] = [{ stop: async () => rmSync(folder, { recursive: true }) }];
async function stop(): Promise<void> {
  for (const each of started.splice(0).reverse()) await each.stop();
}
stopOnSignal(stop);
try {
  const mosquitto = await startMosquitto(folder);
  started.push(mosquitto);
  const relay = await startPod({ twoPods: true });
  started.push(relay);
  const servers = await streamServers(relay);
  const version = /mosquitto version (\S+)/.exec(mosquitto.log())?.[1];
  console.log(
    `[volatile frames of ${PAYLOAD_BYTES} bytes in a private channel; authenticated once; not signed; not stored]\n` +
      `[${hardware()}; no TLS; Meridian on ${relay.transport.split(',')[0]}, Mosquitto ${version} on TCP at QoS 0]`,
  );
  for (const { name, readers } of only ?? WORKLOADS) {
    console.log(`${name}, messages delivered a second, and CPU time for each`);
    await compare([mqttServer(mosquitto.port), ...servers], readers);
  }

  const [{ port, host }] = relay.urls;
  const chat = new Worker(new URL('chat.js', import.meta.url), {
    workerData: { port: Number(port), host, channel: CHANNEL },
  });
  started.push({ stop: () => chat.terminate() });
  const length = seconds * rounds;
  await chatFor(chat, seconds);
  console.log(`chat in the same channel and pod, from a signed message to its delivery`);
  console.log(`  ${'alone'.padEnd(20)} ${await chatFor(chat, length)}`);
  for (const { name, readers } of only ?? WORKLOADS) {
    const [round, delays] = await play(servers[0], readers, (flood) =>
      Promise.all([flood.round(length), chatFor(chat, length)]),
    );
    console.log(
      `  ${`beside ${name}`.padEnd(20)} ${delays}, with ${number(rateOf([round]))} frames delivered a second`,
    );
  }
} finally {
  await stop();
}
