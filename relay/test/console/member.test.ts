import { nsecEncode } from 'nostr-tools/nip19';
import { decrypt, encrypt, getConversationKey } from 'nostr-tools/nip44';
import type { Locator } from 'playwright-core';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { forge } from '../git/forge.ts';
import { blossom } from '../media/blossom.ts';
import { createKey, press } from '../support/browser.ts';
import { newKey } from '../support/keys.ts';
import { anyId, CLOSED_TO_OTHERS, team } from '../workspace/team.ts';
import { card, follow, post, repository, SOON, say, sees, stage } from './support.ts';

const world = stage({ MERIDIAN_CONSUMERS: 'search' });

const picture = () =>
  sharp({ create: { width: 40, height: 30, channels: 3, background: 'teal' } })
    .png()
    .toBuffer();
const widthOf = (image: Locator) => image.evaluate((img: { naturalWidth: number }) => img.naturalWidth);

test("a thread and its edits are read whole, whatever the relay's limit", async () => {
  const { community, owner } = await team(world.deployment);
  await owner.create('general');
  const h = ['h', 'general'];
  const root = await owner.post(9, [h], 'Question');
  for (let n = 1; n <= 7; n++) {
    const reply = await owner.post(9, [h, ['e', root.id, '', 'root']], 'Draft');
    await owner.post(40_003, [h, ['e', reply.id]], `Answer ${n}`);
  }
  await owner.call('changesettings', { limits: { maxLimit: 3 } });
  const page = await world.open(community, `channels/general/${root.id}`, owner.key);
  await expect.poll(() => post(page, 'Answer').count(), SOON).toBe(7);
});

test('an owner enters a private channel with a reason, and an invite for an agent says what it is', async () => {
  const { community, owner, ann, stranger } = await team(world.deployment);
  await ann.create('audit', CLOSED_TO_OTHERS);
  const page = await world.open(community, 'channels/audit', owner.key);
  await follow(page, 'Members and settings');
  await press(page, 'Add someone');
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Person').fill(owner.pubkey);
  await dialog.getByLabel('Reason').fill('A complaint');
  await dialog.locator('[type=submit]').click();
  await dialog.waitFor({ state: 'detached' });
  await page.goBack();
  await sees(page, /let themselves into this private channel\. Reason: A complaint/);

  const { code } = await owner.call('createinvite', { class: 'agent', kinds: [9] });
  await press(await world.open(community, `invite/${code}`, stranger.key), 'Make this key their agent');
  await expect.poll(() => owner.call('listgrants', { key: stranger.pubkey }), SOON).toMatchObject([{ role: 'agent' }]);
});

test('two browsers: invite, join, talk, and remove', async () => {
  const { community, owner, ann } = await team(world.deployment);
  await owner.create('general');
  const host = await world.open(community, 'invites', owner.key);
  await press(host, 'Create an invite');
  const guest = await world.browser.open(await host.getByLabel('Invite link').inputValue());
  await createKey(guest, 'Grace');
  await press(guest, 'Accept the invite');
  await follow(host, 'general');
  await sees(host, 'No messages yet');

  // A refused message can be taken back, and does not end the typing notices.
  const field = guest.getByLabel('Message #general');
  await owner.call('changesettings', { limits: { maxContentLength: 1 } });
  await say(guest, 'Hello');
  await guest.getByRole('alert').waitFor();
  await press(guest, 'Edit');
  await expect.poll(() => field.inputValue(), SOON).toBe('Hello');
  await owner.call('changesettings', { limits: { maxContentLength: 1000 } });
  await expect.poll(() => field.fill('Hello').then(() => host.getByText('Grace is typing').count()), SOON).toBe(1);
  await guest.keyboard.press('Enter');
  await post(host, 'Hello').hover();
  await press(host, 'React');
  await press(host, '🎉');
  await sees(post(guest, 'Hello'), '🎉 1');
  await post(host, 'Hello').hover();
  await follow(host, 'Reply');
  await host.getByLabel('Reply in the thread').waitFor();
  await say(host, 'Welcome aboard');
  await follow(guest, '1 reply');
  await post(guest, 'Welcome aboard').waitFor();
  const thread = card(guest, 'Thread');

  const clip = { name: 'clip.mp4', mimeType: 'video/mp4', buffer: Buffer.from('a video') };
  guest.once('dialog', (dialog) => dialog.dismiss());
  await thread.locator('input[type=file]').setInputFiles(clip);
  await sees(guest, 'clip.mp4 was not shared');
  await press(guest, 'Remove clip.mp4');
  const buffer = Buffer.concat([await picture(), Buffer.from('where it was taken')]);
  const stored = guest.waitForResponse((response) => response.request().method() === 'PUT');
  await thread.locator('input[type=file]').setInputFiles({ name: 'desk.png', mimeType: 'image/png', buffer });
  await guest.getByRole('button', { name: 'Remove desk.png' }).waitFor();
  expect((await (await stored).json()).size).toBe((await picture()).length);
  await press(thread, 'Send');
  await expect.poll(() => widthOf(post(host, 'desk.png').locator('img')), SOON).toBe(40);

  await follow(host, 'Search');
  await host.getByLabel('Words').fill('aboard');
  await press(host, 'Search');
  await sees(card(host, '1 result'), 'Welcome aboard');
  await sees(host, 'The index is up to date');

  await follow(host, 'People');
  await press(host.getByRole('row').filter({ hasText: 'Grace' }), 'Remove');
  await press(host, 'Remove now');
  await sees(guest, 'You are no longer a member');
  await ann.post(9, [['h', 'general']], 'After she left');
  await host.getByRole('link', { name: 'general' }).click();
  await post(host, 'After she left').waitFor();
  expect(await guest.getByRole('article').count()).toBe(0);
});

test('earlier pages, edits and deletions; a private channel opens when a request is approved', async () => {
  const { community, owner, ann, bob } = await team(world.deployment);
  await owner.create('busy', CLOSED_TO_OTHERS, ann);
  const h = ['h', 'busy'];
  const now = Math.floor(Date.now() / 1000);
  const sent = await Promise.all(Array.from({ length: 103 }, (_, i) => ann.post(9, [h], `Note ${i}.`, now - 200 + i)));
  await ann.post(40_003, [h, ['e', sent[0].id]], 'The first, mended');

  const page = await world.open(community, 'channels/busy', bob.key);
  await sees(page, 'This channel is private');
  await press(page, 'Ask to join');
  await sees(page, 'Your request waits for a moderator');
  const staff = await world.open(community, 'moderation', owner.key);
  await press(staff, 'Approve');
  const toTop = () => page.getByRole('log').evaluate((log) => log.scrollTo(0, 0));
  await expect.poll(() => toTop().then(() => page.getByRole('article').count()), SOON).toBe(103);
  await sees(page.getByRole('article').first(), 'The first, mended');
  await ann.post(5, [['e', sent[102].id]]);
  await expect.poll(() => page.getByRole('article').count(), SOON).toBe(102);

  await post(page, 'Note 101.').hover();
  await press(post(page, 'Note 101.'), 'More');
  await press(page, 'Report');
  await page.getByLabel('What is wrong with it?').fill('Spam');
  await press(page, 'Send the report');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  await staff.reload();
  await sees(card(staff, 'Reports'), 'Note 101.');
  await press(staff, 'Act on it');
  await press(staff, 'Do it');
  await sees(staff, 'No open reports');
  expect(await ann.client.query({ ids: [sent[101].id] })).toEqual([]);
});

test('markup in names, messages, files and commits is text, and the policy stops a script', async () => {
  const markup = (where: string) => `<img src=x onerror=alert(1)><b>${where}`;
  const people = await forge(world.deployment);
  const { community, owner } = people;
  await owner.call('changerelayname', markup('community'));
  await owner.post(0, [], JSON.stringify({ name: markup('person') }));
  await owner.create('general', [['name', markup('channel')]]);
  const message = `${markup('message')} javascript:alert(1) https://example.com/"onclick="alert(1)`;
  await owner.post(9, [['h', 'general']], message);
  await repository(people, 'site', { [markup('subject')]: { [`docs/${markup('file')}`]: markup('contents') } });

  const page = await world.open(community, 'channels', owner.key);
  const shows = async (...places: string[]) => {
    for (const where of places) await sees(page, markup(where));
    expect(await page.locator('b, img[src=x], [onclick], [href^=javascript]').count()).toBe(0);
  };
  await shows('community', 'person', 'channel', 'message');
  await follow(page, 'Repositories');
  await follow(page, 'site');
  expect(await page.getByLabel('Clone address').inputValue()).toMatch(/^http:.*\/git\/npub1\w+\/site$/);
  await follow(page, 'docs/');
  await follow(page, markup('file'));
  await shows('file', 'contents');
  await follow(page, 'Commits');
  await shows('subject');

  // In a page of its own, since a violation in the first fails the test.
  const other = await page.context().newPage();
  await other.goto(page.url());
  const violated = await other.evaluate(`new Promise((resolve) => {
    addEventListener('securitypolicyviolation', (event) => resolve(event.effectiveDirective));
    document.body.append(Object.assign(document.createElement('script'), { text: 'window.ran = true' }));
  })`);
  expect([violated, await other.evaluate('window.ran')]).toEqual(['script-src-elem', undefined]);
});

test("an upload shows at the community's other hosts, and another server's stays a link", async () => {
  const { community, owner } = await team(world.deployment);
  const { port } = world.deployment.relay;
  await world.deployment.meridian(['community', 'alias', community.host, `own-${community.host}`]);
  await owner.create('general');
  const { url } = await blossom(port, community).upload(owner.key, await picture());
  const foreign = `https://elsewhere.test/${anyId()}.png`;
  const tags = [url, foreign].map((each) => ['imeta', `url ${each}`, 'alt desk.png']);
  await owner.post(9, [['h', 'general'], ...tags], `${url} ${foreign}`);
  const page = await world.browser.open(`http://own-${community.host}:${port}/#/channels`, { as: owner.key });
  await expect.poll(() => widthOf(post(page, 'desk.png').locator('img')), SOON).toBe(40);
  expect(await page.getByRole('link', { name: foreign }).getAttribute('href')).toBe(foreign);
});

test('a key that is brought in keeps the rest of its profile', async () => {
  const { community, ann } = await team(world.deployment);
  await ann.post(0, [], '{"name":"A","about":"Gardener"}');
  const page = await world.open(community, 'welcome?name=Ann');
  await page.getByLabel('Secret key').fill(nsecEncode(ann.key.secret));
  await press(page, 'Go in');
  const profile = async () => JSON.parse((await ann.client.query({ kinds: [0] }))[0].content);
  await expect.poll(profile, SOON).toEqual({ name: 'Ann', display_name: 'Ann', about: 'Gardener' });
});

test('an extension signs in and posts (NIP-07)', async () => {
  const { community, owner, ann } = await team(world.deployment);
  await owner.create('general');
  const page = await world.open(community, 'signin');
  await press(page, 'Browser extension');
  await sees(page, 'This browser has no Nostr extension');
  await page.exposeFunction('signAsAnn', ann.key.sign);
  await page.evaluate(`window.nostr = { getPublicKey: async () => '${ann.pubkey}', signEvent: signAsAnn }`);
  await press(page, 'Browser extension');
  await say(page, 'By extension');
  await post(page, 'By extension').waitFor();
  expect(await owner.messages('general')).toMatchObject([{ pubkey: ann.pubkey }]);
});

test('a remote signer signs in and posts, also after a reload (NIP-46)', async () => {
  const { community, owner, ann } = await team(world.deployment, 'open');
  await owner.create('general');
  const bunker = newKey();
  const link = await community.connect(bunker);
  await link.subscribe('requests', { kinds: [24_133], '#p': [bunker.pubkey] });
  const serve = async () => {
    const [, , { pubkey, content }] = await link.take(([verb]) => verb === 'EVENT');
    const shared = getConversationKey(bunker.secret, pubkey);
    const { id, method, params } = JSON.parse(decrypt(content, shared));
    const answers = { connect: params[1] === 'word' && 'ack', get_public_key: ann.pubkey, switch_relays: 'null' };
    const result = method === 'sign_event' ? JSON.stringify(ann.key.sign(JSON.parse(params[0]))) : answers[method];
    const sealed = encrypt(JSON.stringify({ id, result }), shared);
    await link.publish(bunker.sign({ kind: 24_133, tags: [['p', pubkey]], content: sealed }));
    await serve();
  };
  // It ends when its connection does.
  serve().catch(() => undefined);

  const page = await world.open(community, 'signin');
  await press(page, 'Remote signer');
  await page.getByLabel('Bunker address').fill('ann@example.com');
  await press(page, 'Connect');
  await sees(page, 'Paste the whole address');
  const relay = `ws://${new URL(page.url()).host}`;
  await page.getByLabel('Bunker address').fill(`bunker://${bunker.pubkey}?relay=${relay}&secret=word`);
  await press(page, 'Connect');
  await page.getByLabel('Message #general').waitFor();
  await page.reload();
  await say(page, 'By bunker');
  await post(page, 'By bunker').waitFor();
  expect(await owner.messages('general')).toMatchObject([{ pubkey: ann.pubkey }]);
});
