import { describe, expect, onTestFinished, test } from 'vitest';
import { startRedis } from '../../relay/test/support/redis.ts';
import { WINDOW_MS } from '../../schema/limits.ts';
import { RedisStateServer } from './redis.ts';
import { MemoryStateServer, type StateServer } from './server.ts';

async function onRedis(): Promise<StateServer> {
  const redis = await startRedis();
  const server = new RedisStateServer(redis.url);
  onTestFinished(() => Promise.resolve(server.close()).then(redis.kill));
  await expect.poll(() => server.ready).toBe(true);
  return server;
}

describe.each([
  ['Redis', onRedis],
  ['memory', async () => new MemoryStateServer()],
])('a state server in %s', (_, open) => {
  test('keeps values and lists until they are taken down or run out', async () => {
    const server = await open();
    await Promise.all([server.put('a', '1', 60_000), server.put('b', '2', 60_000), server.put('c', '3', 20)]);
    await server.put('b', null, 60_000);
    await server.enlist('list', 'gone', 'x', 20);
    for (const value of ['old', 'new']) await server.enlist('list', 'pod', value, 60_000);
    await expect.poll(() => server.get(['a', 'b', 'c'])).toEqual(['1', undefined, undefined]);
    await expect.poll(() => server.listed('list')).toEqual(new Map([['pod', 'new']]));
  });

  test('adds up the counts of each name', async () => {
    const server = await open();
    // A window that ends between the two calls starts the count again.
    const totals = async () => {
      const window = Math.floor(Date.now() / WINDOW_MS);
      await server.addCounts(window, ['a'], [1, 2, 3, 4, 5]);
      return server.addCounts(window, ['b', 'a'], [0, 7, 0, 0, 0, 1, 1, 1, 1, 1]);
    };
    expect(await totals().catch(totals)).toEqual([0, 7, 0, 0, 0, 2, 3, 4, 5, 6]);
  });
});
