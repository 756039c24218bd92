import { describe, expect, test } from 'vitest';
import { type NostrEvent, nowSeconds } from '../../schema/event.ts';
import {
  delivered,
  expectStored,
  forge,
  newestFirst,
  openCommunity,
  publishAll,
  reason,
  useDeployment,
} from './support/acceptance.ts';
import { TRANSPORTS } from './support/deployment.ts';
import { nip98 } from './support/http.ts';
import { idsOf, newKey } from './support/keys.ts';

describe.each(TRANSPORTS)('HTTP on %s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none' });
  const failure = (status, prefix) => ({
    status,
    json: { error: reason(prefix) },
    headers: { 'access-control-allow-origin': '*' },
  });

  test('POST /events stores an event and delivers it live', async () => {
    const { community, client, key } = await openCommunity(deployment);
    await client.subscribe('live', {});
    const body = key.sign();
    const [first, again] = [await community.call('/events', { body }), await community.call('/events', { body })];
    expect([first.status, first.json]).toEqual([200, { event_id: body.id, accepted: true, message: '' }]);
    expect(again).toMatchObject({ status: 200, json: { event_id: body.id, message: reason('duplicate') } });
    expect(await delivered(client, 'live')).toEqual([body]);
    expect((await community.call('/query', { body: [{}] })).json).toEqual([body]);
    expect((await community.call('/count', { body: [{}] })).json).toEqual({ count: 1 });
  });

  test('POST /events of an outdated version is 200 and not accepted', async () => {
    const { community, client, key } = await openCommunity(deployment);
    await publishAll(client, key.sign({ kind: 0 }));
    expect(await community.call('/events', { body: key.sign({ kind: 0, created_at: 1 }) })).toMatchObject({
      status: 200,
      json: { accepted: false },
    });
  });

  test('a bad body is 400 with its cause, and an unknown path is 404', async () => {
    const { community, key } = await openCommunity(deployment);
    for (const body of ['', '{', 'null', ['EVENT', key.sign()], forge(key.sign())]) {
      expect(await community.call('/events', { body })).toMatchObject(failure(400, 'invalid'));
    }
    for (const path of ['/query', '/count']) {
      for (const body of ['[', '['.repeat(100_000), {}, [], [{ kinds: 1 }], [{ before_id: 'a'.repeat(64) }]]) {
        expect(await community.call(path, { body })).toMatchObject(failure(400, 'invalid'));
      }
    }
    expect(await community.call('/nothing')).toMatchObject({ status: 404, json: { error: expect.any(String) } });
  });

  test('a body of unstated length is refused once it passes the limit', async () => {
    const { community } = await openCommunity(deployment, { limits: { maxMessageBytes: 1000 } });
    const send = (length) =>
      community.call('/query', { body: '[{}]'.padEnd(length), headers: { 'transfer-encoding': 'chunked' } });
    expect((await send(1000)).json).toEqual([]);
    expect(await send(1001)).toMatchObject(failure(413, 'invalid'));
  });

  test('until and before_id page through equal timestamps with no gap or repeat', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const events = Array.from({ length: 25 }, (_, i) => key.sign({ created_at: 100 + (i % 3), tags: [['t', 'a']] }));
    await publishAll(client, ...events);
    for (const filter of [{}, { '#t': ['a'] }, { ids: idsOf(events) }]) {
      const pages: NostrEvent[] = [];
      for (let page = 0; page < 8; page++) {
        const cursor = page > 0 && { until: pages.at(-1)?.created_at, before_id: pages.at(-1)?.id };
        pages.push(...(await community.call('/query', { body: [{ ...filter, ...cursor, limit: 4 }] })).json);
      }
      expect(idsOf(pages)).toEqual(idsOf(newestFirst(events)));
    }
  });

  test('an answer of several megabytes arrives whole', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const events = Array.from({ length: 16 }, (_, i) => key.sign({ created_at: i, content: 'x'.repeat(200_000) }));
    await publishAll(client, ...events);
    await expectStored(community, [{}], events);
  });

  test('NIP-11 is at / and /info, without authentication and for any origin', async () => {
    const community = await deployment.community('members');
    const root = await community.call('/', { headers: { accept: 'application/nostr+json' } });
    expect(root.json).toEqual((await community.call('/info')).json);
    expect(root.json).toMatchObject({
      self: community.self,
      pubkey: community.owner.pubkey,
      supported_nips: expect.arrayContaining([1, 9, 11, 13, 17, 29, 40, 42, 43, 45, 56, 59, 62, 67, 70, 86, 98]),
      supported_extensions: expect.any(Array),
      limitation: { auth_required: true, restricted_writes: true },
    });
    const preflight = await community.call('/query', { method: 'OPTIONS', headers: { origin: 'https://app.test' } });
    expect(preflight.status).toBe(204);
    for (const { headers } of [root, preflight]) {
      expect(headers).toMatchObject({
        'access-control-allow-origin': '*',
        'access-control-allow-headers': expect.stringMatching(/authorization/i),
        'access-control-allow-methods': expect.stringContaining('POST'),
      });
    }
  });

  test('a members community is 401 without a token, and 403 for a stranger', async () => {
    const community = await deployment.community('members');
    const stranger = newKey();
    for (const path of ['/events', '/query', '/count']) {
      const by = (as, signer = as) => community.call(path, { as, body: path === '/events' ? signer.sign() : [{}] });
      expect(await by(undefined, stranger)).toMatchObject(failure(401, 'auth-required'));
      expect(await by(stranger)).toMatchObject({ status: 403, json: { error: 'relay_membership_required' } });
      expect((await by(community.owner)).status).toBe(200);
    }
  });

  test("asking for another's wraps, or posting another's protected event, is 403", async () => {
    const { community, key } = await openCommunity(deployment);
    const body = [{ kinds: [1059], '#p': [community.owner.pubkey] }];
    for (const path of ['/query', '/count'])
      expect(await community.call(path, { body, as: key })).toMatchObject(failure(403, 'restricted'));
    const event = key.sign({ tags: [['-']] });
    expect(await community.call('/events', { body: event, as: community.owner })).toMatchObject(
      failure(403, 'restricted'),
    );
    expect((await community.call('/events', { body: event, as: key })).status).toBe(200);
  });

  test('NIP-98: a token works one time, also in a race and however it is padded', async () => {
    const { community, key } = await openCommunity(deployment);
    const token = nip98(key, `http://${community.host}/count?a=b`, 'POST', '[{}]');
    const use = async (authorization) =>
      (await community.call('/count?a=b', { body: '[{}]', headers: { authorization } })).status;
    expect((await Promise.all([token, token, token, token].map(use))).sort()).toEqual([200, 401, 401, 401]);
    const respelt = Buffer.from(` ${Buffer.from(token.slice(6), 'base64')}`).toString('base64');
    expect(await use(`Nostr ${respelt}`)).toBe(401);
    expect(await use(nip98(key, `http://${community.host}/count?a=b`, 'POST').replaceAll('=', ''))).toBe(200);
  });

  test('NIP-98: a token for anything else is 401, even where none is needed', async () => {
    const { community, key } = await openCommunity(deployment);
    const url = `http://${community.host}/query`;
    const header = (event) => `Nostr ${btoa(JSON.stringify(event))}`;
    const token = (change = {}) =>
      key.sign({
        kind: 27235,
        content: '',
        tags: [
          ['u', url],
          ['method', 'POST'],
        ],
        ...change,
      });
    const use = (authorization) => community.call('/query', { body: '[{}]', headers: { authorization } });
    const good = token();
    const urls = [`${url}?x`, `http://${community.host}/count`, `http://${(await deployment.community()).host}/query`];
    const bad = [
      ...urls.map((other) => nip98(key, other, 'POST')),
      nip98(key, url, 'GET'),
      nip98(key, url, 'POST', '[{"kinds":[1]}]'),
      ...[
        forge(good),
        token({ kind: 1 }),
        token({ created_at: nowSeconds() - 90 }),
        token({ created_at: nowSeconds() + 90 }),
      ].map(header),
      'Nostr !!!',
      'Bearer x',
    ];
    for (const authorization of bad) expect(await use(authorization)).toMatchObject(failure(401, 'auth-required'));
    expect((await use(header(good))).status).toBe(200);
  });
});
