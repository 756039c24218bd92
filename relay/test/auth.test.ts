import { getPow } from 'nostr-tools/nip13';
import { unwrapEvent, wrapEvent } from 'nostr-tools/nip17';
import { getEventHash } from 'nostr-tools/pure';
import { describe, expect, test } from 'vitest';
import { nowSeconds } from '../../schema/event.ts';
import {
  ACCEPTED,
  delivered,
  expectStored,
  forge,
  newestFirst,
  openCommunity,
  publishAll,
  refused,
  useDeployment,
} from './support/acceptance.ts';
import { TRANSPORTS } from './support/deployment.ts';
import { idsOf, newKey } from './support/keys.ts';

function mine(key, target: string, enough: (zeros: number) => boolean) {
  for (let nonce = 0; ; nonce++) {
    const template = { kind: 1, created_at: 1000, content: '', tags: [['nonce', `${nonce}`, target]] };
    if (enough(getPow(getEventHash({ ...template, pubkey: key.pubkey })))) return key.sign(template);
  }
}

describe.each(TRANSPORTS)('authentication on %s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none' });

  test("a relay tag with a trailing slash, a path, another case or an alias: accepted; another community's host is refused", async () => {
    const [community, other] = [await deployment.community(), await deployment.community()];
    const { id, host, owner } = community;
    await deployment.store.directory.change(id, () => ({ hosts: [host, `alias.${host}`] }));
    const client = await community.connect();
    for (const relay of [
      `ws://${host}/`,
      `wss://${host}/a/b?c`,
      `WSS://${host.toUpperCase()}`,
      `wss://alias.${host}`,
      `ws://${host}.:7447`,
    ]) {
      expect(await client.auth(owner, relay), relay).toEqual(ACCEPTED);
    }
    for (const relay of [
      `ws://${other.host}`,
      `ws://${host}@${other.host}`,
      `ws://${host}.evil.test`,
      `ws://evil.test/${host}`,
      '',
    ]) {
      expect(await client.auth(owner, relay), relay).toEqual(refused('invalid', 'relay'));
    }
  });

  test('any AUTH, good or bad: one OK; a retry and a second key both work', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const good = client.authEvent(key);
    const like = (change) => key.sign({ kind: 22242, tags: good.tags, ...change });
    const bad = [
      forge(good),
      like({ kind: 1 }),
      like({ created_at: nowSeconds() - 700 }),
      like({ created_at: nowSeconds() + 700 }),
      like({ tags: [good.tags[0]] }),
      like({ tags: [good.tags[1]] }),
      (await community.connect()).authEvent(key),
      { ...good, tags: null },
    ];
    for (const event of bad) {
      client.send('AUTH', event);
      expect(await client.ok(event.id)).toEqual(refused('invalid'));
    }
    await expect(client.query({ kinds: [4] })).rejects.toThrow(/^auth-required: /);
    const second = newKey();
    for (const each of [key, key, second]) expect(await client.auth(each)).toEqual(ACCEPTED);
    await publishAll(client, key.sign({ tags: [['-']] }), second.sign({ tags: [['-']] }));
    await client.settle();
    expect(client.frames).toEqual([]);
  });

  test('a connection may have 64 keys', async () => {
    const keys = Array.from({ length: 64 }, () => newKey());
    const client = await (await deployment.community()).connect(keys);
    expect(await client.auth(newKey())).toEqual(refused('blocked', '64'));
    expect(await client.auth(keys[0])).toEqual(ACCEPTED);
  });

  test('kind 22242 is never delivered', async () => {
    const { client, key } = await openCommunity(deployment);
    await client.subscribe('live', {}, { kinds: [22242] });
    await client.auth(key);
    expect(await client.publish(client.authEvent(key))).toEqual(refused('invalid'));
    expect(await delivered(client, 'live')).toEqual([]);
  });

  test('messages sent behind AUTH without waiting are judged by its outcome, and earlier ones are not', async () => {
    const community = await deployment.community('members');
    const client = await community.connect();
    const auth = client.authEvent(community.owner);
    const [early, late] = [community.owner.sign(), community.owner.sign()];
    client.send('AUTH', forge(auth));
    client.send('EVENT', early);
    client.send('AUTH', auth);
    client.send('REQ', 's', {});
    client.send('EVENT', late);
    expect(await client.count({ kinds: [7] })).toBe(0);
    expect([await client.ok(early.id), await client.ok(late.id)]).toEqual([refused('auth-required'), ACCEPTED]);
    expect(await client.next('s')).toEqual(late);
  });

  test.each([4, 1059])('kind %i by REQ, COUNT, id or live: only for the people in it', async (kind) => {
    const { community, client, key: sender } = await openCommunity(deployment);
    const [recipient, copied] = [newKey(), newKey()];
    const events = [[recipient], [recipient, copied]].map((to) =>
      sender.sign({ kind, tags: to.map(({ pubkey }) => ['p', pubkey]) }),
    );
    const readers = [
      { as: undefined, sees: [] },
      { as: community.owner, sees: [] },
      { as: sender, sees: kind === 4 ? events : [] },
      { as: recipient, sees: events },
      { as: copied, sees: [events[1]] },
    ];
    const listeners = await Promise.all(readers.map(({ as }) => community.connect(as)));
    for (const listener of listeners) await listener.subscribe('live', {});
    await publishAll(client, ...events);
    for (const [i, { as, sees }] of readers.entries()) {
      expect(await delivered(listeners[i], 'live')).toEqual(sees);
      await expectStored(
        community,
        [{}, { ids: idsOf(events) }, { '#p': [recipient.pubkey] }, { authors: [sender.pubkey] }],
        sees,
        as,
      );
      if (as) await expectStored(community, [{ kinds: [kind] }], sees, as);
    }
    const inbox = { kinds: [kind], '#p': [recipient.pubkey] };
    await expect(client.query(inbox)).rejects.toThrow(/^auth-required: /);
    const prying = { ...inbox, authors: [sender.pubkey] };
    await expect(listeners[1].query(prying)).rejects.toThrow(/^restricted: /);
    await expect(listeners[1].count(prying)).rejects.toThrow(/^restricted: /);
    expect(await (await community.connect([recipient, community.owner])).query(inbox)).toEqual(newestFirst(events));
  });

  test('kind 21059 reaches only its recipient, and is not stored', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const recipient = await community.connect(key);
    for (const each of [client, recipient]) await each.subscribe('live', {});
    const wrap = newKey().sign({ kind: 21059, tags: [['p', key.pubkey]] });
    await publishAll(client, wrap);
    expect([await delivered(recipient, 'live'), await delivered(client, 'live')]).toEqual([[wrap], []]);
    expect(await recipient.query({})).toEqual([]);
  });

  test.each(['open', 'curated', 'members'] as const)(
    'a gift wrap dated two days back, signed by a throwaway key: accepted (%s)',
    async (mode) => {
      const community = await deployment.community(mode);
      const { owner } = community;
      const wrap = newKey().sign({ kind: 1059, created_at: nowSeconds() - 2 * 86_400, tags: [['p', owner.pubkey]] });
      await publishAll(await community.connect(mode === 'members' ? owner : []), wrap);
      await expectStored(community, [{ kinds: [1059], '#p': [owner.pubkey] }], [wrap], owner);
    },
  );

  test("NIP-17: a library's message goes through whole", async () => {
    const { community, client, key } = await openCommunity(deployment);
    await publishAll(client, wrapEvent(newKey().secret, { publicKey: key.pubkey }, 'hello'));
    const [wrap] = await (await community.connect(key)).query({ kinds: [1059], '#p': [key.pubkey] });
    expect(unwrapEvent(wrap, key.secret).content).toBe('hello');
  });

  test('NIP-70: only its authenticated author publishes a protected event, and nobody reposts it', async () => {
    const { client, key } = await openCommunity(deployment);
    const event = key.sign({ tags: [['-']] });
    expect(await client.publish(event)).toEqual(refused('auth-required'));
    await client.auth(newKey());
    expect(await client.publish(event)).toEqual(refused('restricted'));
    await client.auth(key);
    await publishAll(client, event, key.sign({ kind: 6, content: JSON.stringify(key.sign()) }));
    for (const kind of [6, 16])
      expect(await client.publish(newKey().sign({ kind, content: JSON.stringify(event) }))).toEqual(refused('blocked'));
  });

  test('NIP-13: exactly the difficulty in NIP-11 is needed, and luck past a lower target does not count', async () => {
    const { community, client, key } = await openCommunity(deployment, { minPow: 6 });
    expect((await community.call('/info')).json.limitation.min_pow_difficulty).toBe(6);
    await publishAll(
      client,
      mine(key, '6', (zeros) => zeros === 6),
    );
    expect(await client.publish(mine(key, '6', (zeros) => zeros === 5))).toEqual(refused('pow'));
    expect(await client.publish(mine(key, '5', (zeros) => zeros >= 6))).toEqual(refused('pow'));
    expect(await client.auth(key)).toEqual(ACCEPTED);
  });
});
