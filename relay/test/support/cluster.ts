import { randomBytes } from 'node:crypto';
import type { Mode } from '../../../schema/community.ts';
import { createCommunity } from '../../core/tenants/create.ts';
import { openStore } from '../../runtime/database.ts';
import { Client } from './client.ts';
import { type CallOptions, call } from './http.ts';
import { type Key, newKey } from './keys.ts';
import { copyDatabase, type TestDatabase } from './postgres.ts';
import { startProxy, type TestProxy } from './proxy.ts';
import { startRedis } from './redis.ts';
import { type Env, type LaunchOptions, type RelayProcess, startRelay } from './relay-process.ts';

export type Cluster = Awaited<ReturnType<typeof startCluster>>;
export type ClusterCommunity = Awaited<ReturnType<Cluster['community']>>;

/** A place in the cluster, which outlives the processes that fill it. */
export interface TestPod {
  process: RelayProcess;
  /** There is none while it is not running: another program may have the number by then. */
  port: number | undefined;
  /** Its ways to Postgres and to Redis, which it goes through unless it is `direct`. */
  database: TestProxy;
  bus: TestProxy;
  start(): Promise<void>;
}

export interface PodOptions extends LaunchOptions {
  env?: Env;
  direct?: boolean;
}

/** A database and a `redis-server`, for pods to join. */
export async function startCluster(given?: TestDatabase) {
  const [database, redis] = await Promise.all([given ?? copyDatabase(), startRedis()]);
  const env = { ...database.env, REDIS_URL: redis.url, MERIDIAN_RATE_LIMITS: 'off', MERIDIAN_DRAIN_SECONDS: '0' };
  const store = openStore({
    connection: { url: env.DATABASE_URL, options: {} },
    secret: Buffer.from(env.MERIDIAN_SECRET, 'hex'),
  });
  const pods: TestPod[] = [];
  const clients = new Set<Client>();

  const abandon = () => {
    for (const pod of pods) void pod.process?.kill();
  };
  process.on('exit', abandon);

  async function addPod({ env: own, direct, ...options }: PodOptions = {}): Promise<TestPod> {
    const url = new URL(env.DATABASE_URL);
    const postgresPort = Number(url.port);
    const [toDatabase, bus] = await Promise.all([startProxy(() => postgresPort), startProxy(() => redis.port)]);
    url.port = String(toDatabase.port);
    const proxied = !direct && { DATABASE_URL: url.href, REDIS_URL: `redis://127.0.0.1:${bus.port}` };
    const pod = { database: toDatabase, bus } as TestPod;
    pod.start = async () => {
      pod.process = await startRelay({ ...env, ...proxied, ...own }, options);
      pod.port = pod.process.port;
      void pod.process.exited.then(() => {
        pod.port = undefined;
      });
    };
    pods.push(pod);
    await pod.start();
    return pod;
  }

  async function community(mode: Mode = 'open', host = `c${randomBytes(6).toString('hex')}.test`) {
    const owner = newKey();
    const secret = Buffer.from(env.MERIDIAN_SECRET, 'hex');
    const { id, self } = await createCommunity(store.directory, secret, { hosts: [host], mode, owner: owner.pubkey });
    return {
      id,
      host,
      self,
      owner,
      /** Connects, and authenticates the keys. */
      async connect({ port }: Pick<TestPod, 'port'>, ...keys: Key[]): Promise<Client> {
        if (port === undefined) throw new Error('The pod is not running');
        const client = await Client.connect(port, { host });
        clients.add(client);
        void client.closed.then(() => clients.delete(client));
        for (const key of keys) {
          const { ok, message } = await client.auth(key);
          if (!ok) throw new Error(message);
        }
        return client;
      },
      call: (pod: TestPod, path: string, options: Partial<CallOptions> = {}) =>
        call(pod.process.port, path, { host, ...options }),
    };
  }

  return {
    database,
    redis,
    env,
    store,
    addPod,
    addPods: (count: number, options?: PodOptions) => Promise.all(Array.from({ length: count }, () => addPod(options))),
    community,
    async stop() {
      process.off('exit', abandon);
      await Promise.all([...clients].map((client) => client.close()));
      await Promise.all(pods.map((pod) => pod.process?.kill()));
      for (const proxy of pods.flatMap((pod) => [pod.database, pod.bus])) proxy.close();
      await Promise.all([redis.kill(), store.close()]);
    },
  };
}
