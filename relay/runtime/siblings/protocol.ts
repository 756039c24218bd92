// Without Redis, the pods of `--pods` reach each other through their supervisor, over the channel that Node gives each.
import type { StateServer } from '../../../subsystems/state/index.ts';

/** What a pod may ask of its supervisor. */
export interface Methods extends StateServer {
  /** Resolves to how many pods hold the topic. */
  publish(topic: string, payload: Buffer): Promise<number>;
  subscribe(topic: string): Promise<void>;
  unsubscribe(topic: string): Promise<void>;
}

export interface Call {
  readonly type: 'siblings:call';
  readonly id: number;
  readonly method: keyof Methods;
  readonly args: unknown[];
}

export interface Reply {
  readonly type: 'siblings:reply';
  readonly id: number;
  readonly result?: unknown;
  readonly error?: string;
}

export interface Delivery {
  readonly type: 'siblings:delivery';
  readonly topic: string;
  readonly payload: Buffer;
}

/** A process that has not taken this much is stuck. What is dropped instead, pods find in the log. */
export const MOST_UNSENT_BYTES = 32 * 1024 * 1024;
/** About what a message holds besides its payload, until it is sent. */
export const MESSAGE_BYTES = 1024;
