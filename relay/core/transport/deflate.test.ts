import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { TRANSPORTS } from '../../test/support/deployment.ts';
import { Compressor, offersDeflate, TERMS } from './deflate.ts';
import { loadTransport } from './index.ts';

vi.mock('./uws-library.ts', async (original) =>
  (await import('../../test/support/uws.ts')).withTestBuild(await original()),
);

const LIMIT = 100_000;
const HEAD = Buffer.from('["EVENT","é",');

const hex = (length: number) => randomBytes(length / 2).toString('hex');
const bodyOf = (text: string) => Buffer.from(`"${text}"]`);
const until = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

test.each([
  ['permessage-deflate', true],
  ['permessage-deflate; client_max_window_bits', true],
  ['permessage-deflate; server_max_window_bits=10, permessage-deflate; client_max_window_bits="12"', true],
  ['permessage-deflate; server_max_window_bits=10', false],
  ['permessage-deflate; unknown', false],
  ['x-webkit-deflate-frame', false],
  [undefined, false],
])('the offer %s is taken: %s', (offer, taken) => {
  const head = (agent: string) => ({ header: (name: string) => (name === 'user-agent' ? agent : offer) });
  expect(offersDeflate(head('Mozilla/5.0 Version/15.4 Safari/605'))).toBe(taken);
  expect(offersDeflate(head('Mozilla/5.0 Version/15.2 Mobile/15E148 Safari/605'))).toBe(false);
});

test('a body is compressed once, and a new one only while the thread has been idle', () => {
  let idleMs = 1000;
  const compressor = new Compressor(() => idleMs);
  const [first, second] = [bodyOf(hex(1000)), bodyOf(hex(1000))];
  const made = compressor.deflated(first);
  expect(made?.length).toBeLessThan(700);
  compressor.spendSince(performance.now() - 300);
  expect(compressor.deflated(second)).toBeUndefined();
  expect(compressor.deflated(first)).toBe(made);
  idleMs += 1000;
  expect(compressor.deflated(second)).toBeDefined();
  expect(compressor.deflated(randomBytes(1000))).toBeUndefined();
});

test('a long idle time before the pod gets busy is worth no more than a short one', () => {
  let idleMs = 1000;
  const compressor = new Compressor(() => idleMs);
  expect(compressor.hasTime).toBe(true);
  idleMs += 3_600_000;
  compressor.spendSince(performance.now() - 251);
  expect(compressor.hasTime).toBe(false);
});

describe.each(TRANSPORTS)('%s', (choice) => {
  async function connected({ compression = true, perMessageDeflate = { threshold: 0 } } = {}) {
    const peer = { texts: [], arriving: [], turns: 0 };
    const accept = (socket) => {
      peer.socket = socket;
      const inTurn = (inflate) => {
        peer.turns++;
        inflate();
      };
      const arriving = (bytes) => peer.arriving.push(bytes);
      return { message: (data) => peer.texts.push(`${data}`), arriving, inTurn, drain() {}, closed() {} };
    };
    const options = { bind: '127.0.0.1', port: 0, maxMessageBytes: LIMIT, compression };
    const listener = await (await loadTransport(choice)).listen(options, { upgrade: async () => accept });
    onTestFinished(() => listener.close());
    const client = new WebSocket(`ws://127.0.0.1:${listener.port}`, { perMessageDeflate });
    const texts: string[] = [];
    client.on('message', (data) => texts.push(`${data}`)).on('error', () => {});
    const [[response]] = await Promise.all([once(client, 'upgrade'), once(client, 'open')]);
    // Idle time, which compressing is paid from.
    await sleep(100);
    /** The bytes on the wire for one write. */
    const sent = async (frames, count: number, write = () => peer.socket.write(frames)) => {
      const [before, wanted] = [response.socket.bytesRead, texts.length + count];
      write();
      await until(() => expect(texts).toHaveLength(wanted));
      return response.socket.bytesRead - before;
    };
    const closed = once(client, 'close').then(([code]) => code);
    return {
      peer,
      client,
      texts,
      sent,
      closed,
      terms: response.headers['sec-websocket-extensions'],
      raw: response.socket,
    };
  }

  test('events are compressed with no context takeover, and other messages never', async () => {
    const { peer, texts, sent, terms } = await connected();
    expect(terms).toBe(TERMS);
    const [secret, long] = [hex(2000), bodyOf(hex(100_000))];
    const body = bodyOf(secret);
    const alone = await sent([HEAD, body], 1);
    expect(alone).toBeLessThan(1400);
    // Neither an equal message nor one with the same text, before or beside it, changes its size.
    expect(await sent([secret, HEAD, body, HEAD, body], 3)).toBe(2004 + 2 * alone);
    expect(await sent([], 1, () => peer.socket.writeLong(HEAD, long))).toBeLessThan(65_000);
    const event = `${HEAD}${body}`;
    expect(texts).toEqual([event, secret, event, event, `${HEAD}${long}`]);
  });

  test.each([{ compression: false }, { perMessageDeflate: false }])(
    'nothing is compressed with %j',
    async (options) => {
      const { sent, terms } = await connected(options);
      expect([terms, await sent([HEAD, bodyOf('a'.repeat(997))], 1)]).toEqual([undefined, 4 + HEAD.length + 1000]);
    },
  );

  test('compressed, plain and fragmented messages arrive in order, and leave nothing behind', async () => {
    const { peer, client } = await connected();
    const texts = Array.from({ length: 300 }, (_, i) => 'é'.repeat(i % 3) + hex(2 * i));
    for (const [i, text] of texts.entries()) {
      const compress = i % 4 > 0;
      if (i % 5 === 0) client.send(text.slice(0, i), { compress, fin: false });
      client.send(text.slice(i % 5 === 0 ? i : 0), { compress });
    }
    client.send('a'.repeat(LIMIT));
    await until(() => expect(peer.texts).toHaveLength(301));
    expect(peer.texts).toEqual([...texts, 'a'.repeat(LIMIT)]);
    if (choice === 'uws') return;
    expect(peer.turns).toBeGreaterThan(200);
    expect(Math.min(...peer.arriving)).toBeGreaterThanOrEqual(0);
    // The headers of plain fragments stay charged until a plain message comes alone.
    client.send('plain', { compress: false });
    await until(() => expect(peer.arriving.at(-1)).toBeLessThan(20));
  });

  test('a message that expands past the limit closes its connection, and is not delivered', async () => {
    const { peer, client, closed } = await connected();
    client.send('a'.repeat(LIMIT + 1));
    expect([await closed, peer.texts]).toEqual([1009, []]);
  });

  test('what is not deflate closes its connection', async () => {
    const { peer, raw, closed } = await connected();
    raw.write(Buffer.of(0xc1, 0x83, 0, 0, 0, 0, 0xff, 0xff, 0xff));
    expect([await closed, peer.texts]).toEqual([choice === 'ws' ? 1007 : 1006, []]);
  });

  test.runIf(choice === 'uws')('a flood of long messages, which it cannot pause, closes its connection', async () => {
    const { peer, client, closed } = await connected();
    const text = 'a'.repeat(LIMIT);
    for (let i = 0; i < 2000; i++) client.send(text);
    await closed;
    expect(peer.texts.length).toBeGreaterThan(160);
    expect(peer.texts.length).toBeLessThan(2000);
  });
});
