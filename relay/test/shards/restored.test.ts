import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Cluster, type ClusterCommunity, startCluster } from '../support/cluster.ts';
import { eventually } from '../support/consumers.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { copyDatabase, type TestDatabase } from '../support/postgres.ts';
import { startPrimary, startReplica, type TestPrimary } from '../support/replica.ts';
import { joinShard, move } from '../support/shards.ts';

const QUICK = { fsync: 'off' };
const QUIET = { env: { MERIDIAN_CONSUMERS: 'none' } };

let primary: TestPrimary;
let cluster: Cluster;
let second: TestDatabase;
let onMain: ClusterCommunity;
beforeAll(async () => {
  [primary, second] = await Promise.all([startPrimary(QUICK), copyDatabase()]);
  cluster = await startCluster(primary.database);
  onMain = await cluster.community();
});
afterAll(async () => {
  await cluster.stop();
  await primary.destroy();
});

test('a main shard that has gone back to before a move serves no old copy, and forgets no community', async () => {
  const [moved, ...staying] = [
    await cluster.community('members'),
    await cluster.community(),
    await cluster.community(),
  ];
  await joinShard(cluster, 'second', second);
  const pod = await cluster.addPod(QUIET);
  const member = newKey();
  const owner = await moved.connect(pod, moved.owner);
  const command = (kind: number) => owner.publish(moved.owner.sign({ kind, tags: [['p', member.pubkey]] }));
  expect(await command(9030)).toMatchObject({ ok: true });
  const replica = await startReplica(primary.server, false, QUICK);
  await replica.fallBehind();

  const made = await cluster.community();
  expect(await second.admin`select from heads where community = ${made.id}`).toHaveLength(1);
  await move(cluster.store, moved.id, 'second');
  const note = moved.owner.sign();
  expect([await command(9031), await owner.publish(note)]).toMatchObject([{ ok: true }, { ok: true }]);
  await pod.process.kill();
  await primary.failOver(replica);
  await pod.start();

  expect((await (await moved.connect(pod, member)).subscribe('s', {})).closed).toMatch(/^restricted/);
  expect(idsOf(await (await moved.connect(pod, moved.owner)).query({ kinds: [1] }))).toEqual([note.id]);
  for (const each of [made, ...staying]) await eventually(() => each.connect(pod));
  expect((await eventually(() => cluster.community())).id).toBeGreaterThan(made.id);
});

test('a move begins again if its old shard may have lost what the copy has', async () => {
  const community = await cluster.community();
  const [id, stop] = [community.id, new Error('stopped')];
  await cluster.store.router(id).head();
  const from = cluster.store.router(id).shard;
  const to = from.name === 'main' ? 'second' : 'main';
  const tokens = async () => (await from.control`select token from moves where community = ${id}`.values()).flat();
  const phase = (name: string) => {
    if (name === 'catch-up') throw stop;
  };
  await expect(move(cluster.store, id, to, { phase })).rejects.toBe(stop);
  const before = await tokens();
  await from.control`select begin_timeline(current_timeline())`;
  expect(await move(cluster.store, id, to)).toMatchObject({ to });
  expect(before).toHaveLength(1);
  expect(await tokens()).not.toEqual(before);
});

test('an app is told that its cursor was lost, even after a move to a shard with an older timeline', async () => {
  const [community, app, pod] = [onMain, newKey(), await cluster.addPod(QUIET)];
  const { id, owner } = community;
  const { shards } = cluster.store;
  const restartMain = () => shards.home.control`select begin_timeline(current_timeline())`;
  const feed = async (after?: number) => (await community.call(pod, '/feed', { as: app, body: { after } })).json;
  await restartMain();
  await community.call(pod, '/', { as: owner, body: { method: 'installapp', params: [app.pubkey, {}] } });
  const { cursor } = await feed();
  const lost = cursor + 1000;
  await restartMain();
  await move(cluster.store, id, 'second');
  expect((await cluster.store.router(id).head()).timeline).toBeLessThan(lost);
  expect(await feed(lost)).toMatchObject({ items: [], parted: true });
  expect((await feed(cursor)).parted).toBeUndefined();
});
