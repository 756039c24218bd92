import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { newFile, run } from '../backup/support.ts';
import { reason, useDeployment } from '../support/acceptance.ts';
import { startCluster } from '../support/cluster.ts';
import { inProcess } from '../support/in-process.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { metrics } from '../support/metrics.ts';
import { fill, notes } from '../sync/far.ts';
import { SEALED } from '../workspace/team.ts';
import { ALLOW, mockPeer, type Site, site, soon } from './support.ts';

const deployment = useDeployment('auto', { ...ALLOW, MERIDIAN_CONSUMERS: 'audit', MERIDIAN_METRICS_PORT: '0' });

const pair = () => Promise.all([site(deployment, 'open'), site(deployment, 'open')]);
const command = ({ community }: Site, ...args: string[]) =>
  inProcess(['link', ...args, '--host', community.host], deployment.env);
async function link(at: Site, ...args: string[]) {
  const { status, stdout, stderr } = await command(at, ...args, '--json');
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}
const reaches = ({ owner }: Site, state: string, more = {}) =>
  soon(async () => expect(await owner.call('listlinks')).toMatchObject([{ state, ...more }]));
const has = ({ ann }: Site, id: string) => soon(async () => expect(await ann.client.count({ ids: [id] })).toBe(1));

test('a link catches up both ways within its filter, stays live, and shows its state', async () => {
  const [here, there] = await pair();
  await Promise.all([fill(here.community, notes(30)), fill(there.community, notes(510))]);
  const unwanted = await there.ann.post(30_023, [['d', 'x']]);
  const args = ['add', there.url, '--direction', 'both', '--filter', '{"kinds":[1]}', '--name', 'friend'];
  expect(await link(here, ...args)).toEqual({ id: 'friend', added: true });
  await reaches(here, 'live', { received: 510, sent: 30, error: null, lag: expect.any(Number) });
  expect(await link(here, ...args)).toEqual({ id: 'friend', added: false });

  for (const [from, to] of [
    [here, there],
    [there, here],
  ]) {
    await to.bob.client.subscribe('live', { authors: [from.cat.pubkey] });
    const note = await from.cat.post(1);
    expect(await to.bob.client.next('live')).toEqual(note);
  }
  expect(await here.ann.client.count({ ids: [unwanted.id] })).toBe(0);
  const { stdout } = await command(here, 'list');
  expect(stdout).toMatch(/friend +both +ws:\S+ +\d+ +\d+ +live +[\d.]+ s/);
  await soon(async () => {
    const scraped = await metrics(deployment.relay.output());
    expect(scraped['meridian_links{state="live"}']).toBe(1);
    expect(scraped['meridian_link_events_total{direction="received"}']).toBeGreaterThanOrEqual(510);
  });
});

test('a partition shows as an error and heals; a paused or removed link sends nothing', async () => {
  const [here, there] = await pair();
  const { id } = await here.owner.call('addlink', there.url, { direction: 'both' });
  await reaches(here, 'live');
  there.cut();
  await reaches(here, 'retrying', { error: expect.stringContaining(there.url) });
  const [ours, theirs] = [await here.ann.post(1), await there.ann.post(1, [], 'old', nowSeconds() - 86_400)];
  await soon(async () => {
    const scraped = await metrics(deployment.relay.output());
    expect(scraped.meridian_link_last_error_timestamp_seconds).toBeGreaterThanOrEqual(ours.created_at - 60);
  });
  expect(deployment.relay.output()).toContain(`The link ${id} of ${here.community.host}: The connection to`);
  there.heal();
  await Promise.all([has(there, ours.id), has(here, theirs.id), reaches(here, 'live')]);

  await here.owner.call('pauselink', id);
  const meanwhile = await here.ann.post(1);
  const jobs = () => deployment.database.admin`select from jobs where key = ${id}`;
  await soon(async () => expect(await jobs()).toHaveLength(0));
  expect(await there.ann.client.count({ ids: [meanwhile.id] })).toBe(0);
  await here.owner.call('resumelink', id);
  await has(there, meanwhile.id);

  await here.owner.call('removelink', id);
  const after = await here.ann.post(1);
  await soon(async () => expect(await jobs()).toHaveLength(0));
  expect(await there.ann.client.count({ ids: [after.id] })).toBe(0);
  expect(await here.owner.call('listlinks')).toEqual([]);
});

test('a ring of three links brings each event to each subscriber once', async () => {
  const ring = await Promise.all([0, 1, 2].map(() => site(deployment, 'open')));
  for (const [i, { owner }] of ring.entries())
    await owner.call('addlink', ring[(i + 1) % 3].url, { direction: 'both' });
  await Promise.all(ring.map((each) => reaches(each, 'live')));
  for (const { bob } of ring) await bob.client.subscribe('live', { kinds: [1] });
  const posted = await Promise.all(ring.map(({ ann }) => ann.post(1)));
  for (const each of ring) for (const { id } of posted) await has(each, id);
  const last = await ring[0].ann.post(1);
  for (const each of ring) {
    await has(each, last.id);
    await each.bob.client.settle();
    expect(idsOf(each.bob.client.events('live')).sort()).toEqual(idsOf([...posted, last]).sort());
  }
});

test('an owner reaches no private address, and sends only what they may read', async () => {
  const [here, there] = await pair();
  const add = async (url: string, options = {}, by = here.owner) => (await by.rpc('addlink', url, options)).error;
  await here.ann.create('secret', SEALED);
  const { port } = deployment.relay;
  expect(await add(there.url, {}, here.ann)).toEqual(reason('restricted'));
  expect(await add(`ws://127.0.0.1:${port}`)).toEqual(reason('restricted', 'not public'));
  for (const gated of ['private', 'channels', 'channel:secret', 'channel:unmade'])
    expect(await add(there.url, { direction: 'push', gated: [gated] })).toEqual(reason('restricted'));

  const { id } = await here.owner.call('addlink', `ws://localhost:${port}`);
  await reaches(here, 'retrying', { error: expect.stringContaining('not public') });
  await here.owner.call('removelink', id);

  await here.ann.postIn('secret', 9000, ['p', here.owner.pubkey]);
  await there.ann.create('secret');
  await here.owner.call('addlink', there.url, { direction: 'push', gated: ['channel:secret'] });
  await has(there, (await here.ann.postIn('secret', 9)).id);
  await here.ann.postIn('secret', 9001, ['p', here.owner.pubkey]);
  const later = await here.ann.postIn('secret', 9);
  await reaches(here, 'paused', { error: expect.stringContaining('must be in the channel') });
  expect(await there.ann.client.count({ ids: [later.id] })).toBe(0);
});

test("the token in a URL is for the operator alone, and only they resume the operator's link", async () => {
  const [here, there] = await pair();
  there.cut();
  // An error is cut short, which must not leave a part of the URL in it.
  const url = `${there.url}?token=hunter2${'0'.repeat(600)}`;
  const { id } = await link(here, 'add', url);
  await reaches(here, 'retrying');
  await here.owner.call('pauselink', id);
  expect((await here.owner.rpc('resumelink', id)).error).toEqual(reason('restricted', 'only the operator'));
  await here.owner.call('removelink', id);

  await here.owner.call('addgrant', here.ann.pubkey, 'owner');
  await here.owner.create('joint');
  await here.owner.call('offershare', 'joint', url);
  const theirs = await here.owner.call('addlink', url);
  await here.ann.call('resumelink', theirs.id);
  await reaches(here, 'retrying', { url: new URL(url).origin, error: expect.stringContaining(there.url) });
  const shown = await Promise.all(['listlinks', 'listshares', 'listaudit'].map((method) => here.ann.call(method)));
  const scraped = await metrics(deployment.relay.output());
  expect(JSON.stringify([shown, scraped, deployment.relay.output()])).not.toContain('hunter2');
  expect(await link(here, 'list')).toMatchObject([{ url }]);
  await here.owner.call('removelink', theirs.id);
});

test('a link is let go when it is removed, however long the other relay keeps it waiting', async () => {
  const [here, peer] = await Promise.all([site(deployment, 'open'), mockPeer('')]);
  const asked = new Promise((resolve) => (peer.hooks.request = () => new Promise(() => resolve(true))));
  const { id } = await here.owner.call('addlink', peer.url);
  await asked;
  await here.owner.call('removelink', id);
  await soon(() => expect(peer.sockets.clients.size).toBe(0));
});

test("a relay that describes channels without end does not fill the pod's memory", async () => {
  const [here, peer] = await Promise.all([site(deployment, 'open'), mockPeer('')]);
  peer.sockets.on('connection', (socket) => socket.send('["AUTH","challenge"]'));
  const state = newKey().sign({ kind: 39_000 });
  peer.stored.push(newKey().sign({ kind: 9, tags: [['h', 'any']] }));
  peer.sockets.on('connection', (socket) =>
    socket.on('message', (data) => {
      const [verb, event] = JSON.parse(`${data}`);
      if (verb === 'AUTH') socket.send(JSON.stringify(['OK', event.id, true, '']));
    }),
  );
  peer.hooks.request = ({ kinds }, send) => {
    for (let n = 0; kinds?.[0] === state.kind && n < 11; n++)
      send({ ...state, tags: [['d', `${n}`]], content: 'x'.repeat(3 * 2 ** 20) });
  };
  const { id } = await here.owner.call('addlink', peer.url);
  await soon(async () => expect((await here.owner.call('listlinks'))[0].error).toContain('over 32 MB'));
  await here.owner.call('removelink', id);
});

test("a router's file is imported once, and one with a plugin not at all", async () => {
  const [here, there] = await pair();
  const old = await there.ann.post(1, [], 'old', nowSeconds() - 100);
  const file = newFile();
  const stream = (more: string) => `streams { friends { dir = "down" ${more} urls = [ "${there.url}" ] } }`;
  writeFileSync(file, stream('pluginDown = "/bin/filter"'));
  const refused = await command(here, 'import', file);
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining('streams.friends.pluginDown') });
  writeFileSync(file, stream(''));
  expect(await link(here, 'import', file)).toEqual([{ id: 'friends', added: true }]);
  expect(await link(here, 'import', file)).toEqual([{ id: 'friends', added: false }]);
  await has(here, (await there.ann.post(1)).id);
  expect(await here.ann.client.count({ ids: [old.id] })).toBe(0);

  const again = await command(here, 'import', file, '--history');
  expect(again).toMatchObject({ status: 2, stderr: expect.stringContaining('remove it first') });
  await link(here, 'remove', 'friends');
  expect(await link(here, 'import', file, '--history')).toEqual([{ id: 'friends', added: true }]);
  await has(here, old.id);
});

test('an import keeps a link that reaches further back than one like it', async () => {
  const [here, there] = await pair();
  const links = [200, 100, 300].map((since) => ({ name: `from-${since}`, url: there.url, filter: { since } }));
  expect(await here.owner.call('importlinks', links)).toEqual([
    { id: 'from-200', added: true },
    { id: 'from-100', added: true },
    { id: 'from-200', added: false },
  ]);
});

test('another pod takes a link over when its pod is killed, and a link pushes what any pod stores', async () => {
  const [cluster, there] = await Promise.all([startCluster(), site(deployment, 'open')]);
  onTestFinished(cluster.stop);
  const first = await cluster.addPod({ direct: true, env: { MERIDIAN_CONSUMERS: 'none' } });
  const community = await cluster.community();
  await run(cluster.env, 'link', 'add', there.url, '--direction', 'both', '--host', community.host);
  const client = await community.connect(first);
  const before = await there.ann.post(1);
  await soon(async () => expect(await client.count({ ids: [before.id] })).toBe(1));

  const second = await cluster.addPod({ direct: true, env: { MERIDIAN_CONSUMERS: 'none' } });
  const other = await community.connect(second);
  const viaBus = newKey().sign();
  await other.publish(viaBus);
  await has(there, viaBus.id);

  await first.process.kill();
  // Its lease would take six seconds to run out.
  await cluster.database.admin`update jobs set due = now() where held`;
  const [ours, theirs] = [newKey().sign(), await there.ann.post(1)];
  await other.publish(ours);
  await has(there, ours.id);
  await soon(async () => expect(await other.count({ ids: [theirs.id] })).toBe(1));
}, 120_000);
