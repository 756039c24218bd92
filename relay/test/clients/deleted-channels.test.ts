import { expect, test } from 'vitest';
import { delivered, EVENTUALLY, reason, tablesHolding, useDeployment } from '../support/acceptance.ts';
import { exportText } from '../support/transfer.ts';
import { anyId, CLOSED_TO_OTHERS, SEALED, team } from '../workspace/team.ts';

const deployment = useDeployment('auto');

const WATCH = { kinds: [9008] };

test("a private channel's members get its 9008, live and after its events are erased, and nobody else does", async () => {
  const { community, person, owner, ann, bob, cat } = await team(deployment);
  await ann.create('g', SEALED, bob, cat);
  await ann.postIn('g', 9001, ['p', cat.pubkey]);
  const text = anyId();
  await bob.post(9, [['h', 'g']], text);
  await bob.client.subscribe('named', { ...WATCH, '#h': ['g'] });
  for (const each of [owner, bob, cat]) await each.client.subscribe('any', WATCH);

  const deletion = await ann.postIn('g', 9008);
  expect([await bob.client.next('named'), await bob.client.next('any')]).toEqual([deletion, deletion]);
  await expect.poll(() => tablesHolding(deployment, text), EVENTUALLY).toEqual([]);
  const later = await person(bob.key);
  expect(await later.client.query({ ...WATCH, '#h': ['g'] })).toEqual([deletion]);
  expect(await later.client.query(WATCH)).toEqual([deletion]);
  for (const { client } of [owner, cat]) {
    expect(await delivered(client, 'any')).toEqual([]);
    expect(await client.query(WATCH, { ids: [deletion.id] })).toEqual([]);
    expect(await client.count(WATCH)).toBe(0);
    expect((await client.subscribe('named', { ...WATCH, '#h': ['g'] })).closed).toEqual(reason('restricted'));
  }
  expect(await exportText(deployment, community)).not.toContain(deletion.id);
});

test("anyone gets the 9008 of an open community's public channel, unless they are banned", async () => {
  const { community, owner, ann, bob } = await team(deployment, 'open');
  await ann.create('public');
  await ann.create('private', CLOSED_TO_OTHERS, bob);
  const stranger = await community.connect();
  await stranger.subscribe('any', WATCH);
  const [, deletion] = [await ann.postIn('private', 9008), await ann.postIn('public', 9008)];
  expect(await delivered(stranger, 'any')).toEqual([deletion]);
  expect(await stranger.query({ ...WATCH, '#h': ['private', 'public'] })).toEqual([deletion]);
  await owner.call('banpubkey', bob.pubkey);
  expect(await stranger.auth(bob.key)).toMatchObject({ ok: true });
  await expect(stranger.query(WATCH)).rejects.toThrow(/^blocked/);
});
