import { afterAll, beforeAll, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { npubOf } from '../../../schema/keys.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { nip98 } from '../support/http.ts';
import { SEALED } from '../workspace/team.ts';
import { forge, SOON } from './forge.ts';

let deployment: Deployment;
beforeAll(async () => {
  deployment = await deploy({ MERIDIAN_CONSUMERS: 'none', MERIDIAN_RATE_LIMITS: 'on' });
});
afterAll(() => deployment.stop());

const ADVERT = '/info/refs?service=git-upload-pack';

test('a repository takes its roles from its channel, and cannot be announced out of it', async () => {
  const { owner, ann, bob, cat, stranger, announce, init, refs, outside, community } = await forge(deployment, 'open');
  await owner.create('dev', SEALED, ann, bob);
  await owner.postIn('dev', 9000, ['p', cat.pubkey, 'guest']);
  const tags = [
    ['d', 'x'],
    ['buzz-channel', 'dev'],
  ];
  for (const person of [cat, stranger]) expect((await person.try(30_617, tags)).message).toMatch(/^restricted/);
  const { url, path, grasp } = await announce(ann, 'app', ['buzz-channel', 'dev']);
  const work = await init();
  const [first, second] = [await work.commit(), await work.commit()];
  await work.git(['push', url, `${first}:refs/heads/main`, `${first}:refs/tags/v1`], { as: bob });
  await work.git(['push', url, 'main', 'main:topic'], { as: bob });
  for (const spec of [`+${first}:main`, ':topic', `+${second}:refs/tags/v1`, 'main:refs/notes/x'])
    expect(await work.refusal(['push', url, spec], { as: bob })).toContain('only an admin may');
  await work.git(['push', url, `+${first}:main`, ':topic'], { as: owner });

  expect(await refs(url, cat)).toEqual({ 'refs/heads/main': first, 'refs/tags/v1': first });
  expect(await work.refusal(['push', url, 'main'], { as: cat })).toContain('insufficient scope');
  expect(await outside.refusal(['ls-remote', url], { as: stranger })).toContain('there is no such repository');
  expect(await outside.refusal(['ls-remote', grasp])).toContain('there is no such repository');
  for (const root of [path, `${path}-not`]) expect((await community.call(root + ADVERT)).status).toBe(401);
  expect(await stranger.client.query({ kinds: [30_618] })).toEqual([]);
  expect(await cat.client.query({ kinds: [30_618] })).toHaveLength(1);

  await owner.postIn('dev', 9001, ['p', ann.pubkey]);
  expect((await ann.try(30_617, [['d', 'app']])).message).toMatch(/^restricted: that repository belongs to a channel/);
  expect(await outside.refusal(['ls-remote', url], { as: ann })).toContain('there is no such repository');
  await work.git(['push', url, 'main'], { as: bob });
});

test.each(['h', 'buzz-channel'])('one who has left changes nothing of a repository bound by %s', async (tag) => {
  const { owner, ann, bob, announce, init, refs, community } = await forge(deployment, 'open');
  await owner.create('dev', [], ann, bob);
  const { url } = await announce(ann, 'app', [tag, 'dev'], ['buzz-protect', 'refs/heads/frozen', 'require-patch']);
  const work = await init();
  const tip = await work.commit();
  await work.git(['push', url, 'main'], { as: bob });
  const [{ id }] = await bob.client.query({ kinds: [30_617] });
  const deletions = [
    ['e', id],
    ['a', `30617:${ann.pubkey}:app`],
  ];
  const isWhole = async () => {
    expect(await refs(url, bob)).toEqual({ 'refs/heads/main': tip });
    expect(await work.refusal(['push', url, 'main:frozen'], { as: bob })).toContain('protected by require-patch');
  };

  await owner.postIn('dev', 9001, ['p', ann.pubkey]);
  expect((await ann.tryIn('dev', 9005, ['e', id])).ok).toBe(false);
  for (const banned of [false, true]) {
    if (banned) await owner.call('banpubkey', ann.pubkey);
    for (const target of deletions) expect((await ann.try(5, [target])).ok).toBe(false);
    expect((await ann.try(30_617, [['d', 'app']])).ok).toBe(false);
  }
  const dump = [ann.sign(5, deletions), ann.sign(30_617, [['d', 'app']])].map((event) => JSON.stringify(event));
  await deployment.meridian(['import', '--host', community.host], dump.join('\n'));
  expect(await bob.client.query({ kinds: [30_617] })).toMatchObject([{ id }]);
  await isWhole();

  await ann.post(62, [['relay', 'ALL_RELAYS']]);
  expect(await bob.client.query({ kinds: [30_617] })).toEqual([]);
  await isWhole();
  await work.git(['push', url, 'main:next'], { as: bob });
});

test("an author who is still in the channel can delete its repository, and a vanished one's stays private", async () => {
  const { owner, ann, bob, cat, announce, init, outside, refs } = await forge(deployment, 'open');
  await owner.create('dev', SEALED, ann, bob);
  const [deleted, kept] = [await announce(ann, 'one', ['h', 'dev']), await announce(ann, 'two', ['h', 'dev'])];
  const work = await init();
  await work.commit();
  for (const { url } of [deleted, kept]) await work.git(['push', url, 'main'], { as: bob });
  await ann.post(5, [['a', `30617:${ann.pubkey}:one`]]);
  await ann.post(62, [['relay', 'ALL_RELAYS']]);
  expect(await outside.refusal(['ls-remote', deleted.url], { as: bob })).toContain('there is no such repository');
  expect(await refs(kept.url, bob)).toHaveProperty(['refs/heads/main']);
  expect(await outside.refusal(['ls-remote', kept.url], { as: cat })).toContain('there is no such repository');
});

test('a stranger who joins an open channel cannot push to its repository', async () => {
  const { ann, stranger, announce, init } = await forge(deployment, 'open');
  await ann.create('dev');
  const { url } = await announce(ann, 'app', ['buzz-channel', 'dev']);
  await stranger.postIn('dev', 9021);
  expect(await ann.roles('dev')).toHaveProperty(stranger.pubkey, 'member');
  const work = await init();
  await work.commit();
  expect(await work.refusal(['push', url, 'main'], { as: stranger })).toContain('repositories need a grant');
});

test('protection binds even the owner, ref by ref unless the push is atomic', async () => {
  const { ann, bob, announce, init, refs } = await forge(deployment);
  await ann.create('dev', SEALED, bob);
  const { url } = await announce(
    ann,
    'app',
    ['h', 'dev'],
    ['buzz-protect', 'refs/heads/main', 'no-force-push', 'no-delete'],
    ['buzz-protect', 'refs/heads/release/*', 'push:admin'],
    ['buzz-protect', 'refs/heads/frozen/**', 'require-patch'],
  );
  const work = await init();
  const [first, second] = [await work.commit(), await work.commit()];
  await work.git(['push', url, 'main', 'main:release/1'], { as: ann });
  const refused = (as, ...args: string[]) => work.refusal(['push', url, ...args], { as });
  expect(await refused(ann, `+${first}:main`)).toContain('protected by no-force-push');
  expect(await refused(ann, ':main')).toContain('protected by no-delete');
  expect(await refused(ann, 'main:frozen/a/b')).toContain('protected by require-patch');
  expect(await refused(bob, 'main:release/2', 'main:one')).toContain('protected by push:admin');
  expect(await refused(bob, '--atomic', 'main:release/2', 'main:two')).toContain('atomic push was refused');
  expect(await refs(url, bob)).toEqual({
    'refs/heads/main': second,
    'refs/heads/one': second,
    'refs/heads/release/1': second,
  });
  for (const protection of [
    ['main', 'no-delete'],
    ['refs/heads/v*', 'no-delete'],
    ['refs/heads/main', 'no-deleet'],
    ['refs/**'],
  ]) {
    const answer = await ann.try(30_617, [
      ['d', 'other'],
      ['buzz-protect', ...protection],
    ]);
    expect(answer.message).toMatch(/^invalid: a buzz-protect/);
  }
});

test('a members community asks for a fresh token that names this repository, from a member', async () => {
  const { ann, bob, stranger, announce, community, init } = await forge(deployment);
  const { path, url } = await announce(ann, 'app');
  const status = async (authorization?: string) =>
    (await community.call(path + ADVERT, { headers: authorization ? { authorization } : {} })).status;
  const root = `http://${community.host}${path}`;
  const token = nip98(bob.key, root, 'GET');
  expect([await status(token), await status(token)]).toEqual([200, 200]);
  const encode = (event: object) => `Nostr ${Buffer.from(JSON.stringify(event)).toString('base64')}`;
  const signed = (created_at: number) => bob.key.sign({ kind: 27_235, tags: [['u', root]], created_at });
  const bad = [
    undefined,
    `Basic ${btoa('bob:password')}`,
    nip98(bob.key, `${root}2`, 'GET'),
    nip98(bob.key, `http://other.test${path}`, 'GET'),
    encode(signed(nowSeconds() - 700)),
    encode({ ...signed(nowSeconds()), pubkey: ann.pubkey }),
  ];
  for (const header of bad) expect(await status(header)).toBe(401);
  expect(await status(nip98(stranger.key, root, 'GET'))).toBe(403);

  const work = await init();
  await work.commit();
  expect(await work.refusal(['push', url, 'main'], { as: bob })).toContain('only its owner and maintainers');
  await announce(ann, 'app', ['maintainers', bob.pubkey]);
  await work.git(['push', url, 'main'], { as: bob });
  const elsewhere = await deployment.community('open');
  expect((await elsewhere.call(path + ADVERT)).status).toBe(404);
});

test('at a GRASP address anyone clones, and anyone pushes what a maintainer has signed', async () => {
  const { ann, bob, cat, stranger, community, announce, init, clone, refs } = await forge(deployment, 'open');
  const { host } = community;
  const listing = ({ pubkey }) => [
    ['clone', 'https://other.test/lib.git', `http://${host}/${npubOf(pubkey)}/lib.git`],
    ['relays', 'wss://other.test', `ws://${host}`],
  ];
  expect((await stranger.try(30_617, [['d', 'lib'], ...listing(stranger)])).message).toContain('need a grant');
  expect((await ann.try(30_617, [['d', 'lib'], listing(ann)[0]])).message).toContain('both the clone and the relays');
  const foreign = await announce(stranger, 'lib', ['clone', 'https://other.test/lib.git']);
  expect((await community.call(foreign.path + ADVERT)).status).toBe(404);

  const { grasp, url } = await announce(ann, 'lib', ...listing(ann), ['maintainers', bob.pubkey, stranger.pubkey]);
  await announce(bob, 'lib', ['maintainers', cat.pubkey]);
  const work = await init();
  const [first, second, third] = [await work.commit(), await work.commit(), await work.commit()];
  let time = nowSeconds();
  const state = (by, ...tags: string[][]) => by.post(30_618, [['d', 'lib'], ...tags], '', time++);
  await state(stranger, ['refs/heads/main', third]);
  expect(await work.refusal(['push', grasp, 'main'])).toContain('first publish a kind 30618');
  await state(ann, ['refs/heads/main', first]);
  expect(await work.refusal(['push', grasp, 'main'])).toContain('does not match');
  await work.git(['push', grasp, `${first}:refs/heads/main`]);
  await state(cat, ['refs/heads/main', first], ['refs/heads/next', second], ['HEAD', 'ref: refs/heads/next']);
  await work.git(['push', grasp, `${second}:refs/heads/next`]);
  expect(await (await clone(grasp)).git(['symbolic-ref', 'HEAD'])).toBe('refs/heads/next');

  // What the state says is now behind, and must not let a stranger wind the branch back.
  await work.git(['push', url, 'main'], { as: ann });
  expect(await work.refusal(['push', grasp, `+${first}:main`])).toContain('older than the last signed-in push');
  time = Math.max(time, nowSeconds());
  await state(ann, ['refs/heads/main', third]);
  await work.git(['push', grasp, ':next']);
  expect(await refs(grasp)).toEqual({ 'refs/heads/main': third });

  const root = new URL(grasp).pathname;
  const advert = await community.call(root + ADVERT);
  for (const capability of ['allow-tip-sha1-in-want', 'allow-reachable-sha1-in-want', ' filter'])
    expect(advert.text).toContain(capability);
  const others = await Promise.all([
    community.call(`${root}/git-upload-pack`, { method: 'OPTIONS' }),
    community.call(root),
    community.call(root.replace('lib', 'none')),
  ]);
  expect(others.map(({ status }) => status)).toEqual([204, 200, 404]);
  for (const { headers } of [advert, ...others]) expect(headers['access-control-allow-origin']).toBe('*');
  // GRASP-01 would have `foreign` refused, so it is not claimed.
  const { json: info } = await community.call('/info');
  expect([info.supported_nips.includes(34), info.supported_grasps]).toEqual([true, undefined]);
});

test("git requests count against the rate limits, and repositories against the community's", async () => {
  const { ann, community, announce, init } = await forge(deployment, 'open');
  const [one, two] = [await announce(ann, 'one'), await announce(ann, 'two')];
  const limit = async (pair: string) =>
    expect((await deployment.meridian(['community', 'set', community.host, '--limit', pair])).status).toBe(0);
  const work = await init();
  await work.commit();
  await limit('maxRepositories=1');
  await work.git(['push', one.url, 'main'], { as: ann });
  expect(await work.refusal(['push', two.url, 'main'], { as: ann })).toContain('may have 1 repositories');
  await limit('rateRequests=5');
  await expect
    .poll(() => community.call(one.path + ADVERT), SOON)
    .toMatchObject({ status: 429, headers: { 'retry-after': expect.any(String) } });
});
