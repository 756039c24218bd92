import { pino } from 'pino';
import { expect, vi } from 'vitest';
import type { NostrEvent } from '../../../schema/event.ts';
import { searchIndexer } from '../../../subsystems/search/index.ts';
import { PageReader } from '../../../subsystems/search/pages.ts';
import { createConsumerPool } from '../../runtime/consumers/offload.ts';
import { runConsumer } from '../../runtime/consumers/runner.ts';
import { ConsumerThrottle } from '../../runtime/consumers/throttle.ts';
import { ErrorReporter } from '../../runtime/metrics/error-reporter.ts';
import type { Client } from './client.ts';
import type { Deployment } from './deployment.ts';
import type { Key } from './keys.ts';

export async function publishAll(client: Client, events: NostrEvent[]) {
  for (const answer of await Promise.all(events.map((event) => client.publish(event)))) {
    expect(answer).toMatchObject({ ok: true });
  }
}

/** A private channel with these members beside its maker. */
export function makeChannel(client: Client, maker: Key, id: string, members: Key[] = []) {
  const command = (kind: number, ...tags: string[][]) => maker.sign({ kind, tags: [['h', id], ...tags], content: '' });
  const added = members.map(({ pubkey }) => command(9000, ['p', pubkey]));
  return publishAll(client, [command(9007), command(9002, ['private'], ['closed']), ...added]);
}

/** Runs the indexer for as long as `work` takes, beside a relay that runs none. */
export async function withIndexer<T>({ store }: Deployment, work: () => Promise<T>): Promise<T> {
  const stop = new AbortController();
  const place = { store, errors: new ErrorReporter(pino({ level: 'error' })), throttle: new ConsumerThrottle() };
  const { offload, close } = createConsumerPool(1);
  const running = runConsumer(
    place,
    searchIndexer,
    { sql: store.cursors.sql, offload, announce: vi.fn() },
    stop.signal,
  );
  try {
    return await work();
  } finally {
    stop.abort();
    await running.finally(close);
  }
}

/** Brings the index up to date for these communities, and leaves it to lag again. */
export function indexed(d: Deployment, ...ids: number[]) {
  const caughtUp = async () => {
    for (const id of ids) expect(await d.store.cursors.progress(['search'], id)).toMatchObject([{ behind: 0 }]);
  };
  return withIndexer(d, () => vi.waitFor(caughtUp, { timeout: 30_000, interval: 25 }));
}

/** How many events the index holds, and every term in its pages. */
export async function indexHolds({ database: { admin } }: Deployment, id: number) {
  const parts = await admin`select documents from search_parts where community = ${id}`;
  const terms: string[] = [];
  for (const row of await admin`select terms, places from search_pages where community = ${id}`) {
    for (const page = new PageReader({ terms: row.terms, places: row.places }); page.nextTerm(); )
      terms.push(page.term);
  }
  return { documents: parts.reduce((sum, { documents }) => sum + documents, 0), terms };
}
