import type { Community, Mode } from '../../../schema/community.ts';
import type { Directory } from '../../../subsystems/store/index.ts';
import { generateSecretKey, publicKeyOf } from '../../../subsystems/verify/index.ts';
import { seal } from '../../runtime/seal.ts';

/** Creates a community with a signing key of its own, sealed under the deployment's secret. */
export function createCommunity(
  directory: Directory,
  secret: Buffer,
  details: { hosts: readonly string[]; mode: Mode; owner: string | undefined; settings?: Community['settings'] },
): Promise<Community> {
  const key = generateSecretKey();
  const self = publicKeyOf(key);
  return directory.create({ ...details, self, sealedKey: seal(secret, key, self) });
}
