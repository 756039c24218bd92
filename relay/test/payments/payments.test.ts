import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { run } from '../backup/support.ts';
import { ACCEPTED, refused, tablesHolding } from '../support/acceptance.ts';
import { type Cluster, startCluster, type TestPod } from '../support/cluster.ts';
import { eventually } from '../support/consumers.ts';
import { type Key, newKey } from '../support/keys.ts';
import { meridian } from '../support/relay-process.ts';
import { startWallet } from './wallet-service.ts';

const ALLOW = { MERIDIAN_OUTGOING_ALLOW: '127.0.0.1' };
const PRICE = { sats: 2100, seconds: 30 * 86_400 };
const TERM_MS = PRICE.seconds * 1000;

let cluster: Cluster;
let pod: TestPod;
beforeAll(async () => {
  cluster = await startCluster();
  pod = await cluster.addPod({ env: ALLOW, direct: true });
});
afterAll(() => cluster.stop());

async function shop(mode: 'members' | 'curated' = 'members', { selling = true, legacy = false } = {}) {
  const [community, wallet] = await Promise.all([cluster.community(mode), startWallet({ legacy })]);
  onTestFinished(wallet.close);
  const rpc = async (method: string, params: unknown[] = [], as = community.owner) =>
    (await community.call(pod, '/', { body: { method, params }, as })).json;
  if (selling) {
    expect(await rpc('connectwallet', [wallet.uri])).toEqual({ result: true });
    expect(await rpc('setprice', [PRICE])).toEqual({ result: true });
  }
  const order = (as?: Key) => community.call(pod, '/api/invoices', { method: 'POST', as });
  const isOpen = async (id: string) => (await community.call(pod, `/api/invoices/${id}`)).json.open;
  const ended = ({ id }) => expect.poll(() => isOpen(id), { timeout: 25_000, interval: 150 }).toBe(false);
  const rowsOf = async ({ pubkey }: Key) => (await rpc('listgrants', [{ key: pubkey, all: true }])).result;
  async function buy(key: Key) {
    const { json: invoice } = await order(key);
    wallet.pay(invoice.bolt11);
    await ended(invoice);
  }
  return { community, wallet, rpc, order, isOpen, ended, rowsOf, buy };
}

test('the operator connects a wallet and sets a price, NIP-11 shows it, and nothing shows the secret', async () => {
  const { community, wallet, rpc, order } = await shop('members', { selling: false });
  const env = { ...cluster.env, ...ALLOW };
  const host = ['--host', community.host];
  expect((await rpc('setprice', [PRICE])).error).toBe('invalid: connect a wallet first');
  expect((await order(newKey())).json.error).toMatch(/sells no membership/);
  const connected = await meridian(['payments', 'connect', ...host], env, `\uFEFF${wallet.uri}\r\n`);
  expect(connected).toEqual({ status: 0, stdout: 'The wallet is connected.\n', stderr: '' });
  await run(env, 'payments', 'sell', ...host, '--sats', '2100', '--term', '30d');
  expect(await run(env, 'payments', 'show', ...host)).toEqual({
    wallet: { pubkey: wallet.pubkey, relays: [`127.0.0.1:${wallet.port}`] },
    price: PRICE,
    openInvoices: 0,
  });
  expect((await community.call(pod, '/info')).json).toMatchObject({
    payments_url: `http://${community.host}/#/pay`,
    fees: { subscription: [{ amount: 2_100_000, unit: 'msats', period: PRICE.seconds }] },
    limitation: { payment_required: true, auth_required: true },
  });
  await order(newKey());
  for (const text of [wallet.secret, Buffer.from(wallet.secret).toString('hex')])
    expect(await tablesHolding(cluster as never, text)).toEqual([]);
  expect(pod.process.output()).not.toContain(wallet.secret);

  const admin = newKey();
  await rpc('addgrant', [admin.pubkey, 'admin']);
  for (const [method, ...params] of [
    ['connectwallet', wallet.uri],
    ['disconnectwallet'],
    ['setprice'],
    ['getpayments'],
  ])
    expect((await rpc(method, params, admin)).error).toMatch(/^restricted/);
  await rpc('disconnectwallet');
  const { json } = await community.call(pod, '/info');
  expect([json.fees, json.limitation.payment_required]).toEqual([undefined, false]);
});

test('a wallet is refused with the cause if its string is wrong, it may not look up, or its relay is not public', async () => {
  const { community, wallet, rpc } = await shop('members', { selling: false });
  const cause = async (uri: string) => (await rpc('connectwallet', [uri])).error;
  expect(await cause(wallet.secret)).toMatch(/starts with nostr\+walletconnect/);
  expect(await cause(wallet.uri.slice(0, -1))).toMatch(/64 hex digits/);
  expect(await cause(wallet.uri.replace(wallet.secret, '0'.repeat(64)))).toMatch(/not a valid key/);
  expect(await cause(wallet.uri.replace('relay=ws', 'relay=http'))).toMatch(/must be ws or wss/);
  expect(wallet.connections).toBe(0);
  for (const uri of [wallet.uri, wallet.uri.replace('127.0.0.1', 'localhost')]) {
    const { status, stderr } = await meridian(['payments', 'connect', '--host', community.host], cluster.env, uri);
    expect([status === 0, stderr]).toEqual([false, expect.stringMatching(/the address is not public/)]);
  }
  expect(wallet.connections).toBe(0);
  wallet.refusing = ['lookup_invoice'];
  expect(await cause(wallet.uri)).toBe('invalid: the wallet refused lookup_invoice (not allowed)');
  expect((await rpc('getpayments')).result.wallet).toBeNull();
});

test.each([false, true])('a payment buys a dated grant, and a second extends it (NIP-04: %s)', async (legacy) => {
  const { community, wallet, order, isOpen, rowsOf, buy } = await shop('curated', { legacy });
  const key = newKey();
  const client = await community.connect(pod);
  const { json: invoice } = await order(key);
  expect(wallet.invoices.at(-1)).toMatchObject({ invoice: invoice.bolt11, amount: 2_100_000 });
  expect((await order(key)).json).toEqual(invoice);
  await eventually(() => expect(wallet.lookUps).toBeGreaterThan(1));
  expect(await isOpen(invoice.id)).toBe(true);
  expect(await client.publish(key.sign())).toEqual(refused('restricted'));

  await buy(key);
  expect(await client.publish(key.sign())).toEqual(ACCEPTED);
  await buy(key);
  const [first, second, ...more] = await rowsOf(key);
  expect(first).toMatchObject({ role: 'member', granter: community.self });
  expect(first.justification).toBe(`paid 2100 sats, payment hash ${wallet.invoices[1].payment_hash}`);
  expect((Date.parse(first.until) - Date.parse(first.since)) / TERM_MS).toBeCloseTo(1, 4);
  expect([Date.parse(second.until) - Date.parse(first.until), second.inForce, more]).toEqual([TERM_MS, true, []]);
});

test('nothing is sold to a banned key, a lasting member or no key, and paying lifts no ban and lowers no role', async () => {
  const { community, wallet, rpc, order, ended, rowsOf, buy } = await shop('curated');
  const [banned, late, moderator] = [newKey(), newKey(), newKey()];
  await rpc('banpubkey', [banned.pubkey]);
  expect((await order(banned)).json.error).toMatch(/banned/);
  expect((await order(community.owner)).json.error).toMatch(/nothing to pay/);
  expect((await order()).status).toBe(401);
  expect(wallet.invoices).toHaveLength(1);

  const { json: invoice } = await order(late);
  await rpc('banpubkey', [late.pubkey]);
  await rpc('addgrant', [moderator.pubkey, 'moderator', { until: Math.floor(Date.now() / 1000) + 3600 }]);
  wallet.pay(invoice.bolt11);
  await Promise.all([ended(invoice), buy(moderator)]);
  expect(await (await community.connect(pod)).publish(late.sign())).toEqual(refused('blocked', 'banned'));
  await buy(moderator);
  const [role, ...paid] = await rowsOf(moderator);
  expect(role.inForce).toBe(true);
  expect(paid.map(({ until }) => Date.parse(until) - Date.parse(role.until))).toEqual([TERM_MS, 2 * TERM_MS]);
});

test('a member who paid lets nobody in through the web of trust', async () => {
  const { community, rpc, buy } = await shop('curated');
  const [payer, friend, other] = [newKey(), newKey(), newKey()];
  await Promise.all([buy(payer), rpc('settrustdepth', [1])]);
  const client = await community.connect(pod);
  expect(await client.publish(payer.sign({ kind: 3, tags: [['p', friend.pubkey]] }))).toEqual(ACCEPTED);
  await client.publish(community.owner.sign({ kind: 3, tags: [['p', other.pubkey]] }));
  await eventually(async () => expect(await client.publish(other.sign())).toEqual(ACCEPTED));
  expect(await client.publish(friend.sign())).toEqual(refused('restricted'));
});

test('unpaid invoices are bounded, even when asked for at once, and make room as they expire', async () => {
  const { wallet, order, ended } = await shop();
  wallet.refusing = ['make_invoice'];
  expect((await order(newKey())).json.error).toMatch(/cannot make an invoice now/);
  wallet.refusing = [];
  const answers = await Promise.all(Array.from({ length: 14 }, () => order(newKey())));
  expect(answers.map(({ status }) => status).sort()).toEqual([...Array(10).fill(200), ...Array(4).fill(429)]);
  expect(wallet.invoices).toHaveLength(11);
  const { json: invoice } = answers.find(({ status }) => status === 200);
  wallet.expire(invoice.bolt11);
  await ended(invoice);
  expect((await order(newKey())).status).toBe(200);
});

test('a forged answer buys nothing, and an invoice still counts after its wallet was disconnected', async () => {
  const { wallet, rpc, order, ended, rowsOf } = await shop();
  const key = newKey();
  const { json: invoice } = await order(key);
  wallet.forging = true;
  await eventually(() => expect(pod.process.output()).toContain('forged answer'));
  expect(await rowsOf(key)).toEqual([]);
  wallet.forging = false;
  await rpc('disconnectwallet');
  wallet.pay(invoice.bolt11);
  await ended(invoice);
  expect(await rowsOf(key)).toHaveLength(1);
});

test('a payment is granted once when its pod is killed, and once when a stalled pod hears of it late', async () => {
  const { wallet, order, ended, rowsOf, buy } = await shop();
  const [ann, bob] = [newKey(), newKey()];
  const endLeases = () => cluster.database.admin`update jobs set due = now() where held`;
  const { json: anns } = await order(ann);
  await pod.process.kill();
  wallet.pay(anns.bolt11);
  await endLeases();
  await pod.start();
  await ended(anns);
  expect(await rowsOf(ann)).toHaveLength(1);

  let release: (value?: unknown) => void;
  wallet.held = new Promise((resolve) => (release = resolve));
  const { lookUps } = wallet;
  const { json: bobs } = await order(bob);
  await eventually(() => expect(wallet.lookUps).toBeGreaterThan(lookUps));
  const stalled = pod;
  process.kill(stalled.process.pid, 'SIGSTOP');
  wallet.pay(bobs.bolt11);
  release();
  await endLeases();
  pod = await cluster.addPod({ env: ALLOW, direct: true });
  await ended(bobs);
  process.kill(stalled.process.pid, 'SIGCONT');
  await buy(ann);
  await stalled.process.stop();
  expect([(await rowsOf(ann)).length, (await rowsOf(bob)).length]).toEqual([2, 1]);
}, 90_000);
