import { deepStrictEqual } from 'node:assert/strict';
import type { NostrEvent } from '../../schema/event.ts';
import type { World } from './world.ts';

export interface Trial {
  world: World;
  n: number;
  /** Times `work`, and returns its last result. With `repeats`, the figure is the median. */
  time<Result>(work: (repeat: number) => Promise<Result>, repeats?: number): Promise<Result>;
}

export interface Feature {
  name: string;
  /** What is timed, in terms of n. */
  about: string;
  n: number;
  /** The job stays the same, and only the data around it grows. */
  fixed?: true;
  /** Calls `time` once, and throws if an answer is wrong. */
  run(trial: Trial): Promise<unknown>;
}

/** Compares by id, so that a failure prints little. */
export function expectEvents(found: readonly NostrEvent[], expected: readonly NostrEvent[]): void {
  deepStrictEqual(...([found, expected].map((events) => events.map(({ id }) => id)) as [string[], string[]]));
}

/** The answer to a filter, among events that are oldest first and each have a second of their own. */
export function newest(events: readonly NostrEvent[], limit: number, test = (_: NostrEvent) => true): NostrEvent[] {
  return events.filter(test).slice(-limit).reverse();
}
