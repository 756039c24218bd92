import { describe, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { ACCEPTED, delivered, forge, reason, refused, useDeployment } from '../support/acceptance.ts';
import { type Key, newKey } from '../support/keys.ts';
import { SEALED, team } from '../workspace/team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none', MERIDIAN_RATE_LIMITS: undefined });

const addressed = (kind: number, to: Key, more = {}) => newKey().sign({ kind, tags: [['p', to.pubkey]], ...more });

describe.each([
  ['remote signing', 24_133, '/', 90_000],
  ['device pairing', 24_134, '/pair', 8192],
])('%s', (_, kind, path, longest) => {
  const awaiting = (key: Key) => ({ kinds: [kind], '#p': [key.pubkey] });

  test.each(['members', 'curated', 'open'] as const)('passes between strangers in a %s community', async (mode) => {
    const community = await deployment.community(mode);
    const [one, other] = [newKey(), newKey()];
    const [silent, authenticated] = [await community.connect([], { path }), await community.connect(other, { path })];
    expect((await silent.subscribe('s', awaiting(one))).closed).toBeUndefined();
    expect((await authenticated.subscribe('s', { ...awaiting(other), limit: 0 })).closed).toBeUndefined();
    const [request, reply] = [addressed(kind, other), other.sign({ kind, tags: [['p', one.pubkey]] })];
    expect([await silent.publish(request), await authenticated.publish(reply)]).toEqual([ACCEPTED, ACCEPTED]);
    expect([await delivered(authenticated, 's'), await delivered(silent, 's')]).toEqual([[request], [reply]]);
  });

  test('opens nothing else of a members community, and reaches nobody who has not named the recipient', async () => {
    const { community, ann, bob } = await team(deployment);
    const [to, client] = [newKey(), await community.connect([], { path })];
    await bob.create('inner', SEALED);
    await ann.client.subscribe('all', { kinds: [1, kind] }, { '#p': [to.pubkey] });
    await bob.client.subscribe('mine', { '#p': [bob.pubkey] });
    await client.subscribe('s', awaiting(to));
    const forBob = addressed(kind, bob.key);
    for (const event of [addressed(kind, newKey()), forBob]) await client.publish(event);
    await bob.postIn('inner', kind, ['p', to.pubkey]);
    const note = await ann.post(1, [['p', to.pubkey]]);
    expect(await delivered(ann.client, 'all')).toEqual([note]);
    expect(await delivered(bob.client, 'mine')).toEqual([forBob]);
    expect(await delivered(client, 's')).toEqual([]);

    const crowd = Array.from({ length: 33 }, () => newKey().pubkey);
    for (const filters of [
      [{ kinds: [kind] }],
      [{ kinds: [kind], '#p': crowd }],
      [{ ...awaiting(to), kinds: [kind, 1] }],
      [awaiting(to), { kinds: [1] }],
    ])
      expect((await client.subscribe('x', ...filters)).closed).toEqual(reason('auth-required'));
    await expect(client.count(awaiting(to))).rejects.toThrow(/^auth-required/);
    expect(await client.publish(addressed(20_000, to))).toEqual(refused('auth-required'));
    expect((await community.call('/events', { body: addressed(kind, to) })).status).toBe(401);
  });

  test('is short, fresh and for one key, and the community can shut it', async () => {
    const { community, owner, bob } = await team(deployment);
    const [to, client] = [newKey(), await community.connect([], { path })];
    const p = ['p', to.pubkey];
    for (const more of [
      { content: 'x'.repeat(longest) },
      { created_at: nowSeconds() - 600 },
      { tags: [] },
      { tags: [p, ['p', bob.pubkey]] },
      { tags: [p, ['h', 'any']] },
    ])
      expect(await client.publish(addressed(kind, to, more))).toEqual(refused('invalid'));
    await owner.call('banpubkey', bob.pubkey);
    expect(await bob.client.publish(addressed(kind, to))).toEqual(refused('blocked'));
    expect((await bob.client.subscribe('s', awaiting(to))).closed).toEqual(reason('blocked'));
    // Whose key a forgery bears makes no difference.
    for (const { key } of [owner, bob, { key: to }])
      expect(await client.publish(forge(key.sign({ kind, tags: [p] })))).toEqual(refused('invalid', 'signature'));
    await owner.call('disallowkind', kind);
    expect(await client.publish(addressed(kind, to))).toEqual(refused('blocked'));
  });
});

test("a stranger's handshake counts as twenty events, and a stranger has few subscriptions", async () => {
  const community = await deployment.community('members');
  await deployment.store.directory.change(community.id, () => ({ settings: { limits: { rateEvents: 20 } } }));
  const [to, client] = [newKey(), await community.connect()];
  const answers = [];
  for (let i = 0; i < 7; i++) answers.push(await client.publish(addressed(24_133, to)));
  expect(answers.slice(0, 3)).toEqual(Array(3).fill(ACCEPTED));
  expect(answers).toContainEqual(refused('rate-limited'));
  const filter = { kinds: [24_133], '#p': [to.pubkey] };
  for (let i = 0; i < 32; i++) expect((await client.subscribe(`${i}`, filter)).closed).toBeUndefined();
  expect((await client.subscribe('more', filter)).closed).toEqual(reason('blocked'));
});
