import { hash, randomBytes } from 'node:crypto';
import { schnorr } from '@noble/curves/secp256k1.js';
import { bytesToHex, bytesToNumberBE, hexToBytes, numberToBytesBE } from '@noble/curves/utils.js';
import { LRUCache } from 'lru-cache';
import type { EventTemplate, NostrEvent } from '../event.ts';
import type { Engine } from './claim.ts';
import { verifyWithNoble } from './noble.ts';

const { BASE, Fn, Fp } = schnorr.Point;
const { taggedHash } = schnorr.utils;

/** The x of `scalar * G`, and whichever of the scalar and its negative gives an even y. */
interface EvenPoint {
  readonly scalar: bigint;
  readonly x: Uint8Array;
}

function evenPoint(scalar: bigint): EvenPoint {
  const { x, y } = BASE.multiply(scalar).toAffine();
  return { scalar: y % 2n === 0n ? scalar : Fn.neg(scalar), x: Fp.toBytes(x) };
}

const keys = new LRUCache<string, EvenPoint>({
  max: 1024,
  memoMethod: (hex) => evenPoint(Fn.fromBytes(hexToBytes(hex))),
});

/**
 * BIP-340's default signing, on noble's arithmetic. `schnorr.sign` gives the same bytes, but spends most of its time
 * deriving the public key again and verifying the result. Here the key is remembered, and `engine` verifies.
 */
export function signEvent(
  template: EventTemplate,
  secretKey: Uint8Array,
  engine: Engine = verifyWithNoble,
  aux: Uint8Array = randomBytes(32),
): NostrEvent {
  const { created_at, kind, tags, content } = template;
  const key = keys.memo(bytesToHex(secretKey));
  const pubkey = bytesToHex(key.x);
  const id = hash('sha256', JSON.stringify([0, pubkey, created_at, kind, tags, content]));
  const scalarOf = (tag: string, first: Uint8Array): bigint =>
    Fn.create(bytesToNumberBE(taggedHash(tag, first, key.x, hexToBytes(id))));
  const masked = numberToBytesBE(key.scalar ^ bytesToNumberBE(taggedHash('BIP0340/aux', aux)), 32);
  const nonce = evenPoint(scalarOf('BIP0340/nonce', masked));
  const s = Fn.create(nonce.scalar + scalarOf('BIP0340/challenge', nonce.x) * key.scalar);
  const sig = bytesToHex(nonce.x) + bytesToHex(Fn.toBytes(s));
  // A signature that a fault has spoiled can give the key away.
  if (!engine([{ id, pubkey, sig }])[0]) throw new Error('a signature failed its own check');
  return { id, pubkey, sig, created_at, kind, tags, content };
}
