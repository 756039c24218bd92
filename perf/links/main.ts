import { availableParallelism, cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { NostrEvent } from '../../schema/event.ts';
import { numberIn } from '../harness/options.ts';
import { quantile } from '../load/statistics.ts';
import { Side } from './side.ts';

const GOAL_MS = 100;
const WARM_UP = 20;
/** Between messages, so that each finds the relays idle. */
const REST_MS = 10;

const count = numberIn(1, 100_000, 'whole number');
const options = new Command('npm run perf:links --')
  .description('Measures how soon a message crosses between two deployments, and how soon a partition heals.')
  .option('--messages <count>', 'timed for a shared channel, and for a link each way', count, 200)
  .option('--backlog <count>', 'posted on each side during a partition', count, 1000)
  .option('--partition <seconds>', 'how long one lasts at least', count, 5)
  .parse()
  .opts<{ messages: number; backlog: number; partition: number }>();

/** From sending a signed event to one relay until a subscriber of the other has it. */
async function timeCrossings(what: string, from: Side, to: Side, sign: () => NostrEvent): Promise<boolean> {
  const times: number[] = [];
  for (const event of Array.from({ length: WARM_UP + options.messages }, sign)) {
    const began = performance.now();
    const [arrived] = await Promise.all([to.arrival(event), from.client.send(event)]);
    times.push(arrived - began);
    await sleep(REST_MS);
  }
  const [p50, p99] = [0.5, 0.99].map((share) => quantile(times.slice(WARM_UP), share));
  const verdict = `goal of ${GOAL_MS} ms at p50 ${p50 < GOAL_MS ? 'met' : 'missed'}`;
  console.log(`${what}: p50 ${p50.toFixed(1)} ms, p99 ${p99.toFixed(1)} ms (${verdict})`);
  return p50 < GOAL_MS;
}

/** From the network's return until each side's subscriber has all that the other side stored meanwhile. */
async function timeHealing(sides: readonly Side[], channel: string): Promise<void> {
  const backlogs = sides.map((side) => Array.from({ length: options.backlog }, () => side.message(channel)));
  for (const side of sides) side.cut();
  const cut = performance.now();
  const posted = sides.flatMap(({ client }, i) => backlogs[i].map((event) => client.send(event)));
  await Promise.all([sleep(options.partition * 1000), ...posted]);
  const healed = performance.now();
  const catchingUp = sides.map(async (side, i) => {
    const [source, arrivals] = [sides[1 - i], backlogs[1 - i].map((event) => side.arrival(event))];
    const [dialled, times] = await Promise.all([source.heal(), Promise.all(arrivals)]);
    return quantile(times, 1) - dialled;
  });
  const longest = Math.max(...(await Promise.all(catchingUp)));
  const seconds = (ms: number): string => `${(ms / 1000).toFixed(2)} s`;
  console.log(
    `A partition of ${seconds(healed - cut)} with ${options.backlog} messages on each side healed in ` +
      `${seconds(performance.now() - healed)}, with none missing. From its next try, the slower side took ${seconds(longest)}.`,
  );
}

console.log('Signed events of 256 characters; authenticated; stored on both sides; rate limits off');
console.log(`${availableParallelism()} × ${cpus()[0]?.model} (${process.arch}), Node ${process.version}\n`);
const sides: Side[] = [];
try {
  while (sides.length < 2) sides.push(await Side.start());
  const [a, b] = sides;
  const channel = await a.share(b);
  const met = [await timeCrossings('A shared channel', a, b, () => a.message(channel))];
  await timeHealing(sides, channel);
  await a.link(b);
  met.push(await timeCrossings('A link, pushed', a, b, () => a.note()));
  met.push(await timeCrossings('A link, pulled', b, a, () => b.note()));
  if (met.includes(false)) process.exitCode = 1;
} finally {
  await Promise.all(sides.map((side) => side.stop()));
}
