import { rmSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { launchBrowser, OWNER_LINK, press } from '../support/browser.ts';
import { call } from '../support/http.ts';
import { newKey } from '../support/keys.ts';
import { createDataDir, freePort } from '../support/postgres.ts';
import { startRelay } from '../support/relay-process.ts';
import { post, SOON, sees } from './support.ts';

/** Presses Tab until the focus is on this button or on the field with this label. */
async function tabTo(page: Page, name: string) {
  const target = page.getByRole('button', { name, exact: true }).or(page.getByLabel(name, { exact: true }));
  await target.waitFor();
  for (let presses = 0; (await target.and(page.locator(':focus')).count()) === 0; presses++) {
    expect(presses).toBeLessThan(30);
    await page.keyboard.press('Tab');
  }
}

test('from the first start to a first message, by keyboard alone, with a link that works once', async () => {
  const [dataDir, browser] = await Promise.all([createDataDir(), launchBrowser()]);
  const env = { MERIDIAN_DATA_DIR: dataDir, MERIDIAN_PORT: String(await freePort()) };
  const relay = await startRelay(env);
  onTestFinished(async () => {
    await Promise.all([relay.stop(), browser.close()]);
    rmSync(dataDir, { recursive: true });
  });
  await expect.poll(relay.output, SOON).toMatch(OWNER_LINK);
  const link = OWNER_LINK.exec(relay.output())?.[1] as string;
  const guess = { host: 'localhost', as: newKey(), body: { method: 'claimowner', params: ['0'.repeat(32)] } };
  expect((await call(relay.port, '/', guess)).json.error).toMatch(/^restricted:/);

  const page = await browser.open(link);
  await tabTo(page, 'Your name');
  await page.keyboard.type('Ada\n');
  for (const button of ['Become the owner', 'Create the channel']) {
    await tabTo(page, button);
    await page.keyboard.press('Enter');
  }
  await tabTo(page, 'Message #general');
  await page.keyboard.type('It works\n');
  await sees(post(page, 'It works'), 'Ada');
  await page.reload();
  await sees(post(page, 'It works'), 'Ada');
  await page.getByRole('link', { name: 'Settings', exact: true }).waitFor();

  const late = await browser.open(link, { as: newKey() });
  await press(late, 'Become the owner');
  await sees(late.getByRole('alert'), 'it has been used');
  await late.close();

  await relay.stop();
  await sees(page, 'The connection to the relay was lost');
  const again = await startRelay(env);
  onTestFinished(async () => void (await again.stop()));
  await page.getByLabel('Message #general').fill('Still here');
  await press(page, 'Send');
  await post(page, 'Still here').waitFor();
  expect(again.output()).not.toMatch(OWNER_LINK);
}, 180_000);
