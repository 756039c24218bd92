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
  context: ConsumerContext,
  consumer: Consumer,
  services: Services,
  signal: AbortSignal,
): Promise<void> {
  const { cursors } = context.store;
  const holder = `${hostname()}:${process.pid}:${randomBytes(3).toString('hex')}`;
  const ending = new Set<Promise<void>>();
  let session: ConsumerSession | undefined;

  const endSession = (): void => {
    const ended: Promise<void> | undefined = session?.end().finally(() => ending.delete(ended as Promise<void>));
    if (ended) ending.add(ended);
    session = undefined;
  };
  const renew = async (): Promise<void> => {
    const lease = await cursors.hold(consumer.name, holder, LEASE_SECONDS);
    if (lease?.term === session?.lease.term) return;
    endSession();
    if (lease) session = new ConsumerSession(context, consumer, lease, services.offload);
  };

  await Promise.all([
    every(RENEW_MS, signal, renew, context.errors.report),
    consumer.tend && every(TEND_MS, signal, async () => session && consumer.tend?.(services), context.errors.report),
  ]);
  endSession();
  await Promise.all(ending);
  await cursors.release(consumer.name, holder).catch(context.errors.report);
}
