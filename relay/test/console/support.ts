import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Page } from 'playwright-core';
import { afterAll, beforeAll } from 'vitest';
import type { forge } from '../git/forge.ts';
import { launchBrowser, type TestBrowser } from '../support/browser.ts';
import { type Deployment, deploy, type TestCommunity } from '../support/deployment.ts';
import type { Key } from '../support/keys.ts';
import type { Env } from '../support/relay-process.ts';

/** Each look at a page costs several milliseconds. */
export const SOON = { timeout: 30_000, interval: 150 };

/** A relay and a browser for one file's tests. */
export function stage(settings?: Env) {
  const made = {} as { deployment: Deployment; browser: TestBrowser };
  beforeAll(async () => {
    [made.deployment, made.browser] = await Promise.all([deploy(settings), launchBrowser()]);
  });
  afterAll(() => Promise.all([made.browser.close(), made.deployment.stop()]));
  return Object.assign(made, {
    open: ({ host }: TestCommunity, place: string, as?: Key, options?: Parameters<TestBrowser['open']>[1]) =>
      made.browser.open(`http://${host}:${made.deployment.relay.port}/#/${place}`, { as, ...options }),
  });
}

export const follow = (page: Pick<Page, 'getByRole'>, name: string) =>
  page.getByRole('link', { name, exact: true }).click();

export const card = (page: Page, name: string | RegExp) => page.getByRole('region', { name, exact: true });

export const post = (page: Page, text: string) => page.getByRole('article').filter({ hasText: text });

export const sees = (page: Pick<Page, 'getByText'>, text: string | RegExp) => page.getByText(text).first().waitFor();

export async function say(page: Page, text: string) {
  await page.locator('.composer textarea').last().fill(text);
  await page.keyboard.press('Enter');
}

/** Pushes one commit for each subject, with those files, to a new repository of the owner's. */
export async function repository(
  { owner, init, announce }: Awaited<ReturnType<typeof forge>>,
  name: string,
  commits: Record<string, Record<string, string | Uint8Array>>,
) {
  const [addresses, work] = await Promise.all([announce(owner, name), init()]);
  for (const [subject, files] of Object.entries(commits)) {
    for (const [path, contents] of Object.entries(files)) {
      mkdirSync(dirname(join(work.path, path)), { recursive: true });
      writeFileSync(join(work.path, path), contents);
    }
    await work.git(['add', '.']);
    await work.git(['commit', '--allow-empty', '-qm', subject]);
  }
  await work.git(['push', '-q', addresses.url, 'main'], { as: owner });
  return addresses;
}
