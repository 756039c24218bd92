// A thread of its own, so that a chat message never waits for the load generator. Each message from the parent is a
// number of seconds to chat for, and is answered with the delays in milliseconds.
import { deepStrictEqual } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { Client } from '../../relay/test/support/client.ts';
import { Kind } from '../../schema/kinds.ts';
import { owner, times } from '../load/venue.ts';

const PER_SECOND = 50;
const { port, host, channel } = workerData as { port: number; host: string; channel: string };
const parent = parentPort as MessagePort;

const [speaker, listener] = await Promise.all(times(2, () => Client.connect(port, { host })));
for (const client of [speaker, listener]) deepStrictEqual(await client.auth(owner), { ok: true, message: '' });
await listener.subscribe('chat', { kinds: [Kind.message], '#h': [channel] });

parent.on('message', async (seconds: number) => {
  const events = times(Math.ceil(seconds * PER_SECOND), () =>
    owner.sign({ kind: Kind.message, tags: [['h', channel]] }),
  );
  const began = performance.now();
  const delays = events.map(async (event, index) => {
    await sleep((index * 1000) / PER_SECOND);
    speaker.send('EVENT', event);
    await listener.take(([verb, , heard]) => verb === 'EVENT' && heard.id === event.id);
    // From when it was due, so a stall hides nothing.
    return performance.now() - began - (index * 1000) / PER_SECOND;
  });
  parent.postMessage(await Promise.all(delays));
});
