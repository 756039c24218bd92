import { statSync } from 'node:fs';
import { basename, join } from 'node:path';
import axe from 'axe-core';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { forge } from '../git/forge.ts';
import { HOME } from '../hosting/service.ts';
import { press } from '../support/browser.ts';
import { ROOT } from '../support/relay-process.ts';
import { yamlOf } from '../support/workflows.ts';
import { CLOSED_TO_OTHERS, team } from '../workspace/team.ts';
import { fillIn, name, visit } from './forms.ts';
import { hostingStage } from './hosting-stage.ts';
import { repository, SOON, sees } from './support.ts';

const { service: s, browser, originOf } = hostingStage();

const VIEWS = [
  { colorScheme: 'light', width: 1280, height: 800 },
  { colorScheme: 'dark', width: 390, height: 800 },
] as const;

/** What axe finds on a light desktop and a dark phone, and whatever is wider than the screen. */
async function faultsOf(page: Page, place: string, exclude: string[] = []) {
  await page.getByRole('heading', { level: 1 }).first().waitFor();
  await expect.poll(() => page.locator('.loading').count(), SOON).toBe(0);
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(axe.source);
  const faults: string[] = [];
  for (const { colorScheme, ...size } of VIEWS) {
    await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize(size)]);
    const { violations } = await page.evaluate<axe.AxeResults>(
      `axe.run(${JSON.stringify({ exclude })}, { resultTypes: ["violations"] })`,
    );
    const wide = await page.evaluate(
      `[...document.querySelectorAll('html, main')].some((e) => e.scrollWidth > ${size.width})`,
    );
    const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id} ${html.slice(0, 100)}`));
    faults.push(...[...found, ...(wide ? ['too wide'] : [])].map((fault) => `${place}, ${colorScheme}: ${fault}`));
    const folder = process.env.CONSOLE_SCREENSHOTS;
    if (folder)
      await page.screenshot({
        path: join(folder, `${place.replace(/[0-9a-f]{32,}|\W/g, '') || 'home'}-${colorScheme}.png`),
      });
  }
  await page.setViewportSize(VIEWS[0]);
  return faults;
}

async function sweep(page: Page, places: string[], prefix = '') {
  const faults: string[] = [];
  for (const [i, place] of places.entries()) {
    await visit(page, place);
    await page.evaluate('new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))');
    // The menu is the same on each page, but for the link that is marked.
    faults.push(...(await faultsOf(page, prefix + place, i > 0 ? ['.menu a:not([aria-current])'] : [])));
  }
  return faults;
}

test('every page of a community passes axe and fits, in light and dark', async () => {
  const people = await forge(s.deployment, 'curated');
  const { community, owner, ann, bob, cat, stranger } = people;
  await name({ Olga: owner, Ann: ann, Bob: bob, Cat: cat });
  await owner.create('general', [['about', 'For everything']], ann, bob);
  await owner.create('payroll', CLOSED_TO_OTHERS, ann);
  const message = await bob.post(9, [['h', 'general']], 'Buy **cheap** `watches`');
  await ann.post(
    9,
    [
      ['h', 'general'],
      ['p', owner.pubkey],
      ['e', message.id, '', 'root'],
    ],
    'Look at this',
  );
  await ann.post(
    1984,
    [
      ['e', message.id],
      ['p', bob.pubkey],
    ],
    'Spam',
  );
  await cat.tryIn('payroll', 9021);
  await owner.call('addgrant', stranger.pubkey, 'guest', {
    channel: 'payroll',
    justification: 'The annual audit. '.repeat(20),
  });
  await owner.call('createinvite', { max_uses: 5 });
  const source = yamlOf({ on: 'webhook' }, [{ action: 'request_approval', from: 'any', message: 'Ship 1.4?' }], {
    name: 'Release',
  });
  const { workflow_id: workflow } = await owner.call('applyworkflow', source, { channel: 'general' });
  await owner.call('runworkflow', workflow);
  await repository(people, 'tool', { First: { 'main.c': 'one\ntwo\n' }, Second: { 'main.c': 'one\nthree\n' } });

  const page = await browser.open(`${originOf(community.host)}/`, { as: owner.key });
  await sees(page, 'You are in');
  await page.getByRole('link', { name: 'Hosting' }).waitFor();
  const links = await page
    .locator('a[href^="#/"]')
    .evaluateAll((all) => all.map((a) => a.getAttribute('href').slice(2)));
  const tool = `repositories/${owner.pubkey}/tool`;
  const places = new Set([
    ...links,
    ...[
      'channels/general',
      `channels/general/${message.id}`,
      'channel/payroll',
      'huddle/general',
      'access?channel=payroll',
    ],
    ...[
      'workflows?new=1',
      `workflows/${workflow}`,
      tool,
      `${tool}?skip=0`,
      `${tool}?changes=1`,
      'invite/code',
      'staff',
      'nowhere',
    ],
  ]);
  expect(places.size).toBeGreaterThan(28);
  const faults = await sweep(page, [...places]);
  await visit(page, 'channel/general');
  await press(page, 'Add someone');
  await fillIn(page, { Person: 'C' });
  await page.getByRole('dialog').getByRole('button', { name: 'Cat' }).waitFor();
  expect([...faults, ...(await faultsOf(page, 'dialog'))]).toEqual([]);
}, 600_000);

test('so do the pages of visitors, of the hosting host and of a closed community', async () => {
  const { host, owner, path } = await s.register();
  const visitor = await browser.open(`${originOf(host)}/`);
  const faults = await sweep(visitor, ['', 'signin', 'welcome'], 'visitor ');
  const operator = await browser.open(`${originOf(HOME)}/operator`, { as: s.operator });
  faults.push(...(await sweep(operator, ['operator', 'register', `register/${host}`])));
  await s.api('DELETE', path, owner);
  const closed = await browser.open(`${originOf(host)}/`, { as: owner });
  await sees(closed, 'This community is closed');
  expect([...faults, ...(await faultsOf(closed, 'closed'))]).toEqual([]);
}, 300_000);

test('all that it takes to show a conversation is under 150 KB with gzip', async () => {
  const { community, owner } = await team(s.deployment);
  await owner.create('general');
  await owner.post(9, [['h', 'general']], 'In **bold**');
  const page = await browser.open(`${originOf(community.host)}/#/channels/general`, { as: owner.key });
  await page.getByRole('article').getByText('bold').waitFor();
  const urls = await page.evaluate<string[]>('performance.getEntriesByType("resource").map(({ name }) => name)');
  const files = new Set(['index.html', ...urls.filter((url) => url.includes('/console/')).map((url) => basename(url))]);
  const bytes = [...files].reduce(
    (sum, file) => sum + statSync(join(ROOT, 'dist/relay/console/assets', `${file}.gz`)).size,
    0,
  );
  console.log(`The first load is ${bytes} bytes in ${files.size} files.`);
  expect(files.size).toBeGreaterThan(3);
  expect(bytes).toBeLessThan(150_000);
}, 60_000);
