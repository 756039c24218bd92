import { createDecipheriv, createECDH, createPublicKey, hkdfSync, randomBytes, verify } from 'node:crypto';
import { encrypt, getConversationKey } from 'nostr-tools/nip44';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { nowSeconds } from '../../schema/event.ts';
import { caughtUp, eventually, manage } from './support/consumers.ts';
import { type Deployment, deploy } from './support/deployment.ts';
import { startEndpoint } from './support/endpoint.ts';
import { newKey } from './support/keys.ts';

let d: Deployment;
beforeAll(async () => {
  d = await deploy({ MERIDIAN_OUTGOING_ALLOW: '127.0.0.1', MERIDIAN_CONSUMERS: 'push' });
});
afterAll(() => d.stop());

const browser = createECDH('prime256v1');
const [point, auth] = [browser.generateKeys(), randomBytes(16)];
const keys = { p256dh: point.toString('base64url'), auth: auth.toString('base64url') };

/** RFC 8291, apart from the library that encrypts. */
function decrypt(body: Buffer) {
  const [salt, theirs] = [body.subarray(0, 16), body.subarray(21, 86)];
  const info = Buffer.concat([Buffer.from('WebPush: info\0'), point, theirs]);
  const secret = Buffer.from(hkdfSync('sha256', browser.computeSecret(theirs), auth, info, 32));
  const derive = (name, size) => Buffer.from(hkdfSync('sha256', secret, salt, `Content-Encoding: ${name}\0`, size));
  const cipher = createDecipheriv('aes-128-gcm', derive('aes128gcm', 16), derive('nonce', 12));
  cipher.setAuthTag(body.subarray(-16));
  const padded = Buffer.concat([cipher.update(body.subarray(86, -16)), cipher.final()]);
  return padded.subarray(0, padded.lastIndexOf(2)).toString();
}

/** Ann is a member of an open community. While `state.hold` is set, the endpoint leaves its answers to the test. */
async function scene() {
  const c = await d.community('open');
  const ann = newKey();
  await manage(c, 'addgrant', [ann.pubkey, 'member']);
  const client = await c.connect(ann);
  const state = { status: 201, hold: false, held: [] };
  const endpoint = await startEndpoint((r) => (state.hold ? state.held.push(r) : r.writeHead(state.status).end()));
  const { push } = (await c.call('/info')).json;
  const sql = d.store.tables;
  const filter = { kinds: [1], '#p': [ann.pubkey] };
  let created_at = nowSeconds() - 100;
  const lease = ({ by = ann, name = 'phone', life = 3600, exec = push.key_id, to = push.pubkey, ...given } = {}) => {
    const content = {
      ...{ v: 1, origin: `wss://${c.host}`, generation: 1, active: true, transport: 'webpush', keys },
      ...{ endpoint: `${endpoint.url}/secret-${name}`, subscriptions: [{ filter, class: 'default' }], ...given },
    };
    const tags = Object.entries({ d: name, exec, expiration: String(nowSeconds() + life) });
    const sealed = encrypt(JSON.stringify(content), getConversationKey(by.secret, to));
    return by.sign({ kind: 30_350, created_at: created_at++, tags, content: sealed });
  };
  const send = async (event) => {
    expect(await client.publish(event)).toMatchObject({ ok: true });
    return event;
  };
  const mention = (by = c.owner, more = []) => by.sign({ tags: [['p', ann.pubkey], ...more] });
  const rows = () => sql`select * from push_leases where community = ${c.id}`;
  /** How many requests there were, once nothing is left to do. */
  const woken = async () => {
    await caughtUp(d, 'push', c.id);
    await eventually(async () => expect(await sql`select id from jobs where community = ${c.id}`).toHaveLength(0));
    return endpoint.received.length;
  };
  return { c, ann, client, state, endpoint, push, sql, filter, lease, send, mention, rows, woken };
}

const only = (filter, more = {}) => ({ subscriptions: [{ filter, class: 'default', ...more }] });

test('a wake-up is a real Web Push message with no content, and a burst collapses', async () => {
  const { endpoint, push, filter, lease, send, mention, woken } = await scene();
  await send(lease(only(filter, { class: 'urgent' })));
  const burst = Array.from({ length: 20 }, () => mention());
  await send(mention());
  expect(await woken()).toBe(1);
  await Promise.all(burst.map(send));
  expect(await woken()).toBe(2);

  const [{ body, headers }] = endpoint.received;
  expect(decrypt(body)).toBe('{"v":1}');
  expect(headers).toMatchObject({ urgency: 'high', 'content-encoding': 'aes128gcm' });
  const [, signed, signature, given] = /^vapid t=(.+)\.(.+), k=(.+)$/.exec(headers.authorization);
  expect(given).toBe(push.vapid_public_key);
  const [x, y] = [1, 33].map((at) => Buffer.from(given, 'base64url').toString('base64url', at, at + 32));
  const key = createPublicKey({ format: 'jwk', key: { kty: 'EC', crv: 'P-256', x, y } });
  expect(
    verify('sha256', Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' }, Buffer.from(signature, 'base64url')),
  ).toBe(true);
});

test('a faulty lease is refused with its cause, and a stranger has none even in an open community', async () => {
  const { client, lease, rows } = await scene();
  const other = newKey();
  for (const [given, cause] of [
    [{ by: other }, 'push needs a grant'],
    [{ to: other.pubkey }, 'NIP-44'],
    [{ exec: 'old' }, 'exec'],
    [{ life: 31 * 86_400 }, 'expiration'],
    [{ origin: 'wss://other.test' }, 'origin'],
    [{ transport: 'apns' }, 'lease.transport'],
    [{ endpoint: 'no URL' }, 'lease.endpoint'],
    [{ keys: { ...keys, p256dh: 'AAAA' } }, 'lease.keys.p256dh'],
    [only({ kinds: [1] }), '#p, #h or authors'],
    [only({ authors: [other.pubkey] }), 'needs kinds'],
    [only({ kinds: [1], '#p': [other.pubkey] }), 'your own key'],
  ])
    expect(await client.publish(lease(given))).toEqual({ ok: false, message: expect.stringContaining(cause) });
  expect(await rows()).toHaveLength(0);
});

test('generation must rise, and active:false or a deletion revokes', async () => {
  const { c, ann, client, lease, send, mention, rows, woken } = await scene();
  const first = await send(await send(lease({ generation: 2 })));
  expect(await client.query({ ids: [first.id] })).toEqual([first]);
  expect(await (await c.connect(c.owner)).query({ ids: [first.id] })).toEqual([]);
  expect((await client.publish(lease({ generation: 2 }))).message).toBe('invalid: generation must be above 2');
  await send(lease({ generation: 3, active: false }));
  const { id } = await send(lease({ name: 'tablet' }));
  await send(ann.sign({ kind: 5, tags: [['e', id]] }));
  await send(mention());
  expect(await woken()).toBe(0);
  expect((await rows()).map(({ sealed }) => sealed)).toEqual([null, null]);
  await send(lease({ generation: 4, transport: 'unifiedpush' }));
  await send(mention());
  expect(await woken()).toBe(1);
});

test('earlier, own, imported, ignored and suppressed events wake nobody', async () => {
  const { c, ann, filter, lease, send, mention, woken } = await scene();
  await send(mention());
  await send(lease(only(filter, { ignore: [{ '#t': ['noise'] }], suppress: { p_tags_max: 1 } })));
  await send(mention(ann));
  await send(mention(c.owner, [['t', 'noise']]));
  await send(mention(c.owner, [['p', c.self]]));
  const { stdout } = await d.meridian(['import', '--host', c.host, '--json'], `${JSON.stringify(mention())}\n`);
  expect(JSON.parse(stdout).stored).toBe(1);
  expect(await woken()).toBe(0);
  await send(mention());
  expect(await woken()).toBe(1);
});

test.each(['block', 'channel', 'grant', 'nothing'])('each try checks access and blocks: %s', async (change) => {
  const { c, ann, state, lease, send, woken } = await scene();
  const owner = (kind, ...tags) => send(c.owner.sign({ kind, tags }));
  await owner(9007, ['h', 'g']);
  await owner(9002, ['h', 'g'], ['private']);
  if (change === 'grant') await send(lease(only({ kinds: [1], authors: [c.owner.pubkey] })));
  else {
    await owner(9000, ['h', 'g'], ['p', ann.pubkey]);
    await send(lease(only({ kinds: [9], '#h': ['g'] })));
  }
  state.hold = true;
  await (change === 'grant' ? owner(1) : owner(9, ['h', 'g']));
  await eventually(() => expect(state.held).toHaveLength(1));
  if (change === 'block') await send(ann.sign({ kind: 10_000, tags: [['p', c.owner.pubkey]] }));
  if (change === 'channel') await owner(9001, ['h', 'g'], ['p', ann.pubkey]);
  if (change === 'grant') await owner(9031, ['p', ann.pubkey]);
  state.hold = false;
  state.held[0].writeHead(503).end();
  expect(await woken()).toBe(change === 'nothing' ? 2 : 1);
});

test.each([404, 410])('a %i drops the lease', async (status) => {
  const { state, lease, send, mention, rows, woken } = await scene();
  state.status = status;
  await send(lease());
  for (let i = 0; i < 2; i++) {
    await send(mention());
    expect(await woken()).toBe(1);
  }
  expect(await rows()).toMatchObject([{ sealed: null }]);
});

test('a reaction that names no channel wakes a lease that is older than its channel', async () => {
  const { c, lease, send, woken } = await scene();
  await send(lease(only({ kinds: [7], '#h': ['later'] })));
  const reactIn = async (id) => {
    await send(c.owner.sign({ kind: 9007, tags: [['h', id]] }));
    const message = await send(c.owner.sign({ kind: 9, tags: [['h', id]] }));
    await send(c.owner.sign({ kind: 7, tags: [['e', message.id]] }));
  };
  await reactIn('other');
  expect(await woken()).toBe(0);
  await reactIn('later');
  expect(await woken()).toBe(1);
});

test('a confined app is woken only by the channels that its grant names', async () => {
  const { c, lease, send, woken } = await scene();
  const app = newKey();
  for (const id of ['mine', 'other']) await send(c.owner.sign({ kind: 9007, tags: [['h', id]] }));
  await manage(c, 'installapp', [app.pubkey, { access: { read: ['mine'] }, kinds: [30_350] }]);
  const client = await c.connect(app);
  const registered = await client.publish(lease({ by: app, ...only({ kinds: [9], '#p': [app.pubkey] }) }));
  expect(registered).toMatchObject({ ok: true });
  const mention = (id: string) =>
    send(
      c.owner.sign({
        kind: 9,
        tags: [
          ['h', id],
          ['p', app.pubkey],
        ],
      }),
    );
  await mention('other');
  expect(await woken()).toBe(0);
  await mention('mine');
  expect(await woken()).toBe(1);
});

test('retries end, and the endpoint is in neither the table nor the log', async () => {
  const { c, state, sql, lease, send, mention, rows, woken } = await scene();
  state.status = 500;
  await send(lease());
  await send(mention());
  await eventually(async () => {
    await sql`update jobs set due = now() where community = ${c.id} and not held`;
    expect((await rows())[0].pending).toHaveLength(1);
    expect(await sql`select id from jobs where community = ${c.id}`).toHaveLength(0);
  });
  expect(await woken()).toBe(8);
  const [row] = await rows();
  for (const secret of ['secret-phone', keys.auth, keys.p256dh])
    expect(JSON.stringify(row) + row.sealed.toString() + d.relay.output()).not.toContain(secret);
});

test('a key holds 16 leases, and one that expires is dropped', async () => {
  const { client, lease, send, rows } = await scene();
  for (let i = 0; i < 16; i++) await send(lease({ name: `n${i}` }));
  expect((await client.publish(lease())).message).toBe('restricted: a key may hold 16 leases');
  await send(lease({ name: 'n0', generation: 2, life: 3 }));
  await eventually(async () => expect(await rows()).toHaveLength(15));
  await send(lease());
});

test('the index offers an event only to the leases that name it', async () => {
  const { c, state, lease, send, mention, rows } = await scene();
  await send(lease());
  await send(lease({ name: 'other', ...only({ kinds: [1], authors: [c.self] }) }));
  state.hold = true;
  await send(mention());
  await eventually(() => expect(state.held).toHaveLength(1));
  expect((await rows()).map(({ pending }) => pending.length).sort()).toEqual([0, 1]);
  state.held[0].writeHead(410).end();
  await eventually(async () => expect((await rows()).filter(({ sealed }) => sealed)).toHaveLength(1));
});
