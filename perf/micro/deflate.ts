// What permessage-deflate saves on the wire and costs the socket thread, on each transport that is installed.
// Run it after a build: node dist/perf/micro/deflate.js
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { get } from 'node:http';
import type { Socket as TcpSocket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { deflate, inflate } from '../../relay/core/transport/deflate.ts';
import { loadTransport } from '../../relay/core/transport/index.ts';
import type { Socket, Transport } from '../../relay/core/transport/transport.ts';
import { serializeEvent, type Tag } from '../../schema/event.ts';
import { eventHead, toBody } from '../../schema/messages.ts';
import { seededRandom } from '../load/random.ts';

const HEAD = Buffer.from(eventHead('feed:1'));
const FAN_OUT = 100;
const BYTES_A_CASE = 400_000;
const BYTES_A_WRITE = 12_000;
const RELAY = 'wss://relay.example.com';

// English prose, so that text compresses no better than people's does.
const DOCS = new URL('../../../docs/', import.meta.url);
const PROSE = readdirSync(DOCS)
  .filter((name) => name.endsWith('.md'))
  .flatMap((name) => readFileSync(new URL(name, DOCS), 'utf8').split('\n'))
  .filter((line) => /^[A-Za-z]/.test(line))
  .join(' ');

let random = seededRandom('deflate');
const hex = (bytes = 32): string => randomBytes(bytes).toString('hex');

function prose(length: number): string {
  const start = random(PROSE.length - length);
  return PROSE.slice(start, start + length);
}

function bodyOf(kind: number, tags: Tag[], content: string): Buffer {
  const created_at = 1_700_000_000 + random(1e7);
  return toBody(serializeEvent({ id: hex(), pubkey: hex(), created_at, kind, tags, content, sig: hex(64) }));
}

const aimed = (): Tag[] => [
  ['e', hex(), RELAY],
  ['p', hex()],
];
const follows = (): Tag[] => Array.from({ length: 500 }, () => ['p', hex()]);
const note = (): Buffer => bodyOf(1, random(2) ? aimed() : [], prose(20 + random(400)));

const CASES: [name: string, make: () => Buffer, recipients: number][] = [
  ['note', note, 1],
  ['reaction', () => bodyOf(7, aimed(), '+'), 1],
  ['gift wrap', () => bodyOf(1059, [['p', hex()]], randomBytes(1200).toString('base64')), 1],
  ['article', () => bodyOf(30_023, [['d', hex(8)]], prose(8000)), 1],
  ['500 follows', () => bodyOf(3, follows(), ''), 1],
  [`note to ${FAN_OUT}`, note, FAN_OUT],
];

/** A client that takes the extension if it is offered, and only counts what it reads. */
async function connect(port: number): Promise<TcpSocket> {
  const headers = {
    connection: 'Upgrade',
    upgrade: 'websocket',
    'sec-websocket-version': '13',
    'sec-websocket-key': randomBytes(16).toString('base64'),
    'sec-websocket-extensions': 'permessage-deflate',
  };
  const [, socket] = await once(get({ host: '127.0.0.1', port, headers, agent: false }), 'upgrade');
  return socket.resume();
}

/** For each delivered event: the bytes that its client read, and the microseconds that writing it took. */
async function measure(transport: Transport, compression: boolean, make: () => Buffer, recipients: number) {
  // Every run of a case gets the same texts.
  random = seededRandom('deflate');
  const sockets: Socket[] = [];
  const ignore = (): void => {};
  const listener = await transport.listen(
    { bind: '127.0.0.1', port: 0, maxMessageBytes: 1024, compression },
    {
      fetch: async () => new Response(),
      upgrade: async () => (socket) => {
        sockets.push(socket);
        return { message: ignore, drain: ignore, closed: ignore };
      },
    },
  );
  const clients = await Promise.all(Array.from({ length: recipients }, () => connect(listener.port)));
  const read = (): number => clients.reduce((sum, { bytesRead }) => sum + bytesRead, 0);
  await sleep(50);
  const before = read();
  const times: number[] = [];
  let events = 0;
  for (let bytes = 0; bytes < BYTES_A_CASE || times.length < 15; ) {
    const bodies = [make()];
    while (recipients === 1 && bodies.length * bodies[0].length < BYTES_A_WRITE) bodies.push(make());
    const frames = bodies.flatMap((body) => [HEAD, body]);
    const began = performance.now();
    for (const socket of sockets) socket.write(frames);
    const ms = performance.now() - began;
    times.push((1000 * ms) / bodies.length / recipients);
    events += bodies.length * recipients;
    bytes += recipients * bodies.reduce((sum, { length }) => sum + length, 0);
    // Idle for long enough that compression never gives way.
    await sleep(2 + 4 * ms);
  }
  const bytes = (read() - before) / events;
  await listener.close();
  return { bytes, microseconds: times.sort((a, b) => a - b)[times.length >> 1] };
}

function timeInflating(make: () => Buffer): number {
  const messages = Array.from({ length: 200 }, () => deflate(make()));
  const began = performance.now();
  for (const message of messages) inflate([message], 1 << 20);
  return (1000 * (performance.now() - began)) / messages.length;
}

const loaded = [await loadTransport('ws'), await loadTransport('auto')];
const rows = [];
for (const transport of new Map(loaded.map((each) => [each.name, each])).values()) {
  // Warms the code up.
  for (const compression of [false, true]) await measure(transport, compression, note, 1);
  for (const [event, make, recipients] of CASES) {
    const off = await measure(transport, false, make, recipients);
    const on = await measure(transport, true, make, recipients);
    rows.push({
      transport: transport.name,
      event,
      bytes: Math.round(off.bytes),
      saved: `${Math.round(100 * (1 - on.bytes / off.bytes))}%`,
      'µs plain': Number(off.microseconds.toFixed(1)),
      'µs compressed': Number(on.microseconds.toFixed(1)),
      ...(transport.name === 'ws' && { 'µs to inflate': Number(timeInflating(make).toFixed(1)) }),
    });
  }
}
console.table(rows);
