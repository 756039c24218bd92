import { hostingTables } from '../../../subsystems/hosting/index.ts';
import type { Feature, Task } from '../../core/feature.ts';
import { allowanceOf } from './allowance.ts';
import { RECHECK_MS, recheckDomains } from './domains.ts';
import { hostingOf } from './hosting.ts';
import { NAME_METHODS } from './names.ts';
import { addCommunityRoutes, addHostingRoutes } from './routes.ts';
import { STAFF_METHODS } from './staff.ts';
import { MEASURE_MS, RULES, watchStorage } from './storage.ts';

const methods = { ...NAME_METHODS, ...STAFF_METHODS };

export { allowanceOf } from './allowance.ts';
export { FULL, hasRoomFor } from './storage.ts';

export const hosting: Feature<typeof methods> = {
  name: 'hosting',
  tables: hostingTables,
  rules: RULES,
  allowance: allowanceOf,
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
  methods,
  unboundRoutes: addHostingRoutes,
  routes: addCommunityRoutes,
};
