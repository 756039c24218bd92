import { createCommunity } from '../../relay/core/tenants/create.ts';
import { openDatabase, openStore } from '../../relay/runtime/database.ts';
import { readSettings } from '../../relay/runtime/settings.ts';
import { startRedis } from '../../relay/test/support/redis.ts';
import { freePort, type OwnRelay, startMeridian } from './meridian.ts';
import type { Relay } from './relay.ts';

/** Makes those that are missing. The command line would take a third of a second for each. */
async function openCommunities({ dataDir, urls }: OwnRelay, count: number): Promise<URL[]> {
  const hosts = Array.from({ length: count }, (_, index) => `spread-${index}.localhost`);
  const settings = readSettings({ MERIDIAN_DATA_DIR: dataDir, MERIDIAN_SECRET: process.env.MERIDIAN_SECRET });
  const database = await openDatabase(settings, { create: false });
  const store = openStore(database);
  try {
    await store.shards.refresh();
    const existing = (await store.directory.find(hosts)).flatMap((community) => community.hosts);
    for (const host of hosts.filter((each) => !existing.includes(each))) {
      await createCommunity(store.directory, database.secret, { hosts: [host], mode: 'open', owner: undefined });
    }
  } finally {
    await store.close();
    await database.close();
  }
  return hosts.map((host) => new URL(`ws://${host}:${urls[0].port}`));
}

async function consumersBehind(metricsPort: number): Promise<boolean> {
  const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
  const lags = [...metrics.matchAll(/^meridian_consumer_lag_seconds\{.*\} (\S+)$/gm)];
  if (lags.length === 0) throw new Error("Meridian's metrics do not show its consumers");
  return lags.some(([, seconds]) => Number(seconds) > 0);
}

/** Starts Meridian as it is deployed: with its metrics, every consumer and, unless `single`, a `redis-server`. */
export async function startPod(dataDir: string | undefined, single: boolean): Promise<Relay> {
  const redis = single ? undefined : await startRedis();
  const metricsPort = await freePort();
  const pod = await startMeridian(dataDir, {
    REDIS_URL: redis?.url,
    MERIDIAN_METRICS_PORT: String(metricsPort),
    MERIDIAN_DRAIN_SECONDS: '0',
  }).catch(async (error: unknown) => {
    await redis?.kill();
    throw error;
  });
  return {
    ...pod,
    transport: `${pod.transport}, ${single ? 'a single pod' : 'a pod of a cluster'}`,
    busPids: redis && pod.pids.length > 0 ? [redis.pid()] : [],
    communities: (count) => openCommunities(pod, count),
    isBehind: () => consumersBehind(metricsPort),
    stop: () => pod.stop().finally(() => redis?.kill()),
  };
}
