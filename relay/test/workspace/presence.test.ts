import { describe, expect, test } from 'vitest';
import { delivered, EVENTUALLY, publishAll, refused, useDeployment } from '../support/acceptance.ts';
import { newKey } from '../support/keys.ts';
import { freePort } from '../support/postgres.ts';
import { SEALED, team, valuesOf } from './team.ts';

const metricsPort = await freePort();
const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none', MERIDIAN_METRICS_PORT: String(metricsPort) });

describe('presence and typing', () => {
  test('a status goes out live, can be asked for, is cleared by offline, and is never stored', async () => {
    const { community, owner, ann, bob, stranger: guest } = await team(deployment);
    await owner.call('addgrant', guest.pubkey, 'guest');
    const ask = async (person) =>
      (await person.http('/query', [{ kinds: [20_001], authors: [ann.pubkey, bob.pubkey] }])).json;
    await bob.client.subscribe('live', { kinds: [20_001] });
    const online = await ann.post(20_001, [], 'online');
    expect(await bob.client.next('live')).toEqual(online);
    await ann.post(20_001, [], 'away');
    expect(await ask(bob)).toMatchObject([{ pubkey: community.self, tags: [['p', ann.pubkey]], content: 'away' }]);
    expect(await ask(guest)).toEqual([]);
    expect(await bob.client.query({ kinds: [20_001] })).toEqual([]);
    await ann.post(20_001, [], 'offline');
    expect(await ask(bob)).toEqual([]);
  });

  test('an answer that would hold over 500 statuses is refused, and not cut short', async () => {
    const { connect, call } = await deployment.community();
    const keys = Array.from({ length: 501 }, () => newKey());
    await publishAll(await connect(), ...keys.map((key) => key.sign({ kind: 20_001, content: 'online' })));
    const body = [{ kinds: [20_001], authors: keys.map(({ pubkey }) => pubkey), limit: 501 }];
    expect((await call('/query', { body })).json.error).toContain('invalid: an answer may hold 500 statuses');
  });

  test('typing stays in its channel, and a burst of it arrives as a few events that end with the newest', async () => {
    const { ann, bob, cat } = await team(deployment);
    await ann.create('g', SEALED, bob);
    for (const { client } of [bob, cat]) await client.subscribe('live', { kinds: [20_002] });
    expect(await cat.tryIn('g', 20_002)).toEqual(refused('restricted'));
    const burst = Array.from({ length: 50 }, () => ann.sign(20_002, [['h', 'g']]));
    await publishAll(ann.client, ...burst);
    const question = [{ kinds: [20_002], '#h': ['g'], authors: [ann.pubkey, bob.pubkey] }];
    expect((await bob.http('/query', question)).json.map((event) => valuesOf(event, 'p'))).toEqual([[ann.pubkey]]);
    expect((await cat.http('/query', question)).status).toBe(403);
    await bob.client.take((frame) => frame[2]?.id === burst[49].id);
    expect(bob.client.events('live').length).toBeLessThan(25);
    expect(await delivered(cat.client, 'live')).toEqual([]);
  });
});

test('a slow reader gets every stored event, the newest presence of each key, and no volatile backlog', async () => {
  const { ann, bob, cat: slow, owner: quick } = await team(deployment);
  for (const { client } of [slow, quick]) await client.subscribe('live', { kinds: [1, 20_001, 25_000] });
  // Many subscriptions make one event enough bytes to fill the sockets' own buffers.
  for (let i = 0; i < 40; i++) await slow.client.subscribe(`bulk ${i}`, { kinds: [11] });
  slow.client.socket.pause();
  const bulk = 6;
  for (let i = 0; i < bulk; i++) await ann.post(11, [], 'x'.repeat(60_000));
  const [notes, newest] = [[], []];
  for (const person of [ann, bob]) {
    for (const status of ['online', 'away', 'online']) await person.post(20_001, [], status);
    newest.push(await person.post(20_001, [], 'away'));
    await person.post(25_000);
    notes.push(await person.post(1));
  }
  expect(await delivered(quick.client, 'live')).toHaveLength(12);
  slow.client.socket.resume();
  const received = [];
  await expect.poll(() => received.push(...slow.client.events('live')), EVENTUALLY).toBeGreaterThanOrEqual(4);
  expect([...received, ...(await delivered(slow.client, 'live'))]).toEqual([...notes, ...newest]);
  expect(slow.client.events('bulk 39')).toHaveLength(bulk);
  const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
  expect(metrics).toContain('meridian_volatile_dropped_total 2');
  const later = await ann.post(25_000);
  expect(await slow.client.next('live')).toEqual(later);
});
