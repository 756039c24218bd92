import { LRUCache } from 'lru-cache';
import { Refusal } from '../../../schema/reasons.ts';
import { consumerNames } from '../../runtime/consumers/catalogue.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { jsonResponse, refusalResponse } from '../transport/responses.ts';
import type { Caller } from './caller.ts';

/** Any reader may ask, so a community's callers share one look at Postgres. Numbers would show other communities' traffic. */
const lags = new LRUCache<Tenant, object>({
  max: 1000,
  ttl: 100,
  ignoreFetchAbort: true,
  fetchMethod: async ({ id, pod, router }) => {
    const consumers = await router.read(({ cursors }) =>
      cursors.progress(consumerNames(pod.features, pod.settings), id),
    );
    return Object.fromEntries(consumers.map((c) => [c.consumer, { state: c.state, lag_seconds: c.lagSeconds }]));
  },
});

/** It shows when the community is written to, so it is for those who may read there. */
export async function getLag(caller: Caller): Promise<Response> {
  const { tenant } = caller;
  const refusal = await caller.decide(() => caller.reader.check([]));
  const lag = refusal ?? (await tenant.pod.errors.guard(lags.forceFetch(tenant)));
  return lag instanceof Refusal ? refusalResponse(lag) : jsonResponse(lag, 200, { 'cache-control': 'no-store' });
}
