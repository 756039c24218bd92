import { schnorr } from '@noble/curves/secp256k1.js';

export function generateSecretKey(): Uint8Array {
  return schnorr.utils.randomSecretKey();
}

export function publicKeyOf(secretKey: Uint8Array): string {
  return Buffer.from(schnorr.getPublicKey(secretKey)).toString('hex');
}
