import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FLAGS } from '../../../schema/channel.ts';
import { EVENTUALLY, useDeployment } from '../support/acceptance.ts';
import { ROOT } from '../support/relay-process.ts';
import { SEALED, team, valuesOf } from '../workspace/team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

const flagsOf = ({ tags }) => FLAGS.filter((flag) => tags.some(([name]) => name === flag)).join(' ');
const tagsOf = (names: string) => names.split(' ').flatMap((name) => (name ? [name.split('=')] : []));
const ALL = FLAGS.join(' ');

test('a bare rename applies, keeps a private history closed, and says what stayed', async () => {
  const { community, ann, bob } = await team(deployment, 'open');
  await ann.create('g', [['about', 'Old'], ...SEALED]);
  await ann.postIn('g', 9);
  expect(await ann.tryIn('g', 9002, ['name', 'New'])).toEqual({
    ok: true,
    message: expect.stringMatching(/^info: the channel stays private, restricted, hidden, closed;/),
  });
  const state = await ann.state('g');
  expect([valuesOf(state, 'name'), valuesOf(state, 'about')]).toEqual([['New'], []]);
  for (const client of [bob.client, await community.connect()]) expect(await client.query({ kinds: [9] })).toEqual([]);
});

test('only an explicit tag lifts the flags that keep a channel private', async () => {
  const { ann } = await team(deployment, 'open');
  const cases = [
    [ALL, '', ALL],
    [ALL, 'closed', ALL],
    [ALL, 'private', ALL],
    [ALL, 'visibility=private', ALL],
    [ALL, 'topic=x restricted', ALL],
    ['visibility=private', 'closed', ALL],
    [ALL, 'open', 'private restricted hidden'],
    [ALL, 'public', ''],
    [ALL, 'visibility=open', ''],
    [ALL, 'public private', 'private'],
    [ALL, 'visibility=open closed', 'closed'],
    ['hidden restricted', 'name=x', 'hidden'],
    ['restricted closed', 'name=x', ''],
    ['restricted', 'private', 'private restricted'],
  ];
  for (const [i, [before, edit, after]] of cases.entries()) {
    await ann.create(`g${i}`, tagsOf(before));
    await ann.postIn(`g${i}`, 9002, ...tagsOf(edit));
    expect(flagsOf(await ann.state(`g${i}`)), `${before}, then ${edit}`).toBe(after);
  }
});

test('a channel does not name its hidden parent, nor lose it by leaving it out', async () => {
  const { ann, bob } = await team(deployment);
  await ann.create('top', [['hidden']]);
  await ann.create('g', [['parent', 'top']]);
  const parent = async () => valuesOf(await bob.state('g'), 'parent');
  expect(await parent()).toEqual([]);
  await ann.postIn('g', 9002, ['name', 'Renamed']);
  await ann.postIn('top', 9002, ['public'], ['child', 'g']);
  expect(await parent()).toEqual(['top']);
  await ann.postIn('top', 9002, ['hidden'], ['child', 'g']);
  expect(await parent()).toEqual([]);
  await ann.postIn('g', 9002, ['parent', '']);
  expect(valuesOf(await ann.state('top'), 'child')).toEqual([]);
});

test('the upgrade signs again a state that names a hidden parent', async () => {
  const { community, ann, bob } = await team(deployment);
  await ann.create('top');
  await ann.create('g', [['parent', 'top']]);
  // As the released version hides a parent: without a new version of its children.
  const access = await deployment.store.directory.access(community.id, 0);
  const channels = [{ ...access.channels.find(({ id }) => id === 'top'), hidden: true }];
  await deployment.store.of(access.community).change(access.epoch, { actor: ann.pubkey, channels }, []);
  const parent = async () => valuesOf(await bob.state('g'), 'parent');
  expect(await parent()).toEqual(['top']);
  await deployment.database.admin.file(join(ROOT, 'migrations/018_hidden_parents.sql'));
  await expect.poll(parent, EVENTUALLY).toEqual([]);
});
