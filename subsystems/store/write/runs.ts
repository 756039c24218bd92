import type { AcceptedEvent } from '../../../schema/accepted-event.ts';
import { originalsOf } from '../../../schema/copies.ts';
import { addressOf, isGiftWrap } from '../../../schema/kinds.ts';

/**
 * Cuts a batch into runs that each give the same outcomes in one statement as they would one by one: a run ends
 * before an event that an earlier one in it repeats, replaces, may delete or is the original of. Nearly every batch is one run.
 */
export function splitIntoRuns(events: readonly AcceptedEvent[]): AcceptedEvent[][] {
  const runs: AcceptedEvent[][] = [[]];
  const touched = new Set<string>();
  let vanishing = false;
  for (const accepted of events) {
    const { event, deletion } = accepted;
    const address = addressOf(event);
    const conflicts =
      touched.has(event.id) ||
      (address !== undefined && touched.has(address)) ||
      originalsOf(event).some(({ id }) => id !== undefined && touched.has(id)) ||
      (vanishing && (touched.has(event.pubkey) || isGiftWrap(event.kind)));
    // A run's deletions follow its events, so one that stores nothing can join any run.
    if (conflicts && !accepted.unkept) {
      runs.push([]);
      touched.clear();
      vanishing = false;
    }
    runs[runs.length - 1].push(accepted);
    touched.add(event.id);
    if (address !== undefined) touched.add(address);
    if (!deletion) continue;
    for (const target of [...deletion.ids, ...deletion.addresses]) touched.add(target);
    if (deletion.everything) touched.add(event.pubkey);
    vanishing ||= deletion.everything;
  }
  return runs;
}
