import { describe, expect, test } from 'vitest';
import { ACCEPTED, delivered, openCommunity, publishAll, reason, useDeployment } from './support/acceptance.ts';
import { TRANSPORTS } from './support/deployment.ts';
import { idsOf, newKey } from './support/keys.ts';

describe.each(TRANSPORTS)('subscriptions on %s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none' });
  const author = newKey();

  test('no event is lost or repeated between history and live, while several clients write', async () => {
    const { community, client } = await openCommunity(deployment);
    const events = Array.from({ length: 160 }, (_, i) => author.sign({ created_at: 1000 + ((i * 7) % 50) }));
    const writers = await Promise.all([0, 1, 2, 3].map(() => community.connect()));
    const names: string[] = [];
    await Promise.all(
      writers.map(async (writer, lane) => {
        for (let i = lane; i < events.length; i += writers.length) {
          if (i % 5 === 0)
            client.send('REQ', names[names.push(`seam-${i}`) - 1], { kinds: [1] }, { authors: [author.pubkey] });
          await publishAll(writer, events[i]);
        }
      }),
    );
    for (const name of names) await client.take(([verb, id]) => verb === 'EOSE' && id === name);
    await client.settle();
    for (const name of names) expect(idsOf(client.events(name)).sort(), name).toEqual(idsOf(events).sort());
  });

  test('a REQ with an id in use replaces that subscription, on its own connection only', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const other = await community.connect();
    for (const each of [client, other]) await each.subscribe('s', { kinds: [1] });
    await client.subscribe('s', { kinds: [7] });
    const [note, like] = [key.sign(), key.sign({ kind: 7 })];
    await publishAll(client, note, like);
    expect([await delivered(client, 's'), await delivered(other, 's')]).toEqual([[like], [note]]);
  });

  test('CLOSE ends a subscription, and so does a refused REQ with its id', async () => {
    const { client, key } = await openCommunity(deployment);
    for (const id of ['closed', 'refused', 'open']) await client.subscribe(id, {});
    client.send('CLOSE', 'closed');
    client.send('CLOSE', 'never opened');
    expect((await client.subscribe('refused', { kinds: 1 })).closed).toEqual(reason('invalid'));
    const event = key.sign();
    await publishAll(client, event);
    await client.settle();
    expect(client.frames).toEqual([['EVENT', 'open', event]]);
  });

  test('a subscription id is only text', async () => {
    const { client, key } = await openCommunity(deployment);
    const ids = ['"],["', '\\', '__proto__', '😀\0\n', '\ud800'];
    for (const id of ids) await client.subscribe(id, {});
    const event = key.sign();
    await publishAll(client, event);
    for (const id of ids) expect(await client.next(id)).toEqual(event);
  });

  test('REQ, CLOSED auth-required, AUTH, the same REQ id again: history and live events', async () => {
    const community = await deployment.community('members');
    const [writer, client] = [await community.connect(community.owner), await community.connect()];
    const [stored, live] = [community.owner.sign(), community.owner.sign()];
    await publishAll(writer, stored);
    expect(await client.subscribe('s', {})).toEqual({ events: [], closed: reason('auth-required') });
    expect(await client.auth(community.owner)).toEqual(ACCEPTED);
    expect(await client.subscribe('s', {})).toEqual({ events: [stored], hint: 'finish' });
    await publishAll(writer, live);
    expect(await delivered(client, 's')).toEqual([live]);
  });

  test.each(['REQ', 'COUNT'])('any refused %s: CLOSED with its id, never only a NOTICE', async (verb) => {
    const { client } = await openCommunity(deployment);
    const invalid = [
      null,
      'x',
      [],
      { ids: ['abcd'] },
      { authors: ['A'.repeat(64)] },
      { kinds: ['1'] },
      { kinds: [65536] },
      { since: '1' },
      { limit: -1 },
      { '#t': 'x' },
      { '#t': [1] },
    ];
    const cases = [
      ['invalid', []],
      ...invalid.map((filter) => ['invalid', [{}, filter]]),
      ['unsupported', [{ colour: 'red' }]],
      ['unsupported', [{ '#long': ['x'] }]],
      ['auth-required', [{ kinds: [4] }]],
    ] as [string, unknown[]][];
    for (const [i, [, filters]] of cases.entries()) client.send(verb, `r${i}`, ...filters);
    client.send(verb, '', {});
    await client.settle();
    expect(client.frames).toEqual([
      ...cases.map(([prefix], i) => ['CLOSED', `r${i}`, reason(prefix)]),
      ['CLOSED', '', reason('invalid')],
    ]);
  });

  test('NIP-67: finish when every match was sent, and more when a limit left a readable one out', async () => {
    const { client, key } = await openCommunity(deployment);
    await publishAll(
      client,
      ...[2, 3, 4].map((created_at) => key.sign({ created_at })),
      key.sign({ kind: 4, created_at: 1 }),
    );
    const hint = async (...filters) => (await client.subscribe('s', ...filters)).hint;
    expect([await hint({ limit: 2 }), await hint({ limit: 3 }), await hint({ limit: 4 })]).toEqual([
      'more',
      'finish',
      'finish',
    ]);
    expect(await hint({ kinds: [7] }, { limit: 1 })).toBe('more');
    expect(await hint({ kinds: [7] })).toBe('finish');
  });

  test('NIP-67: no "more" when another filter sent what a limit left out', async () => {
    const { client, key } = await openCommunity(deployment);
    await publishAll(client, key.sign(), key.sign());
    const { events, hint } = await client.subscribe('s', { limit: 1 }, { kinds: [1] });
    expect(events).toHaveLength(2);
    expect(hint).not.toBe('more');
  });

  test('NIP-45: COUNT is the size of the union, whatever the limits, and subscribes to nothing', async () => {
    const { client, key } = await openCommunity(deployment, { limits: { maxLimit: 2 } });
    await publishAll(client, ...[1, 1, 1, 7].map((kind) => key.sign({ kind })));
    client.send('COUNT', 'c', { kinds: [1], limit: 1 }, { authors: [key.pubkey] });
    expect(await client.take(([verb]) => verb === 'COUNT')).toEqual(['COUNT', 'c', { count: 4 }]);
    await publishAll(client, key.sign());
    await client.settle();
    expect(client.frames).toEqual([]);
  });
});
