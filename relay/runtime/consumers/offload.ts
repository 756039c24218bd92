import { createRequire } from 'node:module';
import { Piscina } from 'piscina';
import type { Offload } from '../../../schema/consumer.ts';

const IDLE_MS = 15_000;

/** The threads in which consumers compute. They start with the first batch and end when idle, so a quiet pod has none. */
export function createConsumerPool(threads: number): { offload: Offload; close(): Promise<void> } {
  const { resolve } = createRequire(import.meta.url);
  const pool = new Piscina({
    minThreads: 0,
    maxThreads: threads,
    idleTimeout: IDLE_MS,
    // Clients come first. With much less, a busy machine could hold a batch's transaction open until it timed out.
    niceIncrement: 5,
    recordTiming: false,
    stricterFIFO: true,
    resourceLimits: { maxYoungGenerationSizeMb: 12 },
  });
  return {
    offload: ({ module }, input) => pool.run(input, { filename: resolve(module) }),
    close: () => pool.close(),
  };
}
