import type { Filter } from '../../../schema/filter.ts';
import type { Hint } from '../../../schema/messages.ts';
import { areOrdered } from '../../../schema/order.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type IndexEntry, type MemoryIndex, pageOf, StoredEvent } from '../../../subsystems/store/index.ts';
import { INDEX_ENTRY_BYTES } from '../../runtime/budget/costs.ts';
import { stages } from '../../runtime/metrics/tally.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { selectFromMemory } from './memory-scan.ts';
import { Query } from './query.ts';
import type { Requester } from './requester.ts';
import { readCostOf, readInTurn } from './requester.ts';
import { querySlotsOf } from './slots.ts';

export interface Recipient extends Requester {
  /** Takes one page, in which an event that is gone has no body. It may hold the next page back with a promise. */
  page(entries: readonly IndexEntry[], bodies: readonly (Uint8Array | undefined)[]): Promise<void> | undefined;
}

const MOST_ATTEMPTS = 3;

type Bodies = readonly (Uint8Array | undefined)[];

function stillReadable({ reader }: Requester, entries: readonly IndexEntry[], bodies: Bodies): Bodies {
  return bodies.map((body, i) =>
    body && reader.sees(new StoredEvent(entries[i], body), entries[i].audience) ? body : undefined,
  );
}

/** The size of the filters' union, as `sendHistory` would give it without limits. */
export async function countHistory(
  tenant: Tenant,
  filters: readonly Filter[],
  requester: Requester,
): Promise<number | Refusal> {
  const { searcher, substitutes } = querySlotsOf(tenant.pod);
  const known = (await substitutes?.(filters)?.(tenant, requester))?.map(({ stored }) => stored.entry);
  return new Query(tenant, requester, searcher).count(filters, known);
}

/** Sends the stored matches, and then what the relay signs for these filters. It says whether a limit left any out. */
export async function sendHistory(
  tenant: Tenant,
  filters: readonly Filter[],
  recipient: Recipient,
): Promise<Hint | Refusal> {
  const hint = await sendStored(tenant, filters, recipient);
  if (hint instanceof Refusal || areOrdered(filters)) return hint;
  const wanted = filters.filter(({ limit }) => limit > 0);
  const substitutes = querySlotsOf(tenant.pod).substitutes?.(wanted)?.(tenant, recipient);
  for (const { stored, sign } of substitutes ? await substitutes : []) {
    const body = await sign();
    if (recipient.cancelled) break;
    await recipient.page([stored.entry], stillReadable(recipient, [stored.entry], [body]));
  }
  return hint;
}

/** All of `sendHistory`'s answer, as events of the index in memory, if that can give it on the spot. */
export function historyInMemory(
  tenant: Tenant,
  filters: readonly Filter[],
  { reader, askedAt }: Requester,
): { memory: MemoryIndex; events: number[]; hint: Hint } | undefined {
  const memory = tenant.index.current(askedAt);
  if (!memory || Date.now() >= tenant.view.ends || querySlotsOf(tenant.pod).substitutes?.(filters)) return undefined;
  const selection = selectFromMemory(memory, tenant.view, reader, filters);
  return selection && { memory, events: selection.events, hint: selection.hint };
}

/** In pages of bounded size. */
async function sendStored(tenant: Tenant, filters: readonly Filter[], recipient: Recipient): Promise<Hint | Refusal> {
  const began = performance.now();
  const load = (page: readonly IndexEntry[]): Bodies | Promise<Bodies> =>
    page.length === 0 ? [] : readInTurn<Bodies>(recipient, readCostOf(page), () => tenant.store.bodies(page));
  for (let attempt = 1; ; attempt++) {
    const { epoch } = tenant.view;
    const { searcher, ordered } = querySlotsOf(tenant.pod);
    const selection = await (ordered && areOrdered(filters)
      ? ordered(tenant, recipient, filters)
      : new Query(tenant, recipient, searcher).select(filters));
    if (selection instanceof Refusal) return selection;
    const { entries, hint } = selection;
    let page = pageOf(entries, 0);
    let bodies = await load(page);
    // An event that went between the two reads was most likely replaced, and the reader must not be left with neither.
    if (bodies.includes(undefined) && attempt < MOST_ATTEMPTS) continue;
    stages.query.record(entries.length, began);
    recipient.holder?.hold(entries.length * INDEX_ENTRY_BYTES);
    try {
      for (let sent = page.length; ; sent += page.length) {
        // A slow reader's pages can wait for as long as it likes, and access may have changed meanwhile.
        if (tenant.view.epoch !== epoch) bodies = stillReadable(recipient, page, bodies);
        const pause = recipient.cancelled ? undefined : recipient.page(page, bodies);
        // A body keeps its whole chunk of the cache alive, so none is kept through the pause.
        bodies = [];
        if (pause) await pause;
        if (sent === entries.length || recipient.cancelled) return hint;
        page = pageOf(entries, sent);
        bodies = await load(page);
      }
    } finally {
      recipient.holder?.hold(-entries.length * INDEX_ENTRY_BYTES);
    }
  }
}
