import { isHex } from '../../../schema/event.ts';
import { type Filter, makeFilter } from '../../../schema/filter.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Card, StoredEvent } from '../../../subsystems/store/index.ts';
import type { Ledger } from '../tenants/ledger.ts';
import { Query } from './query.ts';
import type { Asker } from './walk.ts';

type Conditions = Partial<Filter> & Pick<Filter, 'limit'>;

/** The relay itself, which sees everything. */
const relay = (keys: readonly string[]): Asker => ({
  cancelled: false,
  reader: { keys, glance: () => true, sees: () => true },
});

/** Stored events for the relay's own use, or for a reader's. A filter of private kinds needs `keys` or a reader. */
export async function lookUp(ledger: Ledger, conditions: Conditions, by?: Asker | string[]): Promise<StoredEvent[]> {
  const events: StoredEvent[] = [];
  for await (const page of ledger.store.open(await lookUpCards(ledger, conditions, by))) events.push(...page);
  return events;
}

/** The same, without reading the events. */
export async function lookUpCards(ledger: Ledger, conditions: Conditions, by: Asker | string[] = []): Promise<Card[]> {
  const selection = await new Query(ledger, Array.isArray(by) ? relay(by) : by).select([makeFilter(conditions)]);
  if (selection instanceof Refusal) throw new Error(selection.message);
  return selection.cards;
}

export function lookUpIds(ledger: Ledger, ids: readonly string[]): Promise<StoredEvent[]> {
  const valid = new Set(ids.filter((id) => isHex(id, 64)));
  return lookUp(ledger, { ids: valid, limit: valid.size });
}
