import { createECDH, randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { send } from '../cluster/helpers.ts';
import { launchBrowser, press, type TestBrowser } from '../support/browser.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';
import { startEndpoint } from '../support/endpoint.ts';
import { newKey } from '../support/keys.ts';
import { freePort } from '../support/postgres.ts';
import { post, SOON, say, sees } from './support.ts';

let cluster: Cluster;
let browser: TestBrowser;
beforeAll(async () => {
  [cluster, browser] = await Promise.all([startCluster(), launchBrowser({ whole: true })]);
});
afterAll(() => Promise.all([browser.close(), cluster.stop()]));

// Only `localhost` is a secure context without TLS, and so has a service worker.
test('on two pods: an installed console is notified, and outlives its pod with what it had not sent', async () => {
  const env = { MERIDIAN_OUTGOING_ALLOW: '127.0.0.1', MERIDIAN_CONSUMERS: 'feed,push' };
  // The system could give a port of its own choice to someone else while the pod is down.
  const port = await freePort();
  const [a, b] = await Promise.all([
    cluster.addPod({ env }),
    cluster.addPod({ env: { ...env, MERIDIAN_PORT: `${port}` } }),
  ]);
  const community = await cluster.community('members', 'localhost');
  const [{ owner }, ann] = [community, newKey()];
  const client = await community.connect(a, owner);
  await send(client, owner, 9030, ['p', ann.pubkey]);
  await send(client, owner, 9007, ['h', 'general']);
  const desk = await browser.open(`http://localhost:${a.port}/#/channels`, { as: owner });
  const phone = await browser.open(`http://localhost:${port}/#/inbox`, { as: ann, permissions: ['notifications'] });

  const tools = await phone.context().newCDPSession(phone);
  const { installabilityErrors } = await tools.send('Page.getInstallabilityErrors');
  expect(installabilityErrors.map(({ errorId }) => errorId).filter((id) => id !== 'in-incognito')).toEqual([]);

  // The test stands in for the browser maker's push service.
  const endpoint = await startEndpoint((response) => response.writeHead(201).end());
  const keys = {
    p256dh: createECDH('prime256v1').generateKeys('base64url'),
    auth: randomBytes(16).toString('base64url'),
  };
  const subscription = JSON.stringify({ endpoint: `${endpoint.url}/phone`, keys });
  await phone.evaluate(`void (PushManager.prototype.subscribe = async () => ({ toJSON: () => (${subscription}) }))`);
  await press(phone, 'Turn on');
  await sees(phone, 'This device is told of mentions');
  await client.publish(
    owner.sign({
      kind: 9,
      content: 'Hello',
      tags: [
        ['h', 'general'],
        ['p', ann.pubkey],
      ],
    }),
  );
  await expect.poll(() => endpoint.received.map(({ url }) => url), SOON).toEqual(['/phone']);
  const worker = phone.context().serviceWorkers()[0] ?? (await phone.context().waitForEvent('serviceworker'));
  await phone.goto('about:blank');
  await tools.send('ServiceWorker.enable');
  const deliver = () =>
    tools.send('ServiceWorker.deliverPushMessage', {
      origin: `http://localhost:${port}`,
      registrationId: '0',
      data: '{"v":1}',
    });
  const shown = () => worker.evaluate('registration.getNotifications().then((all) => all.map(({ body }) => body))');
  // The worker may still count the page that has just left as open, so the push is repeated.
  await expect
    .poll(() => shown().finally(deliver), { ...SOON, interval: 700 })
    .toEqual([expect.stringContaining('a new mention')]);

  await phone.goto(`http://localhost:${port}/#/channels/general`);
  await say(desk, 'Question');
  await post(phone, 'Question').waitFor();
  await b.process.kill();
  await say(phone, 'Answer');
  await sees(phone, 'It goes when the connection is back');
  await say(desk, 'Meanwhile');
  await phone.reload();
  await sees(phone, 'Your drafts and unsent messages are kept');
  await cluster.addPod({ env: { ...env, MERIDIAN_PORT: `${port}` } });
  for (const page of [desk, phone])
    await expect
      .poll(() => page.locator('article .text').allInnerTexts(), SOON)
      .toEqual(['Hello', 'Question', 'Meanwhile', 'Answer']);
});
