import { schnorr } from '@noble/curves/secp256k1.js';
import { bytesToHex, hexToBytes } from '@noble/curves/utils.js';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { verifyWithNoble } from './noble.ts';
import { signEvent } from './sign.ts';

const template = { created_at: 1, kind: 1, tags: [], content: '' };

test("a signature is byte for byte noble's", () => {
  const bytes = fc.uint8Array({ minLength: 32, maxLength: 32 });
  const secret = fc.bigInt(1n, schnorr.Point.Fn.ORDER - 1n).map((scalar) => schnorr.Point.Fn.toBytes(scalar));
  const same = (secretKey, aux, content) => {
    const { id, pubkey, sig } = signEvent({ ...template, content }, secretKey, verifyWithNoble, aux);
    expect(pubkey).toBe(bytesToHex(schnorr.getPublicKey(secretKey)));
    expect(sig).toBe(bytesToHex(schnorr.sign(hexToBytes(id), secretKey, aux)));
  };
  fc.assert(fc.property(secret, bytes, fc.string(), same), { seed: 340, numRuns: 100 });
});

test('a signature that does not verify is never handed out', () => {
  expect(() => signEvent(template, schnorr.utils.randomSecretKey(), () => [false])).toThrow('its own check');
});
