import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import WebSocket, { WebSocketServer } from 'ws';
import { createSigner, throwawayKey } from '../../../perf/load/signer.ts';
import { type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import type { Frame } from '../support/client.ts';
import type { Deployment, TestCommunity } from '../support/deployment.ts';

const sign = createSigner('sync tests');
let serial = 0;

/** Many notes, quickly. `time` dates each by its index. */
export function notes(count: number, time = (i: number) => nowSeconds() - 1000 - (i % 700)): NostrEvent[] {
  const key = throwawayKey('sync tests');
  return Array.from({ length: count }, (_, i) =>
    sign(key, { kind: 1, created_at: time(i), tags: [], content: `${serial++}` }),
  );
}

export async function fill(community: TestCommunity, events: NostrEvent[]): Promise<void> {
  const client = await community.connect();
  for (const event of events) client.send('EVENT', event);
  for (const { id } of events) if (!(await client.ok(id)).ok) throw new Error('an event was refused');
}

type Send = (...frame: Frame) => void;

export interface Habits {
  /** Sees what the sync sends, and returns what the relay gets instead, if anything. */
  up?(frame: Frame, answer: Send): Frame | undefined;
  down?(frame: Frame, answer: Send): Frame | undefined;
}

/** A relay with no negentropy and no NIP-67, which cuts its pages at `cap`. */
export function plain(cap: number): Required<Habits> {
  return {
    up(frame, answer) {
      if (frame[0].startsWith('NEG')) return void answer('NOTICE', 'unknown command');
      return frame[0] === 'REQ' ? ['REQ', frame[1], { ...frame[2], limit: Math.min(frame[2].limit, cap) }] : frame;
    },
    down: (frame) => (frame[0] === 'EOSE' ? frame.slice(0, 2) : frame),
  };
}

let addresses = 1;

/** Puts a community at a loopback address of its own, behind a stand-in that can give it another relay's habits. */
export async function far(deployment: Deployment, community: TestCommunity, habits: Habits = {}) {
  const host = `127.0.0.${++addresses}`;
  await deployment.store.directory.change(community.id, ({ hosts }) => ({ hosts: [...hosts, host] }));
  const server = new WebSocketServer({ host, port: 0 });
  await once(server, 'listening');
  const cut = () => {
    for (const socket of server.clients) socket.terminate();
  };
  const url = `ws://${host}:${(server.address() as AddressInfo).port}`;
  const stand = { url, habits, cut, sent: [] as Frame[] };
  server.on('connection', (socket, request) => {
    const relay = new WebSocket(`ws://127.0.0.1:${deployment.relay.port}${request.url}`, { headers: { host } });
    const answer: Send = (...frame) => socket.send(JSON.stringify(frame));
    const pass = (way: keyof Habits, frame: Frame, to: WebSocket) => {
      const passed = stand.habits[way] ? stand.habits[way](frame, answer) : frame;
      if (passed) to.send(JSON.stringify(passed));
    };
    socket.pause();
    relay.on('open', () => socket.resume()).on('error', () => {});
    relay.on('message', (data) => pass('down', JSON.parse(`${data}`), socket)).on('close', () => socket.terminate());
    socket.on('close', () => relay.terminate()).on('error', () => {});
    socket.on('message', (data) => {
      stand.sent.push(JSON.parse(`${data}`));
      pass('up', JSON.parse(`${data}`), relay);
    });
  });
  onTestFinished(() => {
    server.close();
    cut();
  });
  return stand;
}
