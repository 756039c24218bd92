import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startRedis, type TestRedis } from '../../relay/test/support/redis.ts';
import { RedisConnections } from './wire.ts';

let redis: TestRedis;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.kill());

async function connected() {
  const wire = new RedisConnections(redis.url, 'own', { message() {}, up() {}, down() {} });
  onTestFinished(() => wire.close());
  await expect.poll(() => wire.up).toBe(true);
  return wire;
}

const held = async () => new Set((await redis.command('pubsub', 'channels', 'topic:*')) as string[]);

test('the topics of one turn share a few commands, and the last word on each holds', async () => {
  const wire = await connected();
  await redis.command('config', 'resetstat');
  const topics = Array.from({ length: 2500 }, (_, n) => `topic:${n}`);
  const confirmations = topics.map((topic, n) => {
    wire.unsubscribe(`topic:gone-${n}`);
    return wire.subscribe(topic);
  });
  for (const topic of topics.slice(0, 2)) wire.unsubscribe(topic);
  confirmations.push(wire.subscribe(topics[1]));
  expect(new Set(await Promise.all(confirmations))).toEqual(new Set([true]));
  expect(await held()).toEqual(new Set(topics.slice(1)));
  const calls = String(await redis.command('info', 'commandstats')).matchAll(/subscribe:calls=(\d+)/g);
  expect([...calls].map(([, count]) => Number(count))).toEqual(Array(2).fill(expect.toBeOneOf([3, 4])));
});

test.each([
  [40, 1024 * 1024],
  [40_000, 1],
])('while the server blocks publishers, only some of %i messages of %i bytes are held', async (count, bytes) => {
  const wire = await connected();
  // Like Dragonfly with a stuck subscriber, this answers everything but PUBLISH.
  await redis.command('client', 'pause', '60000', 'write');
  const payload = Buffer.alloc(bytes);
  const answers = Array.from({ length: count }, () => wire.publish('topic:full', payload));
  expect(await Promise.race([answers.at(-1), answers[0].then(() => 'the first')])).toBeUndefined();
  expect(wire.up).toBe(true);

  expect(new Set(await Promise.all(answers))).toEqual(new Set([undefined]));
  expect(wire.up).toBe(false);
  await redis.command('client', 'unpause');
  await expect.poll(() => wire.publish('topic:full', payload)).toBe(0);
});
