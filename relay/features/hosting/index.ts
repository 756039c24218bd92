import type { Feature, Task } from '../../core/feature.ts';
import { RECHECK_MS, recheckDomains } from './domains.ts';
import { hostingOf } from './hosting.ts';
import { MEASURE_MS, watchStorage } from './storage.ts';

export const hosting: Feature = {
  name: 'hosting',
  tasks: (tenants) => {
    const measure: Task = { everyMs: MEASURE_MS, onShard: (shard) => watchStorage(tenants.on(shard)) };
    const api = hostingOf(tenants);
    if (!api) return [measure];
    return [
      measure,
      { everyMs: 600_000, run: () => api.registry.forgetErased() },
      { everyMs: RECHECK_MS, run: (stopping) => recheckDomains(api, stopping) },
    ];
  },
};
