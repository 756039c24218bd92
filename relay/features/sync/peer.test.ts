// A relay must not be able to make what is kept for its connection grow without end.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { setImmediate as turn } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { newKey } from '../../test/support/keys.ts';
import { Peer, type Signer } from './peer.ts';

async function connected(sign?: Signer) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  const url = `ws://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const [peer, [far, { socket }]] = await Promise.all([
    Peer.connect(url, sign, new AbortController().signal),
    once(server, 'connection'),
  ]);
  onTestFinished(() => {
    peer.close();
    server.close();
  });
  return { peer, far, socket };
}

test('a burst of pings is not answered one by one', async () => {
  const { peer, far, socket } = await connected();
  let pongs = 0;
  far.on('pong', () => pongs++);
  socket.cork();
  for (let n = 0; n < 1000; n++) far.ping();
  socket.uncork();
  await once(far, 'pong');
  await peer.ping();
  expect(pongs).toBeLessThan(10);
  far.ping();
  await once(far, 'pong');
});

test('an answer counts only once its question has left', async () => {
  const { peer, far } = await connected();
  far.pause();
  let answered = false;
  // More than the kernel buffers.
  const asking = peer.exchange('NEG-MSG', 'a', '0'.repeat(2 ** 24)).then(() => (answered = true));
  far.send('["NEG-MSG","a","61"]');
  far.pong();
  await peer.ping();
  await turn();
  expect(answered).toBe(false);
  far.resume();
  await asking;
});

test('a very long challenge is not kept or signed', async () => {
  const key = newKey();
  const { far } = await connected(async (template) => key.sign(template));
  for (const challenge of ['x'.repeat(2000), 'short']) far.send(JSON.stringify(['AUTH', challenge]));
  const [answer] = await once(far, 'message');
  expect(JSON.parse(answer)[1].tags).toContainEqual(['challenge', 'short']);
});
