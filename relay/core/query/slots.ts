import type { Filter } from '../../../schema/filter.ts';
import type { OrderedFilter } from '../../../schema/order.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import type { StoredEvent } from '../../../subsystems/store/index.ts';
import { attached } from '../../runtime/attached.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { Tenant } from '../tenants/tenant.ts';
import type { OpenSearcher, Selection } from './query.ts';
import type { Requester } from './requester.ts';

/** An unstored event that answers for a stored one, which lacks what the filter asks for. */
export interface Substitute {
  readonly stored: StoredEvent;
  sign(): Promise<Uint8Array>;
}

/** How a feature answers what the stored events' indexes cannot. Only the first of each but `onRequest` counts. */
export interface QuerySlots {
  readonly name: string;
  /** NIP-50. Without it, a filter with `search` is refused. */
  readonly searcher?: OpenSearcher;
  /** History in the order of acceptance. Without it, a filter with `order` is refused. */
  readonly ordered?: (
    tenant: Tenant,
    requester: Requester,
    filters: readonly OrderedFilter[],
  ) => Promise<Selection | Refusal>;
  /** Events that follow a request's stored matches. It returns the way to make them, if these filters call for any. */
  readonly substitutes?: (
    filters: readonly Filter[],
  ) => ((tenant: Tenant, requester: Requester) => Promise<Substitute[]>) | undefined;
  /** A kind that is made when a REQ asks for it alone, and is never stored. `make` resolves to the event's JSON. */
  readonly onRequest?: {
    readonly kind: number;
    make(tenant: Tenant, keys: readonly string[], holder: Holder): Promise<string | Refusal>;
  };
}

export const querySlotsOf = attached(({ features }: { features: readonly QuerySlots[] }) => ({
  searcher: features.find(({ searcher }) => searcher)?.searcher,
  ordered: features.find(({ ordered }) => ordered)?.ordered,
  substitutes: features.find(({ substitutes }) => substitutes)?.substitutes,
  onRequest: new Map(features.flatMap(({ onRequest }) => (onRequest ? [[onRequest.kind, onRequest.make]] : []))),
}));
