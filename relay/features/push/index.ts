import { Kind } from '../../../schema/kinds.ts';
import { enqueue } from '../../../subsystems/jobs/index.ts';
import { pushConsumer, pushTables, WAKE } from '../../../subsystems/push/index.ts';
import type { Feature } from '../../core/feature.ts';
import { deliver } from './deliver.ts';
import { pushInformation } from './keys.ts';
import { registerLease } from './register.ts';

export const push: Feature = {
  name: 'push',
  tables: pushTables,
  kinds: { [Kind.pushLease]: { local: true } },
  commands: [registerLease],
  consumers: () => [pushConsumer(enqueue)],
  jobs: (tenants) => ({ [WAKE]: { attempts: 8, backoffMs: 2000, run: tenants.forJob(deliver) } }),
  information: (tenant) => ({ push: pushInformation(tenant) }),
};
