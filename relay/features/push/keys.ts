import { PURPOSES } from '../../../schema/sealed.ts';
import { type Device, derivePushKeys } from '../../../subsystems/push/index.ts';
import { perCommunity } from '../../core/feature.ts';
import { seal, signingKeyOf, unseal } from '../../runtime/seal.ts';

/** A community's push keys, the sealing of its devices, and the way out to their endpoints. */
export const pushOf = perCommunity(({ id, view }, { settings, outgoing }) => {
  // It can be rotated while the pod runs.
  const secret = (): Buffer => settings.secret as Buffer;
  return {
    keys: derivePushKeys(signingKeyOf(secret(), view.community)),
    outgoing,
    outgoingAllow: settings.outgoingAllow,
    sealDevice: (event: string, device: Device): Buffer =>
      seal(secret(), Buffer.from(JSON.stringify(device)), PURPOSES.pushDevice(id, event)),
    unsealDevice: (event: string, sealed: Buffer): Device =>
      JSON.parse(unseal(secret(), sealed, PURPOSES.pushDevice(id, event)).toString()),
  };
});
