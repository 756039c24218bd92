import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { startEndpoint } from '../../test/support/endpoint.ts';
import { addressList } from '../addresses.ts';
import { OutgoingClient, type Resolver } from './client.ts';

// Every name resolves to the test's own server, so no request can go anywhere else.
const loopback: Resolver = async () => [{ address: '127.0.0.1', family: 4 }];

function client(listed = ['127.0.0.1'], resolve = loopback) {
  const outgoing = new OutgoingClient(addressList(listed), resolve);
  onTestFinished(() => outgoing.close());
  return (url: string, more = {}) => outgoing.request({ url, timeoutMs: 30_000, maxBytes: 1000, ...more });
}

test('an unlisted address is never dialled, however it is written', async () => {
  const server = await startEndpoint();
  const request = client([]);
  for (const host of ['127.0.0.1', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]', 'hook.test']) {
    await expect(request(`http://${host}:${server.port}/`)).rejects.toMatchObject({ fault: 'forbidden' });
  }
  expect(server.connections).toBe(0);
});

test('a name is resolved once, and that answer is dialled', async () => {
  const server = await startEndpoint((response) => response.end('hello'));
  let lookups = 0;
  const request = client(undefined, (host) => {
    lookups++;
    return loopback(host);
  });
  expect(await text((await request(`http://hook.test:${server.port}/a?b`)).body)).toBe('hello');
  expect([lookups, server.received[0].url]).toEqual([1, '/a?b']);
});

test('a redirect is returned and not followed', async () => {
  const target = await startEndpoint();
  const server = await startEndpoint((response) => response.writeHead(302, { location: target.url }).end());
  const { status, body } = await client()(server.url);
  expect([status, await text(body), target.connections]).toEqual([302, '', 0]);
});

test('bodies stream both ways', async () => {
  let finish = () => {};
  const server = await startEndpoint((response) => {
    response.write('first');
    finish = () => response.end('last');
  });
  const upload = (async function* () {
    yield* [Buffer.from('a'), Buffer.from('b')];
  })();
  const chunks = [];
  for await (const chunk of (await client()(server.url, { method: 'PUT', body: upload })).body) {
    if (chunks.push(String(chunk)) === 1) finish();
  }
  expect([String(server.received[0].body), ...chunks]).toEqual(['ab', 'first', 'last']);
});

test('size is bounded, declared or not', async () => {
  const server = await startEndpoint((response, { url }) => {
    if (url === '/chunked') response.write('x');
    response.end('x'.repeat(url === '/declared' ? 1001 : 1000));
  });
  const read = async (path: string) => text((await client()(server.url + path)).body);
  expect(await read('/fits')).toHaveLength(1000);
  for (const path of ['/declared', '/chunked']) await expect(read(path)).rejects.toMatchObject({ fault: 'too-large' });
});

test('time is bounded in the look-up, the head and the body', async () => {
  const server = await startEndpoint((response, { url }) => url === '/body' && response.write('x'));
  const request = client(undefined, () => new Promise(() => {}));
  for (const url of [`http://hook.test:${server.port}`, `${server.url}/head`, `${server.url}/body`]) {
    const read = request(url, { timeoutMs: 200 }).then(({ body }) => text(body));
    await expect(read).rejects.toMatchObject({ fault: 'timeout', temporary: true });
  }
});

test('a malformed request is refused without being quoted', async () => {
  const server = await startEndpoint();
  for (const [url, more] of [
    [`ftp://127.0.0.1:${server.port}/hush`, {}],
    [`http://hush:hush@127.0.0.1:${server.port}/`, {}],
    [server.url, { headers: { a: 'hush\r\nb: c' } }],
  ] as const) {
    const refused = { fault: 'invalid', message: expect.not.stringContaining('hush') };
    await expect(client()(url, more)).rejects.toMatchObject(refused);
  }
  expect(server.received).toEqual([]);
});
