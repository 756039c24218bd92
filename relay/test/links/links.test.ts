import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { newFile, run } from '../backup/support.ts';
import { reason, useDeployment } from '../support/acceptance.ts';
import { startCluster } from '../support/cluster.ts';
import { eventually } from '../support/consumers.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { metrics } from '../support/metrics.ts';
import { fill, notes } from '../sync/far.ts';
import { SEALED } from '../workspace/team.ts';
import { ALLOW, type Site, site } from './support.ts';

const deployment = useDeployment('auto', { ...ALLOW, MERIDIAN_METRICS_PORT: '0' });

const pair = () => Promise.all([site(deployment, 'open'), site(deployment, 'open')]);
const link = ({ community }: Site, ...args: string[]) => run(deployment.env, 'link', ...args, '--host', community.host);
const reaches = ({ owner }: Site, state: string, more = {}) =>
  eventually(async () => expect(await owner.call('listlinks')).toMatchObject([{ state, ...more }]));
const has = ({ ann }: Site, id: string) =>
  eventually(async () => expect(await ann.client.count({ ids: [id] })).toBe(1));

test('a link catches up both ways within its filter, stays live, and shows its state', async () => {
  const [here, there] = await pair();
  await Promise.all([fill(here.community, notes(30)), fill(there.community, notes(600))]);
  const unwanted = await there.ann.post(30_023, [['d', 'x']]);
  const args = ['add', there.url, '--direction', 'both', '--filter', '{"kinds":[1]}', '--name', 'friend'];
  expect(await link(here, ...args)).toEqual({ id: 'friend', added: true });
  await reaches(here, 'live', { received: 600, sent: 30, error: null, lag: expect.any(Number) });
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
  const { stdout } = await deployment.meridian(['link', 'list', '--host', here.community.host]);
  expect(stdout).toMatch(/friend +both +ws:\S+ +\d+ +\d+ +live +[\d.]+ s/);
  await eventually(async () => {
    const scraped = await metrics(deployment.relay.output());
    expect(scraped['meridian_links{state="live"}']).toBe(1);
    expect(scraped['meridian_link_events_total{direction="received"}']).toBeGreaterThanOrEqual(600);
  });
});

test('a partition shows as an error and heals; a paused or removed link sends nothing', async () => {
  const [here, there] = await pair();
  const { id } = await here.owner.call('addlink', there.url, { direction: 'both' });
  await reaches(here, 'live');
  there.cut();
  await reaches(here, 'retrying', { error: expect.stringContaining(there.url) });
  const [ours, theirs] = [await here.ann.post(1), await there.ann.post(1, [], 'old', nowSeconds() - 86_400)];
  there.heal();
  await Promise.all([has(there, ours.id), has(here, theirs.id), reaches(here, 'live')]);

  await here.owner.call('pauselink', id);
  const meanwhile = await here.ann.post(1);
  const jobs = () => deployment.database.admin`select from jobs where key = ${id}`;
  await eventually(async () => expect(await jobs()).toHaveLength(0));
  expect(await there.ann.client.count({ ids: [meanwhile.id] })).toBe(0);
  await here.owner.call('resumelink', id);
  await has(there, meanwhile.id);

  await here.owner.call('removelink', id);
  const after = await here.ann.post(1);
  await eventually(async () => expect(await jobs()).toHaveLength(0));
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

test("an owner sees the operator's link without the token in its URL, and cannot resume it", async () => {
  const [here, there] = await pair();
  there.cut();
  const { id } = await link(here, 'add', `${there.url}?token=hunter2`);
  await reaches(here, 'retrying', { url: new URL(there.url).origin, error: expect.not.stringContaining('hunter2') });
  await here.owner.call('pauselink', id);
  expect((await here.owner.rpc('resumelink', id)).error).toEqual(reason('restricted', 'only the operator'));
});

test("a router's file is imported once, and one with a plugin not at all", async () => {
  const [here, there] = await pair();
  const old = await there.ann.post(1, [], 'old', nowSeconds() - 100);
  const file = newFile();
  const stream = (more: string) => `streams { friends { dir = "down" ${more} urls = [ "${there.url}" ] } }`;
  writeFileSync(file, stream('pluginDown = "/bin/filter"'));
  const refused = await deployment.meridian(['link', 'import', file, '--host', here.community.host]);
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining('streams.friends.pluginDown') });
  writeFileSync(file, stream(''));
  expect(await link(here, 'import', file)).toEqual([{ id: 'friends', added: true }]);
  expect(await link(here, 'import', file)).toEqual([{ id: 'friends', added: false }]);
  await has(here, (await there.ann.post(1)).id);
  expect(await here.ann.client.count({ ids: [old.id] })).toBe(0);
});

test('another pod takes a link over when its pod is killed, and a link pushes what any pod stores', async () => {
  const [cluster, there] = await Promise.all([startCluster(), site(deployment, 'open')]);
  onTestFinished(cluster.stop);
  const first = await cluster.addPod({ direct: true });
  const community = await cluster.community();
  await run(cluster.env, 'link', 'add', there.url, '--direction', 'both', '--host', community.host);
  const client = await community.connect(first);
  const before = await there.ann.post(1);
  await eventually(async () => expect(await client.count({ ids: [before.id] })).toBe(1));

  const second = await cluster.addPod({ direct: true });
  const other = await community.connect(second);
  const viaBus = newKey().sign();
  await other.publish(viaBus);
  await has(there, viaBus.id);

  await first.process.kill();
  const [ours, theirs] = [newKey().sign(), await there.ann.post(1)];
  await other.publish(ours);
  await has(there, ours.id);
  await eventually(async () => expect(await other.count({ ids: [theirs.id] })).toBe(1));
}, 120_000);
