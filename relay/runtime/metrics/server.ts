import cluster from 'node:cluster';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { AggregatorRegistry } from 'prom-client';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Store } from '../../../subsystems/store/index.ts';
import { tell } from '../logger.ts';
import type { Settings } from '../settings.ts';
import { measureDatabase } from './database.ts';
import { registry } from './registry.ts';
import { exposeTraffic } from './traffic.ts';

/** Serves `/metrics` while `work` runs, if the settings give it a port. A supervisor answers for all its pods. */
export async function withMetrics(
  settings: Settings,
  store: Store,
  consumers: string[],
  work: () => Promise<void>,
): Promise<void> {
  if (settings.metricsPort === undefined) return work();
  exposeTraffic();
  // In a supervised pod, making one is what answers the supervisor.
  const pods = new AggregatorRegistry();
  AggregatorRegistry.setRegistries(registry);
  if (cluster.isWorker) return work();

  const scrape = async (): Promise<string> => {
    const own = Object.keys(cluster.workers ?? {}).length > 0 ? pods.clusterMetrics() : registry.metrics();
    return (await Promise.all([own, measureDatabase(store, consumers)])).join('\n');
  };
  let scraping: Promise<string> | undefined;
  const server = createServer((request, response) => {
    if (request.url?.split('?')[0] !== '/metrics') return void response.writeHead(404).end();
    scraping ??= scrape().finally(() => {
      scraping = undefined;
    });
    scraping.then(
      (text) => response.writeHead(200, { 'content-type': registry.contentType }).end(text),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.listen(settings.metricsPort, settings.bind), 'listening').catch((error: Error) => {
    throw new Failure(EXIT.config, `Metrics cannot be served (${error.message}). Change MERIDIAN_METRICS_PORT.`);
  });
  tell('info', `Metrics are on port ${(server.address() as AddressInfo).port}, at /metrics`);
  await work().finally(() => server.close().closeAllConnections());
}
