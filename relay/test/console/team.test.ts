import type { Page } from 'playwright-core';
import sharp from 'sharp';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { HOME, type Service, startService } from '../hosting/service.ts';
import { createKey, launchBrowser, press, type TestBrowser } from '../support/browser.ts';
import { startProxy, type TestProxy } from '../support/proxy.ts';
import { startRedis, type TestRedis } from '../support/redis.ts';
import { startRelay } from '../support/relay-process.ts';
import { createBucket, S3_START_MS } from '../support/s3.ts';
import { ask, fillIn, row, visit } from './forms.ts';
import { card, follow, post, SOON, say, sees } from './support.ts';

const RELEASE = `name: Release
trigger:
  on: message_posted
  filter: trigger_text == 'ship it'
steps:
  - id: ask
    action: request_approval
    from: any
    message: Release today?
  - id: tell
    action: send_message
    text: It is released
`;

let bucket: Awaited<ReturnType<typeof createBucket>>;
let second: Awaited<ReturnType<typeof startRelay>>;
let redis: TestRedis;
let balancer: TestProxy;
let browser: TestBrowser;
let s: Service;
/** Each new connection goes to the next of these. */
let pods: number[] = [];

beforeAll(async () => {
  let turn = 0;
  balancer = await startProxy(() => pods[turn++ % pods.length]);
  [bucket, redis, browser] = await Promise.all([createBucket(), startRedis(), launchBrowser()]);
  const env = { ...bucket.env, REDIS_URL: redis.url, MERIDIAN_DRAIN_SECONDS: '0', MERIDIAN_RATE_LIMITS: 'on' };
  s = await startService(env, `http://${HOME}:${balancer.port}`);
  second = await startRelay(s.deployment.env);
  pods = [s.deployment.relay.port, second.port];
}, S3_START_MS);
afterAll(async () => {
  await Promise.all([browser.close(), second.stop()]);
  balancer.close();
  await s.stop();
  await redis.kill();
});

async function join(link: string, name: string): Promise<Page> {
  const page = await browser.open(link);
  await createKey(page, name);
  await press(page, 'Accept the invite');
  await page.getByLabel('Message #general').waitFor();
  return page;
}

test('a new team signs up, talks, shares, moderates, approves and hands over, on two pods and S3', async () => {
  const ada = await browser.open(`http://${HOME}:${balancer.port}/`);
  await press(ada, 'Sign in to register');
  await fillIn(ada, { Email: 'ada@example.com' });
  await press(ada, 'Log in');
  await createKey(ada, 'Ada');
  await fillIn(ada, { Name: 'harbour', Title: 'Harbour' });
  await press(ada, 'Create the community');
  await ada.getByText('Show the secret key').click();
  const backup = await ada.getByLabel('Secret key').inputValue();
  await follow(ada, 'Open your community');
  await ada.getByRole('heading', { name: 'Welcome to your community' }).waitFor();
  await fillIn(ada, { 'Secret key': backup });
  await press(ada, 'Go in');
  await press(ada, 'Create the channel');
  await say(ada, 'Welcome aboard');
  await post(ada, 'Welcome aboard').waitFor();
  const general = ada.url();

  await visit(ada, 'invites');
  await ada.getByLabel('Channel', { exact: true }).selectOption({ label: '#general' });
  await fillIn(ada, { Uses: '2' });
  await press(ada, 'Create an invite');
  const link = await ada.getByLabel('Invite link').inputValue();
  const [ben, cy] = await Promise.all([join(link, 'Ben'), join(link, 'Cy')]);
  await ada.goto(general);
  await say(ben, 'Glad to be here');
  await Promise.all([sees(post(ada, 'Glad to be here'), 'Ben'), sees(post(cy, 'Welcome aboard'), 'Ada')]);

  const buffer = await sharp({ create: { width: 40, height: 30, channels: 3, background: 'teal' } })
    .png()
    .toBuffer();
  await ben.locator('input[type=file]').setInputFiles({ name: 'plan.png', mimeType: 'image/png', buffer });
  await ben.getByRole('button', { name: 'Remove plan.png' }).waitFor();
  await say(ben, 'The plan');
  const width = () =>
    post(ada, 'The plan')
      .locator('img')
      .evaluate(({ naturalWidth }: HTMLImageElement) => naturalWidth);
  await expect.poll(width, SOON).toBe(40);
  expect(await bucket.keys()).not.toEqual([]);

  await say(cy, 'Buy cheap watches');
  await post(ben, 'Buy cheap watches').hover();
  await press(post(ben, 'Buy cheap watches'), 'More');
  await press(ben, 'Report');
  await fillIn(ben, { 'What is wrong with it?': 'Spam' });
  await press(ben, 'Send the report');
  await visit(ada, 'moderation');
  await ask(row(card(ada, 'Reports'), 'Buy cheap watches'), 'Act on it', { 'For Cy': 'ban' });
  await Promise.all([sees(cy, 'You are banned'), post(ben, 'Buy cheap watches').waitFor({ state: 'detached' })]);

  await visit(ada, 'workflows?new=1');
  await fillIn(ada, { YAML: RELEASE });
  await press(ada, 'Save');
  await sees(ada, 'It has not run yet');
  await ada.goto(general);
  await say(ada, 'ship it');
  await press(post(ben, 'Release today?'), 'Approve');
  await post(ada, 'It is released').waitFor();

  // One pod goes, and whoever was on it comes back on the other.
  pods = [s.deployment.relay.port];
  await second.stop();
  await visit(ada, 'hosting');
  await ask(ada, 'Hand over', { 'The new owner': { pick: 'Ben' }, 'You become': 'member' });
  await sees(ada, 'Your role here is member');
  await visit(ben, 'audit');
  for (const sentence of [
    'Ada made Ben an owner of the community',
    'Ada banned Cy. Reason: “Spam”.',
    'The chain is valid',
  ])
    await sees(ben, sentence);
}, 300_000);
