import { type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import type { Key } from './keys.ts';
import { findChromium, findProgram, need } from './tools.ts';

/** They keep it off the network, and send every name under `.test` to loopback. */
const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--no-proxy-server',
  '--use-fake-device-for-media-stream',
  '--use-fake-ui-for-media-stream',
  '--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1',
];

/** In what the first start prints. */
export const OWNER_LINK = /It works once: (http\S+?[0-9a-f]{32})/;

export type TestBrowser = Awaited<ReturnType<typeof launchBrowser>>;

/**
 * One Chromium for a file's tests. Its headless shell has the same engine and takes half the processor time, but only
 * the `whole` browser shows notifications and installs apps.
 */
export async function launchBrowser({ whole = false } = {}) {
  need('Chromium');
  const shell = whole || process.env.CHROMIUM ? undefined : findProgram('chromium-headless-shell');
  const browser = await chromium.launch({ executablePath: shell ?? findChromium(), args: FLAGS });
  return {
    /**
     * A page with storage of its own, until the test ends. `as` is signed in with a key in the browser. The test fails
     * if the page throws, or does anything that its content security policy forbids.
     */
    async open(url: string, { as, ...options }: BrowserContextOptions & { as?: Key } = {}): Promise<Page> {
      const secret = as && Buffer.from(as.secret).toString('hex');
      const value = JSON.stringify({ type: 'browser', pubkey: as?.pubkey, secret });
      const origins = as ? [{ origin: new URL(url).origin, localStorage: [{ name: 'meridian:identity', value }] }] : [];
      const context = await browser.newContext({ locale: 'en-GB', storageState: { cookies: [], origins }, ...options });
      context.setDefaultTimeout(30_000);
      const faults: string[] = [];
      onTestFinished(async ({ task }) => {
        if (task.result?.state === 'fail')
          for (const each of context.pages()) console.log(each.url(), await each.innerText('body'));
        await context.close();
        expect(faults).toEqual([]);
      });
      const page = await context.newPage();
      page.on('pageerror', (error) => faults.push(error.stack ?? error.message));
      page.on('console', (message) => /Content Security Policy/i.test(message.text()) && faults.push(message.text()));
      await page.goto(url);
      return page;
    },
    close: () => browser.close(),
  };
}

export const press = (page: Pick<Page, 'getByRole'>, name: string) =>
  page.getByRole('button', { name, exact: true }).click();

/** Goes through the sign-in form that the page shows, with a new key. */
export async function createKey(page: Page, name: string): Promise<void> {
  await page.getByLabel('Your name').fill(name);
  await press(page, 'Create a key');
}
