import type { Connections } from '../load/connections.ts';
import type { Dataset } from '../load/dataset.ts';
import type { Traffic } from '../load/traffic.ts';
import type { Relay } from '../relays/relay.ts';
import type { Answer } from './answers.ts';

export interface Context {
  relay: Relay;
  /** Closed by the caller when the workload ends. */
  connections: Connections;
  traffic: Traffic;
  dataset: Dataset;
}

export interface Round {
  index: number;
  of: number;
  seconds: number;
  /** The same for every relay in this round, and new in every run. */
  seed: string;
}

export interface Sample {
  /** In the workload's unit. */
  value: number;
  operations: number;
  /** How many deliveries or answers were compared with the right ones. A wrong one fails the round. */
  checked?: number;
  /** The sampled answers, in the order asked. */
  answers?: Answer[];
  /** The relay's resident memory before the round. */
  restingMb?: number;
  /** Events a second that the relay took from a flood meanwhile. */
  flood?: number;
}

export type Play = (round: Round) => Promise<Sample>;

export interface Workload {
  name: string;
  /** What its traffic is, where that is not the run's. */
  class?: string;
  unit: string;
  /** What CPU time is divided by. */
  operation: string;
  better: 'higher' | 'lower';
  /** How many times better than strfry it must be or, if `absolute`, the most that it may be. */
  goal?: { floor: number; target: number; absolute?: true };
  /**
   * `timed`: a warm-up, then rounds of a set length; the figure is their median.
   * `sliced`: one job cut into equal rounds; the figure is the rate of the whole.
   * `once`: a second round would measure something else.
   */
  schedule: 'timed' | 'sliced' | 'once';
  /** Opens what all of one relay's rounds share. */
  prepare(context: Context): Promise<Play>;
}

export function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}

/** How much to encode before a round: half again what the best rate so far would use. Running out ends it early. */
export class Demand {
  private best = 0;
  private readonly guess: number;

  constructor(guessPerSecond: number) {
    this.guess = guessPerSecond;
  }

  for(seconds: number): number {
    return Math.ceil((this.best || this.guess) * seconds * 1.5);
  }

  record(perSecond: number): void {
    this.best = Math.max(this.best, perSecond);
  }
}
