import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../relay/test/support/client.ts';
import { joinHuddle, type Speaker } from '../../relay/test/support/huddle.ts';
import { newKey } from '../../relay/test/support/keys.ts';
import { judge, quantile, spreadOf } from '../load/statistics.ts';
import { startMeridian } from '../relays/meridian.ts';

const PEERS = 25;
const FRAME_MS = 20;
/** The header, and 20 ms of Opus at 32 kbit/s. */
const FRAME_BYTES = 8 + 80;
const ROUNDS = 4;
const FRAMES_A_ROUND = 150;
const P99_GOAL_MS = 10;

/** Everyone talks at once, each at their own point in the frame. A frame carries the time at which it was sent. */
async function round(speakers: readonly Speaker[]): Promise<number[]> {
  const delays: number[] = [];
  const hear = (data: Buffer, binary: boolean): unknown =>
    binary && delays.push(performance.now() - data.readDoubleBE(9));
  for (const { socket } of speakers) socket.removeAllListeners('message').on('message', hear);
  const began = performance.now();
  for (let sent = 0; sent < PEERS * FRAMES_A_ROUND; sent++) {
    const wait = began + (sent * FRAME_MS) / PEERS - performance.now();
    if (wait > 0) await sleep(wait);
    const frame = Buffer.alloc(FRAME_BYTES);
    frame.writeDoubleBE(performance.now(), 8);
    speakers[sent % PEERS].socket.send(frame);
  }
  await sleep(200);
  return delays;
}

await using relay = await startMeridian();
const { port } = relay;
const client = await Client.connect(port);
const keys = Array.from({ length: PEERS }, () => newKey());
await client.publish(keys[0].sign({ kind: 9007, tags: [['h', 'room'], ['private'], ['restricted']] }));
await client.publish(
  keys[0].sign({ kind: 9000, tags: [['h', 'room'], ...keys.slice(1).map(({ pubkey }) => ['p', pubkey])] }),
);
const speakers = await Promise.all(keys.map((key) => joinHuddle(port, 'localhost', 'room', key)));
await round(speakers);
const rounds: number[][] = [];
while (rounds.length < ROUNDS) rounds.push(await round(speakers));
const all = rounds.flat();
const p99 = spreadOf(
  quantile(all, 0.99),
  rounds.map((delays) => quantile(delays, 0.99)),
);
const [value, low, high, median] = [p99.value, p99.low, p99.high, quantile(all, 0.5)].map((ms) => ms.toFixed(1));
console.log(
  `huddle [${PEERS} authenticated peers in a private channel, ${1000 / FRAME_MS} frames a second each, one pod]`,
);
console.log(
  `  p99 ${value} ms (${low} to ${high}), p50 ${median} ms; under ${P99_GOAL_MS} ms: ${judge(p99, P99_GOAL_MS, 'lower')}`,
);
console.log(`  ${all.length} of ${ROUNDS * FRAMES_A_ROUND * PEERS * (PEERS - 1)} frames delivered`);
for (const { socket } of [client, ...speakers]) socket.terminate();
