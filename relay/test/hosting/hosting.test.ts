import { request } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { npubOf } from '../../../schema/keys.ts';
import { repository } from '../console/support.ts';
import { forge } from '../git/forge.ts';
import { blossom, someBytes } from '../media/blossom.ts';
import { ACCEPTED, EVENTUALLY, publishAll, reason, refused, tablesHolding } from '../support/acceptance.ts';
import { archiveBefore, countArchived, DAY } from '../support/archive.ts';
import { deploy } from '../support/deployment.ts';
import { nip98 } from '../support/http.ts';
import { newKey } from '../support/keys.ts';
import { meridian } from '../support/relay-process.ts';
import { anyEmail, anyName, denied, HOME, startService, useService } from './service.ts';

const s = useService({ MERIDIAN_HOSTING_QUOTA: '2', MERIDIAN_HOSTING_RESERVED: 'Acme' });

test("a call to the hosting API is charged to its address in the pod's budget", async () => {
  const { env, relay } = s.deployment;
  const headers = { host: HOME, 'content-length': 2 };
  const call = request({ host: '127.0.0.1', port: relay.port, path: '/api/hosting/sessions', method: 'POST', headers });
  onTestFinished(() => void call.destroy());
  call.on('error', () => {}).write('{');
  const { stdout } = await meridian(['doctor'], { ...env, MERIDIAN_PORT: String(relay.port) });
  expect(stdout).toMatch(/usage +the hosting API \(.*127\.0\.0\.1/);
});

describe('registration', () => {
  test('a claimed name answers at once, and its owner is a grant like any other', async () => {
    const [owner, name, session] = [newKey(), anyName(), await s.sessionOf('friend@example.org')];
    const host = `${name}.${HOME}`;
    expect(await s.upgrade(host)).toBe(404);
    const made = await s.api('POST', '/communities', owner, {
      name: ` ${name.toUpperCase()} `,
      session,
      title: 'Ours',
    });
    expect(made).toMatchObject({
      status: 201,
      json: { host, url: `http://${host}`, mode: 'members', owners: [owner.pubkey], ceilings: { storedMb: 1024 } },
    });
    expect([await s.upgrade(host), await s.upgrade(`other.${HOME}`), await s.upgrade(HOME)]).toEqual([101, 404, 404]);
    expect((await s.at(host, '/info')).json.name).toBe('Ours');
    expect((await s.rpc(host, owner, 'listgrants', { key: owner.pubkey })).result).toMatchObject([{ role: 'owner' }]);
    expect((await s.api('GET', '/communities', owner)).json.communities).toMatchObject([{ host }]);
    expect((await s.api('GET', '/communities', newKey())).json.communities).toEqual([]);
  });

  test('only a verified address on the allow-list signs in', async () => {
    for (const email of ['other@example.org', 'a@sub.example.com', 'a@example.com.test'])
      expect(await s.signIn(email)).toMatchObject(denied(403, 'restricted', 'not on the allow-list'));
    expect(await s.signIn('unverified@example.com')).toMatchObject(denied(403, 'restricted', 'no verified'));
    expect((await s.signIn('Ann@Example.COM')).status).toBe(200);
  });

  test("an issuer's code works once, and only with the ticket of its own sign-in", async () => {
    const begin = async () => (await s.api('POST', '/sign-in')).json;
    const returned = await s.issuer.logIn(await begin(), anyEmail());
    const finish = (body: object) => s.api('POST', '/sessions', undefined, body);
    expect(await finish({ ...returned, ticket: (await begin()).ticket })).toMatchObject(
      denied(400, 'invalid', 'state'),
    );
    expect(await finish({ ...returned, ticket: 'x' })).toMatchObject(denied(400, 'invalid', 'start again'));
    expect((await finish(returned)).status).toBe(200);
    expect(await finish(returned)).toMatchObject(denied(403, 'restricted', 'invalid_grant'));
  });

  test('a claim needs a session, and a fresh token that covers it', async () => {
    const [key, body] = [newKey(), { name: anyName(), session: await s.sessionOf() }];
    const { ticket } = (await s.api('POST', '/sign-in')).json;
    expect((await s.api('POST', '/communities', undefined, body)).status).toBe(401);
    expect((await s.api('POST', '/communities', key, { ...body, session: ticket })).status).toBe(401);
    expect((await s.api('POST', '/communities', key, { name: body.name })).status).toBe(400);
    const path = '/api/hosting/communities';
    const send = (authorization: string) => s.at(HOME, path, { body, headers: { authorization } });
    expect(await send(nip98(key, `http://${HOME}${path}`, 'POST'))).toMatchObject(
      denied(401, 'auth-required', 'payload'),
    );
    expect((await send(nip98(key, `http://other.test${path}`, 'POST', JSON.stringify(body)))).status).toBe(401);
    const token = nip98(key, `http://${HOME}${path}`, 'POST', JSON.stringify(body));
    expect((await send(token)).status).toBe(201);
    expect(await send(token)).toMatchObject(denied(401, 'auth-required', 'already used'));
  });

  test('a reserved, malformed or taken name is refused, and costs no quota', async () => {
    const session = await s.sessionOf();
    const claim = (name: string) => s.api('POST', '/communities', newKey(), { name, session });
    for (const name of ['www', 'ADMIN', 'acme'])
      expect(await claim(name)).toMatchObject(denied(403, 'restricted', 'reserved'));
    for (const name of ['ab', 'a.b.c', '-abc', 'xn--80ak6aa92e', 'naïve', 'a'.repeat(41)])
      expect(await claim(name)).toMatchObject(denied(400, 'invalid', 'letters and digits'));
    const name = anyName();
    expect((await Promise.all([claim(name), claim(name)])).map(({ status }) => status).sort()).toEqual([201, 409]);
    expect(await claim(name)).toMatchObject(denied(409, 'duplicate', 'taken'));
    expect((await claim(anyName())).status).toBe(201);
  });

  test('the quota holds for claims at the same moment, with any keys', async () => {
    const email = anyEmail();
    const session = await s.sessionOf(email);
    const claims = Array.from({ length: 6 }, () =>
      s.api('POST', '/communities', newKey(), { name: anyName(), session }),
    );
    expect((await Promise.all(claims)).map(({ status }) => status).sort()).toEqual([201, 201, 403, 403, 403, 403]);
    const { json } = await s.api('POST', '/account', undefined, { session: await s.sessionOf(email) });
    expect(json).toEqual({ email, quota: 2, hosts: [expect.any(String), expect.any(String)] });
  });

  test('it is off unless configured, and answers only at the hosting host', async () => {
    const { host } = await s.register();
    expect((await s.at(host, '/api/hosting')).status).toBe(404);
    const plain = await deploy({ MERIDIAN_CONSUMERS: 'none' });
    onTestFinished(plain.stop);
    const community = await plain.community();
    for (const path of ['/api/hosting', '/api/community', `/tls/ask?domain=${community.host}`])
      expect((await community.call(path)).status).toBe(404);
  });

  test('an address that calls too often is told to wait, and an issuer that is away is named', async () => {
    const limited = await startService({ MERIDIAN_RATE_LIMITS: 'on', MERIDIAN_CONSUMERS: 'none' });
    onTestFinished(limited.stop);
    limited.issuer.stop();
    expect(await limited.api('POST', '/sign-in')).toMatchObject(denied(503, 'error', 'cannot be reached'));
    const burst = () => Promise.all(Array.from({ length: 110 }, async () => (await limited.api('GET', '')).status));
    await expect.poll(burst, EVENTUALLY).toContain(429);
  });
});

describe('owners', () => {
  test('a hand-over moves ownership in one act, and the quota once the new owner takes it on', async () => {
    const [session, theirs, heir] = [await s.sessionOf(), await s.sessionOf(), newKey()];
    const { host, owner, path } = await s.register({ session });
    expect((await s.api('POST', `${path}/owner`, heir, { to: heir.pubkey })).status).toBe(403);
    expect((await s.api('POST', `${path}/owner`, owner, { to: 'npub1' })).status).toBe(400);
    expect((await s.api('POST', `${path}/owner`, owner, { to: npubOf(heir.pubkey) })).json.owners).toEqual([
      heir.pubkey,
    ]);
    const { result } = await s.rpc(host, heir, 'listgrants', { key: owner.pubkey });
    expect(result.filter(({ inForce }) => inForce)).toMatchObject([{ role: 'admin' }]);
    expect((await s.api('DELETE', path, owner)).status).toBe(403);
    const charged = () =>
      Promise.all(
        [session, theirs].map(
          async (each) => (await s.api('POST', '/account', undefined, { session: each })).json.hosts,
        ),
      );
    expect(await charged()).toEqual([[host], []]);
    await s.api('POST', `${path}/account`, heir, { session: theirs });
    expect(await charged()).toEqual([[], [host]]);
  });

  test('a closed community holds its name and can be reopened', async () => {
    const { host, name, owner, path } = await s.register();
    const client = await s.connect(host, owner);
    const event = owner.sign();
    await client.publish(event);
    const closed = await s.at(host, '/api/community', { method: 'DELETE', as: owner });
    expect(closed.json).toMatchObject({ state: 'deleted', closedBy: owner.pubkey });
    await client.closed;
    expect(await s.upgrade(host)).toBe(404);
    expect((await s.api('POST', '/communities', newKey(), { name, session: await s.sessionOf() })).status).toBe(409);
    expect((await s.api('POST', `${path}/resume`, owner)).json.state).toBe('active');
    expect(await (await s.connect(host, owner)).query({ kinds: [1] })).toEqual([event]);
  });

  test("a released name shows nothing of the old community, and frees its account's quota", async () => {
    const email = anyEmail();
    const session = await s.sessionOf(email);
    const old = await s.register({ session });
    const event = old.owner.sign();
    const client = await s.connect(old.host, old.owner);
    await client.publish(event);
    expect(await client.query({ ids: [event.id] })).toEqual([event]);
    await s.rpc(old.host, old.owner, 'setname', 'ann');
    const { code } = (await s.rpc(old.host, old.owner, 'createinvite', {})).result;
    expect((await s.api('DELETE', `${old.path}?now=true`, old.owner)).status).toBe(200);
    await expect.poll(async () => (await s.api('GET', old.path, old.owner)).status, EVENTUALLY).toBe(404);

    const { host, owner, self } = await s.register({ name: old.name });
    expect(self).not.toBe(old.self);
    expect(await (await s.connect(host, owner)).query({ ids: [event.id] }, { authors: [old.self] })).toEqual([]);
    expect((await s.at(host, '/.well-known/nostr.json?name=ann')).json).toEqual({ names: {} });
    expect((await s.at(host, '/api/invites/claim', { as: newKey(), body: { code } })).status).toBe(403);
    expect((await s.api('GET', old.path, old.owner)).status).toBe(403);
    expect((await s.api('POST', '/account', undefined, { session })).json.hosts).toEqual([]);
    expect(await tablesHolding(s.deployment, email)).toEqual([]);
  });

  test("an operator's hand-over leaves no other owner, now or later, and prolongs nobody's role", async () => {
    const [{ host, owner, path }, future, deputy, heir] = [await s.register(), newKey(), newKey(), newKey()];
    const soon = Date.now() / 1000 + 3600;
    await s.rpc(host, owner, 'addgrant', future.pubkey, 'owner', { since: soon });
    await s.rpc(host, owner, 'addgrant', deputy.pubkey, 'owner', { until: soon });
    await s.api('POST', `${path}/owner`, s.operator, { to: heir.pubkey });
    expect((await s.rpc(host, heir, 'listgrants', { asOf: soon + 1 })).result).toMatchObject([
      { subject: heir.pubkey, role: 'owner' },
      { subject: owner.pubkey, role: 'admin' },
    ]);
  });

  test('an owner whose demotion is scheduled cannot close it', async () => {
    const [{ host, owner, path }, deputy] = [await s.register(), newKey()];
    await s.rpc(host, owner, 'addgrant', deputy.pubkey, 'owner');
    await s.rpc(host, owner, 'addgrant', deputy.pubkey, 'member', { since: Date.now() / 1000 + 3600 });
    expect((await s.api('GET', path, owner)).json.owners).toContain(deputy.pubkey);
    expect((await s.api('DELETE', path, deputy)).status).toBe(403);
  });

  test('an owner for a time can neither hand over nor close', async () => {
    const [{ host, owner, path }, deputy] = [await s.register(), newKey()];
    const until = new Date(Date.now() + 3_600_000).toISOString();
    const granted = await s.deployment.meridian([
      'grant',
      'add',
      deputy.pubkey,
      '--host',
      host,
      '--role',
      'owner',
      '--until',
      until,
    ]);
    expect(granted).toMatchObject({ status: 0 });
    expect((await s.api('GET', path, owner)).json.owners).toContain(deputy.pubkey);
    expect((await s.api('DELETE', path, deputy)).status).toBe(403);
    expect((await s.api('POST', `${path}/owner`, deputy, { to: newKey().pubkey })).status).toBe(403);
  });
});

describe('own domains', () => {
  const asked = async (domain: string) => (await s.at('127.0.0.1', `/tls/ask?domain=${domain}`)).status;

  test('a domain is served, and gets a certificate, only once its TXT record names the community', async () => {
    const { host, owner, path, proof } = await s.register();
    const domain = `${anyName()}.example.test`;
    const add = (name = domain) => s.api('PUT', `${path}/domains/${name}`, owner);
    expect(await add()).toMatchObject(denied(403, 'restricted', `no TXT record yet at _meridian.${domain}`));
    s.dns.records.set(`_meridian.${domain}`, 'fails');
    expect(await add()).toMatchObject(denied(503, 'error', 'DNS gave no answer'));
    s.dns.records.set(`_meridian.${domain}`, [(await s.register()).proof.value]);
    expect((await add()).status).toBe(403);
    expect([await s.upgrade(domain), await asked(domain), await asked(host), await asked(HOME)]).toEqual([
      404, 404, 200, 200,
    ]);

    s.dns.records.set(`_meridian.${domain}`, ['v=spf1 -all', `"${proof.value}"`]);
    expect((await add(`${domain.toUpperCase()}.`)).json).toMatchObject({ hosts: [host, domain], domains: [domain] });
    expect([await s.upgrade(domain), await asked(domain)]).toEqual([101, 200]);
    expect((await s.api('DELETE', `${path}/domains/${host}`, owner)).status).toBe(403);
    await s.api('DELETE', `${path}/domains/${domain}`, owner);
    expect([await s.upgrade(domain), await asked(domain), await asked('')]).toEqual([404, 404, 404]);
    await s.api('DELETE', path, owner);
    expect(await asked(host)).toBe(404);
  });

  test("a domain follows its record to another community, but the operator's hosts never do", async () => {
    const [first, second, made] = [await s.register(), await s.register(), await s.deployment.community()];
    const domain = `${anyName()}.example.test`;
    const add = ({ path, owner }, name: string, ...proofs) => {
      s.dns.records.set(
        `_meridian.${name}`,
        proofs.map(({ proof }) => proof.value),
      );
      return s.api('PUT', `${path}/domains/${name}`, owner);
    };
    expect((await add(first, domain, first)).status).toBe(200);
    expect((await add(second, domain, first, second)).status).toBe(409);
    expect((await add(second, domain, second)).status).toBe(200);
    expect((await s.at(domain, '/info')).json.self).toBe(second.self);
    expect((await add(second, made.host, second)).status).toBe(409);
    for (const name of [HOME, `www.${HOME}`, first.host]) expect((await add(second, name, second)).status).toBe(403);
    for (const name of ['localhost', '127.0.0.1']) expect((await add(second, name, second)).status).toBe(400);
  });
});

describe('operators', () => {
  test("they create under any name, and see each community's usage", async () => {
    const [owner, host] = [newKey(), `${anyName()}.test`];
    const body = { host, owner: owner.pubkey, mode: 'open' };
    expect((await s.api('POST', '/communities', owner, body)).status).toBe(400);
    expect((await s.api('POST', '/communities', s.operator, body)).status).toBe(201);
    expect((await s.api('POST', '/communities', s.operator, { name: 'support', owner: owner.pubkey })).status).toBe(
      201,
    );
    const usage = async () =>
      (await s.api('GET', '/communities', s.operator)).json.communities.find((each) => each.host === host).usage;
    const before = await usage();
    const event = owner.sign({ content: 'x'.repeat(50_000) });
    await (await s.connect(host, owner)).publish(event);
    const after = await usage();
    expect(after).toMatchObject({ members: 1, mediaBytes: 0, storedBytes: after.eventBytes });
    expect(after.eventBytes - before.eventBytes).toBeGreaterThanOrEqual(JSON.stringify(event).length);
    expect(after.eventBytes - before.eventBytes).toBeLessThan(55_000);
  });

  test("a suspension closes connections, and only an operator's key at the hosting host ends it", async () => {
    const { host, owner, path } = await s.register();
    const client = await s.connect(host, owner);
    expect((await s.api('POST', `${path}/suspend`, owner)).status).toBe(403);
    expect((await s.at(host, '/api/community/suspend', { method: 'POST', as: s.operator })).status).toBe(403);
    expect((await s.api('POST', `${path}/suspend`, s.operator)).json.state).toBe('suspended');
    await client.closed;
    expect(await s.upgrade(host)).toBe(403);
    expect(await s.api('POST', `${path}/resume`, owner)).toMatchObject(denied(403, 'blocked', 'suspended'));
    expect((await s.api('DELETE', `${path}?now=true`, owner)).status).toBe(403);
    await s.api('DELETE', path, s.operator);
    expect(await s.api('POST', `${path}/resume`, owner)).toMatchObject(denied(403, 'blocked', 'closed'));
    await s.api('POST', `${path}/resume`, s.operator);
    expect(await s.upgrade(host)).toBe(101);
  });

  test('ceilings are enforced, and a full community takes writes again once something is deleted', async () => {
    const { host, owner, path } = await s.register();
    const set = (ceilings: object, as = s.operator) => s.api('POST', `${path}/ceilings`, as, ceilings);
    expect((await set({ storedMb: 9999 }, owner)).status).toBe(403);
    for (const bad of [{ maxTags: 1e6 }, { stored: 1 }, { storedMb: 0 }]) expect((await set(bad)).status).toBe(400);
    expect((await set({ storedMb: 1, maxTags: 10 })).json.ceilings).toEqual({ storedMb: 1, maxTags: 10 });
    const client = await s.connect(host, owner);
    expect(await client.publish(owner.sign({ tags: Array(11).fill(['t', 'a']) }))).toEqual(refused('invalid'));
    const large = Array.from({ length: 5 }, (_, i) => owner.sign({ content: String(i).repeat(220_000) }));
    for (const event of large) expect(await client.publish(event)).toEqual(ACCEPTED);
    await expect.poll(() => client.publish(owner.sign()), EVENTUALLY).toEqual(refused('restricted', 'storage'));
    expect((await s.api('GET', path, owner)).json.full).toBe(true);
    expect(await client.publish(owner.sign({ kind: 5, tags: [['e', large[0].id]] }))).toMatchObject({ ok: true });
    await expect.poll(() => client.publish(owner.sign()), EVENTUALLY).toEqual(ACCEPTED);
    expect((await set({ storedMb: null })).json.ceilings).toEqual({ maxTags: 10 });
  });
});

test('uploads count as stored bytes, and one that would pass the ceiling is refused', async () => {
  const { host, owner, path } = await s.register();
  await s.api('POST', `${path}/ceilings`, s.operator, { storedMb: 1 });
  const media = blossom(s.deployment.relay.port, { host });
  await media.upload(owner, someBytes(600_000));
  expect((await s.api('GET', path, owner)).json.usage.mediaBytes).toBeGreaterThanOrEqual(600_000);
  expect((await media.put(owner, someBytes(600_000))).status).toBe(413);
  const together = await Promise.all([1, 2, 3, 4].map(() => media.put(owner, someBytes(300_000))));
  expect(together.map(({ status }) => status).sort()).toEqual([201, 413, 413, 413]);
  // Each counts as 64 KiB.
  const small = await Promise.all([1, 2, 3, 4].map(() => media.put(owner, someBytes(10))));
  expect(small.map(({ status }) => status).sort()).toEqual([201, 201, 413, 413]);
});

test('a burst of events ends with the one that reaches the ceiling', async () => {
  const { host, owner, path } = await s.register();
  await s.api('POST', `${path}/ceilings`, s.operator, { storedMb: 1 });
  const clients = await Promise.all([1, 2, 3].map(() => s.connect(host, owner)));
  const events = Array.from({ length: 150 }, (_, i) => owner.sign({ content: `${i}${'é'.repeat(5000)}` }));
  const answers = await Promise.all(events.map((event, i) => clients[i % 3].publish(event)));
  const others = answers.filter(({ ok }) => !ok);
  expect(others).toEqual(others.map(() => refused('restricted', 'storage')));
  const { usage, full } = (await s.api('GET', path, owner)).json;
  expect([full, Math.floor((usage.storedBytes - 2 ** 20) / 10_500)]).toEqual([true, 0]);
  expect(await clients[0].query({ kinds: [1], limit: 300 })).toHaveLength(events.length - others.length);
});

test('a push that would pass the ceiling is refused', async () => {
  const people = await forge(s.deployment);
  await s.api('POST', `/communities/${people.community.host}/ceilings`, s.operator, { storedMb: 1 });
  const push = (name: string) => repository(people, name, { First: { 'noise.bin': someBytes(600_000) } });
  await push('first');
  await expect(push('second')).rejects.toThrow('used up its storage');
});

test('archived events count as stored bytes until they are deleted', async () => {
  const c = await s.deployment.community();
  const old = [1, 2, 3].map(() => c.owner.sign({ created_at: nowSeconds() - 10 * DAY }));
  const client = await c.connect();
  await publishAll(client, ...old);
  await archiveBefore(s.deployment, c, nowSeconds() - DAY);
  expect(await countArchived(s.deployment, c)).toBe(3);
  const deletion = c.owner.sign({ kind: 5, tags: [['e', old[0].id]] });
  for (const step of [() => {}, () => publishAll(client, deletion)]) {
    await step();
    const all = await client.query({});
    const { usage } = (await s.api('GET', `/communities/${c.host}`, s.operator)).json;
    expect(usage).toMatchObject({
      events: all.length,
      eventBytes: all.map((each) => JSON.stringify(each)).join('').length,
    });
  }
});

describe('NIP-05', () => {
  test("a member's name resolves while they are a member, and nobody steps into it", async () => {
    const [{ host, owner, path }, ann, bob] = [await s.register(), newKey(), newKey()];
    const resolve = (name: string) => s.at(host, `/.well-known/nostr.json?name=${name}`);
    expect((await s.rpc(host, ann, 'setname', 'ann')).error).toEqual(reason('restricted'));
    for (const { pubkey } of [ann, bob]) await s.rpc(host, owner, 'allowpubkey', pubkey);
    await s.rpc(host, ann, 'setname', 'anne');
    await s.rpc(host, ann, 'setname', 'Ann');
    expect(await resolve('ANN')).toMatchObject({
      headers: { 'access-control-allow-origin': '*' },
      json: { names: { ann: ann.pubkey }, relays: { [ann.pubkey]: [`ws://${host}`] } },
    });
    for (const name of ['anne', '', '%00']) expect((await resolve(name)).json).toEqual({ names: {} });
    for (const params of [['_'], ['admin'], ['mine', ann.pubkey]])
      expect((await s.rpc(host, bob, 'setname', ...params)).error).toEqual(reason('restricted'));
    expect((await s.rpc(host, bob, 'removename', 'ann')).error).toEqual(reason('restricted'));

    await s.rpc(host, owner, 'unallowpubkey', ann.pubkey);
    expect((await resolve('ann')).json).toEqual({ names: {} });
    expect((await s.rpc(host, bob, 'setname', 'ann')).error).toEqual(reason('duplicate'));
    expect((await s.rpc(host, owner, 'listnames')).result).toEqual([
      { name: 'ann', pubkey: ann.pubkey, inForce: false },
    ]);
    await s.api('DELETE', `${path}/names/ann`, s.operator);
    await s.api('PUT', `${path}/names/ann`, s.operator, { pubkey: bob.pubkey });
    expect((await s.rpc(host, bob, 'myname')).result).toBe('ann');
  });
});
