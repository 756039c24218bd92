import { readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import sharp from 'sharp';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { forge } from '../git/forge.ts';
import { blossom, someBytes } from '../media/blossom.ts';
import { caughtUp, eventually } from '../support/consumers.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { call, nip98 } from '../support/http.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { createDataDir } from '../support/postgres.ts';
import { startRelay } from '../support/relay-process.ts';
import { createBucket, S3_START_MS } from '../support/s3.ts';
import { say, yamlOf } from '../support/workflows.ts';
import { SEALED } from '../workspace/team.ts';
import { newFile, run, SETTINGS, sealThings, visit } from './support.ts';

let d: Deployment;
beforeAll(async () => {
  d = await deploy({ ...SETTINGS, ...(await createBucket()).env });
}, S3_START_MS);
afterAll(() => d.stop());

async function expectAudited(host: string) {
  const [{ id }] = await d.store.directory.find([host]);
  await caughtUp(d, 'audit', id);
  await eventually(async () =>
    expect(await run(d.env, 'audit', 'verify', '--host', host)).toMatchObject({ status: 'valid' }),
  );
}

test('a backup taken under load restores beside its original, and the two then go their own ways', async () => {
  const { port } = d.relay;
  const f = await forge(d);
  const { community, owner, ann, bob, cat } = f;
  const { host } = community;
  const sealed = await sealThings(await visit(port, host, owner.key));
  await owner.create('inner', SEALED, ann);
  const root = await ann.post(9, [['h', 'inner']], 'a walrus \u0000 \ud800 \\ \t\n');
  await ann.post(7, [['e', root.id]], '+');
  await bob.post(1, [['t', 'still']], 'another walrus');
  await bob.post(1059, [['p', ann.pubkey]]);
  const [replaced, deleted] = [await bob.post(0, [], '{}', root.created_at - 9), await bob.post(1)];
  await bob.post(0, [], '{"name":"Bob"}');
  await bob.post(5, [['e', deleted.id]]);
  const direct = await ann.try(41_010, [['p', bob.pubkey]]);
  await owner.call('applyworkflow', yamlOf({ on: 'webhook' }, [{ action: 'delay', duration: '1h' }, say('late')]), {
    id: 'slow',
    channel: 'inner',
  });
  await owner.call('runworkflow', 'slow');
  const media = blossom(port, community);
  const large = await media.upload(ann.key, someBytes(1_500_000));
  const { path } = await f.announce(ann, 'code');
  const work = await f.init();
  await work.commit();
  const tip = await work.commit(100_000);
  await work.git(['push', '-q', `http://${host}:${port}${path}`, 'main'], { as: ann });

  let loading = true;
  const repeat = async (step: (i: number) => Promise<unknown>) => {
    for (let i = 0; loading; i++) await Promise.all([step(i), sleep(20)]);
  };
  const load = Promise.all([
    repeat(() => cat.post(1, [['t', 'load']])),
    repeat((i) => cat.post(30_023, [['d', 'page']], '', root.created_at - 100_000 + i)),
    repeat(() => owner.call('addgrant', newKey().pubkey, 'member').then(() => sleep(200))),
    repeat(async () => media.remove(cat.key, (await media.upload(cat.key)).bytes)),
  ]);
  const file = newFile();
  const made = await run(d.env, 'backup', '--host', host, file).finally(() => {
    loading = false;
  });
  await load;
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const restored = await run(d.env, 'restore', file, '--host', 'copy.test');
  expect(restored).toEqual({ ...made, hosts: ['copy.test'], pausedWorkflows: 2, cancelledRuns: 1 });

  // The copy holds what the original's log says that it held at that number, under the same numbers.
  const [copy] = await d.store.directory.find(['copy.test']);
  const at = (id: number) => d.database.admin`
    select seq, substr(body, 8, 64) as id from events where community = ${id} and seq <= ${made.seq}
    union all select event_seq, encode(event_id, 'hex') from acts
      where community = ${id} and event_seq <= ${made.seq} and seq > ${made.seq}
    union all select seq, epoch || subject from grants where community = ${id} and seq <= ${made.seq} order by 1`;
  expect([...(await at(copy.id))]).toEqual([...(await at(community.id))]);
  expect((await d.store.directory.heads([community.id])).get(community.id).seq).toBeGreaterThan(made.seq);
  await expectAudited('copy.test');

  await Promise.all([copy.id, community.id].map((id) => caughtUp(d, 'search', id)));
  const filters = [
    { authors: [ann.pubkey, bob.pubkey, owner.pubkey] },
    { ids: [root.id, deleted.id, replaced.id] },
    { kinds: [0, 7, 9, 39_000, 39_002] },
    { '#t': ['still'] },
    { '#e': [root.id] },
    { '#h': ['inner'] },
    { kinds: [1059] },
    { search: 'walrus' },
  ];
  const answers = async (name: string) => {
    const readers = await Promise.all([ann, bob, f.stranger].map(({ key }) => visit(port, name, key)));
    return Promise.all(readers.flatMap(({ client }) => filters.map((filter, i) => client.subscribe(`s${i}`, filter))));
  };
  const before = await answers('copy.test');
  expect(before).toEqual(await answers(host));
  expect(before.slice(0, filters.length).filter(({ events }) => events.length === 0)).toEqual([]);

  const [there, annThere, bobThere] = await Promise.all(
    [owner, ann, bob].map(({ key }) => visit(port, 'copy.test', key)),
  );
  for (const event of [deleted, replaced]) await bobThere.client.publish(event);
  expect(await bobThere.client.query({ ids: [deleted.id, replaced.id] })).toEqual([]);
  const again = await annThere.client.publish(ann.sign(41_010, [['p', bob.pubkey]]));
  const channelOf = ({ message }) => JSON.parse(message.slice('response:'.length)).channel_id;
  expect(channelOf(again)).toBe(channelOf(direct));
  expect(channelOf(direct)).toBeTruthy();

  const [here, apart] = [await bob.post(1, [['t', 'since']]), await bobThere.post(1, [['t', 'since']])];
  expect(idsOf(await bob.client.query({ '#t': ['since'] }))).toEqual([here.id]);
  expect(idsOf(await bobThere.client.query({ '#t': ['since'] }))).toEqual([apart.id]);

  await there.post(9, [['h', 'hooks']]);
  await caughtUp(d, 'workflows', copy.id);
  expect(await there.rpc('listworkflowruns', 'hook')).toEqual([]);
  expect(await there.rpc('listworkflowruns', 'slow')).toMatchObject([{ status: 'cancelled' }]);

  await run(d.env, 'community', 'delete', host, '--now');
  await sealed.apply(there);
  await sealed.expectHook(there);
  await sealed.expectPush(bobThere);
  expect((await annThere.client.subscribe('left', filters[4])).events).toEqual(before[4].events);
  expect((await blossom(port, { host: 'copy.test' }).get(large.path, ann.key)).body.equals(large.bytes)).toBe(true);
  const clone = f.folder();
  const config = {
    'http.curloptResolve': `copy.test:${port}:127.0.0.1`,
    'http.extraHeader': `Authorization: ${nip98(ann.key, 'http://copy.test/git', 'GET')}`,
  };
  await clone.git(['clone', '-q', `http://copy.test:${port}${path}`, '.'], { config });
  await clone.git(['fsck', '--strict']);
  expect(await clone.git(['rev-parse', 'HEAD'])).toBe(tip);
}, 180_000);

test('an embedded relay rotates its secret as it runs, and moves to Postgres and S3 under the same host', async () => {
  const env = { ...SETTINGS, MERIDIAN_DATA_DIR: await createDataDir() };
  const relay = await startRelay(env);
  onTestFinished(async () => {
    await relay.stop();
    rmSync(env.MERIDIAN_DATA_DIR, { recursive: true });
  });
  const [host, key] = ['moving.test', newKey()];
  const { self } = await run(env, 'community', 'create', host, '--owner', key.pubkey, '--mode', 'open');
  const owner = await visit(relay.port, host, key);
  const sealed = await sealThings(owner);
  const png = await sharp({ create: { width: 900, height: 900, channels: 3, background: 'red' } })
    .png()
    .toBuffer();
  const image = await blossom(relay.port, { host }).upload(key, png);

  const secret = () => readFileSync(join(env.MERIDIAN_DATA_DIR, 'secret'), 'utf8').trim();
  const old = secret();
  // The fourth is the key of localhost.
  expect(await run(env, 'secret', 'rotate')).toEqual({ resealed: 4, unreadable: [], generated: true });
  expect(secret()).toMatch(/^[0-9a-f]{64}$/);
  expect(secret()).not.toBe(old);
  await sealed.expectHook(owner);
  await sealed.expectPush(await visit(relay.port, host, newKey()));

  await run(env, 'community', 'suspend', host);
  const file = newFile();
  await run(env, 'backup', '--host', host, file);
  await relay.stop();
  expect(await run(d.env, 'restore', file)).toMatchObject({ hosts: [host], objects: 2 });

  const { port } = d.relay;
  expect((await call(port, '/info', { host })).json.self).toBe(self);
  const moved = await visit(port, host, key);
  await sealed.apply(moved);
  await sealed.expectHook(moved);
  await sealed.expectPush(await visit(port, host, newKey()));
  await moved.post(9007, [['h', 'new']]);
  expect(await moved.client.query({ kinds: [39_000], '#d': ['new'] })).toMatchObject([{ pubkey: self }]);
  expect((await blossom(port, { host }).get(image.path, key)).body).toEqual(png);
  expect((await blossom(port, { host }).get(`${image.path}.thumb.webp`, key)).status).toBe(200);
  await expectAudited(host);
}, 180_000);
