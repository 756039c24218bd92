import { createCommunity } from '../../relay/core/tenants/create.ts';
import { newKey } from '../../relay/test/support/keys.ts';
import { startPostgres } from '../../relay/test/support/postgres.ts';
import { startRedis } from '../../relay/test/support/redis.ts';
import { runningServer } from '../../subsystems/postgres/index.ts';
import { freePort, type OwnRelay, startMeridian } from './meridian.ts';
import type { Relay } from './relay.ts';
import { withStore } from './store.ts';

/** Makes those that are missing. The command line would take a third of a second for each. */
async function openCommunities({ dataDir, urls }: OwnRelay, count: number): Promise<URL[]> {
  const hosts = Array.from({ length: count }, (_, index) => `spread-${index}.localhost`);
  await withStore(dataDir, async (store, database) => {
    await store.shards.refresh();
    const existing = (await store.directory.find(hosts)).flatMap((community) => community.hosts);
    for (const host of hosts.filter((each) => !existing.includes(each))) {
      await createCommunity(store.directory, database.secret, { hosts: [host], mode: 'open', owner: undefined });
    }
  });
  return hosts.map((host) => new URL(`ws://${host}:${urls[0].port}`));
}

async function consumersBehind(metricsPort: number): Promise<boolean> {
  const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
  const lags = [...metrics.matchAll(/^meridian_consumer_lag_seconds\{.*\} (\S+)$/gm)];
  if (lags.length === 0) throw new Error("Meridian's metrics do not show its consumers");
  return lags.some(([, seconds]) => Number(seconds) > 0);
}

export interface Deployment {
  dataDir?: string;
  /** Without a bus. */
  single?: boolean;
  /** A second pod takes the writes that arrive during queries. */
  twoPods?: boolean;
}

/** Starts Meridian as it is deployed: with its metrics, every consumer and, unless `single`, a `redis-server`. */
export async function startPod({ dataDir, single, twoPods }: Deployment): Promise<Relay> {
  const redis = single ? undefined : await startRedis();
  // Two relays cannot share an embedded database.
  const postgres = twoPods ? await startPostgres() : undefined;
  const pods: OwnRelay[] = [];
  const metricsPorts: number[] = [];
  const stop = async (): Promise<void> => {
    for (const pod of pods.toReversed()) await pod.stop();
    await Promise.all([redis?.kill(), postgres?.destroy()]);
  };
  try {
    const database = (await postgres?.createDatabase())?.env;
    while (pods.length < (twoPods ? 2 : 1)) {
      const port = await freePort();
      const settings = { REDIS_URL: redis?.url, MERIDIAN_METRICS_PORT: String(port), MERIDIAN_DRAIN_SECONDS: '0' };
      pods.push(await startMeridian(dataDir, { ...database, ...settings }));
      metricsPorts.push(port);
    }
    if (postgres)
      await pods[0].command('community', 'create', '127.0.0.1', '--mode', 'open', '--owner', newKey().pubkey);
  } catch (error) {
    await stop();
    throw error;
  }
  const [pod, other] = pods;
  const role = single ? 'a single pod' : `a pod of a cluster${other ? ', with writes through another' : ''}`;
  return {
    ...pod,
    otherPod: other?.urls,
    transport: `${pod.transport}, ${role}`,
    pids: [...pods.flatMap(({ pids }) => pids), ...(postgres ? [runningServer(postgres.cluster)?.pid as number] : [])],
    busPids: redis && pod.pids.length > 0 ? [redis.pid()] : [],
    communities: postgres ? undefined : (count) => openCommunities(pod, count),
    isBehind: async () => (await Promise.all(metricsPorts.map(consumersBehind))).includes(true),
    stop,
  };
}
