import { setTimeout as sleep } from 'node:timers/promises';
import { getEventHash } from 'nostr-tools/pure';
import { describe, expect, test } from 'vitest';
import {
  ACCEPTED,
  delivered,
  expectStored,
  openCommunity,
  publishAll,
  reason,
  refused,
  useDeployment,
} from './support/acceptance.ts';
import { TRANSPORTS } from './support/deployment.ts';
import { idsOf } from './support/keys.ts';

describe.each(TRANSPORTS)('bad input on %s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none' });

  test('a message with nothing to answer to gets a NOTICE with its cause, and the connection lives', async () => {
    const { client, key } = await openCommunity(deployment);
    const texts = [
      '',
      'hello',
      '[',
      '{}',
      'null',
      '[]',
      '[1]',
      '["REQ"]',
      '["REQ",1,{}]',
      '["CLOSE"]',
      '["COUNT",null]',
      Buffer.from([0xff, 0]),
    ];
    for (const text of [...texts, '["DANCE"]']) client.socket.send(text);
    await client.settle();
    expect(client.frames).toEqual([
      ...texts.map(() => ['NOTICE', reason('invalid')]),
      ['NOTICE', reason('unsupported', 'DANCE')],
    ]);
    await publishAll(client, key.sign());
  });

  test('broken JSON gets OK false or CLOSED where its id can be read', async () => {
    const { client, key } = await openCommunity(deployment);
    const event = key.sign();
    client.socket.send(JSON.stringify(['EVENT', event]).slice(0, -1));
    client.socket.send('["REQ","s",{"kinds":[1,]}]');
    await client.settle();
    expect(client.frames).toEqual([
      ['OK', event.id, false, reason('invalid', 'JSON')],
      ['CLOSED', 's', reason('invalid', 'JSON')],
    ]);
  });

  test('a field of the wrong type is refused by name', async () => {
    const { client, key } = await openCommunity(deployment);
    const event = key.sign();
    const wrong = {
      id: ['abc', 'A'.repeat(64)],
      pubkey: [undefined, 1, 'g'.repeat(64)],
      sig: [null, event.sig.slice(2)],
      created_at: ['1', 1.5, -1, 1e300],
      kind: ['1', -1, 65536, 1.5],
      tags: [{}, ['t'], [[]], [['t', null]], [['t', 1]], [[['t']]]],
      content: [undefined, 1, {}],
    };
    for (const [field, values] of Object.entries(wrong)) {
      for (const value of values)
        expect(await client.publish({ ...event, [field]: value })).toEqual(refused('invalid', field));
    }
    for (const value of [null, 'x', [], {}]) {
      client.send('EVENT', value);
      expect(await client.ok('')).toEqual(refused('invalid'));
    }
    expect(await client.query({})).toEqual([]);
  });

  test.each([1000, 250_000])('nesting %i deep is refused, and brackets in text are not nesting', async (depth) => {
    const { client, key } = await openCommunity(deployment);
    const [event, nest] = [key.sign(), '['.repeat(depth) + ']'.repeat(depth)];
    client.socket.send(`["REQ","s",{"kinds":${nest}}]`);
    client.socket.send(JSON.stringify(['EVENT', event]).replace('"tags":[]', `"tags":${nest}`));
    client.socket.send(nest);
    await client.settle();
    expect(client.frames).toEqual([
      ['CLOSED', 's', reason('invalid')],
      ['OK', event.id, false, reason('invalid')],
      ['NOTICE', reason('invalid')],
    ]);
    await publishAll(client, key.sign({ content: `\\"${'['.repeat(depth)}` }));
  });

  test('an oversize frame is refused by name, and a huge one closes only its own connection', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const offender = await community.connect();
    const { closed } = await offender.subscribe('s', { '#t': ['x'.repeat(1_500_000)] });
    expect(closed).toEqual(reason('invalid', '1048576'));
    offender.send('REQ', 's', { '#t': ['x'.repeat(3_000_000)] });
    expect((await offender.closed).code).toBe(1009);
    await publishAll(client, key.sign());
  });

  test("a flood of bad signatures: each is refused, and another connection's event passes it", async () => {
    const { community, client, key } = await openCommunity(deployment);
    const flooder = await community.connect();
    const [own, other, model] = [key.sign(), key.sign({ kind: 20001 }), key.sign()];
    await client.subscribe('live', {});
    const flood = Array.from({ length: 2000 }, (_, i) => {
      const event = { ...model, content: `${i}` };
      return { ...event, id: getEventHash(event) };
    });
    for (const event of [...flood, own]) flooder.send('EVENT', event);
    await publishAll(client, other);
    expect(await flooder.ok(own.id)).toEqual(ACCEPTED);
    expect(flooder.frames.map(([, id, ok, message]) => `${id} ${ok} ${message.split(':')[0]}`)).toEqual(
      flood.map(({ id }) => `${id} false invalid`),
    );
    expect(await delivered(client, 'live')).toEqual([other, own]);
    await expectStored(community, [{}], [own]);
  });

  test('a client that never reads is closed with no gap before that, and others get everything', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const stalled = await community.connect();
    const names = Array.from({ length: 20 }, (_, i) => `s${i}`);
    for (const name of names) await stalled.subscribe(name, {});
    await client.subscribe('live', {});
    const events = Array.from({ length: 12 }, (_, i) => key.sign({ created_at: i, content: 'x'.repeat(200_000) }));
    stalled.socket.pause();
    for (const event of events) await publishAll(client, event);
    expect(idsOf(await delivered(client, 'live'))).toEqual(idsOf(events));
    stalled.socket.resume();
    // 1006 if the relay gave up waiting before the client had read as far as the close frame.
    expect([1008, 1006]).toContain((await stalled.closed).code);
    for (const name of names) {
      const received = idsOf(stalled.events(name));
      expect(received).toEqual(idsOf(events).slice(0, Math.min(received.length, events.length - 1)));
    }

    // The same bytes as history wait for the reader.
    const slow = await community.connect();
    slow.socket.pause();
    const histories = Promise.all(names.map((name) => slow.subscribe(name, {})));
    expect(await client.query({})).toHaveLength(events.length);
    await sleep(200);
    slow.socket.resume();
    for (const history of await histories) expect(idsOf(history.events)).toEqual(idsOf(events).reverse());
  });

  describe('pings', () => {
    const quick = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none', MERIDIAN_PING_SECONDS: '0.2' });

    test('three missed pings close a connection, and an answer starts the count again', async () => {
      const community = await quick.community();
      const [silent, late] = await Promise.all([0, 1].map(() => community.connect([], { autoPong: false })));
      const pings = [0, 0];
      silent.socket.on('ping', () => pings[0]++);
      late.socket.on('ping', () => ++pings[1] === 1 && late.socket.pong());
      await Promise.all([silent.closed, late.closed]);
      expect(pings[0]).toBe(3);
      expect(pings[1]).toBeGreaterThan(3);
    });
  });
});
