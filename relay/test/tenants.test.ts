import { describe, expect, test } from 'vitest';
import {
  delivered,
  EVENTUALLY,
  expectStored,
  openCommunity,
  publishAll,
  reason,
  refused,
  useDeployment,
} from './support/acceptance.ts';
import { Client } from './support/client.ts';
import { TRANSPORTS } from './support/deployment.ts';
import { call, nip98 } from './support/http.ts';
import { newKey } from './support/keys.ts';

const linesWith = (relay, text) =>
  relay
    .output()
    .split('\n')
    .filter((line) => line.includes(text));

describe.each(TRANSPORTS)('tenants on %s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none', MERIDIAN_TRUSTED_PROXIES: '127.0.0.1' });

  test('a host is matched without its port, case or trailing dot, and an alias is the same community', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const { id, host } = community;
    await deployment.store.directory.change(id, () => ({ hosts: [host, `alias.${host}`] }));
    const event = key.sign();
    await publishAll(client, event);
    for (const name of [`${host}:443`, host.toUpperCase(), `${host}.`, `alias.${host}`]) {
      expect(await (await community.connect(key, { host: name })).query({})).toEqual([event]);
      expect((await community.call('/query', { host: name, body: [{}], as: key })).json).toEqual([event]);
    }
  });

  test('an unknown host is 404, and is logged one time with the command that fixes it', async () => {
    const { relay } = deployment;
    const { host } = await deployment.community();
    await expect(Client.connect(relay.port, { host: `sub.${host}` })).rejects.toThrow('404');
    for (const path of ['/', '/info'])
      expect(
        (await call(relay.port, path, { host: `sub.${host}`, headers: { 'x-forwarded-host': host } })).status,
      ).toBe(404);
    for (const path of ['/livez', '/readyz'])
      expect((await call(relay.port, path, { host: `sub.${host}` })).status).toBe(200);
    await call(relay.port, '/', { host: 'last.test' });
    await expect.poll(relay.output, EVENTUALLY).toContain('last.test');
    expect(linesWith(relay, `sub.${host}`)).toEqual([expect.stringContaining(`meridian community create sub.${host}`)]);
  });

  test('a malformed Host or another path gets no socket', async () => {
    const community = await deployment.community();
    await expect(community.connect([], { host: `user@${community.host}` })).rejects.toThrow('400');
    await expect(community.connect([], { path: '/other' })).rejects.toThrow('404');
  });

  test('events, deletions and grants stay in their community', async () => {
    const [a, b] = [await openCommunity(deployment), await openCommunity(deployment)];
    const [shared, own] = [a.key.sign({ created_at: 1 }), a.key.sign({ kind: 20001 })];
    await publishAll(b.client, shared);
    await b.client.subscribe('live', {});
    await publishAll(a.client, shared, own, a.key.sign({ kind: 62, tags: [['relay', 'ALL_RELAYS']] }));
    expect(await delivered(b.client, 'live')).toEqual([]);
    await expectStored(b.community, [{}], [shared]);
    const guest = await (await deployment.community('members')).connect(a.community.owner);
    await expect(guest.query({})).rejects.toThrow(/^restricted: /);
  });

  test('members: a grant is needed to read and write, and members write as themselves', async () => {
    const community = await deployment.community('members');
    const [{ owner }, stranger] = [community, newKey()];
    const wrap = newKey().sign({ kind: 1059, tags: [['p', owner.pubkey]] });
    for (const [keys, prefix] of [
      [undefined, 'auth-required'],
      [stranger, 'restricted'],
    ] as const) {
      const client = await community.connect(keys);
      for (const event of [owner.sign(), stranger.sign(), wrap])
        expect(await client.publish(event)).toEqual(refused(prefix));
      await expect(client.query({})).rejects.toThrow(`${prefix}: `);
      await expect(client.count({})).rejects.toThrow(`${prefix}: `);
    }
    const member = await community.connect([stranger, owner]);
    expect(await member.publish(stranger.sign())).toEqual(refused('restricted'));
    const event = owner.sign();
    await publishAll(member, event);
    expect(await member.query({})).toEqual([event]);
  });

  test('curated: anyone reads, and only events by or to a member go in', async () => {
    const community = await deployment.community('curated');
    const [client, stranger] = [await community.connect(), newKey()];
    const [own, reply] = [community.owner.sign(), stranger.sign({ tags: [['p', community.owner.pubkey]] })];
    await publishAll(client, own, reply);
    expect(await client.publish(stranger.sign())).toEqual(refused('restricted'));
    await expectStored(community, [{}], [own, reply]);
    expect(await client.publish(stranger.sign({ kind: 5, tags: [['e', reply.id]] }))).toMatchObject({ ok: true });
    await expectStored(community, [{ kinds: [1] }], [own]);
  });

  test('when a community closes, a stranger gets CLOSED and nothing published afterwards', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const member = await community.connect(community.owner);
    for (const each of [client, member]) await each.subscribe('live', {});
    await deployment.store.directory.change(community.id, () => ({ mode: 'members' }));
    const event = community.owner.sign();
    const [answer] = await Promise.all([client.publish(key.sign()), publishAll(member, event)]);
    expect(answer).toEqual(refused('auth-required'));
    await client.settle();
    expect(client.frames).toEqual([['CLOSED', 'live', reason('auth-required')]]);
    expect(await delivered(member, 'live')).toEqual([event]);
  });

  /** Signs for one scheme, and says through a forwarding header that the client used https. */
  async function forwarded(community, scheme) {
    const authorization = nip98(community.owner, `${scheme}://${community.host}/count`, 'POST');
    const headers = { authorization, 'x-forwarded-proto': 'https', 'x-forwarded-for': '192.0.2.1' };
    return (await community.call('/count', { body: [{}], headers })).status;
  }

  test("a listed proxy's scheme counts", async () => {
    const community = await deployment.community();
    expect([await forwarded(community, 'https'), await forwarded(community, 'http')]).toEqual([200, 401]);
    expect(linesWith(deployment.relay, 'MERIDIAN_TRUSTED_PROXIES')).toEqual([]);
  });

  test('a local name refuses forwarded requests, since a proxy may have sent it as Host', async () => {
    const community = await deployment.community();
    await deployment.store.directory.change(community.id, () => ({ hosts: ['localhost'] }));
    expect((await community.call('/info', { host: 'localhost' })).status).toBe(200);
    const options = { host: 'localhost', headers: { 'x-forwarded-for': '192.0.2.1' } };
    expect((await community.call('/info', options)).status).toBe(404);
    await expect(community.connect([], options)).rejects.toThrow('404');
  });

  describe('behind a proxy that is not listed', () => {
    const direct = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none', MERIDIAN_TRUSTED_PROXIES: '192.0.2.0/24' });

    test('its headers are ignored, and it is logged one time with the setting that fixes it', async () => {
      const community = await direct.community();
      expect([await forwarded(community, 'https'), await forwarded(community, 'http')]).toEqual([401, 200]);
      await community.call('/', { host: 'last.test' });
      await expect.poll(direct.relay.output, EVENTUALLY).toContain('last.test');
      expect(linesWith(direct.relay, 'MERIDIAN_TRUSTED_PROXIES=127.0.0.1')).toHaveLength(1);
    });
  });
});
