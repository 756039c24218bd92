import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { type DatabaseFault, inspect, mayPass, refuse } from '../../subsystems/postgres/index.ts';
import type { Shard, Store } from '../../subsystems/store/index.ts';

const CHECK_MS = 60_000;
/** While something is wrong, or seems to be. */
const RECHECK_MS = 2000;

async function inspectShard(shard: Shard): Promise<DatabaseFault[]> {
  const faults = await inspect(shard.cursors.sql);
  return shard.number === 0 ? faults : faults.map((fault) => fault.onShard(shard.name));
}

/** A shard that is away does not keep the others' communities waiting. It is checked within a minute of its return. */
export async function refuseDrift({ shards }: Store): Promise<void> {
  const unlessAway = (error: unknown): never[] | Promise<never> => (mayPass(error) ? [] : Promise.reject(error));
  const others = shards.others.map((shard) => inspectShard(shard).catch(unlessAway));
  refuse((await Promise.all([inspectShard(shards.home), ...others])).flat());
}

/** Checks each shard against the manifest every minute, until the signal. It tells `changed` of the first that matters. */
export function watchDrift(
  store: Store,
  log: Logger,
  signal: AbortSignal,
  changed: (fault: DatabaseFault | undefined) => void = (): void => {},
): Promise<void> {
  const firsts = new Map<Shard, DatabaseFault | undefined>();
  return store.shards.each(signal, async (shard) => {
    let [seen, reported] = ['', ''];
    while (
      await sleep(seen !== reported || firsts.get(shard) ? RECHECK_MS : CHECK_MS, true, { signal }).catch(() => false)
    ) {
      const faults = await inspectShard(shard).catch(({ code, message }: NodeJS.ErrnoException) =>
        log.warn({ code, shard: shard.name }, `The database could not be checked: ${message}`),
      );
      if (!faults) continue;
      const before = seen;
      seen = faults.map(({ message }) => message).join();
      // A migration that commits in the middle of a check looks like drift, once.
      if (seen === reported || (seen && !before)) continue;
      reported = seen;
      for (const { code, message, harmless } of faults) log[harmless ? 'warn' : 'error']({ code }, message);
      if (!seen) log.info({ shard: shard.name }, 'The database matches its manifest again.');
      firsts.set(
        shard,
        faults.find(({ harmless }) => !harmless),
      );
      changed([...firsts.values()].find(Boolean));
    }
  });
}
