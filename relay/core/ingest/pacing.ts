// An event with many tags can add tens of megabytes to the write-ahead log, which every commit then waits for. So a
// client that gives way sends such events at a pace.
import type { Holder } from '../../runtime/budget/holder.ts';

/** A turn lasts this many times as long as Postgres is likely to take, and is looked at this often meanwhile. */
const FACTOR = 10;
const LOOK_MS = 100;

/** Nothing if the event may go on at once, and otherwise a promise for its turn, which may reject with a refusal. */
export function pace(holder: Holder, expectedMs: number, isStopping: () => boolean): Promise<void> | undefined {
  const { thread, pools, now } = holder.budget;
  const givesWay = (): boolean => !isStopping() && thread.givesWay(holder, now());
  if (!givesWay()) return undefined;
  return Promise.resolve(pools.indexing.take(holder)).then((release) => {
    const hold = (left: number): void => {
      const look = (): void => (left > LOOK_MS && givesWay() ? hold(left - LOOK_MS) : release());
      setTimeout(look, isStopping() ? 0 : Math.min(left, LOOK_MS));
    };
    hold(FACTOR * expectedMs);
  });
}
