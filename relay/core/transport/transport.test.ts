import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { Hono } from 'hono';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { TRANSPORTS } from '../../test/support/deployment.ts';
import { loadTransport } from './index.ts';
import { loadLibrary } from './uws-library.ts';
import { UwsSocket } from './uws-socket.ts';

vi.mock('./uws-library.ts', async (original) =>
  (await import('../../test/support/uws.ts')).withTestBuild(await original()),
);

const MIB = 1024 * 1024;
const LIMIT = 100_000;
const UPGRADE =
  'GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n' +
  `Sec-WebSocket-Key: ${randomBytes(16).toString('base64')}\r\n\r\n`;
const globals = [Request, Response];

const until = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });
const digest = (data) => createHash('sha256').update(data).digest('hex');
const letters = (length) => randomBytes(length).toString('base64').slice(0, length);
const pair = (text, cut = 14) => [Buffer.from(text).subarray(0, cut), Buffer.from(text).subarray(cut)];

/** The value at which a counter stops moving. */
async function plateau(read) {
  for (let last = -1; ; await sleep(200)) {
    if (read() === last && last > 0) return last;
    last = read();
  }
}

/** `count` copies of `block`, made on demand. */
function source(block, count) {
  const state = { made: 0, cancelled: false };
  state.stream = new ReadableStream({
    pull: (controller) => (state.made++ < count ? controller.enqueue(block) : controller.close()),
    cancel: () => {
      state.cancelled = true;
    },
  });
  return state;
}

test.each(TRANSPORTS)('%s leaves the Fetch globals alone', async (choice) => {
  await (await (await loadTransport(choice)).listen({ bind: '127.0.0.1', port: 0, maxMessageBytes: 1 }, {})).close();
  expect([Request, Response]).toEqual(globals);
});

test('auto prefers uWebSockets.js, and takes ws where that does not load, which fails uws', async () => {
  vi.mocked(loadLibrary).mockReturnValueOnce({});
  expect((await loadTransport('auto')).name).toBe('uWebSockets.js');
  const wrongAbi = () => {
    throw new Error('wrong ABI');
  };
  vi.mocked(loadLibrary).mockImplementationOnce(wrongAbi).mockImplementationOnce(wrongAbi);
  expect((await loadTransport('auto')).name).toBe('ws');
  await expect(loadTransport('uws')).rejects.toMatchObject({ status: 78 });
});

test('uWebSockets.js is given text as UTF-8 bytes, since some of its builds corrupt Latin-1 strings', () => {
  const sent = [];
  const native = {
    cork: (write) => write(),
    send: (data) => sent.push(data instanceof Uint8Array && Buffer.from(data)),
  };
  const [head, body] = pair('["EVENT","café",{}]');
  const texts = ['café', 'é'.repeat(9000), '€'.repeat(5461), '€'.repeat(5462), ''];
  Object.assign(new UwsSocket(), { native }).write([head, body, 'née', head, body, ...texts]);
  expect(sent.map(String)).toEqual(['["EVENT","café",{}]', 'née', '["EVENT","café",{}]', ...texts]);
});

describe.each(TRANSPORTS)('%s', (choice) => {
  const cleanups = [];
  afterEach(() => Promise.all(cleanups.splice(0).map((cleanup) => cleanup())));

  async function start({ fetch, gate, opened, message, bind = '127.0.0.1', port = 0 } = {}) {
    const server = { peers: [], heads: [], errors: [] };
    const accept = (socket) => {
      const peer = { socket, calls: [], drains: [] };
      server.peers.push(peer);
      opened?.(socket);
      return {
        message: (data) => {
          const text = data.toString();
          message?.(socket, text);
          peer.calls.push(text);
        },
        drain: () => peer.drains.push(socket.buffered()),
        closed: () => peer.calls.push('closed'),
      };
    };
    server.listener = await (await loadTransport(choice)).listen(
      { bind, port, maxMessageBytes: LIMIT },
      {
        fetch: async (request, head) => {
          server.heads.push(head);
          return fetch ? fetch(request, head) : new Response('ok');
        },
        upgrade: async (head) => {
          server.heads.push(head);
          return (await gate?.(head)) ?? accept;
        },
        failed: (error) => server.errors.push(error.message),
      },
    );
    cleanups.push(() => server.listener.close());
    server.port = server.listener.port;
    return server;
  }

  async function connect(server, host = '127.0.0.1') {
    const client = new WebSocket(`ws://${host}:${server.port}/path?a=b`);
    client.texts = [];
    client.on('message', (data, binary) => client.texts.push(binary ? 'binary' : data.toString()));
    client.ended = new Promise((resolve) => client.on('close', (code, reason) => resolve([code, `${reason}`])));
    cleanups.push(() => client.terminate());
    await once(client, 'open');
    return client;
  }

  async function connected(options) {
    const server = await start(options);
    const client = await connect(server);
    return { server, client, peer: server.peers[0], socket: server.peers[0].socket };
  }

  function raw(server, text) {
    const tcp = net.connect(server.port, '127.0.0.1').on('error', () => {});
    cleanups.push(() => tcp.destroy());
    tcp.write(text);
    return tcp;
  }

  function request(server, options = {}) {
    const req = http.request({ host: '127.0.0.1', port: server.port, ...options }).on('error', () => {});
    cleanups.push(() => req.destroy());
    return req;
  }

  async function ask(server, options, body) {
    const req = request(server, options).end(body);
    const [res] = await once(req, 'response');
    return { status: res.statusCode, headers: res.headers, body: await buffer(res), reused: req.reusedSocket };
  }

  /** Writes to a client that is not reading until `bytes` are held in the process. */
  function fill(socket, bytes) {
    const sent = [];
    while (socket.buffered() < bytes) {
      const batch = Array.from({ length: 40 }, () => letters(700));
      socket.write(batch.flatMap((text) => pair(text)));
      sent.push(...batch);
    }
    return sent;
  }

  describe('sockets', () => {
    test('strings and pairs arrive whole and in order at every boundary', async () => {
      const { client, socket } = await connected();
      const lengths = [0, 1, 125, 126, 127, 16_379, 16_380, 16_384, 16_385, 65_535, 65_536, 131_072, MIB + 1];
      const texts = lengths.flatMap((length) => [letters(length), letters(length), 'é€😀'.repeat(length / 9)]);
      const messages = texts.map((text, index) => (index % 3 === 1 ? pair(text) : [text]));
      for (const message of messages) socket.write(message);
      socket.write([]);
      socket.write([...messages.flat(), 'lone \ud800']);
      await until(() => expect(client.texts.length).toBe(texts.length * 2 + 1));
      expect(client.texts.map(digest)).toEqual([...texts, ...texts, 'lone \ufffd'].map(digest));
    });

    test('any mix of strings and shared heads arrives as written', async () => {
      const { client, socket } = await connected();
      const heads = ['["EVENT","a",', '["EVENT","longer",', ''].map((head) => Buffer.from(head));
      const message = fc.tuple(fc.nat(3), fc.oneof(fc.nat(200), fc.nat(2000), fc.nat(20_000)));
      const sent = [];
      for (const batch of fc.sample(fc.array(message, { maxLength: 60, size: 'max' }), { seed: 1, numRuns: 60 })) {
        const parts = batch.map(([head, n]) => (heads[head] ? [heads[head], Buffer.from(letters(n))] : [letters(n)]));
        socket.write(parts.flat());
        sent.push(...parts.map((part) => part.join('')));
      }
      await until(() => expect(client.texts.length).toBe(sent.length));
      expect(client.texts.map(digest)).toEqual(sent.map(digest));
    });

    test.each([10, 40_000])('the accept function can write %i bytes after a late upgrade', async (length) => {
      // The last request to arrive lets all the others through, from inside its own handler.
      const waiting = [];
      const gate = () =>
        new Promise((resolve) => {
          if (waiting.push(resolve) === 30) for (const release of waiting) release();
        });
      const greeting = letters(length);
      const server = await start({ gate, opened: (s) => s.write([greeting]), message: (s, text) => s.write([text]) });
      const clients = await Promise.all(Array.from({ length: 30 }, () => connect(server)));
      for (const [index, client] of clients.entries()) client.send(`${index}`);
      await until(() => expect(clients.map((c) => c.texts)).toEqual(clients.map((_, index) => [greeting, `${index}`])));
    });

    test('the accept function can close, or fail', async () => {
      const opened = (socket) => {
        socket.write(['bye']);
        socket.close(1013, 'é'.repeat(100));
      };
      const { client, peer } = await connected({ opened });
      expect([await client.ended, client.texts]).toEqual([[1013, 'é'.repeat(61)], ['bye']]);
      await until(() => expect(peer.calls).toEqual(['closed']));
      const broken = await connected({ opened: () => JSON.parse('{') });
      expect([(await broken.client.ended)[0], broken.server.errors.length]).toEqual([1011, 1]);
    });

    test.each([
      [403, 'members only', () => new Response('members only', { status: 403 })],
      [500, 'Internal error.\n', () => Promise.reject(new Error('down'))],
    ])('an upgrade is refused with %i', async (status, text, gate) => {
      const server = await start({ gate });
      const [, res] = await once(new WebSocket(`ws://127.0.0.1:${server.port}`), 'unexpected-response');
      expect([res.statusCode, `${await buffer(res)}`, server.peers]).toEqual([status, text, []]);
    });

    test.each(['destroy', 'resetAndDestroy'])(
      'a client that leaves (%s) mid-upgrade is never accepted',
      async (how) => {
        const waiting = [];
        const server = await start({
          gate: () => (waiting.length < 2 ? new Promise((go) => waiting.push(go)) : undefined),
        });
        const tcps = [raw(server, UPGRADE), raw(server, UPGRADE)];
        await until(() => expect(waiting.length).toBe(2));
        for (const tcp of tcps) tcp[how]();
        await sleep(100);
        const refusal = source(Buffer.alloc(1000), Infinity);
        waiting[0]();
        waiting[1](new Response(refusal.stream, { status: 403 }));
        await connect(server);
        await until(() => expect(refusal.cancelled).toBe(true));
        expect(server.peers.length).toBe(1);
      },
    );

    test('messages, fragments, pings and pongs reach their ends', async () => {
      const { client, peer, socket } = await connected();
      const longest = letters(LIMIT);
      client.send(longest);
      client.send('fr', { fin: false });
      client.send('ag');
      client.ping('hello');
      expect(`${(await once(client, 'pong'))[0]}`).toBe('hello');
      socket.ping();
      await once(client, 'ping');
      client.close();
      await until(() => expect(peer.calls).toEqual([longest, 'frag', 'closed']));
    });

    test('a pong starts the count of pings again, and three with none cut the connection', async () => {
      const { client, peer, socket } = await connected();
      for (let count = 0; count < 5; count++) {
        socket.ping();
        await once(client, 'ping');
        // The message follows the pong.
        client.send('here');
        await until(() => expect(peer.calls).toHaveLength(count + 1));
      }
      for (let count = 0; count < 4; count++) socket.ping();
      expect((await client.ended)[0]).toBe(1006);
    });

    test('an oversize message closes with 1009', async () => {
      const { client, peer } = await connected();
      client.send(letters(LIMIT + 1));
      client.send('after');
      expect((await client.ended)[0]).toBe(1009);
      await until(() => expect(peer.calls).toEqual(['closed']));
    });

    test('a huge message is refused on its header', async () => {
      const server = await start();
      const tcp = raw(server, UPGRADE);
      await once(tcp, 'data');
      tcp.write(Buffer.from([0x81, 0xff, 0, 0, 0, 0, 0x10, 0, 0, 0, 1, 2, 3, 4, 5]));
      await until(() => expect(server.peers[0].calls).toEqual(['closed']));
    });

    test('invalid UTF-8 closes the connection undelivered', async () => {
      const { client, peer } = await connected();
      client.send(Buffer.from([0x22, 0xc3, 0x28]), { binary: false });
      await until(() => expect(peer.calls).toEqual(['closed']));
    });

    test.each([1, 4 * MIB])('a backlog of %i bytes is kept, and drains', async (bytes) => {
      const { client, peer, socket } = await connected();
      client.pause();
      const sent = fill(socket, bytes);
      client.resume();
      await until(() => expect([client.texts.length, peer.drains.at(-1)]).toEqual([sent.length, 0]));
      expect(digest(client.texts.join())).toBe(digest(sent.join()));
    });

    test('the close frame follows the backlog', async () => {
      const { client, socket } = await connected();
      client.pause();
      const sent = fill(socket, MIB);
      socket.close(1008, 'too slow');
      socket.write(['late']);
      client.resume();
      expect([await client.ended, client.texts.length]).toEqual([[1008, 'too slow'], sent.length]);
    });

    test('close cuts a client that never reads', async () => {
      const { client, peer, socket } = await connected();
      client.pause();
      const sent = fill(socket, 4 * MIB);
      socket.close(1008, 'too slow');
      await until(() => expect(peer.calls).toEqual(['closed']));
      client.resume();
      expect((await client.ended)[0]).toBe(1006);
      expect(client.texts.length).toBeLessThan(sent.length);
    });

    test('a client that pings and never reads is cut', async () => {
      const { client, peer, socket } = await connected();
      client.pause();
      fill(socket, 4 * MIB);
      for (let count = 0; count < 11_000; count++) client.ping();
      await until(() => expect(peer.calls).toEqual(['closed']));
    });

    test.each(['close', 'terminate'])('%s inside a message ends calls, and later use is harmless', async (how) => {
      const { client, peer, socket } = await connected({ message: (s) => s[how](1000, '') });
      const use = () => {
        socket.write(['a', ...pair('b')]);
        socket.ping();
        socket.close(1000, '');
        socket.terminate();
        return socket.buffered();
      };
      client.send('first');
      client.send('second');
      await until(() => expect(peer.calls).toContain('closed'));
      expect(use()).toBe(0);
      await client.ended;
      expect([peer.calls, client.texts]).toEqual([['first', 'closed'], []]);
    });
  });

  describe('listening', () => {
    test('a taken port is a failure', async () => {
      const { port } = await start();
      await expect(start({ port })).rejects.toMatchObject({ status: 78, message: expect.stringContaining(`${port}`) });
    });

    test('addresses are canonical, and mapped ones are IPv4', async () => {
      for (const [bind, host, address] of [
        ['127.0.0.1', '127.0.0.1', '127.0.0.1'],
        ['::ffff:127.0.0.1', '127.0.0.1', '127.0.0.1'],
        ['::1', '[::1]', '::1'],
      ]) {
        const server = await start({ bind });
        await connect(server, host);
        expect(server.heads[0]).toMatchObject({ remoteAddress: address, target: '/path?a=b' });
      }
    });

    test('stopAccepting spares open sockets, and close cuts them', async () => {
      const { server, client, peer } = await connected({ message: (s, text) => s.write([text]) });
      server.listener.stopAccepting();
      await expect(connect(server)).rejects.toThrow('ECONNREFUSED');
      client.send('still');
      await once(client, 'message');
      await server.listener.close();
      expect([peer.calls, (await client.ended)[0]]).toEqual([['still', 'closed'], 1006]);
    });
  });

  describe('HTTP', () => {
    test('a Hono app answers over one connection', async () => {
      const app = new Hono()
        .get('/blob', (c) => c.body('cde', 206, { 'content-length': '3', 'content-range': 'bytes 2-4/9' }))
        .get('/none', (c) => c.body(null, 204))
        .get('/empty', (c) => c.body(null, 200, { 'set-cookie': ['a=1', 'b=2'] }))
        .post('/echo', async (c) => c.json({ query: c.req.query('q'), body: await c.req.text() }));
      const server = await start({ fetch: (req) => app.fetch(req) });
      const blob = { status: 206, headers: { 'content-length': '3', 'content-range': 'bytes 2-4/9' } };
      const none = Buffer.alloc(0);
      expect(await ask(server, { path: '/blob' })).toMatchObject({ ...blob, body: Buffer.from('cde') });
      expect(await ask(server, { path: '/blob', method: 'HEAD' })).toMatchObject({ ...blob, body: none, reused: true });
      expect(await ask(server, { path: '/none' })).toMatchObject({ status: 204, reused: true });
      expect((await ask(server, { path: '/empty' })).headers['set-cookie']).toEqual(['a=1', 'b=2']);
      const offers = { connection: 'Upgrade', upgrade: 'h2c', expect: '100-continue' };
      for (const [body, headers] of [
        ['', {}],
        ['é', {}],
        ['offered', offers],
      ]) {
        const res = await ask(server, { path: '/echo?q=%20x', method: 'POST', headers }, body);
        expect(JSON.parse(res.body)).toEqual({ query: ' x', body });
      }
    });

    test('headers may be long, repeated or not ASCII', async () => {
      const server = await start({ fetch: (req) => new Response(Buffer.from(req.headers.get('x-name'), 'latin1')) });
      const token = letters(12_000);
      const headers = { authorization: token, 'x-hop': ['a', 'b'], 'x-name': Buffer.from('€').toString('latin1') };
      expect(`${(await ask(server, { headers })).body}`).toBe('€');
      const names = ['authorization', 'x-hop', 'absent', 'constructor'];
      expect(names.map((name) => server.heads[0].header(name))).toEqual([token, 'a, b', undefined, undefined]);
    });

    test.each([
      'GET / HTTP/1.1\r\nHost: a b\r\n\r\n',
      'GET / HTTP/1.1\r\nHost: [\r\n\r\n',
      'GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n',
      'GET / HTTP/1.1\r\nHost:\r\nAccept: */*\r\n\r\n',
      'GET / HTTP/1.1\r\nAccept: */*\r\n\r\n',
      UPGRADE.replace('Host: a', 'Host: a/b'),
    ])('%j gets 400', async (text) => {
      const server = await start();
      expect(`${(await once(raw(server, text), 'data'))[0]}`).toMatch(/^HTTP\/1.1 400/);
      expect(server.heads).toEqual([]);
    });

    test.each(['http://[', '@b/', '*'])('the target %s is refused', async (target) => {
      const server = await start();
      const [reply] = await once(raw(server, `OPTIONS ${target} HTTP/1.1\r\nHost: a\r\n\r\n`), 'data');
      // The parser of uWebSockets.js has one answer for every request line that it cannot read.
      expect([`${reply}`.slice(9, 12), server.heads]).toEqual([choice === 'uws' ? '505' : '400', []]);
    });

    test('a handler that rejects gives 500', async () => {
      const server = await start({ fetch: () => Promise.reject(new Error('broken')) });
      expect([(await ask(server)).status, server.errors]).toEqual([500, ['broken']]);
    });

    test('HEAD releases the body that it does not send', async () => {
      const body = source(Buffer.alloc(10), Infinity);
      const server = await start({ fetch: () => new Response(body.stream) });
      expect([(await ask(server, { method: 'HEAD' })).status, body.cancelled]).toEqual([200, true]);
    });

    test.each([{}, { 'content-length': `${50 * MIB}` }])('a download is paced by its reader: %j', async (headers) => {
      const block = randomBytes(MIB);
      const body = source(block, 50);
      const server = await start({ fetch: () => new Response(body.stream, { headers }) });
      const [res] = await once(request(server).end(), 'response');
      expect(await plateau(() => body.made)).toBeLessThan(25);
      expect(res.headers['content-length']).toBe(headers['content-length']);
      expect(digest(await buffer(res))).toBe(digest(Buffer.concat(Array(50).fill(block))));
    });

    test.each([{}, { 'content-length': `${50 * MIB}` }])('an upload is paced by its handler: %j', async (headers) => {
      const block = randomBytes(MIB);
      const body = source(block, 50);
      let madeUnread = Infinity;
      const fetch = async (req) => {
        const reader = req.body.getReader();
        const { value } = await reader.read();
        reader.releaseLock();
        madeUnread = await plateau(() => body.made);
        return new Response(digest(Buffer.concat([value, await buffer(req.body)])));
      };
      const req = request(await start({ fetch }), { method: 'PUT', headers });
      Readable.fromWeb(body.stream).pipe(req);
      const [res] = await once(req, 'response');
      expect(`${await buffer(res)}`).toBe(digest(Buffer.concat(Array(50).fill(block))));
      expect(madeUnread).toBeLessThan(25);
    });

    test('both bodies stream at once', async () => {
      const server = await start({ fetch: (req) => new Response(req.body) });
      const body = randomBytes(20 * MIB);
      expect(digest((await ask(server, { method: 'POST' }, body)).body)).toBe(digest(body));
    });

    test.each([false, true])('a handler may answer without reading the body (cancelled: %s)', async (cancels) => {
      const fetch = async (req) => {
        await sleep(50);
        if (cancels) await req.body?.cancel();
        return new Response('no', { status: 413 });
      };
      const server = await start({ fetch });
      for (const size of [10, 10 * MIB, 10]) {
        expect((await ask(server, { method: 'PUT' }, Buffer.alloc(size))).status).toBe(413);
      }
    });

    test('a body that comes after its headers reaches a handler that is already waiting for it', async () => {
      const seen = {};
      const fetch = async (req) => {
        seen.body = req.body.getReader().read();
        return new Response((await seen.body).value);
      };
      const tcp = raw(await start({ fetch }), 'PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\n');
      await until(() => expect(seen.body).toBeDefined());
      tcp.write('late');
      expect(Buffer.from((await seen.body).value).toString()).toBe('late');
    });

    test('an aborted upload fails the read and aborts the signal', async () => {
      const seen = {};
      const fetch = async (req) => {
        seen.signal = req.signal;
        seen.read = await req.text().catch(() => 'failed');
        return new Response('late');
      };
      const tcp = raw(await start({ fetch }), 'PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\npart');
      await until(() => expect(seen.signal).toBeDefined());
      tcp.destroy();
      await until(() => expect([seen.read, seen.signal.aborted]).toEqual(['failed', true]));
    });

    test.each(['before', 'during'])('a client that leaves %s a download releases its source', async (when) => {
      const body = source(Buffer.alloc(65_536), Infinity);
      const fetch = async (req) => {
        if (when === 'before') await once(req.signal, 'abort');
        return new Response(body.stream);
      };
      const server = await start({ fetch });
      const tcp = raw(server, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n');
      await plateau(() => server.heads.length && body.made);
      tcp.destroy();
      await until(() => expect(body.cancelled).toBe(true));
      expect(server.errors).toEqual([]);
    });

    test.each([
      ['fails', () => new Response(new ReadableStream({ pull: (controller) => controller.error(new Error('disk')) }))],
      ['is short', () => new Response('abc', { headers: { 'content-length': '4' } })],
      ['is long', () => new Response('abc', { headers: { 'content-length': '2' } })],
    ])('a body that %s cuts the connection', async (_, fetch) => {
      const server = await start({ fetch });
      await expect(ask(server)).rejects.toMatchObject({ code: 'ECONNRESET' });
      expect(server.errors.length).toBe(1);
    });
  });
});
