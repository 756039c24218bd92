import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { npubOf } from '../../../schema/keys.ts';
import { ask, row, visit } from '../console/forms.ts';
import { hostingStage } from '../console/hosting-stage.ts';
import { createKey, press } from '../support/browser.ts';
import { newKey } from '../support/keys.ts';
import { HOME } from './service.ts';

const { service: s, browser, originOf } = hostingStage();

const explain = (page: Page) => async (cause: Error) => {
  throw new Error(`${page.url()} shows: ${await page.innerText('body')}`, { cause });
};
const shown = (page: Page, text: string) => page.getByText(text).first().waitFor().catch(explain(page));
const follow = (page: Page, name: string) => page.getByRole('link', { name, exact: true }).click().catch(explain(page));
const fill = (page: Page, label: string, value: string) => page.getByLabel(label, { exact: true }).fill(value);

async function logIn(page: Page, email: string) {
  await fill(page, 'Email', email);
  await press(page, 'Log in');
}

test('registration ends with 101 on the new host and 404 on an unknown one', async () => {
  const host = `garden.${HOME}`;
  const page = await browser.open(`${originOf(HOME)}/`);
  await press(page, 'Sign in to register');
  await press(page, 'Cancel');
  await shown(page, 'The issuer answered access_denied');
  await follow(page, 'Start again');
  await press(page, 'Sign in to register');
  await logIn(page, 'ann@example.com');
  await createKey(page, 'Ann');
  await fill(page, 'Name', 'www');
  await press(page, 'Create the community');
  await shown(page, 'The name www is reserved');
  expect(await s.upgrade(host)).toBe(404);
  await fill(page, 'Name', 'garden');
  await fill(page, 'Title', '<b>Garden</b>');
  await press(page, 'Create the community');
  await shown(page, 'Your community is running');
  expect([await s.upgrade(host), await s.upgrade(`unknown.${HOME}`)]).toEqual([101, 404]);

  await page.getByText('Show the secret key').click();
  const backup = await page.getByLabel('Secret key').inputValue();
  await follow(page, 'Open your community');
  await fill(page, 'Secret key', backup);
  await press(page, 'Go in');
  await page.getByRole('link', { name: 'Your account' }).getByText('Ann').waitFor();
  await follow(page, 'Names');
  await shown(page, '<b>Garden</b>');
  await fill(page, 'Your name', 'ann');
  await press(page, 'Take the name');
  expect(await page.getByLabel('Your address').inputValue()).toBe(`ann@${host}`);
  await press(page, 'Free');
  await press(page, 'Free it');
  await shown(page, 'Nobody has taken a name yet');
}, 120_000);

test('an owner adds a domain, closes, reopens and hands over', async () => {
  const [{ host, owner, path }, heir] = [await s.register(), newKey()];
  const page = await browser.open(`${originOf(host)}/`, { as: owner });
  await follow(page, 'Hosting');
  await press(page, 'Add a domain');
  await fill(page, 'Domain', 'no such thing');
  await press(page, 'Check and add');
  await shown(page, 'A host name is needed, such as relay.example.com');
  await fill(page, 'Domain', 'https://Own.Example.test/');
  await press(page, 'Check and add');
  await shown(page, 'There is no TXT record yet at _meridian.own.example.test');
  s.dns.records.set('_meridian.own.example.test', [await page.getByLabel('TXT value').inputValue()]);
  await press(page, 'Check and add');
  await page.getByRole('cell', { name: 'own.example.test' }).waitFor();
  expect(await s.upgrade('own.example.test')).toBe(101);

  await press(page, 'Close');
  await fill(page, 'Type its address to confirm', host);
  await press(page, 'Close it');
  await shown(page, 'This community is closed');
  expect(await s.upgrade(host)).toBe(404);
  // Its own address says so, and there the key that is kept for that address reopens it.
  expect((await page.goto(`${originOf(host)}/`))?.status()).toBe(404);
  await shown(page, `${host} is closed`);
  await shown(page, 'Back up your key');
  expect((await s.at(host, '/api/community/resume', { method: 'POST', as: heir })).status).toBe(403);
  await press(page, 'Reopen');
  await shown(page, 'Your role here is owner');

  const home = await browser.open(`${originOf(HOME)}/console/#/register/${host}`, { as: owner });
  await press(home, 'Hand over');
  await fill(home, "The new owner's public key", npubOf(heir.pubkey));
  await press(home, 'Hand it over');
  await shown(home, 'This key owns none yet');
  expect((await s.api('GET', path, heir)).json).toMatchObject({ state: 'active', owners: [heir.pubkey] });
}, 120_000);

test('an owner sets up staff sign-in, and a colleague comes in by it', async () => {
  const { host, owner } = await s.register();
  const origin = originOf(host);
  const client = await s.issuer.register(origin);
  const page = await browser.open(origin, { as: owner });
  await follow(page, 'Single sign-on');
  await fill(page, 'Issuer URL', `${client.issuer}/.well-known/openid-configuration`);
  await fill(page, 'Client ID', client.clientId);
  await fill(page, 'Client secret', client.clientSecret);
  await fill(page, 'Who may sign in', '@example.com,\n');
  await press(page, 'Save');
  await shown(page, 'Saved.');

  const colleague = await browser.open(origin);
  await follow(colleague, 'Staff sign-in');
  await createKey(colleague, 'Bob');
  await press(colleague, `Sign in at ${new URL(client.issuer).host}`);
  await logIn(colleague, 'bob@elsewhere.example');
  await press(colleague, 'Use another account');
  await logIn(colleague, 'bob@example.com');
  await follow(colleague, 'Home');
  await shown(colleague, 'Your role here is member');

  // A second device takes nothing from the first until its user says so.
  const phone = await browser.open(`${origin}/#/staff`, { as: newKey() });
  await press(phone, `Sign in at ${new URL(client.issuer).host}`);
  await logIn(phone, 'bob@example.com');
  await shown(phone, 'You already have a key here');
  await colleague.reload();
  await shown(colleague, 'Your role here is member');
  await press(phone, 'Replace my old key');
  await shown(colleague, 'You are no longer a member');

  await s.rpc(host, owner, 'setstaffissuer', { ...client, allow: ['@example.com'], ttlSeconds: 1 });
  await visit(phone, 'staff');
  await press(phone, `Sign in at ${new URL(client.issuer).host}`);
  await shown(phone, 'Your sign-in has lapsed');
}, 120_000);

test('the operator sees health and usage, and suspends a community, whose address then says so', async () => {
  const { host, owner } = await s.register();
  expect((await s.api('GET', '/health', owner)).status).toBe(403);
  const member = await browser.open(`${originOf(host)}/`, { as: owner });
  await shown(member, 'Your role here is owner');
  const page = await browser.open(`${originOf(HOME)}/operator`, { as: s.operator });
  await shown(page, 'Healthy');
  await page.getByRole('region', { name: 'Consumers' }).getByText('search').waitFor();
  await ask(row(page, host).filter({ hasText: 'Running' }), 'Storage', { 'MB at most': '2048' });
  await row(page, host).getByText('of 2 GiB').waitFor();
  await ask(row(page, host).filter({ hasText: 'Running' }), 'Suspend');
  await shown(member, `${host} is suspended`);
  await press(row(page, host), 'Resume');
  await shown(member, 'Your role here is owner');
}, 120_000);
