import { afterAll, beforeAll, expect, test } from 'vitest';
import { App } from '../client/consumer.ts';
import { eventually, manage } from './support/consumers.ts';
import { type Deployment, deploy } from './support/deployment.ts';
import { idsOf, newKey } from './support/keys.ts';
import { startRedis, type TestRedis } from './support/redis.ts';
import { startRelay } from './support/relay-process.ts';
import { team } from './workspace/team.ts';

let redis: TestRedis;
let d: Deployment;
beforeAll(async () => {
  redis = await startRedis();
  d = await deploy({ REDIS_URL: redis.url, MERIDIAN_DRAIN_SECONDS: '0' });
});
afterAll(async () => {
  await d.stop();
  await redis.kill();
});

async function installed() {
  const [place, key] = [await team(d), newKey()];
  const { community, ann } = place;
  for (const id of ['one', 'two']) await ann.create(id);
  await manage(community, 'installapp', [key.pubkey, { interest: { kinds: [9] } }]);
  const ask = (body: object) => community.call('/feed/shared', { as: key, body });
  const timeIsUp = () => d.database.admin`update shared_feed_items set due = now() where community = ${community.id}`;
  return { ...place, key, ask, timeIsUp, take: async (body = {}) => (await ask(body)).json.items };
}

test('an item goes to one replica, and again until it is acknowledged, judged anew each time', async () => {
  const { owner, ann, key, ask, take, timeIsUp, community } = await installed();
  const said = [];
  for (const id of ['one', 'one', 'one', 'two']) said.push(await ann.postIn(id, 9));
  const [first, rest] = [await take(), await take({ limit: 10 })];
  expect([...first, ...rest].map(({ event }) => event.id)).toEqual(idsOf(said));
  expect(await take({ ack: [first[0].cursor] })).toEqual([]);

  await ann.post(5, [['e', said[1].id]]);
  await owner.call('setagent', key.pubkey, { access: { read: ['one'] } });
  await timeIsUp();
  const again = await take({ limit: 10 });
  expect(again).toMatchObject([{ event: said[2], deliveries: 2 }]);
  expect(await take({ ack: [again[0].cursor] })).toMatchObject([{ type: 'removal', id: said[1].id, deliveries: 1 }]);

  expect((await ask({ limit: 101 })).json.error).toMatch(/^invalid: limit/);
  expect((await community.call('/feed/shared', { as: ann.key, body: {} })).status).toBe(403);
  const waiting = ask({ wait: 25 });
  await owner.call('stopagent', key.pubkey);
  expect((await waiting).status).toBe(403);
});

test('large events come a few at a time, and none is lost', async () => {
  const { ann, take } = await installed();
  for (let i = 0; i < 20; i++) await ann.post(9, [['h', 'one']], 'x'.repeat(250_000));
  const pages = [await take({ limit: 100 }), await take({ limit: 100 }), await take({ limit: 100 })];
  expect(pages[0].length).toBeLessThan(20);
  expect(pages.flat().map(({ deliveries }) => deliveries)).toEqual(Array(20).fill(1));
});

test('replicas on two pods share the work, and what dies with one of them comes again', async () => {
  const { community, ann, key, timeIsUp } = await installed();
  await d.store.directory.change(community.id, () => ({ hosts: [community.host, '127.0.0.1'] }));
  const [other, stop] = [await startRelay(d.env), new AbortController()];
  const replica = (port: number) =>
    new App({ url: `ws://127.0.0.1:${port}`, secretKey: key.secret, signal: stop.signal, onRetry() {} });
  const said = [];
  for (let i = 0; i < 60; i++) said.push(await ann.postIn('one', 9));
  const held = (await replica(other.port).sharedFeed({ timeout: 3600 }).next()).value;

  const done = [];
  const workers = [d.relay.port, d.relay.port, other.port, other.port].map(async (port, i) => {
    for await (const item of replica(port).sharedFeed({ limit: i + 1, timeout: 3600 })) done.push({ ...item, port });
  });
  const open = () => d.database.admin`select from shared_feed_items where community = ${community.id}`;
  await eventually(async () => expect(await open()).toHaveLength(1));
  expect(done.map(({ event }) => event.id).sort()).toEqual(idsOf(said.slice(1)).sort());
  expect(new Set(done.map(({ port }) => port)).size).toBe(2);

  await other.kill();
  await timeIsUp();
  await eventually(async () => expect(await open()).toHaveLength(0));
  expect(done.slice(59)).toMatchObject([{ cursor: held.cursor, deliveries: 2 }]);
  stop.abort();
  await Promise.all(workers);
});
