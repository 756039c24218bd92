import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Consumer, Services } from '../../../schema/consumer.ts';
import { every } from '../every.ts';
import { type ConsumerContext, ConsumerSession } from './session.ts';

const LEASE_SECONDS = 5;
const RENEW_MS = 1000;
const TEND_MS = 1000;

/** Competes for a consumer's lease until the signal, and does its work whenever it holds it. */
export async function runConsumer(
  place: ConsumerContext,
  consumer: Consumer,
  services: Services,
  signal: AbortSignal,
): Promise<void> {
  const { cursors } = place.store;
  const holder = `${hostname()}:${process.pid}:${randomBytes(3).toString('hex')}`;
  const failed = (error: unknown): void => place.errors.report(error);
  const ending = new Set<Promise<void>>();
  let term: ConsumerSession | undefined;

  const endTerm = (): void => {
    const ended: Promise<void> | undefined = term?.end().finally(() => ending.delete(ended as Promise<void>));
    if (ended) ending.add(ended);
    term = undefined;
  };
  const renew = async (): Promise<void> => {
    const lease = await cursors.hold(consumer.name, holder, LEASE_SECONDS);
    if (lease?.term === term?.lease.term) return;
    endTerm();
    if (lease) term = new ConsumerSession(place, consumer, lease, services.offload);
  };

  await Promise.all([
    every(RENEW_MS, signal, renew, failed),
    consumer.tend && every(TEND_MS, signal, async () => term && consumer.tend?.(services), failed),
  ]);
  endTerm();
  await Promise.all(ending);
  await cursors.release(consumer.name, holder).catch(failed);
}
