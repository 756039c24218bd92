import { LRUCache } from 'lru-cache';
import type { Holder } from '../../runtime/budget/holder.ts';

const MOST_ENTRIES = 10_000;
const ENTRY_BYTES = 200;

/** A community's own map of what was used last, charged to its holder. It takes memory only as it fills. */
export function recent<Value extends string | number | true>(holder: Holder): LRUCache<string, Value> {
  return new LRUCache<string, Value>({
    maxSize: MOST_ENTRIES,
    sizeCalculation: () => 1,
    ttlAutopurge: true,
    onInsert: (_value, _name, reason) => reason === 'add' && holder.hold(ENTRY_BYTES),
    dispose: (_value, _name, reason) => reason !== 'set' && holder.hold(-ENTRY_BYTES),
  });
}
