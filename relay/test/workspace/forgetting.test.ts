import { expect, test } from 'vitest';
import { OPERATOR } from '../../../schema/grants.ts';
import { EVENTUALLY, refused, useDeployment } from '../support/acceptance.ts';
import { operatorOf } from '../support/operator.ts';
import { anyId, CLOSED_TO_OTHERS, team } from './team.ts';

const deployment = useDeployment('auto');

test('a load reads only the rows that decide, and every answer about the others still comes', async () => {
  const { community, owner, ann, bob } = await team(deployment, 'open');
  await ann.create('g', [], bob);
  const { access } = await operatorOf(deployment, community);
  const crowd = Array.from({ length: 1100 }, anyId);
  const give = (role: 'member' | 'removed', scope: number, keys = crowd) =>
    access.change(OPERATOR, () => ({
      grants: keys.map((subject) => ({ subject, scope, role, justification: '' })),
      result: 0,
    }));
  const loaded = async () => (await deployment.store.directory.access(community.id, 0))?.grants.length;
  const live = await loaded();
  await give('member', 1);
  // Saved rows are looked up one by one, which pays only once there are others to pass over.
  await access.saveLiveGrants();
  expect(await deployment.database.admin`select from live_grants where community = ${community.id}`).toHaveLength(0);
  const during = new Date().toISOString();
  await give('removed', 1);
  expect([access.view.size, await loaded()]).toEqual([live, live]);
  await give('member', 0);
  await give('removed', 0);
  await owner.call('listbannedpubkeys');
  await expect.poll(loaded, EVENTUALLY).toBe(live);
  await give('removed', 1, [bob.pubkey]);
  expect((await operatorOf(deployment, community)).access.view.scopesOf(bob.pubkey)).toEqual([]);

  const G = { channel: 'g' };
  expect(await ann.call('listgrants', { ...G, all: true })).toHaveLength(2 * crowd.length + 3);
  expect((await ann.call('listgrants', { ...G, asOf: during })).map(({ subject }) => subject)).toEqual([
    ann.pubkey,
    bob.pubkey,
    ...crowd,
  ]);
  expect((await owner.call('who', 'read', 'g')).keys).toHaveLength(crowd.length + 4);
  expect((await owner.call('why', crowd[0], 'read', 'g')).rows).toMatchObject(
    ['member', 'removed', 'member', 'removed'].map((role) => ({ role })),
  );
});

test('a load knows how many rows it has read in vain, whether or not the live ones were saved', async () => {
  const community = await deployment.community();
  const load = async () => (await operatorOf(deployment, community)).access;
  const access = await load();
  const grants = (role: 'member' | 'removed', keys: string[]) =>
    keys.map((subject) => ({ subject, scope: 0, role, justification: '' }));
  const joinAndLeave = async (count: number) => {
    const keys = Array.from({ length: count }, anyId);
    await access.change(OPERATOR, () => ({
      grants: [...grants('member', keys), ...grants('removed', keys)],
      result: 0,
    }));
  };
  await joinAndLeave(30);
  expect((await load()).view.forgotten).toBe(60);
  await joinAndLeave(100);
  await access.saveLiveGrants();
  await joinAndLeave(5);
  expect((await load()).view.forgotten).toBe(10);
});

test('a removal that the pod has forgotten still beats an older invite and a replayed command', async () => {
  const { owner, ann, bob } = await team(deployment);
  await ann.create('g', CLOSED_TO_OTHERS);
  const { code } = await owner.call('createinvite');
  await ann.postIn('g', 9009, ['code', 'old']);
  const adding = await ann.postIn('g', 9000, ['p', bob.pubkey]);
  const message = await bob.postIn('g', 9);
  await ann.postIn('g', 9001, ['p', bob.pubkey]);
  await ann.client.publish(adding);
  expect(await bob.tryIn('g', 9021, ['code', 'old'])).toEqual(refused('restricted', 'ended after'));
  await owner.call('unallowpubkey', bob.pubkey);
  expect(await bob.try(28_934, [['claim', code]])).toEqual(refused('restricted', 'ended after'));
  expect(await owner.call('can', bob.pubkey, 'read', 'g')).toMatchObject({ allowed: false, reason: 'it was removed' });
  await bob.post(5, [['e', message.id]]);
  expect(await ann.messages('g')).toEqual([]);
});

test('a former member may delete what she wrote, and a stranger makes the relay write nothing', async () => {
  const { owner, bob, stranger } = await team(deployment);
  const note = await bob.post(1);
  await bob.post(28_936);
  expect(await stranger.try(5, [['e', anyId()]])).toEqual(refused('restricted'));
  await bob.post(5, [['e', note.id]]);
  expect(await owner.client.query({ kinds: [1] })).toEqual([]);
});
