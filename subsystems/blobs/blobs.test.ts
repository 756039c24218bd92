import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../relay/test/support/postgres.ts';
import { createBucket, S3_START_MS } from '../../relay/test/support/s3.ts';
import { BlobStoreError, type Blobs, type Bucket } from '../../schema/blobs.ts';
import { openBlobs } from './index.ts';

const folder = mkdtempSync(join(tmpdir(), 'meridian-blobs-'));
afterAll(() => rmSync(folder, { recursive: true }));

const TERMS = { seconds: 60, contentType: 'video/mp4', contentDisposition: 'attachment' };
const bytes = randomBytes(5 * 2 ** 20);
let communities = 0;
const newCommunity = () => ({ id: ++communities, self: 'ab'.repeat(32) });

async function* pieces(whole: Buffer, then?: Error) {
  for (let at = 0; at < whole.length; at += 65_536) yield whole.subarray(at, at + 65_536);
  if (then) throw then;
}
const read = async (...args: [Bucket, ...Parameters<Bucket['get']>]) =>
  buffer((await args[0].get(args[1], args[2])) as Readable);
const names = async (bucket: Bucket, prefix = '') =>
  (await Readable.from(bucket.list(prefix)).toArray()).map(({ name }) => name).sort();

describe.each(['files', 's3'])('the blob contract on %s', (kind) => {
  let blobs: Blobs;
  let broken: Blobs;
  beforeAll(async () => {
    if (kind === 'files') {
      writeFileSync(join(folder, 'a-file'), '');
      blobs = await openBlobs({ folder: join(folder, 'blobs') });
      broken = await openBlobs({ folder: join(folder, 'a-file/blobs') });
    } else {
      const { settings } = await createBucket();
      blobs = await openBlobs({ ...settings, publicEndpoint: settings.endpoint });
      broken = await openBlobs({ ...settings, endpoint: `http://127.0.0.1:${await freePort()}` });
    }
    return () => blobs.close();
  }, S3_START_MS);

  test('returns what was put, whole or by range, until it is deleted', async () => {
    const bucket = blobs.of(newCommunity());
    await bucket.put('a/stream', pieces(bytes), bytes.length);
    await bucket.put('a/bytes', Buffer.from('hello'), 5);
    await bucket.put('a/empty', pieces(Buffer.alloc(0)), 0);
    expect((await read(bucket, 'a/stream')).equals(bytes)).toBe(true);
    expect(await read(bucket, 'a/stream', { start: 70_000, end: 70_009 })).toEqual(bytes.subarray(70_000, 70_010));
    expect(String(await read(bucket, 'a/bytes', { start: 3, end: 99 }))).toBe('lo');
    expect(await read(bucket, 'a/empty')).toHaveLength(0);

    await bucket.delete('a/stream');
    await bucket.delete('a/stream');
    expect(await bucket.get('a/stream')).toBeUndefined();
  });

  test('keeps nothing of a body that fails, even after its last byte, or has another size', async () => {
    const bucket = blobs.of(newCommunity());
    const error = new Error('cut off');
    await expect(bucket.put('half', pieces(bytes, error), 2 * bytes.length)).rejects.toBe(error);
    await expect(bucket.put('whole', pieces(bytes, error), bytes.length)).rejects.toBe(error);
    await expect(bucket.put('short', pieces(bytes), bytes.length + 1)).rejects.toThrow(RangeError);
    await expect(bucket.put('long', pieces(bytes), 65_536)).rejects.toThrow(RangeError);
    await expect(bucket.put('bytes', bytes, 0)).rejects.toThrow(RangeError);
    expect(await names(bucket)).toEqual([]);
    if (kind === 'files') expect(readdirSync(join(folder, 'blobs/drafts'))).toEqual([]);
  });

  test('lists by prefix, and keeps communities apart, also when one is purged', async () => {
    const [one, other] = [newCommunity(), newCommunity()];
    const all = ['git/a/1', 'git/ab/2', 'git/b', 'media/a'];
    for (const name of all) await blobs.of(one).put(name, Buffer.from(name), name.length);
    await blobs.of(other).put('git/c', Buffer.from('c'), 1);
    expect(await names(blobs.of(one))).toEqual(all);
    expect(await names(blobs.of(one), 'git/a')).toEqual(['git/a/1', 'git/ab/2']);
    expect(await names(blobs.of(one), 'git/a/')).toEqual(['git/a/1']);
    expect(await blobs.of(other).get('git/b')).toBeUndefined();
    expect(await names(blobs.of({ ...one, self: 'cd'.repeat(32) }))).toEqual([]);

    await blobs.purge(one);
    expect(await names(blobs.of(one))).toEqual([]);
    expect(await Readable.from(blobs.of(other).list('')).toArray()).toEqual([
      { name: 'git/c', size: 1, modified: expect.any(Date) },
    ]);
  });

  test.each(['', '../x', 'a/../b', '/a', 'a//b', 'a/', '.a', 'a b', 'a\0'])('refuses the name %j', async (name) => {
    const bucket = blobs.of(newCommunity());
    await expect(bucket.put(name, bytes, bytes.length)).rejects.toThrow('not a valid object name');
    await expect(bucket.get(name)).rejects.toThrow('not a valid object name');
  });

  test('has signed URLs only on S3', async () => {
    const bucket = blobs.of(newCommunity());
    await bucket.put('clip', Buffer.from('hello'), 5);
    const url = await bucket.signedUrl('clip', TERMS);
    if (kind === 'files') return expect(url).toBeUndefined();
    const response = await fetch(url as string);
    expect([await response.text(), response.headers.get('content-type')]).toEqual(['hello', 'video/mp4']);
    expect((await fetch((url as string).split('?')[0])).status).toBe(403);
  });

  test('a store that is down is an error, never a missing object', async () => {
    const bucket = broken.of(newCommunity());
    await expect(bucket.put('a', pieces(bytes), bytes.length)).rejects.toThrow(BlobStoreError);
    await expect(bucket.get('a')).rejects.toThrow(BlobStoreError);
    await expect(bucket.delete('a')).rejects.toThrow(BlobStoreError);
    await expect(names(bucket)).rejects.toThrow(BlobStoreError);
  });
});

async function bucketOn(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const credentials = { accessKeyId: 'a', secretAccessKey: 'b' };
  return (await openBlobs({ bucket: 'odd', region: 'x', endpoint, credentials })).of(newCommunity());
}

test('an answer that is no object is not read without end', async () => {
  const server = createServer((request, response) => {
    response.writeHead(request.method === 'GET' ? 403 : 200).end(Buffer.alloc(9 * 2 ** 20, ' '));
  });
  const bucket = await bucketOn(server);
  await expect(bucket.get('a')).rejects.toThrow('too long');
  await expect(bucket.put('a', Buffer.from('a'), 1)).rejects.toThrow('too long');
});

test.each(['before', 'after'])('a streamed put is sent again after a SlowDown that comes %s its body', async (when) => {
  const bodies: Buffer[] = [];
  let attempts = 0;
  const server = createServer(async (request, response) => {
    const slow = ++attempts === 1;
    if (!slow || when === 'after') bodies.push(await buffer(request));
    response.writeHead(slow ? 503 : 200).end(slow ? '<Error><Code>SlowDown</Code></Error>' : '');
  });
  await (await bucketOn(server)).put('a', pieces(bytes), bytes.length);
  expect([attempts, bodies.at(-1).equals(bytes)]).toEqual([2, true]);
});

test('the drafts of a process that died are cleared', async () => {
  const drafts = join(folder, 'tidied/drafts');
  mkdirSync(drafts, { recursive: true });
  for (const name of ['old', 'new']) writeFileSync(join(drafts, name), 'x');
  utimesSync(join(drafts, 'old'), 0, 0);
  await (await openBlobs({ folder: join(folder, 'tidied') })).tidy();
  expect(readdirSync(drafts)).toEqual(['new']);
});
