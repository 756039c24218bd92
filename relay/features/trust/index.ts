import { trustConsumer, trustTables } from '../../../subsystems/trust/index.ts';
import type { Feature } from '../../core/feature.ts';
import { addTrustCommands, depthOption } from './cli.ts';
import { TRUST_METHODS } from './methods.ts';
import { webOf } from './web.ts';

const REFRESH_MS = 500;

export const trust: Feature<typeof TRUST_METHODS> = {
  name: 'trust',
  tables: trustTables,
  consumers: () => [trustConsumer],
  voucher: webOf,
  methods: TRUST_METHODS,
  cli: addTrustCommands,
  settingOptions: [depthOption],
  tasks(tenants) {
    // A large graph's load must not hold up another community's refresh.
    const busy = new Set<unknown>();
    const run = (): void => {
      for (const tenant of tenants) {
        const web = webOf(tenant);
        if (!web.isNeeded || busy.has(web)) continue;
        busy.add(web);
        void tenant.guard(web.refresh()).then(() => busy.delete(web));
      }
    };
    return [{ everyMs: REFRESH_MS, run }];
  },
};
