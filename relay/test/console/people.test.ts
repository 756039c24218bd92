import { encrypt } from 'nostr-tools/nip49';
import { expect, test } from 'vitest';
import { press } from '../support/browser.ts';
import { CLOSED_TO_OTHERS, SEALED, team } from '../workspace/team.ts';
import { ask, dialogOf, fillIn, name, row, visit } from './forms.ts';
import { card, follow, SOON, sees, stage } from './support.ts';

const world = stage({ MERIDIAN_CONSUMERS: 'audit' });

test('an open tab follows its role, a ban and its end', async () => {
  const { community, owner, ann } = await team(world.deployment);
  const page = await world.open(community, '', ann.key);
  await sees(page, 'Your role here is member');
  await owner.call('addgrant', ann.pubkey, 'admin');
  await follow(page, 'Settings');
  await card(page, 'Limits').waitFor();
  await world.deployment.meridian(['grant', 'add', ann.pubkey, '--role', 'member', '--host', community.host]);
  await sees(page, 'Your role does not include this page');
  await owner.call('banpubkey', ann.pubkey, 'For staff only');
  await sees(page, 'You are banned');
  await visit(page, '');
  await sees(page, 'You are banned');
  expect(await page.innerText('main')).not.toMatch(/you need an invite|For staff only/);
  await owner.call('unbanpubkey', ann.pubkey);
  await sees(page, 'Your role here is member');
  await owner.call('changerelayname', 'Harbour');
  await page.getByRole('heading', { name: 'Harbour' }).waitFor();
});

test('settings from two tabs: each saves what it changed, a clash asks, and so does opening up', async () => {
  const { community, owner } = await team(world.deployment, 'open');
  const page = await world.open(community, 'settings', owner.key);
  await fillIn(page, { Name: 'Mine', 'Proof of work': '1' });
  await owner.call('changesettings', { mode: 'members', name: 'Theirs', contact: 'mailto:a@example.com' });
  await expect.poll(() => page.getByLabel('Contact').inputValue(), SOON).toBe('mailto:a@example.com');
  await press(page, 'Save admission');
  await sees(card(page, 'Admission'), 'Saved.');
  expect(await owner.call('getsettings')).toMatchObject({ mode: 'members', minPow: 1, name: 'Theirs' });

  await press(page, 'Save the profile');
  await sees(dialogOf(page), 'Name is now “Theirs”.');
  await press(page, 'Replace it with mine');
  await sees(card(page, 'Profile'), 'Saved.');
  expect(await owner.call('getsettings')).toMatchObject({ name: 'Mine', contact: 'mailto:a@example.com' });
  await fillIn(page, { Name: 'Mine again' });
  await expect.poll(() => card(page, 'Profile').getByText('Saved.').count()).toBe(0);

  await fillIn(page, { Mode: 'open', 'MB of all uploads': '5' });
  await press(page, 'Save admission');
  await sees(dialogOf(page), 'Anyone on the internet');
  await press(page, 'Cancel');
  await press(page, 'Save the limits');
  await sees(dialogOf(page), 'Only the operator can raise it again');
  await press(page, 'Cancel');
  const { mode, limits } = await owner.call('getsettings');
  expect([mode, limits.maxStorageMb > 5]).toEqual(['members', true]);
  expect((await owner.rpc('changesettings', { name: 'Late' }, { name: 'Theirs' })).error).toMatch(/changed name/);
});

test('a change of role keeps a lasting membership, adding demotes nobody, and a guest can have a window', async () => {
  const { community, owner, ann, bob, stranger } = await team(world.deployment);
  await Promise.all([name({ Ann: ann, Bob: bob }), owner.create('audit', CLOSED_TO_OTHERS)]);
  await owner.call('addgrant', ann.pubkey, 'admin', { until: '2099-01-01T00:00:00Z' });
  await owner.call('addgrant', bob.pubkey, 'moderator');
  const page = await world.open(community, 'people', owner.key);
  await press(row(page, 'Ann'), 'Change');
  await expect.poll(() => dialogOf(page).getByLabel('Until').inputValue(), SOON).toContain('209');
  await fillIn(dialogOf(page), { Role: 'member' });
  await press(page, 'Save');
  await sees(row(page, 'Ann'), 'No end');
  await ask(page, 'Add a member', { Person: { pick: 'Bob' } }, 'Bob is moderator there already');
  await ask(page, 'Add a member', { Person: 'f'.repeat(64), Role: 'owner' }, 'Nobody can sign as that key');
  await ask(page, 'Add a guest', { Person: stranger.pubkey, From: '2098-01-01T09:00', Until: '2099-01-01T09:00' });
  await sees(await world.open(community, '', stranger.key), 'Your access has not started');

  await owner.call('addgrant', ann.pubkey, 'member', { channel: 'audit', until: '2099-06-01T12:00:00Z' });
  await owner.call('addgrant', ann.pubkey, 'admin', { channel: 'audit', until: '2098-06-01T12:00:00Z' });
  await visit(page, 'channel/audit');
  await press(row(card(page, 'Members').filter({ hasText: 'Add someone' }), 'Ann'), 'Change');
  await fillIn(dialogOf(page), { Role: 'member' });
  await expect.poll(() => dialogOf(page).getByLabel('Until').inputValue(), SOON).toContain('2099-06');
  await press(page, 'Cancel');

  await visit(page, 'access?channel=audit');
  await sees(page, 'created the channel');
  await owner.call('addgrant', bob.pubkey, 'guest', { channel: 'audit', justification: 'Because. '.repeat(100) });
  await press(page, 'Ask');
  const person = row(card(page, /^Who can read/), 'Bob').locator('.person');
  expect((await person.boundingBox())?.width).toBeGreaterThan(100);
});

test('a guest may be invited only to read, and a spent or stopped invite says so', async () => {
  const { community, owner, ann, bob, stranger } = await team(world.deployment);
  await owner.create('audit', CLOSED_TO_OTHERS);
  await owner.call('addgrant', ann.pubkey, 'admin');
  const { code: general } = await ann.call('createinvite');
  const page = await world.open(community, 'invites', owner.key);
  await fillIn(page, { 'They join as': 'reader', Channel: 'audit' });
  await press(page, 'Create an invite');
  const link = await page.getByLabel('Invite link').inputValue();
  await stranger.http('/api/invites/claim', { code: link.split('/').at(-1) });
  expect(await owner.roles('audit')).toMatchObject({ [stranger.pubkey]: 'guest' });

  const member = await world.browser.open(link, { as: bob.key });
  await press(member, 'Accept the invite');
  await sees(member, 'This invite is used up');
  await visit(member, `invite/${general}`);
  await press(member, 'Accept the invite');
  await sees(member, 'You are a member already');
  await owner.call('addgrant', ann.pubkey, 'member');
  await sees(card(page, 'Open invites'), 'stopped');
});

test('a report shows what its reporter shared, with its edits, and one decision erases and bans', async () => {
  const { community, owner, ann, bob, cat } = await team(world.deployment);
  await name({ Ann: ann, Bob: bob });
  await ann.create('den', CLOSED_TO_OTHERS, bob);
  const h = ['h', 'den'];
  const [rude, other] = await Promise.all([bob.post(9, [h], 'Mild'), bob.post(9, [h], 'Unshared')]);
  const edit = (text: string) => bob.post(40_003, [h, ['e', rude.id]], text);
  await edit('Rude');
  const page = await world.open(community, 'moderation', owner.key);
  await sees(page, 'No open reports');
  await ann.post(1984, [['e', rude.id], ['p', bob.pubkey], ['share']], 'Abuse');
  await ann.post(
    1984,
    [
      ['e', other.id],
      ['p', bob.pubkey],
    ],
    'Second',
  );
  // Only someone who can read a message can share it.
  await cat.post(1984, [['e', other.id], ['p', bob.pubkey], ['share']], 'Third');
  await edit('After the report');
  await sees(row(page, 'Third'), 'was not shared');
  await sees(row(page, 'Abuse'), 'Rude');
  expect(await card(page, 'Reports').textContent()).not.toMatch(/Unshared|After the report/);

  await ask(row(page, 'Abuse'), 'Act on it', { 'For Bob': 'ban' });
  expect(await owner.call('listbannedpubkeys')).toEqual([{ pubkey: bob.pubkey, reason: 'Abuse' }]);
  expect(await ann.messages('den')).toMatchObject([{ content: 'Unshared' }]);
});

test('the audit log says who did what to whom, where, until when and why', async () => {
  const { community, owner, ann, bob, cat, stranger } = await team(world.deployment);
  await name({ Olga: owner, Ann: ann, Bob: bob, Cat: cat });
  await owner.create('pay', [['name', 'payroll'], ...CLOSED_TO_OTHERS]);
  await Promise.all([ann.tryIn('pay', 9021), bob.tryIn('pay', 9021)]);
  await owner.call('approvejoinrequest', 'pay', ann.pubkey);
  await owner.call('denyjoinrequest', 'pay', bob.pubkey);
  await owner.call('addgrant', cat.pubkey, 'guest', {
    channel: 'pay',
    until: '2099-01-01T09:00:00Z',
    justification: 'Audit',
  });
  await stranger.http('/api/invites/claim', await owner.call('createinvite', { max_uses: 1 }));
  const [first, second] = await Promise.all([ann.postIn('pay', 9), ann.postIn('pay', 9)]);
  await owner.postIn('pay', 9005, ['e', first.id]);
  await owner.call('banevent', second.id, 'Spam');
  await owner.postIn('pay', 9002, ['topic', 'March']);
  await owner.call('changesettings', { name: 'Harbour', limits: { maxTags: 50 } });
  const page = await world.open(community, 'audit', owner.key, { timezoneId: 'UTC' });
  const sentences = () => page.locator('[data-label=What]').allInnerTexts();
  await expect
    .poll(sentences, SOON)
    .toEqual(
      expect.arrayContaining([
        'Olga created the private channel #payroll.',
        'Bob asked to join #payroll.',
        'Olga approved the request of Ann to join #payroll.',
        'Olga denied the request of Bob to join #payroll.',
        'Olga made Cat a guest of #payroll until 1 Jan 2099, 09:00. Reason: “Audit”.',
        expect.stringMatching(/^Olga made an invite for 1 member, which works until /),
        expect.stringMatching(/^npub1\S+ used an invite by Olga\.$/),
        'Olga deleted a post by Ann in #payroll.',
        'Olga erased a post by Ann in #payroll. Reason: “Spam”.',
        'Olga changed #payroll: set the topic to “March”.',
        'Olga set the name to “Harbour” and set the limit maxTags to 50.',
      ]),
    );
  expect((await owner.call('listaudit', { acts: true, enough: 1 })).entries).toHaveLength(1);
  const { stdout } = await world.deployment.meridian(['audit', 'log', '--host', community.host]);
  expect(stdout).toMatch(`${owner.pubkey} denied the request of ${bob.pubkey} to join #pay.`);
});

test("a channel's own page: hidden at first, people by name, requests, settings, leaving and deleting", async () => {
  const { community, owner, ann, bob, cat } = await team(world.deployment, 'open');
  await Promise.all([name({ Ann: ann, Bob: bob, Cat: cat }), owner.create('general')]);
  const page = await world.open(community, 'channels', ann.key);
  await ask(page, 'New channel', { Name: '\u200b ' }, 'Fill in “Name”');
  await ask(page, 'New channel', { Name: '#General' }, 'There is a #General already');
  await ask(page, 'New channel', { Name: 'layoffs', 'What is it for?': 'Who goes', 'Who can read it': 'hidden' });
  await page.waitForURL(/channels\/private-/);
  const id = page.url().split('/').at(-1) as string;
  expect(JSON.stringify(await (await community.connect()).query({ kinds: [39_000, 9007] }))).not.toMatch(
    /layoffs|Who goes/,
  );

  await visit(page, `channel/${id}`);
  await sees(page, "Only the channel's members can read it");
  await ask(page, 'Add someone', { Person: { pick: 'Bob' } });
  await fillIn(card(page, 'Settings'), { Name: 'plans', 'Who can read it': 'listed', 'Slow mode': '30' });
  await press(page, 'Save');
  await press(page, 'Open it up');
  await page.getByRole('heading', { name: '#plans' }).waitFor();
  expect((await ann.state(id)).tags).toEqual(
    expect.arrayContaining([['about', 'Who goes'], ['slow_mode', '30'], ['private'], ['closed']]),
  );

  const asker = await world.open(community, `channel/${id}`, cat.key);
  await press(asker, 'Ask to join');
  await sees(asker, 'Your request waits');
  await press(card(page, 'Join requests'), 'Deny');
  await press(asker, 'Ask to join');
  await press(card(page, 'Join requests'), 'Approve');
  await ask(row(page, 'Bob'), 'Remove');
  await expect.poll(() => card(asker, 'Members').locator('bdi').allInnerTexts(), SOON).toEqual(['Ann', 'Cat']);
  await ask(asker, 'Leave');
  await ask(page, 'Leave', {}, 'The last owner cannot go');
  await ask(page, 'Delete', { 'Type its name to confirm': 'plans' });
  await expect.poll(async () => (await ann.client.query({ kinds: [39_000] })).length, SOON).toBe(1);
});

test('an admin looks after a hidden channel that they are not in, by keyboard', async () => {
  const { community, owner, ann, bob } = await team(world.deployment);
  await Promise.all([name({ Ann: ann, Bob: bob }), ann.create('private-1', [['name', 'secret'], ...SEALED])]);
  const page = await world.open(community, 'channel/private-1', owner.key);
  const focused = () => page.locator(':focus').innerText();
  await sees(card(page, 'Members'), 'Ann');
  expect(await page.innerText('body')).not.toContain('secret');
  for (let tabs = 0; (await focused()) !== 'Add someone'; tabs++) {
    expect(tabs).toBeLessThan(10);
    await page.keyboard.press('Tab');
  }
  await page.keyboard.press('Enter');
  await page.getByLabel('Person').and(page.locator(':focus')).waitFor();
  await page.keyboard.type('bo');
  await page.getByRole('button', { name: 'Bob' }).waitFor();
  for (const key of ['ArrowDown', 'Enter', 'Enter']) await page.keyboard.press(key, { delay: 50 });
  await row(page, 'Bob').waitFor();
  await expect.poll(focused).toBe('Add someone');
});

test('signing out leaves no key in the clear, and a backup is restored beside a kept key', async () => {
  const { community, ann, bob } = await team(world.deployment);
  const page = await world.open(community, 'account', ann.key);
  const stored = () => page.evaluate('JSON.stringify(localStorage)');
  const secretOf = ({ key }: typeof ann) => Buffer.from(key.secret).toString('hex');
  await fillIn(page, { 'Your name': 'Ann' });
  await press(page, 'Save');
  await sees(page, 'Saved.');
  await ask(page, 'Sign out', { Passphrase: 'long enough', 'The same again': 'long enougg' }, 'differ');
  await ask(page, 'Sign out', { Passphrase: 'long enough', 'The same again': 'long enough' });
  expect(await stored()).not.toContain(secretOf(ann));

  await visit(page, 'account');
  await ask(page, 'Restore a backup', {
    'Secret key': encrypt(bob.key.secret, 'his own', 8),
    'Passphrase, if it has one': 'his own',
  });
  await ask(page, 'Sign out', { 'Your key': 'remove' }, 'Save the key first');
  await ask(page, 'Sign out', { 'Your key': 'remove', 'I have saved this secret key in a safe place': true });
  expect(await stored()).not.toContain(secretOf(bob));

  await visit(page, 'account');
  await page.reload();
  const kept = card(page, 'Welcome back, Ann');
  await fillIn(kept, { Passphrase: 'a wrong one' });
  await press(kept, 'Unlock');
  await sees(page, 'That passphrase does not unlock this key');
  await fillIn(kept, { Passphrase: 'long enough' });
  await press(kept, 'Unlock');
  await sees(page, 'as member');
});

test('a watcher is told of nothing that it could not list', async () => {
  const { community, owner, ann, bob, stranger } = await team(world.deployment);
  await ann.create('den', CLOSED_TO_OTHERS);
  const watchers = await Promise.all([owner, bob, stranger].map(({ key }) => community.connect(key)));
  for (const client of watchers) client.send('WATCH');
  await Promise.all(watchers.map((client) => client.query({ ids: [] }).catch(() => undefined)));
  await ann.call('addgrant', owner.pubkey, 'member', { channel: 'den' });
  const next = (client: (typeof watchers)[0]) => client.take(([verb]) => verb === 'CHANGED');
  expect(await next(watchers[0])).toEqual(['CHANGED', 'standing', 'lists']);
  await owner.call('changerelayname', 'Harbour');
  expect(await Promise.all(watchers.slice(1).map(next))).toEqual(Array(2).fill(['CHANGED', 'settings']));
});

test('a watcher who moderates hears of a new report, unless it accuses them', async () => {
  const { community, owner, ann, bob } = await team(world.deployment);
  await owner.call('assignrole', ann.pubkey, 'moderator');
  const note = await ann.post(1, [], 'Rude');
  const [judge, accused] = await Promise.all([owner, ann].map(({ key }) => community.connect(key)));
  for (const client of [accused, judge]) {
    client.send('WATCH');
    await client.settle();
  }
  const next = (client: typeof judge) => client.take(([verb]) => verb === 'CHANGED');
  for (const accusing of [
    ['p', ann.pubkey],
    ['e', note.id],
  ]) {
    await bob.post(1984, [accusing]);
    expect(await next(judge)).toEqual(['CHANGED', 'lists']);
  }
  await owner.call('changerelayname', 'Harbour');
  expect(await next(accused)).toEqual(['CHANGED', 'settings', 'lists']);
});
