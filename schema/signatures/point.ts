import { schnorr } from '@noble/curves/secp256k1.js';
import { unlessThrown } from '../errors.ts';

/** Half of all 64-digit numbers are no point of the curve, so nobody could ever sign as them. */
export function canSign(pubkey: string): boolean {
  return unlessThrown(() => schnorr.utils.lift_x(BigInt(`0x${pubkey}`))) !== undefined;
}
