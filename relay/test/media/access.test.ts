import { createHmac } from 'node:crypto';
import { expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { EVENTUALLY, reason, useDeployment } from '../support/acceptance.ts';
import { startEndpoint } from '../support/endpoint.ts';
import { CLOSED_TO_OTHERS, team } from '../workspace/team.ts';
import { blossom, filesOf, sha256, someBytes, token } from './blossom.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

/** With a private channel of Ann and Bob, and one that every member can read. */
async function setUp(mode = 'members') {
  const people = await team(deployment, mode);
  await people.ann.create('secret', CLOSED_TO_OTHERS, people.bob);
  await people.owner.create('general');
  return { ...people, api: blossom(deployment.relay.port, people.community) };
}
const attach = (person, channel: string, url: string) => person.postIn(channel, 9, ['imeta', `url ${url}`]);

test.each(['members', 'curated', 'open'])(
  '%s: an attachment takes its channel’s access, with no window',
  async (mode) => {
    const { api, owner, ann, bob, cat } = await setUp(mode);
    const { path, url, bytes } = await api.upload(ann.key);
    const everyone = [ann.key, bob.key, cat.key, owner.key, undefined];
    expect(await api.statuses(path, ...everyone)).toEqual([200, 404, 404, 404, 401]);

    const message = await attach(ann, 'secret', url);
    for (const each of [path, url]) expect(await api.statuses(each, ...everyone)).toEqual([200, 200, 404, 404, 401]);
    expect(await api.get(path, bob.key)).toMatchObject({
      body: bytes,
      headers: { 'cache-control': 'private, no-cache' },
    });

    await ann.postIn('secret', 9001, ['p', bob.pubkey]);
    await ann.postIn('secret', 9000, ['p', cat.pubkey]);
    expect(await api.statuses(url, ...everyone)).toEqual([200, 404, 200, 404, 401]);
    expect((await api.get(url, bob.key, { 'if-none-match': `"${sha256(bytes)}"` })).status).toBe(404);

    const mistake = await ann.post(9, [['h', 'general']], `now for all: ${url}`);
    expect(await api.statuses(path, ...everyone)).toEqual([200, 200, 200, 200, mode === 'members' ? 401 : 200]);

    await owner.postIn('general', 9005, ['e', mistake.id]);
    expect(await api.statuses(url, ...everyone)).toEqual([200, 404, 200, 404, 401]);
    await ann.post(5, [['e', message.id]]);
    expect(await api.statuses(url, ...everyone)).toEqual([404, 404, 404, 404, mode === 'members' ? 401 : 404]);
  },
);

test('knowing a hash or a link neither gains nor widens access', async () => {
  const { api, ann, bob, cat, owner } = await setUp();
  const { path, url, bytes } = await api.upload(ann.key);
  await attach(ann, 'secret', url);
  await cat.create('own', CLOSED_TO_OTHERS);
  await attach(cat, 'own', url);
  await attach(cat, 'general', url);
  await attach(bob, 'general', url);
  // Nor does naming it while deleting a message of the uploader's.
  await cat.create('trap');
  await cat.postIn('trap', 9005, ['e', (await ann.postIn('trap', 9)).id], ['r', url]);
  // Nor does getting the uploader's client to repeat it.
  const bait = await cat.post(1, [], url);
  await ann.post(6, [['e', bait.id]], JSON.stringify(bait));
  expect((await api.send('PUT', '/upload', api.signed(cat.key, 'upload', bytes), '')).status).toBe(409);
  expect((await api.remove(cat.key, bytes)).status).toBe(404);
  expect((await api.send('GET', `/list/${ann.pubkey}`, { authorization: token(cat.key, 'list') })).status).toBe(403);
  expect(await api.statuses(url, bob.key, cat.key, owner.key)).toEqual([200, 404, 404]);
  expect((await api.get(`/media/link${path}`, cat.key)).status).toBe(404);

  const unknown = await api.get(`/${sha256(someBytes())}`, cat.key);
  expect(await api.get(path, cat.key)).toMatchObject({ status: unknown.status, body: unknown.body });
});

test('a refused or deleted event shares nothing', async () => {
  const { api, ann, cat, owner } = await setUp();
  const { path, url } = await api.upload(ann.key);
  await owner.create('announcements', [['restricted']]);
  expect((await ann.tryIn('announcements', 9, ['imeta', `url ${url}`])).ok).toBe(false);
  const regretted = ann.sign(1, [], url);
  await ann.post(5, [['e', regretted.id]]);
  expect((await ann.client.publish(regretted)).ok).toBe(false);
  expect(await api.statuses(path, cat.key)).toEqual([404]);
});

test('an event that was replaced or has expired no longer shares its attachments', async () => {
  const { api, community, ann, cat } = await setUp();
  const [kept, dropped, brief] = await Promise.all([1, 2, 3].map(() => api.upload(ann.key)));
  const statuses = () =>
    Promise.all([kept, dropped, brief].map(async ({ url }) => (await api.get(url, cat.key)).status));
  const profile = (created_at: number, fields: object) =>
    ann.client.publish(ann.key.sign({ kind: 0, created_at, content: JSON.stringify(fields) }));
  await profile(nowSeconds() - 1, { picture: kept.url, banner: dropped.url });
  await ann.post(1, [['expiration', String(nowSeconds() + 600)]], brief.url);
  expect(await statuses()).toEqual([200, 200, 200]);
  await profile(nowSeconds(), { picture: kept.url });
  await deployment.database.admin`update events set expires_at = expires_at - 1200 where community = ${community.id}`;
  expect(await statuses()).toEqual([200, 404, 404]);
});

test('until it is posted, its link gives an upload to a reader, as in an encrypted message', async () => {
  const { api, ann, cat, stranger } = await setUp();
  const { path, url } = await api.upload(ann.key);
  expect(await api.statuses(url, cat.key, stranger.key, undefined)).toEqual([200, 403, 401]);
  expect(await api.statuses(`${path}?k=guess%00`, cat.key)).toEqual([404]);
});

test('in a public community, an upload needs its link until it is posted, whoever its uploader is', async () => {
  const { api, cat } = await setUp('open');
  const [hidden, shown] = [await api.upload(cat.key), await api.upload(cat.key)];
  const anonymously = ({ path, url }) => Promise.all([path, url].map(async (each) => (await api.get(each)).status));
  expect(await anonymously(hidden)).toEqual([401, 200]);
  expect((await api.get(hidden.url)).headers['cache-control']).toBe('private, no-cache');
  await cat.create('later', CLOSED_TO_OTHERS);
  await attach(cat, 'later', hidden.url);
  await cat.post(1, [], shown.url);
  expect([await anonymously(hidden), await anonymously(shown)]).toEqual([
    [401, 401],
    [200, 200],
  ]);
});

test.each(['open', 'members'])(
  '%s: a token that names no server or blob opens gated blobs for an hour',
  async (mode) => {
    const { api, community, ann, bob } = await setUp(mode);
    const [gated, posted] = [await api.upload(ann.key), await api.upload(ann.key)];
    await attach(ann, 'secret', gated.url);
    await ann.post(1, [], posted.url);
    const get = (path: string, age: number, ...more: string[][]) => {
      const tags = [['t', 'get'], ['t', 'list'], ['expiration', String(nowSeconds() + 600)], ...more];
      const event = bob.key.sign({ kind: 24_242, tags, created_at: nowSeconds() - age });
      return api.get(path, undefined, { authorization: `Nostr ${btoa(JSON.stringify(event))}` });
    };
    const [x, server, list] = [['x', gated.sha256], ['server', community.host], `/list/${bob.pubkey}`];
    for (const old of [get(gated.path, 3600), get(`/media/link${gated.path}`, 3600), get(list, 3600, x)])
      expect(await old).toMatchObject({ status: 401, reason: reason('auth-required', 'an hour') });
    for (const good of [
      get(gated.path, 3500),
      get(gated.path, 9000, x),
      get(gated.path, 9000, server),
      get(list, 9000, server),
    ])
      expect((await good).status).toBe(200);
    expect((await get(posted.path, 9000)).status).toBe(mode === 'open' ? 200 : 401);
    expect((await get(`/media/link${gated.path}`, 3500)).json.expires).toBeLessThanOrEqual(nowSeconds() + 100);
  },
);

test('a short-lived link stands in for one reader, for one blob, until it expires', async () => {
  const { api, community, ann, bob } = await setUp();
  const [{ path, url, sha256: hash }, other] = [await api.upload(ann.key), await api.upload(ann.key)];
  for (const each of [url, other.url]) await attach(ann, 'secret', each);
  const { json: link } = await api.get(`/media/link${path}`, bob.key);
  const { search } = new URL(link.url);
  expect(link.expires - nowSeconds()).toBeLessThanOrEqual(600);
  const passUntil = (expires: number) => {
    const sealed = ['media pass', `${community.id}-${community.self.slice(0, 16)}`, hash, bob.pubkey, String(expires)];
    const mac = createHmac('sha256', Buffer.from(deployment.env.MERIDIAN_SECRET, 'hex')).update(JSON.stringify(sealed));
    return `${path}?pass=${bob.pubkey}.${expires}.${mac.digest('hex')}`;
  };
  for (const good of [link.url, passUntil(nowSeconds() + 60)]) expect((await api.get(good)).status).toBe(200);
  for (const bad of [
    passUntil(nowSeconds() - 1),
    other.path + search,
    link.url.replace(bob.pubkey, ann.pubkey),
    `/media/link${path}${search}`,
  ]) {
    expect((await api.get(bad)).status, bad).toBe(401);
  }
  await ann.postIn('secret', 9001, ['p', bob.pubkey]);
  expect((await api.get(link.url)).status).toBe(404);
});

test('only an owner can make links lasting, and can take that back', async () => {
  const { api, owner, ann } = await setUp();
  const { path, url } = await api.upload(ann.key);
  await attach(ann, 'secret', url);
  await owner.call('assignrole', ann.pubkey, 'admin');
  expect((await ann.rpc('setlastinglinks', true)).error).toMatch(/^restricted/);
  await owner.call('setlastinglinks', true);
  expect([(await api.get(url)).status, (await api.get(path)).status]).toEqual([200, 401]);
  await owner.call('setlastinglinks', false);
  expect((await api.get(url)).status).toBe(401);
});

test('uploading needs a grant, and a guest sees only its channels’ attachments and portraits', async () => {
  const { api, owner, ann, stranger, person } = await setUp('open');
  await stranger.create('mine');
  expect(await api.put(stranger.key, someBytes())).toMatchObject({
    status: 403,
    reason: reason('restricted', 'grant'),
  });
  await owner.call('timeoutpubkey', ann.pubkey, nowSeconds() + 600);
  expect((await api.put(ann.key, someBytes())).reason).toEqual(reason('restricted', 'timed out'));
  expect((await api.put((await person()).key, someBytes())).status).toBe(403);

  const inner = await setUp();
  const guest = inner.stranger;
  await inner.owner.create('client', CLOSED_TO_OTHERS, guest, inner.bob);
  const [own, portrait, note] = await Promise.all(
    [guest, inner.bob, inner.bob].map(({ key }) => inner.api.upload(key)),
  );
  await attach(guest, 'client', own.url);
  await inner.bob.post(0, [], JSON.stringify({ picture: portrait.url }));
  await inner.bob.post(1, [], note.url);
  expect(await inner.api.statuses(own.url, inner.bob.key, inner.cat.key)).toEqual([200, 404]);
  expect([await inner.api.statuses(portrait.url, guest.key), await inner.api.statuses(note.url, guest.key)]).toEqual([
    [200],
    [404],
  ]);
});

test('a list pages by cursor, and refuses one that was deleted', async () => {
  const { api, ann } = await setUp();
  const [older, newer] = [await api.upload(ann.key), await api.upload(ann.key)];
  const after = (upload) => api.list(ann.key, `?cursor=${upload.sha256}`);
  expect((await after(newer)).json).toMatchObject([{ sha256: older.sha256 }]);
  expect((await after(older)).json).toEqual([]);
  await api.remove(ann.key, newer.bytes);
  expect(await after(newer)).toMatchObject({ status: 400, reason: reason('invalid', 'cursor') });
});

test('a key removed during its upload stores nothing, and can still delete what it left', async () => {
  const { api, community, owner, ann } = await setUp();
  const [earlier, bytes] = [await api.upload(ann.key), someBytes(2 ** 25)];
  const sent = api.open('PUT', '/upload', { ...api.signed(ann.key, 'upload', bytes), 'content-length': bytes.length });
  await new Promise((resolve) => sent.write(bytes.subarray(0, -1), resolve));
  await owner.call('unallowpubkey', ann.pubkey);
  expect((await api.answerTo(sent.end(bytes.subarray(-1)))).status).toBe(403);
  expect(await api.statuses(earlier.url, ann.key)).toEqual([403]);
  expect((await api.remove(ann.key, earlier.bytes)).status).toBe(204);
  await expect.poll(() => filesOf(deployment, community), EVENTUALLY).toEqual([]);
});

test('a token must be for this verb, blob, server and time', async () => {
  const { api, community, ann } = await setUp();
  const { path, sha256: hash } = await api.upload(ann.key);
  const encode = (event) => `Nostr ${Buffer.from(JSON.stringify(event)).toString('base64')}`;
  const tags = [
    ['t', 'get'],
    ['expiration', String(nowSeconds() + 600)],
  ];
  const good = ann.key.sign({ kind: 24_242, tags });
  const bad = {
    't tag': token(ann.key, 'upload'),
    'x tag': token(ann.key, 'get', ['x', sha256(someBytes())]),
    'server tag': token(ann.key, 'get', ['server', 'other.test']),
    expiration: token(ann.key, 'get', ['expiration', String(nowSeconds() - 1)]),
    created_at: encode(ann.key.sign({ kind: 24_242, tags, created_at: nowSeconds() + 300 })),
    kind: encode(ann.key.sign({ tags })),
    signature: encode({ ...good, sig: ann.key.sign().sig }),
    base64: 'Bearer x',
  };
  for (const [cause, authorization] of Object.entries(bad)) {
    expect(await api.get(path, undefined, { authorization })).toMatchObject({
      status: 401,
      reason: reason('auth-required', cause),
    });
  }
  for (const authorization of [encode(good), token(ann.key, 'get', ['server', community.host], ['x', hash])]) {
    expect((await api.get(path, undefined, { authorization })).status).toBe(200);
  }
  expect((await api.send('DELETE', path, { authorization: token(ann.key, 'delete') })).status).toBe(401);
  expect((await api.send('PUT', '/upload', { authorization: token(ann.key, 'upload') }, 'x')).status).toBe(401);
});

test('no community, and no key, learns what another holds', async () => {
  const one = await team(deployment, 'open');
  const other = await deployment.community('open', one.ann.key);
  const [here, there] = [one.community, other].map((community) => blossom(deployment.relay.port, community));
  const { path, bytes } = await here.upload(one.ann.key, someBytes(), { 'content-type': 'text/plain' });
  expect(await there.statuses(path, undefined, one.ann.key)).toEqual([404, 404]);
  expect((await there.list(one.ann.key)).json).toEqual([]);
  await there.upload(one.ann.key, bytes);
  expect((await here.upload(one.bob.key, bytes)).type).toBe('application/octet-stream');

  await here.remove(one.ann.key, bytes);
  expect((await here.get(path, one.bob.key)).body).toEqual(bytes);
  await one.owner.call('banblob', sha256(bytes));
  expect([(await here.get(path)).status, (await there.get(path, one.ann.key)).status]).toEqual([404, 200]);
});

test('a mirror does not reach this machine unless the operator lists it', async () => {
  const { api, ann } = await setUp();
  const [origin, bytes] = [await startEndpoint(), Buffer.alloc(0)];
  const answer = await api.send(
    'PUT',
    '/mirror',
    api.signed(ann.key, 'upload', bytes),
    JSON.stringify({ url: origin.url }),
  );
  expect([answer.status, origin.connections]).toEqual([403, 0]);
});
