import { PURPOSES } from '../../../schema/sealed.ts';
import { CLASSES, type Device, derivePushKeys, PUSH_LIMITS, TRANSPORTS } from '../../../subsystems/push/index.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { attached } from '../../runtime/attached.ts';
import { seal, signingKeyOf, unseal } from '../../runtime/seal.ts';

const secretOf = ({ pod }: Tenant): Buffer => pod.settings.secret as Buffer;

export const pushKeysOf = attached((tenant: Tenant) =>
  derivePushKeys(signingKeyOf(secretOf(tenant), tenant.view.community)),
);

/** NIP-11's `push`. */
export function pushInformation(tenant: Tenant): object {
  const { pubkey, id, vapid } = pushKeysOf(tenant);
  return {
    pubkey,
    key_id: id,
    vapid_public_key: vapid.publicKey,
    transports: TRANSPORTS,
    classes: CLASSES,
    limitation: PUSH_LIMITS,
  };
}

export function sealDevice(tenant: Tenant, event: string, device: Device): Buffer {
  return seal(secretOf(tenant), Buffer.from(JSON.stringify(device)), PURPOSES.pushDevice(tenant.id, event));
}

export function unsealDevice(tenant: Tenant, event: string, sealed: Buffer): Device {
  return JSON.parse(unseal(secretOf(tenant), sealed, PURPOSES.pushDevice(tenant.id, event)).toString());
}
