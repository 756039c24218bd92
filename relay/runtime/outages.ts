import type { Logger } from 'pino';
import type { Outage } from '../../schema/database.ts';
import type { Store } from '../../subsystems/store/index.ts';
import { loggable } from './log.ts';

const MESSAGES: Record<Outage, string> = {
  'db-unreachable': 'Postgres cannot be reached. Check that it is running, and that its disk is not full.',
  'db-silent': 'Postgres does not answer: it is frozen, or the network drops what is sent to it.',
  'db-stalled': 'Postgres answers, but a commit does not finish. Check its disk and its synchronous replicas.',
  'db-read-only': 'Postgres is read-only. Promote it, or let its address lead to the primary.',
  'db-full': 'The disk of Postgres is full. Writes go on once there is space.',
};

/** Starts the monitor of each shard that becomes known before the signal. Each runs until the store is closed. */
export function monitorShards({ shards }: Store, log: Logger, signal: AbortSignal): Promise<void> {
  return shards.each(signal, async ({ monitor, name: shard }) =>
    monitor.start((code, cause) => {
      if (code) log.error({ code, shard, cause: cause ? loggable(cause).message : undefined }, MESSAGES[code]);
      else log.info({ shard }, 'Postgres takes writes again.');
    }),
  );
}
