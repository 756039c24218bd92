import cluster, { type Worker } from 'node:cluster';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { EXIT, Failure } from '../../schema/failure.ts';
import { MOST_EMBEDDED_PODS } from '../../subsystems/postgres/index.ts';
import { cannotListen } from '../core/transport/http.ts';
import { tell } from '../runtime/logger.ts';
import type { Settings } from '../runtime/settings.ts';
import { Hub } from '../runtime/siblings/hub.ts';

/** What a pod tells its supervisor once it is listening. */
export interface Started {
  readonly port: number;
  readonly transport: string;
}

const RESTART_MS = 1000;

/** The pods share their port with each other, so this is what keeps them from sharing it with a stranger. */
async function freePort({ bind, port }: Settings): Promise<number> {
  const probe = createServer().listen(port, bind);
  await once(probe, 'listening').catch(() => Promise.reject(cannotListen({ bind, port })));
  const taken = (probe.address() as AddressInfo).port;
  await once(probe.close(), 'close');
  return taken;
}

/** Runs `count` pods on one port, and replaces any that dies, until `stopped` names the signal to pass on to them. */
export async function supervise(
  settings: Settings,
  count: number,
  stopped: Promise<NodeJS.Signals>,
  listening: (started: Started) => void,
): Promise<void> {
  if (!settings.databaseUrl && count > MOST_EMBEDDED_PODS) {
    const limit = `On this machine the embedded database has connections for ${MOST_EMBEDDED_PODS} pods.`;
    throw new Failure(EXIT.config, `${limit} Run fewer, or name an outside Postgres in DATABASE_URL.`);
  }
  const port = await freePort(settings);
  const share = (bytes: number): string => String(Math.max(1, Math.floor(bytes / count / 2 ** 20)));
  const pods: Worker[] = [];
  const hub = settings.redisUrl ? undefined : new Hub();
  // The bus carries bytes.
  cluster.setupPrimary({ serialization: 'advanced' });
  let stopping = false;

  const start = (index: number): Promise<Started> => {
    pods[index] = cluster.fork({
      MERIDIAN_PORT: String(port),
      MERIDIAN_MEMORY_MB: share(settings.memoryBytes),
      MERIDIAN_CORES: String(Math.ceil(settings.cores / count)),
      MERIDIAN_CACHE_MB: share(settings.cacheBytes),
    });
    hub?.add(pods[index]);
    return new Promise((resolve, reject) => {
      pods[index].on('message', (message: Started | object) => 'transport' in message && resolve(message));
      pods[index].once('exit', (status) => {
        reject(new Failure(status === EXIT.config ? EXIT.config : EXIT.tryLater, 'A pod could not start.'));
      });
    });
  };
  const keepAlive = async (index: number): Promise<void> => {
    while (!stopping) {
      if (!pods[index].isDead()) await once(pods[index], 'exit');
      await Promise.race([sleep(RESTART_MS, undefined, { ref: !stopping }), stopped]);
      if (!stopping) start(index).catch((error: Error) => tell('error', error.message));
    }
  };

  let signal: NodeJS.Signals = 'SIGINT';
  try {
    const [first] = await Promise.all(Array.from({ length: count }, (_, index) => start(index)));
    for (const index of pods.keys()) void keepAlive(index);
    listening(first);
    signal = await stopped;
  } finally {
    stopping = true;
    const alive = pods.filter((pod) => !pod.isDead());
    for (const pod of alive) pod.process.kill(signal);
    await Promise.all(alive.map((pod) => once(pod, 'exit')));
  }
}
