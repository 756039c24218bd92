import type { Filter } from '../../../schema/filter.ts';
import type { Hint } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type IndexEntry, pageOf, StoredEvent } from '../../../subsystems/store/index.ts';
import { CARD_BYTES } from '../../runtime/budget/costs.ts';
import { stages } from '../../runtime/metrics/tally.ts';
import type { Tenant } from '../tenants/tenant.ts';
import type { Requester } from './filter-scan.ts';
import { Query } from './query.ts';
import { entriesOf, readInTurn } from './requester.ts';
import { querySlotsOf } from './slots.ts';

export interface Recipient extends Requester {
  /** Takes one page, in which an event that is gone has no body. It may hold the next page back with a promise. */
  page(cards: readonly IndexEntry[], bodies: readonly (Uint8Array | undefined)[]): Promise<void> | undefined;
}

const MOST_ATTEMPTS = 3;

type Bodies = readonly (Uint8Array | undefined)[];

function stillReadable({ reader }: Requester, cards: readonly IndexEntry[], bodies: Bodies): Bodies {
  return bodies.map((body, i) =>
    body && reader.sees(new StoredEvent(cards[i], body), cards[i].audience) ? body : undefined,
  );
}

/** The size of the filters' union, as `sendHistory` would give it without limits. */
export async function countHistory(
  tenant: Tenant,
  filters: readonly Filter[],
  asker: Requester,
): Promise<number | Refusal> {
  const { searcher, substitutes } = querySlotsOf(tenant.pod);
  const known = (await substitutes?.(tenant, asker, filters))?.map(({ stored }) => stored.card);
  return new Query(tenant, asker, searcher).count(filters, known);
}

/** Sends the stored matches, and then what the relay signs for these filters. It says whether a limit left any out. */
export async function sendHistory(tenant: Tenant, filters: readonly Filter[], to: Recipient): Promise<Hint | Refusal> {
  const hint = await sendStored(tenant, filters, to);
  if (hint instanceof Refusal) return hint;
  const wanted = filters.filter(({ limit }) => limit > 0);
  const substitutes = querySlotsOf(tenant.pod).substitutes?.(tenant, to, wanted);
  for (const { stored, sign } of substitutes ? await substitutes : []) {
    const body = await sign();
    if (to.cancelled) break;
    await to.page([stored.card], stillReadable(to, [stored.card], [body]));
  }
  return hint;
}

/** In pages of bounded size. */
async function sendStored(tenant: Tenant, filters: readonly Filter[], to: Recipient): Promise<Hint | Refusal> {
  const began = performance.now();
  const load = (page: readonly IndexEntry[]): Bodies | Promise<Bodies> =>
    page.length === 0 ? [] : readInTurn<Bodies>(to, entriesOf(page), () => tenant.store.bodies(page));
  for (let attempt = 1; ; attempt++) {
    const { epoch } = tenant.view;
    const selection = await new Query(tenant, to, querySlotsOf(tenant.pod).searcher).select(filters);
    if (selection instanceof Refusal) return selection;
    const { cards, hint } = selection;
    let page = pageOf(cards, 0);
    let bodies = await load(page);
    // An event that went between the two reads was most likely replaced, and the reader must not be left with neither.
    if (bodies.includes(undefined) && attempt < MOST_ATTEMPTS) continue;
    stages.query.record(cards.length, began);
    to.holder?.hold(cards.length * CARD_BYTES);
    try {
      for (let sent = page.length; ; sent += page.length) {
        // A slow reader's pages can wait for as long as it likes, and access may have changed meanwhile.
        if (tenant.view.epoch !== epoch) bodies = stillReadable(to, page, bodies);
        const pause = to.cancelled ? undefined : to.page(page, bodies);
        // A body keeps its whole chunk of the cache alive, so none is kept through the pause.
        bodies = [];
        if (pause) await pause;
        if (sent === cards.length || to.cancelled) return hint;
        page = pageOf(cards, sent);
        bodies = await load(page);
      }
    } finally {
      to.holder?.hold(-cards.length * CARD_BYTES);
    }
  }
}
