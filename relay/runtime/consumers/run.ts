import type { Logger } from 'pino';
import { Audience } from '../../../schema/audience.ts';
import type { Services } from '../../../schema/consumer.ts';
import { type EventTemplate, type NostrEvent, serializeEvent } from '../../../schema/event.ts';
import type { ExtraStatements } from '../../../schema/jobs.ts';
import type { Store } from '../../../subsystems/store/index.ts';
import { createVerifier } from '../../../subsystems/verify/index.ts';
import { watchDrift } from '../drift.ts';
import { every } from '../every.ts';
import { ErrorReporter } from '../metrics/error-reporter.ts';
import { monitorShards } from '../outages.ts';
import { signingKeyOf } from '../seal.ts';
import type { Settings } from '../settings.ts';
import type { Chosen, ConsumerHost } from './catalogue.ts';
import { createConsumerPool } from './offload.ts';
import { runConsumer } from './runner.ts';
import { ConsumerThrottle } from './throttle.ts';

/** How late a new shard's background work can start. */
const SHARDS_MS = 2000;

/** Pods deliver the event from the log, as they do an import's, so this needs no bus. */
async function announce(
  { store, settings, verifier }: ConsumerHost,
  id: number,
  template: EventTemplate,
  along: ExtraStatements,
): Promise<NostrEvent> {
  const community = await store.directory.get(id);
  if (!community) throw new Error('The community has been erased');
  const event = await verifier.sign(template, signingKeyOf(settings.secret as Buffer, community));
  const json = serializeEvent(event);
  await store
    .of(community)
    .commitAlong(
      null,
      [{ event, json, audience: Audience.everyone, implied: [], deletion: undefined, unkept: false }],
      along,
    );
  return event;
}

/** Monitors every shard and runs consumers on it until the signal, and resolves once their last batches have ended. */
export async function runConsumers(
  host: ConsumerHost,
  { consumers, workers }: Chosen,
  signal: AbortSignal,
): Promise<void> {
  const { shards } = host.store;
  const { offload, close } = createConsumerPool(host.settings.threads.consumers);
  await Promise.all([
    monitorShards(host.store, host.log, signal),
    ...workers.map((worker) => worker.run(host, signal)),
    every(SHARDS_MS, signal, () => shards.refresh(), host.errors.report),
    shards.each(signal, (store) => {
      const services: Services = { sql: store.cursors.sql, offload, announce: (...args) => announce(host, ...args) };
      return Promise.all(consumers.map((consumer) => runConsumer({ ...host, store }, consumer, services, signal)));
    }),
  ]).finally(close);
}

/** Runs consumers in a process that is no pod, and returns the way to stop them. */
export function startConsumers(settings: Settings, store: Store, log: Logger, chosen: Chosen): () => Promise<void> {
  const verifier = createVerifier({ engine: settings.verify, threads: 1 });
  const stopping = new AbortController();
  const host = { settings, store, verifier, log, errors: new ErrorReporter(log), throttle: new ConsumerThrottle() };
  const running = Promise.all([runConsumers(host, chosen, stopping.signal), watchDrift(store, log, stopping.signal)]);
  return async () => {
    stopping.abort();
    await running;
    await verifier.close();
  };
}
