import sharp from 'sharp';
import { expect, test } from 'vitest';
import { WINDOW_MS } from '../../../schema/limits.ts';
import { EVENTUALLY, forge, reason, tablesHolding, useDeployment } from '../support/acceptance.ts';
import { team } from '../workspace/team.ts';
import { blossom, filesOf, sha256, someBytes, spoolsOf } from './blossom.ts';

const deployment = useDeployment('auto', { MERIDIAN_RATE_LIMITS: undefined });
const MB = 2 ** 20;

async function setUp(limits = {}, mode = 'open') {
  const people = await team(deployment, mode);
  const { community, owner } = people;
  await deployment.store.directory.change(community.id, () => ({ settings: { limits } }));
  await owner.call('listgrants');
  const cli = async (...args: string[]) => {
    const { status, stdout, stderr } = await deployment.meridian([
      'media',
      ...args,
      '--host',
      community.host,
      '--json',
    ]);
    expect([status, stderr]).toEqual([0, '']);
    return JSON.parse(stdout);
  };
  const collected = (count = 0) => expect.poll(() => filesOf(deployment, community), EVENTUALLY).toHaveLength(count);
  return { ...people, api: blossom(deployment.relay.port, community), cli, collected };
}

const picture = (width: number, height: number) =>
  sharp({ create: { width, height, channels: 3, background: 'teal' } });

test('an image gets its dimensions and a thumbnail, under the pixel limit', async () => {
  const { api, ann, collected } = await setUp({ maxImagePixels: 1000 * 500 });
  const photo = await picture(1000, 500).withMetadata({ orientation: 6 }).jpeg().toBuffer();
  const { url, thumb, nip94, dim, sha256: x } = await api.upload(ann.key, photo);
  expect(Object.fromEntries(nip94)).toEqual({
    url,
    m: 'image/jpeg',
    x,
    ox: x,
    size: `${photo.length}`,
    dim: '500x1000',
    thumb,
  });
  expect([dim, (await api.get(url)).body]).toEqual(['500x1000', photo]);
  const { body, headers } = await api.get(thumb);
  expect(headers['content-type']).toBe('image/webp');
  expect(await sharp(body).metadata()).toMatchObject({ format: 'webp', width: 160, height: 320 });
  await api.remove(ann.key, photo);
  await collected();

  for (const format of ['png', 'gif', 'webp', 'avif'] as const) {
    const small = await api.upload(ann.key, await picture(40, 20).toFormat(format).toBuffer());
    expect(small).toMatchObject({ type: `image/${format}`, dim: '40x20', thumb: expect.any(String) });
  }
  const large = await api.upload(ann.key, await picture(1000, 501).png().toBuffer());
  expect([large.dim, large.thumb, (await api.get(`${large.path}.thumb.webp`, ann.key)).status]).toEqual([
    '1000x501',
    undefined,
    404,
  ]);
  expect((await api.upload(ann.key, photo.subarray(0, 100))).thumb).toBeUndefined();
});

test('a thumbnail is gated as its image is', async () => {
  const { api, ann, bob } = await setUp({}, 'members');
  const { path } = await api.upload(ann.key, await picture(8, 8).png().toBuffer());
  expect(await api.statuses(`${path}.thumb.webp`, ann.key, bob.key, undefined)).toEqual([200, 404, 401]);
});

test.each([
  ['text/html', 'text/html', 'attachment'],
  ['image/svg+xml', 'image/svg+xml', 'attachment'],
  ['video/x+xml', 'video/x+xml', 'attachment'],
  ['text/javascript; charset=utf-8', 'application/octet-stream', 'attachment'],
  ['image/png, text/html', 'application/octet-stream', 'attachment'],
  ['image/png', 'image/png', 'inline'],
])('a page sent as %s cannot run', async (declared, type, disposition) => {
  const { api, ann } = await setUp();
  const page = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>1</script></svg>');
  const { path, dim } = await api.upload(ann.key, page, { 'content-type': declared });
  expect(dim).toBeUndefined();
  expect((await api.get(`${path}.html`, ann.key)).headers).toMatchObject({
    'content-type': type,
    'content-disposition': disposition,
    'x-content-type-options': 'nosniff',
    'content-security-policy': expect.stringMatching(/^default-src 'none';.* sandbox$/),
  });
});

test('a preflight allows Blossom’s methods, and HEAD /upload says what PUT would', async () => {
  const { api, ann, stranger } = await setUp({ maxBlobBytes: 2 * MB, maxKeyStorageMb: 1 });
  expect((await api.send('OPTIONS', '/upload')).headers['access-control-allow-methods']).toMatch(/PUT, DELETE/);
  const bytes = someBytes();
  const ask = async (key, headers) =>
    (
      await api.send('HEAD', '/upload', {
        ...(key && api.signed(key, 'upload', bytes)),
        'x-sha-256': sha256(bytes),
        ...headers,
      })
    ).status;
  const length = (size) => ({ 'x-content-length': size });
  expect([
    await ask(ann.key, length(MB)),
    await ask(ann.key, length(MB + 1)),
    await ask(ann.key, length(3 * MB)),
    await ask(ann.key, {}),
    await ask(ann.key, length('-1')),
    await ask(ann.key, { ...length(1), 'x-sha-256': 'xyz' }),
    await ask(undefined, length(1)),
    await ask(stranger.key, length(1)),
  ]).toEqual([200, 413, 413, 411, 400, 400, 401, 403]);
});

test('quotas hold for a key and for the community, also in a race, and a deletion makes room', async () => {
  const { api, owner, ann, bob, cli, collected } = await setUp();
  expect((await ann.rpc('setkeyquota', ann.pubkey, 100)).error).toMatch(/^restricted/);
  expect((await owner.rpc('setdefaultkeyquota', 2 ** 20)).error).toMatch(/at most/);
  await owner.call('setdefaultkeyquota', 2);
  await owner.call('setcommunityquota', 4);
  expect((await owner.rpc('setcommunityquota', 5)).error).toMatch(/only the operator/);

  const files = [1, 2, 3, 4, 5].map(() => someBytes(MB));
  const answers = await Promise.all(files.map((bytes) => api.put(ann.key, bytes)));
  expect(answers.map(({ status }) => status).sort()).toEqual([201, 201, 413, 413, 413]);
  await collected(2);
  expect(await ann.call('blobusage', ann.pubkey)).toEqual({ used: 2 * MB, quota: 2 * MB });
  await cli('quota', ann.pubkey, '3');
  const third = await api.upload(ann.key, someBytes(MB));
  expect((await api.put(ann.key, someBytes())).reason).toEqual(reason('restricted', 'your storage quota'));
  await api.upload(bob.key, someBytes(MB));
  expect((await api.put(bob.key, someBytes())).reason).toEqual(reason('restricted', "community's storage quota"));
  await api.remove(ann.key, third.bytes);
  await api.upload(bob.key);
  expect(await cli('usage')).toEqual({ used: 3 * MB + 65_536, quota: 4 * MB });
  expect(await cli('list', bob.pubkey)).toMatchObject([{ size: 1000 }, { size: MB }]);
});

test('a reported blob reaches the moderators, who can take it down and allow it again', async () => {
  const { api, owner, ann, bob, stranger, collected } = await setUp({}, 'members');
  const { path, bytes, sha256: hash } = await api.upload(ann.key);
  await api.upload(bob.key, bytes);
  const reportBy = (person) => person.sign(1984, [['x', hash, 'malware']]);
  const send = async (event) => (await api.send('PUT', '/report', {}, JSON.stringify(event))).status;
  expect([await send(forge(reportBy(bob))), await send(bob.sign(1984)), await send(reportBy(stranger))]).toEqual([
    400, 400, 403,
  ]);
  expect(await send(reportBy(bob))).toBe(200);
  expect(await owner.call('listeventsneedingmoderation')).toMatchObject([{ id: hash, blobs: [hash], type: 'malware' }]);

  expect((await bob.rpc('banblob', hash)).error).toMatch(/^restricted/);
  await owner.call('banblob', hash, 'malware');
  expect(await api.statuses(path, ann.key, bob.key)).toEqual([404, 404]);
  expect(await api.put(ann.key, bytes)).toMatchObject({ status: 403, reason: reason('blocked', 'taken down') });
  expect(await owner.call('listeventsneedingmoderation')).toEqual([]);
  expect((await owner.call('blobusage')).used).toBe(0);
  await collected();
  await owner.call('allowblob', hash);
  await api.upload(ann.key, bytes);
});

test('what the operator takes down, the community cannot bring back', async () => {
  const { api, owner, ann, cli, collected } = await setUp();
  const { url, sha256: hash } = await api.upload(ann.key);
  await cli('takedown', url, '--why', 'court order');
  expect((await api.get(url)).status).toBe(404);
  await collected();
  for (const method of ['allowblob', 'banblob']) expect((await owner.rpc(method, hash)).error).toMatch(/the operator/);
  expect(await cli('takedowns')).toEqual([{ sha256: hash, reason: 'court order', by: 'operator' }]);
});

test('bytes go with a key that vanishes, an upload that never finished, and a purged community', async () => {
  const { api, community, ann, bob, cat, collected } = await setUp();
  const [, , kept] = await Promise.all([ann, bob, cat].map(({ key }) => api.upload(key)));
  await ann.post(62, [['relay', 'ALL_RELAYS']]);
  await collected(2);

  // As if its pod had died between writing the object and recording it, over an hour ago.
  await deployment.database.admin`
    with lost as (delete from uploads where owner = ${bob.pubkey} returning community, object)
    insert into unowned_objects select community, object, now() from lost`;
  await collected(1);
  expect((await api.get(kept.url)).status).toBe(200);

  await deployment.store.directory.change(community.id, () => ({ state: 'deleted', eraseAt: new Date(0) }));
  await collected();
  expect(await tablesHolding(deployment, kept.sha256)).toEqual([]);
});

test('one key cannot take all of a pod’s turns at uploading', async () => {
  const { api, ann, bob } = await setUp();
  const headers = { ...api.signed(ann.key, 'upload', someBytes()), 'content-length': 1000 };
  const waiting = Array.from({ length: 150 }, () => api.open('PUT', '/upload', headers).on('error', () => {}));
  for (const sent of waiting) sent.write('x');
  await expect.poll(() => spoolsOf(deployment), EVENTUALLY).toBe(128);
  await api.upload(bob.key);
  expect(spoolsOf(deployment)).toBeLessThan(130);
  for (const sent of waiting) sent.destroy();
  await expect.poll(async () => (await api.put(ann.key, someBytes())).status, EVENTUALLY).toBe(201);
});

test('bytes of media are rate-limited both ways, apart from chat', async () => {
  for (;;) {
    const { api, ann } = await setUp({ rateMediaBytes: 2500 });
    const window = Math.floor(Date.now() / WINDOW_MS);
    const { path } = await api.upload(ann.key);
    const answers = [await api.get(path, ann.key), await api.get(path, ann.key), await api.put(ann.key, someBytes())];
    if (window !== Math.floor(Date.now() / WINDOW_MS)) continue;
    expect(answers.map(({ status }) => status)).toEqual([200, 429, 429]);
    expect(answers[1]).toMatchObject({
      reason: reason('rate-limited', 'media'),
      headers: { 'retry-after': expect.any(String) },
    });
    await ann.post(1);
    return;
  }
});
