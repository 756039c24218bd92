import { schnorr } from '@noble/curves/secp256k1.js';

/** Half of all 64-digit numbers are no point of the curve, so nobody could ever sign as them. */
export function canSign(pubkey: string): boolean {
  try {
    schnorr.utils.lift_x(BigInt(`0x${pubkey}`));
    return true;
  } catch {
    return false;
  }
}
