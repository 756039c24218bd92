import { Kind } from '../../../schema/kinds.ts';
import { enqueue } from '../../../subsystems/jobs/index.ts';
import { CLASSES, PUSH_LIMITS, pushConsumer, pushTables, TRANSPORTS, WAKE } from '../../../subsystems/push/index.ts';
import type { Feature } from '../../core/feature.ts';
import { deliver } from './deliver.ts';
import { pushOf } from './keys.ts';
import { registerLease } from './register.ts';

export const push: Feature = {
  name: 'push',
  tables: pushTables,
  kinds: { [Kind.pushLease]: { local: true } },
  commands: [registerLease],
  consumers: () => [pushConsumer(enqueue)],
  jobs: (tenants) => ({ [WAKE]: { attempts: 8, backoffMs: 2000, run: tenants.forJob(deliver) } }),
  information(tenant) {
    const { pubkey, id, vapid } = pushOf(tenant).keys;
    const offer = { transports: TRANSPORTS, classes: CLASSES, limitation: PUSH_LIMITS };
    return { push: { pubkey, key_id: id, vapid_public_key: vapid.publicKey, ...offer } };
  },
};
