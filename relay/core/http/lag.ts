import { LRUCache } from 'lru-cache';
import { consumerNames } from '../../runtime/consumers/catalogue.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { Pod } from '../tenants/pod.ts';
import { uncachedJson } from './body.ts';
import type { JsonHandler } from './calls.ts';

/** It shows when the community is written to, so it is for those who may read there. */
export function getLag(pod: Pick<Pod, 'features' | 'settings'>): JsonHandler {
  // Any reader may ask, so a community's callers share one query. Numbers would show other communities' traffic.
  const lags = new LRUCache<CommunityAccess, Record<string, { state: string; lag_seconds: number }>>({
    max: 1000,
    ttl: 100,
    ignoreFetchAbort: true,
    fetchMethod: async ({ id, router }) => {
      const names = consumerNames(pod.features, pod.settings);
      const consumers = await router.read(({ cursors }) => cursors.progress(names, id));
      return Object.fromEntries(consumers.map((c) => [c.consumer, { state: c.state, lag_seconds: c.lagSeconds }]));
    },
  });
  return async (caller) =>
    (await caller.decide(() => caller.reader.check([]))) ?? uncachedJson(await lags.forceFetch(caller.tenant));
}
