import { Actions, createDeleteAuth, createDownloadAuth, createListAuth, createUploadAuth } from 'blossom-client-sdk';
import { describe, expect, test } from 'vitest';
import { EVENTUALLY, reason, useDeployment } from '../support/acceptance.ts';
import { TRANSPORTS } from '../support/deployment.ts';
import { startEndpoint } from '../support/endpoint.ts';
import { blossom, filesOf, sha256, someBytes, spoolsOf, token } from './blossom.ts';

const { deleteBlob, downloadBlob, iterateBlobs, uploadBlob } = Actions;
const MB = 2 ** 20;

describe.each(TRANSPORTS)('media on %s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none', MERIDIAN_OUTGOING_ALLOW: '127.0.0.1' });

  async function setUp(limits = {}) {
    const community = await deployment.community();
    await deployment.store.directory.change(community.id, () => ({ settings: { limits } }));
    const nothingLeft = async () => {
      await expect.poll(() => spoolsOf(deployment), EVENTUALLY).toBe(0);
      expect(filesOf(deployment, community)).toEqual([]);
      expect((await api.list(community.owner)).json).toEqual([]);
    };
    const api = blossom(deployment.relay.port, community);
    return { community, api, key: community.owner, nothingLeft };
  }

  test('blossom-client-sdk uploads, fetches, lists and deletes in a members community', async () => {
    const community = await deployment.community('members');
    await deployment.store.directory.change(community.id, () => ({ hosts: ['127.0.0.1'] }));
    const server = `http://127.0.0.1:${deployment.relay.port}`;
    const signer = async (draft) => community.owner.sign(draft);
    const files = [someBytes(3 * MB), someBytes(), someBytes()];
    const uploaded = [];
    for (const bytes of files) {
      const blob = new Blob([bytes], { type: 'application/pdf' });
      uploaded.push(await uploadBlob(server, blob, { onAuth: (_, hash) => createUploadAuth(signer, hash) }));
    }
    const [{ sha256: hash, url }] = uploaded;
    expect(uploaded[0]).toMatchObject({ sha256: sha256(files[0]), size: 3 * MB, type: 'application/pdf' });
    expect(new URL(url).pathname).toBe(`/${hash}.pdf`);

    const download = () => downloadBlob(server, hash, { onAuth: () => createDownloadAuth(signer, [server, hash]) });
    expect(files[0].equals(Buffer.from(await (await download()).arrayBuffer()))).toBe(true);
    const pages = [];
    const auth = await createListAuth(signer);
    for await (const page of iterateBlobs(server, community.owner.pubkey, { auth, limit: 2 })) pages.push(page);
    expect(pages).toEqual([[uploaded[2], uploaded[1]], [uploaded[0]]]);

    expect(await deleteBlob(server, hash, { onAuth: () => createDeleteAuth(signer, hash) })).toBe(true);
    await expect(download()).rejects.toMatchObject({ status: 404 });
    await expect.poll(() => filesOf(deployment, community), EVENTUALLY).toHaveLength(2);
  });

  test('a video is fetched by range, and cached', async () => {
    const { api, community, key } = await setUp();
    const size = 4 * MB;
    const { path, bytes, url } = await api.upload(key, someBytes(size), { 'content-type': 'video/mp4' });
    expect(url).toMatch(/[0-9a-f]{64}\.mp4\?k=/);
    await (await community.connect(key)).publish(key.sign({ content: url }));
    for (const [range, start, end] of [
      ['0-1', 0, 1],
      [`${MB}-`, MB, size - 1],
      ['-500', size - 500, size - 1],
      [`100-${2 * size}`, 100, size - 1],
    ] as const) {
      const { status, headers, body } = await api.get(`/media${path}.mp4`, undefined, { range: `bytes=${range}` });
      expect([status, headers['content-range']]).toEqual([206, `bytes ${start}-${end}/${size}`]);
      expect(body.equals(bytes.subarray(start, end + 1))).toBe(true);
    }
    expect(await api.get(path, undefined, { range: `bytes=${size}-` })).toMatchObject({
      status: 416,
      headers: { 'content-range': `bytes */${size}` },
    });
    for (const headers of [{ range: 'bytes=0-1', 'if-range': '"other"' }, { range: `bytes=-${size + 1}` }]) {
      expect((await api.get(path, undefined, headers)).body.length).toBe(size);
    }
    const { headers } = await api.send('HEAD', `${path}.png`);
    expect(headers).toMatchObject({
      'content-type': 'video/mp4',
      'content-length': String(size),
      'content-disposition': 'inline',
      'accept-ranges': 'bytes',
      'access-control-allow-origin': '*',
      'cache-control': expect.stringMatching(/^public/),
    });
    expect((await api.get(path, undefined, { 'if-none-match': headers.etag as string })).status).toBe(304);
  });

  test('an upload without a length, an empty one and a repeated one are taken', async () => {
    const { api, key, community } = await setUp();
    const bytes = someBytes(MB);
    const sent = api.open('PUT', '/media/upload', api.signed(key, 'upload', bytes));
    sent.write(bytes);
    const first = await api.answerTo(sent.end());
    expect(first).toMatchObject({ status: 201, json: { size: MB, type: 'application/octet-stream' } });
    expect(await api.put(key, bytes)).toMatchObject({ status: 200, json: first.json });
    const { path } = await api.upload(key, Buffer.alloc(0));
    expect(await api.get(path, key)).toMatchObject({ status: 200, headers: { 'content-length': '0' } });

    const raced = someBytes();
    const answers = await Promise.all([1, 2, 3, 4].map(() => api.put(key, raced)));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 200, 201]);
    await expect.poll(() => filesOf(deployment, community), EVENTUALLY).toHaveLength(3);
    expect((await api.get(`/${sha256(raced)}`, key)).body).toEqual(raced);
  });

  test('an oversize upload is refused before its end, with or without a length', async () => {
    const { api, key, nothingLeft } = await setUp({ maxBlobBytes: 100_000 });
    const bytes = someBytes(100_001);
    for (const length of [{ 'content-length': 100 * MB }, {}]) {
      const sent = api.open('PUT', '/upload', { ...api.signed(key, 'upload', bytes), ...length });
      sent.write(bytes);
      expect(await api.answerTo(sent)).toMatchObject({ status: 413, reason: reason('invalid', '100000 bytes') });
      sent.destroy();
    }
    await nothingLeft();
    await api.upload(key, bytes.subarray(1));
  });

  test('a wrongly hashed upload is refused', async () => {
    const { api, key, nothingLeft } = await setUp();
    const [promised, sent] = [someBytes(), someBytes(MB)];
    for (const named of [{}, { 'x-sha-256': sha256(promised) }]) {
      expect(
        await api.send('PUT', '/upload', { ...api.signed(key, 'upload', promised), ...named }, sent),
      ).toMatchObject({
        status: 409,
        reason: reason('invalid', sha256(sent)),
      });
    }
    await nothingLeft();
  });

  test('an upload that is cut off leaves nothing, even if the part is what was signed', async () => {
    const { api, key, nothingLeft } = await setUp();
    const part = someBytes(MB);
    for (const length of [{ 'content-length': 2 * MB }, {}]) {
      const sent = api.open('PUT', '/upload', { ...api.signed(key, 'upload', part), ...length }).on('error', () => {});
      await new Promise((resolve) => sent.write(part, resolve));
      await expect.poll(() => spoolsOf(deployment), EVENTUALLY).toBe(1);
      sent.destroy();
      await nothingLeft();
    }
  });

  test('a bad name is refused', async () => {
    const { api } = await setUp();
    const hash = sha256(someBytes());
    for (const path of [
      `/${hash.toUpperCase()}`,
      `/${hash.slice(1)}`,
      `/${hash}0`,
      `/${hash}.%00`,
      '/media/..%2fsecret',
    ]) {
      expect(await api.get(path), path).toMatchObject({ status: 400, reason: reason('invalid', '64 lowercase hex') });
    }
    expect(await api.get(`/${hash}`)).toMatchObject({ status: 404, reason: reason('invalid', 'no such blob') });
  });

  test('a mirror follows a redirect, and keeps only what the token names', async () => {
    const { api, key, nothingLeft } = await setUp({ maxBlobBytes: MB });
    const bytes = someBytes(MB);
    const origin = await startEndpoint((response, { url }) => {
      if (url === '/moved' || url === '/loop')
        response.writeHead(307, { location: url === '/loop' ? url : '/blob' }).end();
      else if (url === '/blob') response.writeHead(200, { 'content-type': 'audio/ogg' }).end(bytes);
      else if (url === '/other') response.end('other');
      else if (url === '/large') response.end(someBytes(MB + 1));
      else if (url === '/endless') response.write(someBytes(2 * MB));
      else if (url === '/cut') response.write(bytes.subarray(1), () => response.destroy());
      else response.writeHead(404).end();
    });
    const authorization = token(key, 'upload', ['x', sha256(bytes)]);
    const mirror = (url: unknown) => api.send('PUT', '/mirror', { authorization }, JSON.stringify({ url }));
    const failures = { '/other': 409, '/large': 413, '/endless': 413, '/cut': 502, '/gone': 502, '/loop': 502 };
    for (const [path, status] of Object.entries(failures))
      expect((await mirror(origin.url + path)).status, path).toBe(status);
    for (const url of [7, 'not a url']) expect((await mirror(url)).status).toBe(400);
    await nothingLeft();

    const { status, json } = await mirror(`${origin.url}/moved`);
    expect([status, json.type]).toEqual([201, 'audio/ogg']);
    expect((await api.get(json.url)).body.equals(bytes)).toBe(true);
    expect(origin.received.filter(({ headers }) => headers.authorization)).toEqual([]);
  });
});
