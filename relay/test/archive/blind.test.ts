import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { constants, inflateRawSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { IndexKeys } from '../../../schema/index-keys.ts';
import { checkConsumers } from '../../ops/doctor/database.ts';
import { ACCEPTED, expectStored, publishAll, reason, refused, useDeployment } from '../support/acceptance.ts';
import {
  archive,
  archiveBefore,
  archiveOf,
  consumed,
  countArchived,
  DAY,
  keyringOf,
  onlyGeneration,
  segmentFiles,
  settled,
  storeUnseen,
} from '../support/archive.ts';
import { caughtUp, eventually } from '../support/consumers.ts';
import { newKey } from '../support/keys.ts';
import { startProxy } from '../support/proxy.ts';
import { meridian } from '../support/relay-process.ts';
import { createBucket, S3_START_MS } from '../support/s3.ts';

const d = useDeployment('auto');
const key = newKey();
const OLD = nowSeconds() - 100 * DAY;
const note = (n: number) =>
  key.sign({ created_at: OLD + n, content: `the plain words of note ${n}`, tags: [['t', 'a-secret-topic']] });
const NOTES = Array.from({ length: 20 }, (_, n) => note(n));
const BY_KEY = { authors: [key.pubkey] };

/** With two segments of ten notes each, which the relay has not read, and one hot note. */
async function archived() {
  const c = await d.community();
  const client = await c.connect();
  for (const half of [NOTES.slice(0, 10), NOTES.slice(10)]) {
    await storeUnseen(d, c, half);
    await Promise.all([caughtUp(d, 'search', c.id), caughtUp(d, 'audit', c.id)]);
    await archiveBefore(d, c, OLD + DAY);
  }
  const hot = key.sign();
  await publishAll(client, hot);
  return { c, client, hot, files: segmentFiles(d, c) };
}

test.concurrent('a bucket sees no content, key, id or tag; a new key takes over; and deletion destroys the keys', async () => {
  const { c, hot, files } = await archived();
  const held = Buffer.concat(
    files.flatMap((file) => [readFileSync(file), Buffer.from(file.slice(dirname(file).length))]),
  );
  const terms = new IndexKeys((await d.store.directory.get(c.id))?.salt as string);
  const hexes = [
    key.pubkey,
    terms.author(key.pubkey),
    terms.tag('t', 'a-secret-topic'),
    ...NOTES.flatMap(({ id, sig }) => [id, sig]),
  ];
  for (const text of ['plain words', 'secret-topic', '"pubkey"', ...hexes]) expect(held.includes(text)).toBe(false);
  for (const hex of hexes) expect(held.includes(Buffer.from(hex.slice(0, 16), 'hex'))).toBe(false);
  // Compression alone would hide those words too.
  const inflated = (at: number) => {
    try {
      return inflateRawSync(held.subarray(at), { finishFlush: constants.Z_SYNC_FLUSH });
    } catch {
      return '';
    }
  };
  expect(held.findIndex((_, at) => inflated(at).includes('plain words'))).toBe(-1);

  const rotated = await d.meridian(['key', 'rotate', '--host', c.host, '--json']);
  expect(JSON.parse(rotated.stdout)).toEqual([{ host: c.host, generation: 2 }]);
  await expectStored(c, [BY_KEY], [...NOTES, hot]);
  await onlyGeneration(d, c, 2);
  expect(files.filter(existsSync)).toEqual([]);
  await expectStored(c, [BY_KEY], [...NOTES, hot]);

  await d.meridian(['community', 'delete', c.host, '--now']);
  for (const table of ['archive_keys', 'archived', 'segments', 'segment_keys']) {
    expect(await d.database.admin`select from ${d.database.admin(table)} where community = ${c.id}`).toHaveLength(0);
  }
  expect(existsSync(dirname(files[0]))).toBe(false);
});

test.concurrent('an altered, swapped or missing segment closes the queries that need it, and no others', async () => {
  const { c, client, hot, files } = await archived();
  const [first, second] = files.map((file) => readFileSync(file));
  const flipped = (bytes: Buffer, at: number) => Buffer.from(bytes.map((byte, i) => (i === at ? byte ^ 1 : byte)));
  const damage = [
    () => writeFileSync(files[0], flipped(first, first.length - 40)),
    () => writeFileSync(files[0], first.subarray(0, -1)),
    () => writeFileSync(files[0], second),
    () => rmSync(files[0]),
    () => writeFileSync(files[0], flipped(first, 20)),
  ];
  for (const harm of damage) {
    harm();
    expect(await client.subscribe('all', BY_KEY)).toMatchObject({ events: [], closed: reason('error', 'archive') });
    expect(await client.subscribe('all', { search: 'plain' })).toMatchObject({ closed: reason('error', 'archive') });
    expect((await c.call('/query', { body: [BY_KEY] })).status).toBeGreaterThanOrEqual(500);
    expect(await client.query({ ...BY_KEY, since: OLD + DAY }, { '#e': [hot.id] })).toEqual([hot]);
  }
  await caughtUp(d, 'audit', c.id);
  const [verified, exported] = await Promise.all(
    [['audit', 'verify'], ['export']].map((words) => d.meridian([...words, '--host', c.host])),
  );
  expect(verified).toMatchObject({ status: 1, stdout: expect.stringContaining('was changed') });
  expect(exported).toMatchObject({ status: 1, stderr: expect.stringContaining('altered or swapped') });
  writeFileSync(files[0], first);
  await expectStored(c, [BY_KEY], [...NOTES, hot]);
});

test.concurrent('while the store is away nothing leaves Postgres, and only an event whose target is archived fails', async () => {
  const { c, client, files } = await archived();
  await publishAll(await c.connect(key), key.sign({ kind: 9007, tags: [['h', 'g']] }));
  const folder = dirname(files[0]);
  renameSync(folder, `${folder}.away`);
  writeFileSync(folder, '');
  const [reaction, plain] = [key.sign({ kind: 7, tags: [['e', NOTES[0].id]] }), note(30)];
  expect(await Promise.all([reaction, plain].map((event) => client.publish(event)))).toEqual([
    refused('error', 'archive'),
    ACCEPTED,
  ]);
  await consumed(d, c);
  const state = await archiveOf(d, c);
  await state.restart();
  await eventually(async () => expect((await state.status()).error).toMatch(/cannot be reached/));
  expect(await countArchived(d, c)).toBe(20);
  expect(JSON.stringify(await checkConsumers(d.store.reads, []))).toMatch(
    /Archives that keep failing.*--host c\w+\.test/,
  );

  rmSync(folder);
  renameSync(`${folder}.away`, folder);
  expect(await client.publish(reaction)).toEqual(ACCEPTED);
  expect(await archive(d, c, 'run')).toMatchObject({ events: 21, error: null });
});

test.concurrent('a community takes its archive to a bucket of its own', { timeout: S3_START_MS }, async ({
  onTestFinished,
}) => {
  const [{ c, client, hot }, own] = await Promise.all([archived(), createBucket()]);
  const { bucket, endpoint, credentials } = own.settings;
  let reachable = true;
  const proxy = await startProxy(() => (reachable ? Number(new URL(endpoint).port) : undefined));
  onTestFinished(proxy.close);
  const address = `http://127.0.0.1:${proxy.port}`;
  const set = (secret?: string) =>
    meridian(['archive', 'set', '--host', c.host, '--bucket', bucket, '--endpoint', address], {
      ...d.env,
      MERIDIAN_ARCHIVE_ACCESS_KEY_ID: credentials.accessKeyId,
      MERIDIAN_ARCHIVE_SECRET_ACCESS_KEY: secret,
    });
  expect((await set()).status).toBe(78);
  expect(await set('wrong')).toMatchObject({ status: 75, stderr: expect.stringContaining('SignatureDoesNotMatch') });
  expect((await set(credentials.secretAccessKey)).status).toBe(0);
  await onlyGeneration(d, c, 2);
  expect(await archive(d, c, 'show')).toMatchObject({ bucket, events: 20 });
  await settled(d, c);
  expect([(await own.keys()).length, segmentFiles(d, c).length]).toEqual([2, 0]);

  reachable = false;
  proxy.reset();
  expect(await client.subscribe('all', BY_KEY)).toMatchObject({ events: [], closed: reason('error', 'archive') });
  await expect(client.count(BY_KEY)).rejects.toThrow(/^error: /);
  reachable = true;

  // As if the bucket's owner had replaced its credentials.
  const state = await archiveOf(d, c);
  const revoked = { ...own.settings, endpoint: `${address}/`, credentials: { ...credentials, secretAccessKey: 'old' } };
  await state.setBucket(2, keyringOf(d).sealBucket({ self: c.self, generation: 2 }, revoked));
  expect(await client.subscribe('all', BY_KEY)).toMatchObject({ closed: reason('error', 'archive') });
  expect((await set(credentials.secretAccessKey)).status).toBe(0);
  await expectStored(c, [BY_KEY], [...NOTES, hot]);
  await onlyGeneration(d, c, 3);

  await d.store.directory.change(c.id, () => ({ state: 'deleted', eraseAt: new Date(0) }));
  await eventually(async () => expect(await own.keys()).toEqual([]));
  expect(await d.database.admin`select from archive_buckets where community = ${c.id}`).toHaveLength(0);
});
