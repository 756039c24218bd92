import type { Community } from '../../../schema/community.ts';
import { derivedKeyOf } from '../../runtime/seal.ts';

/**
 * The key that a community shows other relays. It follows from the community's own, and so moves with it, but is not
 * that key: another relay chooses the challenge, and must not get a signature that speaks for the community.
 */
export function syncKeyOf(secret: Buffer, community: Community): Uint8Array {
  return derivedKeyOf(secret, community, 'meridian sync');
}
