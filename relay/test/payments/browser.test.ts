import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { newFile, run, SETTINGS } from '../backup/support.ts';
import { sees } from '../console/support.ts';
import { createKey, launchBrowser, press, type TestBrowser } from '../support/browser.ts';
import { eventually, manage } from '../support/consumers.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { call } from '../support/http.ts';
import { newKey } from '../support/keys.ts';
import { startWallet } from './wallet-service.ts';

let d: Deployment;
let browser: TestBrowser;
beforeAll(async () => {
  [d, browser] = await Promise.all([deploy({ ...SETTINGS, MERIDIAN_CONSUMERS: 'none' }), launchBrowser()]);
});
afterAll(() => Promise.all([browser.close(), d.stop()]));

test('an owner sets a price, and a visitor pays by QR code, by WebLN, and with the tab closed', async () => {
  const [community, wallet] = await Promise.all([d.community('members'), startWallet()]);
  onTestFinished(wallet.close);
  const base = `http://${community.host}:${d.relay.port}/#`;
  const owner = await browser.open(`${base}/payments`, { as: community.owner });
  await press(owner, 'Connect a wallet');
  await owner.getByLabel('Connection string').fill(wallet.uri);
  await press(owner, 'Connect');
  await owner.getByLabel('Price in sats').fill('2100');
  await press(owner, 'Start selling');
  await owner.getByLabel('Link for buyers').waitFor();
  await owner.goto(`${base}/trust`);
  await owner.getByLabel('Follows from a member').fill('2');
  await press(owner, 'Save');
  await sees(owner, 'Saved');

  const page = await browser.open(`${base}/pay`, { viewport: { width: 390, height: 844 } });
  await sees(page, 'It costs 2,100 sats for 30 days.');
  await createKey(page, 'Ann');
  await press(page, 'Get an invoice');
  const shown = () => page.getByLabel('Invoice', { exact: true }).inputValue();
  const first = await shown();
  await page.getByRole('img', { name: `QR code of LIGHTNING:${first.toUpperCase()}` }).waitFor();
  wallet.pay(first);
  await sees(page, /You are a member until/);

  await page.exposeFunction('payInvoice', wallet.pay);
  await page.evaluate('window.webln = { enable: async () => {}, sendPayment: (bolt11) => payInvoice(bolt11) }');
  await press(page, 'Add 30 days');
  await press(page, "Pay with the browser's wallet");
  await press(page, 'Add 30 days');
  const third = await shown();
  await page.close();
  wallet.pay(third);
  await eventually(async () => {
    const { result } = await manage(community, 'listgrants', [{ all: true }]);
    const paid = result.filter(({ granter }) => granter === community.self);
    expect(paid.map(({ until }) => Math.round((Date.parse(until) - Date.now()) / 86_400_000))).toEqual([30, 60, 90]);
  });
}, 90_000);

test('a restored community has its wallet, and honours an invoice that was open', async () => {
  const [community, wallet] = await Promise.all([d.community('members'), startWallet()]);
  onTestFinished(wallet.close);
  await manage(community, 'connectwallet', [wallet.uri]);
  await manage(community, 'setprice', [{ sats: 1, seconds: 3600 }]);
  const [key, file] = [newKey(), newFile()];
  const { json: invoice } = await community.call('/api/invoices', { method: 'POST', as: key });
  await run(d.env, 'backup', '--host', community.host, file);
  await run(d.env, 'restore', file, '--host', 'copy.test');
  wallet.pay(invoice.bolt11);
  const ask = (path: string, body?: object) =>
    call(d.relay.port, path, { host: 'copy.test', method: 'POST', as: key, body });
  await eventually(async () =>
    expect((await ask('/', { method: 'can', params: [key.pubkey, 'write'] })).json.result?.allowed).toBe(true),
  );
  expect((await ask('/api/invoices')).json.bolt11).toBe(wallet.invoices[2].invoice);
}, 60_000);
