import { schnorr } from '@noble/curves/secp256k1.js';
import type { Claim } from './claim.ts';

export function verifyWithNoble(claims: readonly Claim[]): boolean[] {
  return claims.map(({ id, pubkey, sig }) =>
    schnorr.verify(Buffer.from(sig, 'hex'), Buffer.from(id, 'hex'), Buffer.from(pubkey, 'hex')),
  );
}
