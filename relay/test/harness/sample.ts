// The tests that harness.test.ts runs.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { runningServer } from '../../../subsystems/postgres/embedded/cluster.ts';
import { createDataDir, sharedServer } from '../support/postgres.ts';
import { startRedis, type TestRedis } from '../support/redis.ts';
import { startRelay } from '../support/relay-process.ts';

describe('some need Redis', () => {
  test('not this one', () => expect(runningServer(sharedServer().cluster)?.ready).toBe(true));
  test('this one', async () => expect(await (await startRedis()).command('ping')).toBe('PONG'));

  describe('these', () => {
    let redis: TestRedis;
    beforeAll(async () => {
      redis = await startRedis();
    });
    afterAll(() => redis.kill());
    test('through their hook', async () => expect(await redis.command('ping')).toBe('PONG'));
  });
});

test('leaves servers running, and then fails or waits', async () => {
  const folder = await createDataDir();
  const [redis, relay] = await Promise.all([startRedis(), startRelay({ MERIDIAN_DATA_DIR: folder })]);
  const servers = [join(folder, 'postgres'), sharedServer().cluster].map((cluster) => runningServer(cluster)?.pid);
  redis.freeze();
  console.log(`started ${JSON.stringify({ folder, pids: [process.pid, redis.pid(), relay.pid, ...servers] })}`);
  if (process.env.SAMPLE_WAITS) await relay.exited;
  throw new Error('The sample fails.');
});
