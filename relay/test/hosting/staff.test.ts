import { expect, onTestFinished, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { ACCEPTED, reason, refused, tablesHolding } from '../support/acceptance.ts';
import { deploy } from '../support/deployment.ts';
import { type Key, newKey } from '../support/keys.ts';
import { eventually, ON_MESSAGE, say, yamlOf } from '../support/workflows.ts';
import { anyEmail, denied, useService } from './service.ts';

const s = useService();

async function workplace(more: object = {}) {
  const { host, owner, self } = await s.deployment.community('members');
  const terms = { ...(await s.issuer.register(`http://${host}`)), allow: ['@example.com'], ...more };
  expect(await s.rpc(host, owner, 'setstaffissuer', terms)).toEqual({ result: true });
  const begin = () => s.at(host, '/api/staff/sign-in', { method: 'POST' });
  const signIn = async (as: Key, email: string) =>
    s.at(host, '/api/staff/admission', { as, body: await s.issuer.logIn((await begin()).json, email) });
  const writes = async (key: Key) => (await s.at(host, '/events', { as: key, body: key.sign() })).status === 200;
  return { host, owner, self, terms, begin, signIn, writes };
}

test('a sign-in is a grant that ends unless it is repeated', async () => {
  const { host, owner, self, terms, signIn, writes } = await workplace({ ttlSeconds: 3 });
  const [key, email] = [newKey(), anyEmail()];
  const [client] = await Promise.all([s.connect(host, key), expect(writes(key)).resolves.toBe(false)]);
  expect((await signIn(key, email)).json).toEqual({ status: 'admitted', until: expect.any(String) });
  // Either the subscription is closed at the grant's end, or on a slow machine it never opens.
  client.send('REQ', 'live', { kinds: [1] });
  expect((await client.take(([verb]) => verb === 'CLOSED'))[2]).toEqual(reason('restricted'));
  expect(await client.publish(key.sign())).toEqual(refused('restricted'));

  await s.rpc(host, owner, 'setstaffissuer', { ...terms, clientSecret: undefined, ttlSeconds: 3600 });
  await signIn(key, email);
  expect(await client.publish(key.sign())).toEqual(ACCEPTED);
  const { result } = await s.rpc(host, owner, 'listgrants', { key: key.pubkey });
  const row = { role: 'member', granter: self, justification: expect.stringContaining(email) };
  expect(result).toMatchObject([row]);
});

test("a temporary owner's issuer admits nobody for longer than that owner stays", async () => {
  const { host, owner, terms, signIn } = await workplace();
  const [deputy, until] = [newKey(), new Date(Date.now() + 600_000).toISOString()];
  await s.rpc(host, owner, 'addgrant', deputy.pubkey, 'owner', { until });
  await s.rpc(host, deputy, 'setstaffissuer', terms);
  expect((await signIn(newKey(), anyEmail())).json).toEqual({ status: 'admitted', until });
});

test('it admits only those on the list, each with one key at a time', async () => {
  const { owner, signIn, writes } = await workplace();
  const [first, second, email] = [newKey(), newKey(), anyEmail()];
  for (const outsider of ['a@example.org', 'unverified@example.com'])
    expect(await signIn(first, outsider)).toMatchObject(denied(403, 'restricted'));
  expect(await writes(first)).toBe(false);
  await signIn(first, email);
  await signIn(second, email);
  expect([await writes(first), await writes(second)]).toEqual([false, true]);
  expect((await signIn(owner, anyEmail())).json).toEqual({ status: 'already_member' });
});

test.each(['unallowpubkey', 'banpubkey'])('after %s, signing in again does not help, with any key', async (method) => {
  const { host, owner, signIn, writes } = await workplace();
  const [key, email] = [newKey(), anyEmail()];
  await signIn(key, email);
  await s.rpc(host, owner, method, key.pubkey);
  for (const each of [key, newKey()]) {
    expect((await signIn(each, email)).status).toBe(403);
    expect(await writes(each)).toBe(false);
  }
});

test.each([
  ['banpubkey', [], 'unbanpubkey'],
  ['timeoutpubkey', [nowSeconds() + 3600], 'untimeoutpubkey'],
  ['unallowpubkey', [], undefined],
])('%s of a former key bars the account, and the key that it has now', async (method, more, undo) => {
  const { host, owner, signIn, writes } = await workplace();
  const [keys, email] = [[newKey(), newKey(), newKey()], anyEmail()];
  for (const key of keys) await signIn(key, email);
  expect(await writes(keys[2])).toBe(true);
  expect(await s.rpc(host, owner, method, keys[0].pubkey, ...more)).toEqual({ result: true });
  expect(await writes(keys[2])).toBe(false);
  for (const key of [keys[2], keys[1], newKey()]) {
    await signIn(key, email);
    expect(await writes(key)).toBe(false);
  }
  if (!undo) return;
  await s.rpc(host, owner, undo, keys[0].pubkey);
  expect(await writes(keys[2])).toBe(true);
});

test("Entra's xms_edov stands for email_verified", async () => {
  const { signIn } = await workplace();
  expect((await signIn(newKey(), 'entra@example.com')).json).toMatchObject({ status: 'admitted' });
  expect(await signIn(newKey(), 'entra-unverified@example.com')).toMatchObject(denied(403, 'restricted'));
});

test('setting the issuer again keeps the length of a sign-in', async () => {
  const { host, owner, terms } = await workplace({ ttlSeconds: 600 });
  await s.rpc(host, owner, 'setstaffissuer', { ...terms, ttlSeconds: undefined });
  expect((await s.rpc(host, owner, 'getstaffissuer')).result.ttlSeconds).toBe(600);
});

test('only an owner sets it, its secret is never shown, and it ends with their authority', async () => {
  const { host, owner, terms, begin } = await workplace();
  const [admin, heir] = [newKey(), newKey()];
  await s.rpc(host, owner, 'assignrole', admin.pubkey, 'admin');
  expect((await s.rpc(host, admin, 'setstaffissuer', terms)).error).toEqual(reason('restricted'));
  const { clientSecret, ...shown } = terms;
  expect((await s.rpc(host, admin, 'getstaffissuer')).result).toEqual({
    ...shown,
    ttlSeconds: 86_400,
    by: owner.pubkey,
    hasSecret: true,
    inForce: true,
  });
  expect(await tablesHolding(s.deployment, clientSecret)).toEqual([]);
  await s.rpc(host, owner, 'addgrant', heir.pubkey, 'owner');
  await s.rpc(host, heir, 'revokegrant', owner.pubkey);
  expect(await begin()).toMatchObject(denied(400, 'unsupported', 'again'));
  await s.rpc(host, heir, 'removestaffissuer');
  expect(await begin()).toMatchObject(denied(400, 'unsupported', 'no staff sign-in'));
});

test("one community's sign-in is no use at another", async () => {
  const [one, other] = [await workplace(), await workplace()];
  const body = await s.issuer.logIn((await one.begin()).json, anyEmail());
  expect((await s.at(other.host, '/api/staff/admission', { as: newKey(), body })).status).toBe(400);
});

test('an issuer on a private address is refused unless the operator lists it', async () => {
  const plain = await deploy({ MERIDIAN_CONSUMERS: 'none' });
  onTestFinished(plain.stop);
  const { call, owner } = await plain.community('members');
  const params = [{ issuer: s.issuer.url, clientId: 'a', allow: ['*'] }];
  const { json } = await call('/', { as: owner, body: { method: 'setstaffissuer', params } });
  expect(json.error).toEqual(reason('invalid', 'MERIDIAN_OUTGOING_ALLOW'));
});

test("a lapsed sign-in is named as the cause, and its owner's workflow runs again after the next", async () => {
  const { host, owner, terms, signIn } = await workplace();
  const [key, email] = [newKey(), anyEmail()];
  const call = async (method: string, ...params: unknown[]) => (await s.rpc(host, key, method, ...params)).result;
  const send = (as: Key, kind: number) => s.at(host, '/events', { as, body: as.sign({ kind, tags: [['h', 'ops']] }) });
  const lasting = (ttlSeconds: number) => s.rpc(host, owner, 'setstaffissuer', { ...terms, ttlSeconds });
  await signIn(key, email);
  await send(key, 9007);
  const { workflow_id: id } = await call('applyworkflow', yamlOf(ON_MESSAGE, [say('Heard')]), { channel: 'ops' });
  await lasting(1);
  await signIn(key, email);
  await eventually(async () => expect((await call('mystanding')).expired).toMatchObject({ signIn: true }));
  await send(owner, 9);
  const runs = async () => (await s.rpc(host, owner, 'listworkflowruns', id)).result;
  await eventually(async () => expect(await runs()).toMatchObject([{ error: expect.stringContaining('has lapsed') }]));
  await lasting(3600);
  await signIn(key, email);
  await call('runworkflow', id);
  await eventually(async () => expect((await runs())[0].status).toBe('completed'));
});

test('staff sign-in goes with a hand-over, and nobody hands over to what is no key', async () => {
  const { host, owner, signIn } = await workplace();
  const handOver = (to: string) => s.api('POST', `/communities/${host}/owner`, owner, { to, keep: 'member' });
  expect(await handOver('f'.repeat(64))).toMatchObject(denied(400, 'invalid', 'nobody can sign'));
  expect((await handOver(newKey().pubkey)).status).toBe(200);
  expect((await signIn(newKey(), anyEmail())).json.status).toBe('admitted');
});
