import { Counter } from 'prom-client';
import { registry } from './registry.ts';

const labelNames = ['consumer'] as const;

export const backfilled = new Counter({
  name: 'meridian_consumer_backfill_total',
  help: 'Entries that this process took while the consumer was starting cold or more than a batch behind.',
  labelNames,
  registers: [registry],
});

export const candidatesRejected = new Counter({
  name: 'meridian_candidates_rejected_total',
  help: 'Candidates from a consumer that the relay did not show: unreadable, gone or not matching.',
  labelNames,
  registers: [registry],
});
