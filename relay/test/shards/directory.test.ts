import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../runtime/database.ts';
import { Client } from '../support/client.ts';
import { type Cluster, type ClusterCommunity, startCluster, type TestPod } from '../support/cluster.ts';
import { eventually } from '../support/consumers.ts';
import { call } from '../support/http.ts';
import { idsOf } from '../support/keys.ts';
import { copyDatabase, newDatabaseEnv, sharedServer, type TestDatabase } from '../support/postgres.ts';
import { startProxy, type TestProxy } from '../support/proxy.ts';
import { meridian } from '../support/relay-process.ts';
import { joinShard, move } from '../support/shards.ts';

let cluster: Cluster;
let pod: TestPod;
let second: TestDatabase;
let way: TestProxy;
let url: string;
/** Two on each shard. */
const on = { main: [] as ClusterCommunity[], second: [] as ClusterCommunity[] };

beforeAll(async () => {
  [cluster, second, way] = await Promise.all([startCluster(), copyDatabase(), startProxy(() => sharedServer().port)]);
  pod = await cluster.addPod();
  url = Object.assign(new URL(second.env.DATABASE_URL), { port: way.port }).href;
});
afterAll(async () => {
  await cluster.stop();
  way.close();
});

const join = (name: string, DATABASE_URL: string) => joinShard(cluster, name, { env: { ...second.env, DATABASE_URL } });

async function expectServed(community: ClusterCommunity) {
  const client = await community.connect(pod);
  const note = community.owner.sign();
  expect(await client.publish(note)).toMatchObject({ ok: true });
  expect(idsOf(await client.query({ ids: [note.id] }))).toEqual([note.id]);
}

test('a shard is added beside a running pod, and new communities go to the emptiest', async () => {
  on.main.push(await cluster.community(), await cluster.community());
  expect(await meridian(['shard', 'add', 'second', '-'], cluster.env, `${url}\n`)).toMatchObject({ status: 0 });
  on.second.push(await cluster.community(), await cluster.community());
  const { stdout } = await meridian(['shard', 'list', '--json'], cluster.env);
  expect(JSON.parse(stdout)).toMatchObject([
    { name: 'main', state: 'up', communities: 2 },
    { name: 'second', state: 'up', communities: 2 },
  ]);
  await expectServed(on.second[0]);
  expect(await second.admin`select from events where community = ${on.second[0].id} and kind = 1`).toHaveLength(1);
  expect(await cluster.store.directory.list()).toHaveLength(4);
});

test('only an unused database becomes a shard, and no pod takes one for the main one', async () => {
  const used = await copyDatabase();
  await used.admin`insert into communities (mode, salt, self, sealed_key) values ('open', '', '', '')`;
  await expect(join('third', used.env.DATABASE_URL)).rejects.toThrow('must be unused');
  await expect(join('second', used.env.DATABASE_URL)).rejects.toThrow('Another database is the shard second');
  await expect(join('third', url)).rejects.toThrow('is the shard second already');
  await expect(join('third', cluster.env.DATABASE_URL)).rejects.toThrow('is the shard main already');
  await expect(join('third', newDatabaseEnv().DATABASE_URL)).rejects.toThrow('meridian db init');
  await join('second', url);
  expect(await meridian(['serve'], { ...cluster.env, DATABASE_URL: url })).toMatchObject({
    status: 78,
    stderr: expect.stringContaining('an added shard'),
  });
});

test("a running pod takes up a shard's new address", async () => {
  const other = await startProxy(() => sharedServer().port);
  onTestFinished(other.close);
  await join('second', Object.assign(new URL(url), { port: other.port }).href);
  way.hold();
  await eventually(() => expectServed(on.second[0]));

  way.reset();
  await join('second', url);
  other.close();
  await eventually(() => expectServed(on.second[0]));
});

test('a host belongs to one community, whatever their shards', async () => {
  const { directory } = cluster.store;
  const alias = ({ id, host }: ClusterCommunity, ...more: string[]) =>
    directory.change(id, () => ({ hosts: [host, ...more] }));
  await expect(alias(on.main[0], on.second[0].host)).rejects.toThrow('already belongs');
  await expect(alias(on.second[0], on.main[0].host)).rejects.toThrow('already belongs');
  await alias(on.second[0], 'alias.test');
  await (await Client.connect(pod.process.port, { host: 'alias.test' })).close();
  await alias(on.second[0]);
  await alias(on.main[0], 'alias.test');
});

test.each([
  ['an added shard', 'second', 'main'],
  ['the directory', 'main', 'second'],
] as const)('losing %s costs only its own communities', async (_, lost, kept) => {
  await pod.process.kill();
  await pod.start();
  await expectServed(on[kept][0]);
  const stranded = await on[lost][0].connect(pod);
  const cable = lost === 'main' ? pod.database : way;
  cable.hold();
  const refused = stranded.publish(on[lost][0].owner.sign());
  await eventually(async () =>
    expect((await call(pod.process.port, '/readyz', { host: 'any' })).text).toContain('1 of 2 shards'),
  );
  // The second is a host that this pod has not seen yet.
  for (const community of on[kept]) await expectServed(community);
  cable.reset();
  expect(await refused).toMatchObject({ ok: false, message: expect.stringMatching(/^error:/) });
  await eventually(() => expectServed(on[lost][0]));
});

test('a community that has left a shard outlives it, for a process that last saw it there', async () => {
  const [{ id }] = on.second;
  const connection = { url: cluster.env.DATABASE_URL, options: {} };
  const idle = openStore({ connection, secret: Buffer.from(cluster.env.MERIDIAN_SECRET, 'hex') });
  onTestFinished(() => idle.close());
  await idle.shards.refresh();
  await idle.router(id).head();
  await move(cluster.store, id, 'main');
  way.close();
  await eventually(async () => expect(await idle.directory.get(id)).toMatchObject({ id }));
});
