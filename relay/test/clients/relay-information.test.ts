import { npubEncode } from 'nostr-tools/nip19';
import { expect, test } from 'vitest';
import { useDeployment } from '../support/acceptance.ts';
import { SEALED, team } from '../workspace/team.ts';

const SOFTWARE = 'https://example.com/meridian';
const deployment = useDeployment('auto', { MERIDIAN_SOFTWARE_URL: SOFTWARE });

async function place(mode: 'open' | 'members') {
  const people = await team(deployment, mode);
  return { ...people, info: async () => (await people.community.call('/info')).json };
}

test('pubkey is the administrator, and self the signing key', async () => {
  const { community, owner, ann, info } = await place('open');
  expect(await info()).toMatchObject({ pubkey: owner.pubkey, self: community.self, software: SOFTWARE });
  await owner.create('secret', SEALED);
  expect((await info()).pubkey).toBe(owner.pubkey);
  await owner.create('lobby');
  expect((await info()).pubkey).toBe(community.self);
  await owner.call('changesettings', { adminKey: npubEncode(ann.pubkey) });
  expect((await info()).pubkey).toBe(ann.pubkey);
});

test('a members community with another contact does not name its owner', async () => {
  const { owner, info } = await place('members');
  expect((await info()).pubkey).toBe(owner.pubkey);
  await owner.call('changesettings', { contact: 'mailto:a@example.com' });
  expect(JSON.stringify(await info())).not.toContain(owner.pubkey);
});

test('the banner, the terms and the privacy policy are links that an admin sets and clears', async () => {
  const { owner, info } = await place('open');
  const [banner, terms, privacy] = ['b.png', 'terms', 'privacy'].map((path) => `https://example.com/${path}`);
  await owner.call('changesettings', { banner, termsOfService: terms, privacyPolicy: privacy });
  expect(await info()).toMatchObject({ banner, terms_of_service: terms, privacy_policy: privacy });
  expect((await owner.rpc('changesettings', { termsOfService: 'javascript:alert(1)' })).error).toMatch(/^invalid:/);
  await owner.call('changesettings', { banner: '' });
  expect(await info()).not.toHaveProperty('banner');
});

test('writes are restricted under proof of work, and under a list of kinds', async () => {
  const { owner, info } = await place('open');
  const restricted = async () => (await info()).limitation.restricted_writes;
  expect(await restricted()).toBe(false);
  await owner.call('changesettings', { minPow: 8 });
  expect(await restricted()).toBe(true);
  await owner.call('changesettings', { minPow: 0 });
  await owner.call('allowkind', 1);
  expect(await restricted()).toBe(true);
});
