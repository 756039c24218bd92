import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge, Registry } from 'prom-client';
import { longestWait } from '../../../subsystems/jobs/index.ts';
import { mergeProgress, type Store } from '../../../subsystems/store/index.ts';

/** Well within a scrape's usual ten seconds: while Postgres is silent, the other metrics are needed most. */
const PATIENCE_MS = 3000;

/** What describes the database and not this process, so it is never added up over pods. */
export const measured = new Registry();

function gauge(name: string, help: string, labelNames: string[] = []): Gauge {
  return new Gauge({ name, help, labelNames, registers: [measured] });
}

const up = gauge('meridian_database_up', '1 if Postgres, on every shard, answered this scrape.');
const watermark = gauge('meridian_ingest_watermark', 'The highest number that any community has committed.');
const overdue = gauge('meridian_job_wait_seconds', 'How long the oldest job that is due has waited for a pod.');
const lag = gauge(
  'meridian_consumer_lag_seconds',
  'The age of the oldest entry of any community that the consumer has not taken.',
  ['consumer'],
);
const cursor = gauge(
  'meridian_consumer_cursor_seq',
  'The lowest cursor among the communities in which the consumer is behind, or else the watermark.',
  ['consumer'],
);

/** The gauges come from Postgres, so every process shows them, even for a consumer that none is running. */
export async function measureDatabase(store: Store, consumers: readonly string[]): Promise<string> {
  const late = sleep(PATIENCE_MS, undefined, { ref: false });
  const asked = store.shards.all.map(({ cursors, tables }) =>
    Promise.race([Promise.all([cursors.progress(consumers, null), longestWait(tables)]).catch(() => undefined), late]),
  );
  const answers = (await Promise.all(asked)).filter((answer) => answer !== undefined);
  const progress = mergeProgress(answers.map(([each]) => each));
  measured.resetMetrics();
  up.set(answers.length === asked.length ? 1 : 0);
  overdue.set(answers.length > 0 ? Math.max(...answers.map(([, wait]) => wait)) : Number.NaN);
  watermark.set(progress[0]?.watermark ?? Number.NaN);
  for (const each of progress) {
    lag.set({ consumer: each.consumer }, each.lagSeconds);
    cursor.set({ consumer: each.consumer }, each.cursor);
  }
  return measured.metrics();
}
