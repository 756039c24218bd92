import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { App } from '../../client/consumer.ts';
import { newFile, run, SETTINGS } from '../backup/support.ts';
import { linked } from '../links/failover.ts';
import { ALLOW } from '../links/support.ts';
import type { Client } from '../support/client.ts';
import { type Cluster, type ClusterCommunity, startCluster, type TestPod } from '../support/cluster.ts';
import { eventually } from '../support/consumers.ts';
import { type Key, newKey } from '../support/keys.ts';
import { asSuperuser } from '../support/postgres.ts';
import { runTool, startPrimary, startReplica, type TestPrimary } from '../support/replica.ts';

const QUICK = { fsync: 'off' };
const LOST = 'error: the database has lost recent commits; connect again';

let primary: TestPrimary;
let cluster: Cluster;
let [a, b]: TestPod[] = [];
beforeAll(async () => {
  primary = await startPrimary(QUICK);
  cluster = await startCluster(primary.database);
  [a, b] = await cluster.addPods(2, { env: { ...ALLOW, MERIDIAN_AUDIT_SECONDS: '1', MERIDIAN_CONSUMERS: 'audit' } });
});
afterAll(async () => {
  await cluster.stop();
  await primary.destroy();
});

/** Each keeps the database as it is now, and returns the step that goes back to that. */
const WAYS_BACK = {
  async 'a failover to a replica that lags'() {
    const replica = await startReplica(primary.server, false, QUICK);
    await replica.fallBehind();
    return () => primary.failOver(replica);
  },
  async 'a restore of a snapshot of the files'() {
    const { server } = primary;
    const snapshot = join(server.cluster, '../snapshot');
    await server.stop();
    execFileSync('cp', ['-Rp', server.cluster, snapshot]);
    await server.start();
    return async () => {
      await server.stop();
      execFileSync('sh', ['-c', 'rm -r "$1" && mv "$0" "$1"', snapshot, server.cluster]);
      await server.start();
    };
  },
  async 'a restore of a dump into the running server'() {
    const { server, name } = primary;
    const dump = newFile();
    await runTool('pg_dump', server, '-Fc', '-f', dump, name);
    return async () => {
      await asSuperuser(server, `create database restored owner ${name}_owner`);
      await runTool('pg_restore', server, '-d', 'restored', dump);
      await asSuperuser(server, `drop database ${name} with (force)`);
      await asSuperuser(server, `alter database restored rename to ${name}`);
    };
  },
};

/** Sends an event until a pod takes it, as a client does. */
async function post(c: ClusterCommunity, pod: TestPod, kind = 1, tags: string[][] = [], as = c.owner) {
  const event = as.sign({ kind, tags, content: `${Math.random()}` });
  await eventually(async () => {
    const client = await c.connect(pod, as);
    expect(await client.publish(event).finally(() => client.close())).toMatchObject({ ok: true });
  });
  return event;
}

const rpc = (c: ClusterCommunity, pod: TestPod, method: string, ...params: unknown[]) =>
  eventually(async () => {
    const { result, error } = (await c.call(pod, '/', { as: c.owner, body: { method, params } })).json;
    expect(error).toBeUndefined();
    return result;
  });

const feed = (c: ClusterCommunity, pod: TestPod, as: Key, after?: number) =>
  eventually(async () => {
    const { status, json } = await c.call(pod, '/feed', { as, body: { after } });
    expect(status).toBe(200);
    return json;
  });

const listen = (c: ClusterCommunity, pod: TestPod, key: Key) =>
  eventually(async () => {
    const client = await c.connect(pod, key);
    expect((await client.subscribe('live', { kinds: [1, 9] })).closed).toBeUndefined();
    return client;
  });

/** Why a fresh connection may not read, if it may not. */
const refusalOf = (c: ClusterCommunity, pod: TestPod, key: Key, filter: object = { kinds: [1] }) =>
  eventually(async () => {
    const client = await c.connect(pod, key);
    const { closed = '' } = await client.subscribe('look', filter).finally(() => client.close());
    expect(closed).not.toMatch(/^error/);
    return closed;
  });

const idsOf = (events: { id: string }[]) => events.map(({ id }) => id).sort();
const closing = (client: Client) => client.take(([verb]) => verb === 'CLOSED');

async function community() {
  const [c, member, app] = [await cluster.community('members'), newKey(), newKey()];
  await post(c, a, 9030, [['p', member.pubkey]]);
  await rpc(c, a, 'installapp', app.pubkey, { interest: { kinds: [1] } });
  return { c, member, app, kept: await post(c, a) };
}

test.each(Object.keys(WAYS_BACK))('after %s, a pod that looks late is not fooled', async (way) => {
  const { c, member, app, kept } = await community();
  const { cursor: parting } = await feed(c, a, app);
  const goBack = await WAYS_BACK[way]();

  const stranger = newKey();
  await post(c, a, 9030, [['p', stranger.pubkey]]);
  const [listener, writer] = [await listen(c, b, member), await c.connect(b, stranger)];
  const lost = await post(c, a);
  expect(await listener.next('live')).toEqual(lost);
  // Enough to have the index cached.
  for (let i = 0; i < 80; i++) await writer.query({ kinds: [1], limit: 5 });
  const { cursor } = await feed(c, a, app, parting);

  // A stopped process cannot notice the step back, or that it was cut off.
  process.kill(b.process.pid, 'SIGSTOP');
  onTestFinished(() => void process.kill(b.process.pid, 'SIGCONT'));
  await goBack();
  await post(c, a, 9031, [['p', member.pubkey]]);
  const later = [];
  for (let i = 0; i < 4; i++) later.push(await post(c, a));
  const smuggled = stranger.sign({ kind: 1 });
  writer.send('EVENT', smuggled);
  process.kill(b.process.pid, 'SIGCONT');

  expect((await closing(listener))[2]).toMatch(/^error: the database/);
  await listener.closed;
  expect(idsOf(listener.events('live')).filter((id) => id !== lost.id)).toEqual([]);
  for (const key of [member, stranger]) expect(await refusalOf(c, b, key)).toMatch(/^restricted/);
  const owner = await listen(c, b, c.owner);
  for (let i = 0; i < 80; i++) expect(idsOf(await owner.query({ kinds: [1] }))).toEqual(idsOf([kept, ...later]));
  const next = await post(c, a);
  expect(await owner.next('live')).toEqual(next);

  const told = await feed(c, b, app, cursor);
  expect(told).toMatchObject({ items: [], parted: true, more: true });
  expect(told.cursor).toBeGreaterThanOrEqual(parting);
  const resumed = await feed(c, b, app, told.cursor);
  expect(resumed.parted).toBeUndefined();
  expect(resumed.items.map(({ event }) => event.id)).toEqual([...later, next].map(({ id }) => id));
  expect(resumed.items[0].cursor).toBeGreaterThan(cursor);
  await eventually(async () => expect((await rpc(c, a, 'verifyaudit')).status).toBe('valid'));
  expect(b.process.output()).toContain(`The database has lost commits of ${c.host}`);
});

test('what the lost commits took away stays away, and the audit chain says where the histories part', async () => {
  const { c, member, app } = await community();
  const [banned, admin, colleague] = [newKey(), newKey(), newKey()];
  await post(c, a, 9007, [['h', 'plans']]);
  for (const key of [banned, colleague]) await post(c, a, 9030, [['p', key.pubkey]]);
  await post(c, a, 9030, [
    ['p', admin.pubkey],
    ['role', 'admin'],
  ]);
  await listen(c, a, c.owner);
  const ties = await linked(cluster, a);
  const goBack = await WAYS_BACK['a failover to a replica that lags']();
  await ties.end();
  const { head: before } = await rpc(c, a, 'listaudit');

  await post(c, a, 9031, [['p', member.pubkey]]);
  await rpc(c, a, 'banpubkey', banned.pubkey, 'spam');
  await post(c, a, 9032, [
    ['p', admin.pubkey],
    ['role', 'member'],
  ]);
  await rpc(c, a, 'setagent', app.pubkey, { access: {} });
  await post(c, a, 9002, [['h', 'plans'], ['private']]);
  const head = await eventually(async () => {
    const { head, entries } = await rpc(c, a, 'listaudit', { acts: true });
    expect(head?.id).not.toBe(before?.id);
    // The first is the channel's creation, which the replica has.
    expect(entries.flatMap(({ log }) => log).filter(({ action }) => action === 'channel_changed')).toHaveLength(2);
    expect(Number(head.tags.find(([tag]) => tag === 'entry')[1])).toBeGreaterThanOrEqual(entries[0].entry);
    return head;
  });
  await goBack();

  const acts = await eventually(async () => {
    const { entries } = await rpc(c, a, 'listaudit', { acts: true });
    const acts = entries.flatMap(({ log }) => log);
    expect(acts.find(({ action }) => action === 'history_lost').detail.reinstated).toBe(5);
    return acts;
  });
  for (const pod of [a, b]) {
    expect(await refusalOf(c, pod, member)).toMatch(/^restricted/);
    expect(await refusalOf(c, pod, banned)).toMatch(/^blocked/);
    expect(await refusalOf(c, pod, colleague, { '#h': ['plans'] })).toMatch(/^restricted/);
    expect(await refusalOf(c, pod, admin)).toBe('');
    expect((await rpc(c, pod, 'can', app.pubkey, 'read')).allowed).toBe(false);
    const asAdmin = await c.call(pod, '/', { as: admin, body: { method: 'listaudit', params: [] } });
    expect(asAdmin.json.error).toMatch(/^restricted/);
  }
  const { after } = acts.find(({ action }) => action === 'timeline_began').detail;
  const { status, fault } = await rpc(c, a, 'verifyaudit', { heads: [head] });
  expect([status, fault.partedAfter]).toEqual(['invalid', after]);
  await ties.check();
});

test('a restart, and a failover that loses nothing, close no subscription and part no cursor', async () => {
  const { c, member, app } = await community();
  const listener = await listen(c, b, member);
  let { cursor } = await feed(c, a, app);
  const carriesOn = async () => {
    const event = await post(c, a);
    expect(await listener.next('live')).toEqual(event);
    const page = await feed(c, b, app, cursor);
    // The relay may publish its member list meanwhile, and the log then has more.
    const more = expect.any(Boolean);
    expect(page).toEqual({ items: [expect.objectContaining({ event })], cursor: expect.any(Number), more });
    cursor = page.cursor;
  };
  await primary.server.stop();
  await primary.server.start();
  await carriesOn();

  const replica = await startReplica(primary.server, true, QUICK);
  await carriesOn();
  await primary.failOver(replica);
  await carriesOn();
  expect(a.process.output() + b.process.output()).not.toContain(c.host);
});

test('a step back on a server that seems unchanged is noticed too', async () => {
  const { c, member } = await community();
  const listener = await listen(c, b, member);
  await runTool(
    'psql',
    primary.server,
    '-c',
    `update heads set epoch = epoch - 1 where community = ${c.id}`,
    primary.name,
  );
  expect(await closing(listener)).toEqual(['CLOSED', 'live', LOST]);
  await post(c, a, 9031, [['p', member.pubkey]]);
  expect(await refusalOf(c, b, member)).toMatch(/^restricted/);
});

test('an app that is ahead of a restored backup is told where the histories part, and misses nothing after', async () => {
  const { c, app } = await community();
  // The one host that `fetch` can reach.
  await cluster.store.directory.change(c.id, () => ({ hosts: [c.host, '127.0.0.1'] }));
  const [env, file] = [{ ...cluster.env, ...SETTINGS }, newFile()];
  await run(env, 'backup', '--host', c.host, file);
  for (let i = 0; i < 3; i++) await post(c, a);
  const { cursor } = await feed(c, a, app);
  await run(env, 'community', 'delete', c.host, '--now');
  await run(env, 'restore', file);
  const later = [];
  for (let i = 0; i < 6; i++) later.push(await post(c, a));

  const partings: number[] = [];
  const onParted = (at: number) => partings.push(at);
  const seen = [];
  for await (const item of new App({ url: `ws://127.0.0.1:${b.port}`, secretKey: app.secret, onParted }).feed(cursor)) {
    if (item.type === 'event' && seen.push(item.event) === later.length) break;
  }
  expect(seen).toEqual(later);
  expect(partings).toEqual([expect.toSatisfy((at) => at < cursor)]);
});
