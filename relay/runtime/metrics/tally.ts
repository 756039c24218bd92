import { PREFIXES, type Prefix } from '../../../schema/reasons.ts';

/**
 * What the hot paths count: plain integers, raised once for a batch, a write to a socket or a refusal. `traffic.ts`
 * reads them when it is scraped.
 */

/** The upper bounds of a stage's buckets, in microseconds. */
export const BOUNDS = [250, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000, 5_000_000];

class Stage {
  events = 0;
  microseconds = 0;
  /** One for each bound, and one for what took longer. */
  readonly batches = Array.from({ length: BOUNDS.length + 1 }, () => 0);

  /** `began` is from `performance.now()`. */
  record(events: number, began: number): void {
    const took = Math.round((performance.now() - began) * 1000);
    let bucket = 0;
    while (bucket < BOUNDS.length && took > BOUNDS[bucket]) bucket++;
    this.batches[bucket]++;
    this.events += events;
    this.microseconds += took;
  }
}

export const stages = { verify: new Stage(), commit: new Stage(), fanout: new Stage(), query: new Stage() };

export const outcomes = { stored: 0, unchanged: 0, ephemeral: 0 };

/** How often each lane of an outbox did what it does to a slow reader. */
export const slowLanes = { stored: 0, history: 0, conflated: 0 };

export const busBatches = { sent: 0, received: 0 };

export const tally = { sentBytes: 0, volatileDropped: 0, repaired: 0, errors: 0, historiesLost: 0 };

const byPrefix = () => Object.fromEntries(PREFIXES.map((prefix) => [prefix, 0])) as Record<Prefix, number>;

export const refusals = { OK: byPrefix(), CLOSED: byPrefix(), 'NEG-ERR': byPrefix(), NOTICE: byPrefix() };

/** `committed` has an entry for each event of the batch that is not ephemeral: its number, or why it took none. */
export function countOutcomes(events: number, committed: readonly unknown[] = []): void {
  let stored = 0;
  for (const outcome of committed) if (typeof outcome === 'number') stored++;
  outcomes.stored += stored;
  outcomes.unchanged += committed.length - stored;
  outcomes.ephemeral += events - committed.length;
}
