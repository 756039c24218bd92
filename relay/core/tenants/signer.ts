import { Batcher } from '../../../schema/batcher.ts';
import type { EventTemplate, NostrEvent } from '../../../schema/event.ts';
import type { Verifier } from '../../../subsystems/verify/index.ts';

export type Sign = (template: EventTemplate) => Promise<NostrEvent>;

/** The pool takes its tasks in order, so a neighbour's events wait behind this many of one community's signatures. */
export const SIGNATURES_AT_ONCE = 4;

/** Signs with one community's key. The rest of a burst waits here, and not in the pool that all share. */
export function createSigner(verifier: Verifier, key: Uint8Array): Sign {
  const signAll = (batch: EventTemplate[]): Promise<NostrEvent[]> =>
    Promise.all(batch.map((template) => verifier.sign(template, key)));
  const batches = new Batcher(signAll, { maxWeight: SIGNATURES_AT_ONCE });
  return (template) => batches.add(template);
}
