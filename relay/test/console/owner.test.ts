import { expect, test } from 'vitest';
import { npubOf } from '../../../schema/keys.ts';
import { createKey, press } from '../support/browser.ts';
import { newKey } from '../support/keys.ts';
import { CLOSED_TO_OTHERS, team } from '../workspace/team.ts';
import { card, follow, post, SOON, say, sees, stage } from './support.ts';

const world = stage();

test('who could read a channel on a past date, and why', async () => {
  const { community, owner, ann } = await team(world.deployment);
  await ann.post(0, [], '{"name":"Ann"}');
  await owner.create('payroll', CLOSED_TO_OTHERS);
  const { since } = await owner.call('addgrant', ann.pubkey, 'guest', { channel: 'payroll', justification: 'Audit' });
  const then = Math.ceil(Date.parse(since) / 1000 + 0.001) * 1000;
  await expect.poll(Date.now, SOON).toBeGreaterThan(then);
  await owner.call('revokegrant', ann.pubkey, { channel: 'payroll', justification: 'Audit done' });

  // The date is typed in the browser's zone, which is nine hours ahead.
  const page = await world.open(community, 'access', owner.key, { timezoneId: 'Asia/Tokyo' });
  await page.getByLabel('Place').selectOption('payroll');
  const typed = new Date(then + 9 * 3_600_000).toISOString().slice(0, 19).replace(/:00$/, '');
  await page.getByLabel('Date').fill(typed);
  await press(page, 'Ask');
  await follow(
    card(page, /^Who could read #payroll on/)
      .getByRole('row')
      .filter({ hasText: 'Audit' }),
    'Why?',
  );
  await sees(page, /^Ann could read #payroll on .*: its role in the channel allows it\.$/);
  await sees(page.getByRole('row').filter({ hasText: 'decides' }), 'Audit');
  await page.getByRole('img', { name: /^guest from .* to / }).waitFor();

  await page.getByLabel('Date').fill('');
  await press(page, 'Ask');
  await sees(page, 'Ann cannot read #payroll now: it was removed.');
  await sees(page.getByRole('row').filter({ hasText: 'decides' }), 'Audit done');
});

test('a dry run shows each step and sends nothing; once saved, a real run shows its steps', async () => {
  const { community, owner, ann } = await team(world.deployment);
  await owner.create('general');
  const page = await world.open(community, 'workflows', owner.key);
  await follow(page, 'New workflow');
  const source = await page.getByLabel('YAML').inputValue();
  await page.getByLabel('YAML').fill(`\n${source.replace('add_reaction', 'add_reactoin')}`);
  await press(page, 'Dry run');
  await sees(page.getByRole('alert'), /line 8/i);
  await page.getByLabel('YAML').fill(source);
  await page.getByLabel('Sample').fill('goodbye');
  await press(page, 'Dry run');
  await sees(page, 'the filter is false');
  await page.getByLabel('Sample').fill('hello you');
  await press(page, 'Dry run');
  await sees(card(page, 'Dry run'), 'text: You said: hello you');
  expect([await owner.messages('general'), await owner.call('listworkflows')]).toEqual([[], []]);

  await press(page, 'Save');
  await sees(page, 'It has not run yet');
  await ann.post(9, [['h', 'general']], 'hello all');
  const steps = card(page, 'Runs').getByRole('listitem');
  await expect.poll(() => steps.allInnerTexts(), SOON).toEqual(['wave completed', 'answer completed']);
});

test('the overview counts live, the audit has a verdict, and settings take effect', async () => {
  const { community, owner, stranger } = await team(world.deployment);
  const page = await world.open(community, 'overview', owner.key);
  await expect.poll(() => card(page, 'Connections').locator('strong').innerText(), SOON).toBe('6');
  await sees(card(page, 'Consumers'), 'search');
  await stranger.try(1);
  await sees(card(page, 'Refusals'), 'restricted');

  await follow(page, 'Settings');
  await page.getByLabel('Name', { exact: true }).fill('Harbour');
  await press(page, 'Save the profile');
  await page.getByRole('link', { name: 'Harbour' }).waitFor();
  await page.getByLabel('Tags on an event').fill('20000');
  await press(page, 'Save the limits');
  await sees(page.getByRole('alert'), '10000 at most');
  await page.getByLabel('Tags on an event').fill('50');
  await press(page, 'Save the limits');
  await expect.poll(async () => (await community.call('/info')).json.limitation.max_event_tags, SOON).toBe(50);

  await follow(page, 'Audit log');
  await sees(page, 'The chain is valid');
  await sees(card(page, 'Administrative acts'), 'Harbour');
});

test('a guest, an app, a ban and a repository are added by their forms, and the guest sees one channel', async () => {
  const { community, owner, bob, stranger } = await team(world.deployment);
  await Promise.all([owner.create('general'), owner.create('audit', CLOSED_TO_OTHERS)]);
  await owner.post(9, [['h', 'audit']], 'The books');
  const page = await world.open(community, 'people', owner.key);
  const submit = async (button: string, fields: Record<string, string>) => {
    await press(page, button);
    const dialog = page.getByRole('dialog');
    for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
    await dialog.locator('[type=submit]').click();
    await dialog.waitFor({ state: 'detached' });
  };
  const app = newKey().pubkey;
  await submit('Add a guest', { Person: ` ${npubOf(stranger.pubkey)} `, Until: '2099-01-01T09:00' });
  await submit('Ban or time out', { Person: bob.pubkey, Reason: 'Noise' });
  await sees(card(page, 'Guests'), '#audit, as member');
  expect(await owner.call('listbannedpubkeys')).toEqual([{ pubkey: bob.pubkey, reason: 'Noise' }]);
  await press(page, 'Lift');
  await sees(page, 'Nobody is banned');
  await follow(page, 'Agents');
  await submit('Install an app', { 'public key': app, follows: '9, 7', writes: '9' });
  expect(await owner.call('listapps')).toMatchObject([{ subject: app, kinds: [9], interest: { kinds: [9, 7] } }]);
  await follow(page, 'Repositories');
  await submit('New repository', { Name: 'tool' });
  await sees(page, 'Nothing has been pushed yet');

  const guest = await world.open(community, 'channels', stranger.key);
  await sees(guest, 'The books');
  expect(await guest.locator('nav a[href^="#/channels/"]').allTextContents()).toEqual(['audit']);
  await owner.call('changesettings', { mode: 'open' });
  const visitor = await world.open(community, 'channels');
  await sees(visitor, 'No messages yet');
  await follow(visitor, 'Sign in to post');
  await createKey(visitor, 'Passer-by');
  await say(visitor, 'Trying it');
  await sees(post(visitor, 'Trying it'), 'Passer-by');
});

test('on a dark phone every page fits, shows its loading, and recovers from an error', async () => {
  const { community, owner } = await team(world.deployment);
  const long = 'W'.repeat(200);
  await owner.post(0, [], JSON.stringify({ name: long }));
  await owner.create('general', [['name', long]]);
  await owner.post(9, [['h', 'general']], long);
  const phone = { viewport: { width: 360, height: 700 }, isMobile: true, hasTouch: true, colorScheme: 'dark' } as const;
  const page = await world.open(community, '', owner.key, phone);
  await sees(page, 'You are in');
  expect(await page.evaluate('getComputedStyle(document.documentElement).backgroundColor')).toBe('rgb(16, 21, 21)');
  const names = await page.locator('.menu nav a').allTextContents();
  expect(names).toContain('Approvals');
  for (const name of names.reverse()) {
    await press(page, 'Menu');
    await follow(page.getByRole('navigation', { name: 'Pages' }), name);
    await page.getByRole('heading', { level: 1 }).waitFor();
    await expect.poll(() => page.locator('.loading').count(), SOON).toBe(0);
    const wide = `[...document.querySelectorAll('html, main, .scroller')].filter((e) => e.scrollWidth > 360).length`;
    expect([name, await page.evaluate(wide), await page.getByRole('alert').count()]).toEqual([name, 0, 0]);
  }

  const held: (() => Promise<void>)[] = [];
  await page.route('**/', (route) => void held.push(() => route.abort()));
  await page.evaluate('location.hash = "#/settings"');
  await sees(page, 'Loading…');
  await expect.poll(() => held.length, SOON).toBe(1);
  await held[0]();
  await sees(page.getByRole('alert'), 'The relay cannot be reached');
  await page.unrouteAll();
  await press(page, 'Try again');
  await card(page, 'Limits').waitFor();
});

test('a new workflow says that it needs a channel when every one is archived', async () => {
  const { community, owner } = await team(world.deployment);
  await owner.create('general', [['archived', 'true']]);
  const page = await world.open(community, 'workflows', owner.key);
  await follow(page, 'New workflow');
  await sees(page, 'A workflow needs a channel that you can join');
});
