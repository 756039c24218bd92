// UNSAFE FOR REAL KEYS. Two signatures with consecutive nonces reveal the secret key, so this never leaves perf/.
import { hash } from 'node:crypto';
import { schnorr } from '@noble/curves/secp256k1.js';
import type { EventTemplate, NostrEvent } from '../../schema/event.ts';

const { BASE, Fp, Fn } = schnorr.Point;
const BLOCK = 256;
const CHALLENGE_TAG = hash('sha256', 'BIP0340/challenge', 'buffer');

export interface Key {
  pubkey: string;
  secret: bigint;
}

interface Nonce {
  scalar: bigint;
  x: bigint;
  y: bigint;
}

function hex(value: bigint): string {
  return value.toString(16).padStart(64, '0');
}

function withPoint(scalar: bigint): Nonce {
  return { scalar, ...BASE.multiply(scalar).toAffine() };
}

function fromSeed(seed: string): Nonce {
  return withPoint(Fn.create(BigInt(`0x${hash('sha256', seed)}`)));
}

/** BIP-340 uses whichever of a scalar and its negation has the point with an even y. */
function evenScalar({ scalar, y }: Nonce): bigint {
  return y & 1n ? Fn.ORDER - scalar : scalar;
}

export function throwawayKey(seed: string): Key {
  const point = fromSeed(`key ${seed}`);
  return { pubkey: hex(point.x), secret: evenScalar(point) };
}

const STEPS = Array.from({ length: BLOCK }, (_, index) => withPoint(BigInt(index + 1)));

/** Each nonce point is an earlier one plus a small multiple of G, and a block of such additions shares one inversion. */
function* consecutiveNonces(seed: string): Generator<Nonce, never> {
  let last = fromSeed(`nonce ${seed}`);
  for (;;) {
    const base = last;
    const inverses = Fp.invertBatch(STEPS.map((step) => Fp.sub(step.x, base.x)));
    for (const [index, step] of STEPS.entries()) {
      const slope = Fp.mul(step.y - base.y, inverses[index]);
      const x = Fp.create(slope * slope - base.x - step.x);
      last = { scalar: base.scalar + step.scalar, x, y: Fp.create(slope * (base.x - x) - base.y) };
      yield last;
    }
  }
}

/** Endless keys, each far cheaper to make than a `throwawayKey`. */
export function* throwawayKeys(seed: string): Generator<Key, never> {
  const points = consecutiveNonces(`keys ${seed}`);
  for (;;) {
    const point = points.next().value;
    yield { pubkey: hex(point.x), secret: evenScalar(point) };
  }
}

export type Signer = (key: Key, template: EventTemplate) => NostrEvent;

export function createSigner(seed: string): Signer {
  const nonces = consecutiveNonces(seed);
  const challenge = Buffer.concat([CHALLENGE_TAG, CHALLENGE_TAG, Buffer.alloc(96)]);
  return ({ pubkey, secret }, { created_at, kind, tags, content }) => {
    const id = hash('sha256', JSON.stringify([0, pubkey, created_at, kind, tags, content]));
    const nonce = nonces.next().value;
    const r = hex(nonce.x);
    challenge.write(r + pubkey + id, 64, 'hex');
    const s = Fn.create(evenScalar(nonce) + BigInt(`0x${hash('sha256', challenge)}`) * secret);
    return { id, pubkey, created_at, kind, tags, content, sig: r + hex(s) };
  };
}
