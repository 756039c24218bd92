import { hash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { ACCEPTED, reason, refused, useDeployment } from '../support/acceptance.ts';
import { nip98 } from '../support/http.ts';
import { newKey } from '../support/keys.ts';
import { type Person, team } from '../workspace/team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

describe('a request to join with an empty claim', () => {
  const join = (person: Person) => person.try(28_934, [['-'], ['claim', '']]);

  test('is taken from anyone in an open community, and grants nothing', async () => {
    const { owner, stranger, bob } = await team(deployment, 'open');
    await owner.call('banpubkey', bob.pubkey);
    const grants = await owner.call('listgrants', { all: true });
    expect(await join(stranger)).toEqual({ ok: true, message: reason('info') });
    expect((await stranger.try(28_934)).ok).toBe(true);
    expect(await join(bob)).toEqual(refused('blocked'));
    expect(await stranger.try(28_934, [['claim', 'wrong']])).toEqual(refused('restricted'));
    expect(await owner.call('listgrants', { all: true })).toEqual(grants);
  });

  test.each(['members', 'curated'] as const)(
    'is taken only from those with a grant in a %s community',
    async (mode) => {
      const { ann, stranger } = await team(deployment, mode);
      expect(await join(ann)).toEqual({ ok: true, message: reason('duplicate') });
      expect(await join(stranger)).toEqual(refused('restricted'));
      expect(await stranger.try(1)).toEqual(refused('restricted'));
    },
  );
});

test('supportedmethods is empty for those who are not staff', async () => {
  const { owner, ann, bob, stranger } = await team(deployment);
  await owner.call('assignrole', ann.pubkey, 'moderator');
  for (const each of [bob, stranger]) expect(await each.call('supportedmethods')).toEqual([]);
  for (const each of [owner, ann]) expect(await each.call('supportedmethods')).toContain('banpubkey');
});

test('allowpubkey lifts a ban, for those who may lift it, and gives no more than they may give', async () => {
  const { owner, ann, bob, cat, stranger, person } = await team(deployment);
  const [guest, outsider] = [await person(), await person()];
  await owner.call('assignrole', ann.pubkey, 'moderator');
  await owner.call('addgrant', guest.pubkey, 'guest');
  for (const { pubkey } of [bob, guest, stranger, outsider]) await owner.call('banpubkey', pubkey);
  expect((await cat.rpc('allowpubkey', bob.pubkey)).error).toEqual(reason('restricted'));
  for (const { pubkey } of [bob, outsider]) await ann.call('allowpubkey', pubkey);
  for (const { pubkey } of [guest, stranger]) await owner.call('allowpubkey', pubkey);
  expect(await owner.call('listbannedpubkeys')).toEqual([]);
  const answers = await Promise.all([bob, stranger, guest, outsider].map((each) => each.try(1)));
  expect(answers).toEqual([ACCEPTED, ACCEPTED, refused('restricted'), refused('restricted')]);
});

test.each(['members', 'curated'] as const)(
  "a member's connection vouches for a Marmot message in a %s community",
  async (mode) => {
    const { community, owner, ann, bob, stranger } = await team(deployment, mode);
    const message = () => newKey().sign({ kind: 445, tags: [['h', 'ab'.repeat(32)]] });
    const sent = message();
    expect(await ann.client.publish(sent)).toEqual(ACCEPTED);
    expect(await bob.client.query({ kinds: [445], '#h': ['ab'.repeat(32)] })).toEqual([sent]);
    await owner.call('banpubkey', bob.pubkey);
    for (const client of [stranger.client, bob.client, await community.connect()])
      expect((await client.publish(message())).ok).toBe(false);
    expect(await ann.client.publish(newKey().sign())).toEqual(refused('restricted'));
  },
);

test('doubled and trailing slashes change neither a route nor what a token is for', async () => {
  const { community, ann } = await team(deployment);
  const body = '[{"kinds":[1]}]';
  const post = async (path: string, authorization: string) =>
    (await community.call(path, { body, headers: { authorization } })).status;
  const signedFor = (path: string) => nip98(ann.key, `http://${community.host}${path}`, 'POST', body);
  expect(await post('//query', signedFor('//query'))).toBe(200);
  expect(await post('/query/', signedFor('/query'))).toBe(200);
  expect(await post('/query', signedFor('//query/'))).toBe(200);
  expect(await post('/query', signedFor('/count'))).toBe(401);
  const tags = [
    ['u', `ws://${community.host}/query`],
    ['method', 'post'],
    ['payload', hash('sha256', body).toUpperCase()],
  ];
  expect(await post('/query', `Nostr ${btoa(JSON.stringify(ann.key.sign({ kind: 27_235, tags })))}`)).toBe(200);
  const information = await community.call('//', { headers: { accept: 'application/nostr+json' } });
  expect(information.json.self).toBe(community.self);
});
