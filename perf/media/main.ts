import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { availableParallelism } from 'node:os';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { benchmark } from '../harness/options.ts';
import { createCommunity } from '../load/community.ts';
import { quantile } from '../load/statistics.ts';
import { blossomToken, owner } from '../load/venue.ts';
import { startMeridian } from '../relays/meridian.ts';
import { residentKb } from '../relays/processes.ts';
import type { Relay } from '../relays/relay.ts';

const UPLOADS = 20;
const BYTES = 50 * 2 ** 20;
const CHAT_PER_SECOND = 200;
const GOAL = { addedMb: 150, p99Ms: 50 };
const HOST = 'media.localhost';

/** The uploads differ only in their last bytes, so the generator holds and hashes one body. */
function prepareUploads(port: string): (() => Promise<void>)[] {
  const body = randomBytes(BYTES - 16);
  const begun = createHash('sha256').update(body);
  return Array.from({ length: UPLOADS }, () => {
    const tail = randomBytes(16);
    const sha256 = begun.copy().update(tail).digest('hex');
    const token = blossomToken('upload', sha256);
    return async () => {
      const headers = { host: HOST, ...token, 'content-length': BYTES };
      const sent = request({ host: '127.0.0.1', port, method: 'PUT', path: '/upload', headers, agent: false });
      sent.write(body);
      const [response] = (await once(sent.end(tail), 'response')) as [IncomingMessage];
      const answer = await text(response);
      if (response.statusCode !== 201 || JSON.parse(answer).sha256 !== sha256)
        throw new Error(`An upload got ${answer}`);
    };
  });
}

/** Publishes stored notes by the clock while `work` runs, and returns how long each took to reach a subscriber. */
async function chatDuring(url: URL, work: () => Promise<unknown>): Promise<number[]> {
  const [writer, reader] = [0, 1].map(() => new WebSocket(url, { perMessageDeflate: false, headers: { host: HOST } }));
  await Promise.all([writer, reader].map((socket) => once(socket, 'message')));
  reader.send(JSON.stringify(['REQ', 'chat', { kinds: [1], limit: 0 }]));
  await once(reader, 'message');
  const delays: number[] = [];
  reader.on('message', (data) => delays.push(performance.now() - Number(JSON.parse(String(data))[2].content)));
  const started = performance.now();
  let sent = 0;
  const pacer = setInterval(() => {
    // A note is timed from when it was due, so a stalled generator hides nothing.
    for (let due = started + (sent * 1000) / CHAT_PER_SECOND; due <= performance.now(); due += 1000 / CHAT_PER_SECOND) {
      writer.send(JSON.stringify(['EVENT', owner.sign({ content: `${due}` })]));
      sent++;
    }
  }, 1);
  await work().finally(() => clearInterval(pacer));
  for (const end = Date.now() + 10_000; delays.length < sent; await sleep(10)) {
    if (Date.now() > end) throw new Error(`${sent - delays.length} of ${sent} notes did not arrive`);
  }
  for (const socket of [writer, reader]) socket.terminate();
  return delays;
}

async function measure({ urls: [url], pids, transport }: Relay): Promise<boolean> {
  const residentMb = (): number => residentKb(pids, 'VmRSS') / 1024;
  const idleMb = residentMb();
  const uploads = prepareUploads(url.port);
  await chatDuring(url, () => sleep(2000));
  const alone = await chatDuring(url, () => sleep(2000));
  const beforeMb = residentMb();
  let peakMb = beforeMb;
  const sampler = setInterval(() => {
    peakMb = Math.max(peakMb, residentMb());
  }, 20);
  const started = performance.now();
  const delays = await chatDuring(url, () => Promise.all(uploads.map((upload) => upload()))).finally(() =>
    clearInterval(sampler),
  );
  const seconds = (performance.now() - started) / 1000;

  const [addedMb, p99] = [peakMb - beforeMb, quantile(delays, 0.99)];
  const verdict = (value: number, most: number): string => `goal under ${most}: ${value < most ? 'met' : 'missed'}`;
  console.log(`${UPLOADS} uploads of 50 MB at once, beside ${CHAT_PER_SECOND} stored notes a second in an open community
profile       ${transport}, ${process.env.MERIDIAN_S3_BUCKET ? 'S3' : 'files'}, embedded Postgres, ${availableParallelism()} ${process.arch} cores shared with the generator
uploads       ${seconds.toFixed(1)} s, ${((UPLOADS * 50) / seconds).toFixed(0)} MB/s
added memory  ${addedMb.toFixed(0)} MB (${verdict(addedMb, GOAL.addedMb)}); ${idleMb.toFixed(0)} MB idle, ${beforeMb.toFixed(0)} MB with chat alone
chat p99      ${p99.toFixed(1)} ms (${verdict(p99, GOAL.p99Ms)}); median ${quantile(delays, 0.5).toFixed(1)} ms of ${delays.length} notes; p99 ${quantile(alone, 0.99).toFixed(1)} ms alone`);
  return addedMb < GOAL.addedMb && p99 < GOAL.p99Ms;
}

const { s3 } = benchmark(
  'perf:media',
  "Measures a pod's memory and chat delay during large uploads. It needs Linux and 2 GB of disk.",
)
  .option('--s3', 'use the bucket in MERIDIAN_S3_BUCKET, and leave 1 GB in it')
  .parse()
  .opts<{ s3?: true }>();
if (!s3) for (const name of ['BUCKET', 'ENDPOINT', 'PUBLIC_ENDPOINT']) delete process.env[`MERIDIAN_S3_${name}`];

await using relay = await startMeridian();
await createCommunity(relay, 'media', 'open');
if (!(await measure(relay))) process.exitCode = 1;
