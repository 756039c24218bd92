import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { schnorr } from '@noble/curves/secp256k1.js';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { need } from '../../relay/test/support/tools.ts';
import { verifyWithNoble } from '../../schema/signatures/noble.ts';
import { createBatchEngine, loadKernel } from './batch.ts';

const { BASE, Fp, Fn } = schnorr.Point;
const kernel = loadKernel();
const memory = Buffer.from(kernel.memory.buffer);
const engine = createBatchEngine(kernel);
const CAPACITY = kernel.CAPACITY.value;

const hex = (value) => value.toString(16).padStart(64, '0');
const bytes = (text) => Buffer.from(text, 'hex');
const secretOf = (name) => hash('sha256', `key ${name}`, 'buffer');
const sOf = (claim) => BigInt(`0x${claim.sig.slice(64)}`);
const withS = (claim, s) => ({ ...claim, sig: claim.sig.slice(0, 64) + hex(s) });
const withR = (claim, r) => ({ ...claim, sig: hex(r) + claim.sig.slice(64) });
const shifted = (claim, by) => withS(claim, Fn.create(sOf(claim) + by));

function signed(secret, message) {
  const id = hash('sha256', `message ${message}`);
  const sig = Buffer.from(schnorr.sign(bytes(id), secret, new Uint8Array(32))).toString('hex');
  return { id, pubkey: Buffer.from(schnorr.getPublicKey(secret)).toString('hex'), sig };
}

/** Signs by hand for the key G, whose secret is 1, so that the nonce can be one that BIP-340 forbids. */
function signedWithNonce(nonce, r) {
  const claim = { id: hex(1n), pubkey: hex(BASE.x), sig: hex(r) };
  const challenge = schnorr.utils.taggedHash('BIP0340/challenge', bytes(claim.sig + claim.pubkey + claim.id));
  return withS(claim, Fn.create(nonce + BigInt(`0x${Buffer.from(challenge).toString('hex')}`)));
}

const valid = Array.from({ length: 240 }, (_, i) => signed(secretOf(i % 150), i));
const validOf = (count) => Array.from({ length: count }, (_, i) => valid[i % valid.length]);

const bad = {
  'another message': { ...valid[0], id: valid[1].id },
  'another key': { ...valid[0], pubkey: valid[1].pubkey },
  'another r': withR(valid[0], BASE.x),
  's off by one': shifted(valid[0], 1n),
  's negated': withS(valid[0], Fn.neg(sOf(valid[0]))),
  's = 0': withS(valid[0], 0n),
  's = n': withS(valid[0], Fn.ORDER),
  's = 2^256 - 1': withS(valid[0], 2n ** 256n - 1n),
  'r = 0': withR(valid[0], 0n),
  'r off the curve': withR(valid[0], 5n),
  'r = p': withR(valid[0], Fp.ORDER),
  'r = p + 1, where 1 is on the curve': withR(valid[0], Fp.ORDER + 1n),
  'R with an odd y': signedWithNonce(-1n, BASE.x),
  'R infinite, with r = 0': signedWithNonce(0n, 0n),
  'R infinite, with r = 1': signedWithNonce(0n, 1n),
  'key = 0': { ...valid[0], pubkey: hex(0n) },
  'key off the curve': { ...valid[0], pubkey: hex(5n) },
  'key = p + 1': { ...valid[0], pubkey: hex(Fp.ORDER + 1n) },
};

/** The batch equation's own answer. A verdict would hide a false alarm, because a failed batch is checked again. */
function holdTogether(claims, setWeights = () => {}) {
  engine(claims);
  setWeights(memory.subarray(kernel.WEIGHTS.value, kernel.WEIGHTS.value + 16 * claims.length));
  const kept = kernel.liftNonces(kernel.readSignatures(claims.length));
  return kernel.checkTogether(0, kept) === 1 && kept === claims.length;
}

test('agrees with the published vectors', () => {
  need('BIP-340 vectors');
  const rows = readFileSync(process.env.BIP340_VECTORS, 'utf8').trim().split('\n').slice(1);
  const vectors = rows.map((row) => row.split(','));
  const claims = vectors.map(([, , pubkey, , id, sig]) => ({ id, pubkey, sig }));
  const results = vectors.map((vector) => vector[6] === 'TRUE');
  expect(claims.length).toBeGreaterThanOrEqual(15);
  expect(verifyWithNoble(claims)).toEqual(results);
  expect(engine(claims)).toEqual(results);
  expect(claims.flatMap((claim) => engine([claim]))).toEqual(results);
  expect(claims.map((claim) => holdTogether([claim, ...validOf(4)]))).toEqual(results);
});

test('accepts each valid signature alone', () => {
  expect(valid.filter((claim) => !engine([claim])[0])).toEqual([]);
});

test.each([1, 2, 3, 4, 5, 17, 64, 240, 1000, CAPACITY])('%i valid signatures pass the batch equation', (count) => {
  expect(holdTogether(validOf(count))).toBe(true);
});

test('the batch equation holds for one signature many times over, under the largest weights', () => {
  expect(holdTogether(Array(CAPACITY).fill(valid[0]), (weights) => weights.fill(0xff))).toBe(true);
});

test('a key and a nonce may both be G', () => {
  const claim = signedWithNonce(1n, BASE.x);
  expect([verifyWithNoble([claim]), engine([claim]), holdTogether([claim, claim])]).toEqual([[true], [true], true]);
});

test.each(Object.entries(bad))('refuses %s, alone and at each place in a batch', (_, claim) => {
  expect([verifyWithNoble([claim]), engine([claim])]).toEqual([[false], [false]]);
  for (let place = 0; place < 8; place++) {
    const claims = validOf(8).with(place, claim);
    expect(engine(claims)).toEqual(claims.map((each) => each !== claim));
  }
});

test('drops what is out of range before any equation, where it could pass for its remainder', () => {
  for (const name of ['s = n', 'r = p + 1, where 1 is on the curve', 'key = p + 1', 'key = 0', 'key off the curve']) {
    engine([bad[name]]);
    expect(kernel.readSignatures(1), name).toBe(0);
  }
});

test.each([
  ['two authors', valid[0], valid[1]],
  ['one author', valid[0], valid[150]],
  ['one signature', valid[0], valid[0]],
])('refuses errors that cancel, from %s', (_, first, second) => {
  const pair = [shifted(first, 7n), shifted(second, -7n)];
  expect(holdTogether(pair, (weights) => weights.fill(0x5a))).toBe(true);
  expect(engine([...pair, ...validOf(30)])).toEqual([false, false, ...Array(30).fill(true)]);
});

test('every bit of a weight counts', () => {
  const pair = [shifted(valid[0], 1n), shifted(valid[1], -1n)];
  for (let bit = 0; bit < 128; bit++) {
    const differInOneBit = (weights) => {
      weights.fill(0x5a)[bit >> 3] ^= 1 << (bit & 7);
    };
    expect(holdTogether(pair, differInOneBit), `bit ${bit}`).toBe(false);
  }
});

test('every signature gets a fresh weight', () => {
  const weights = [1, 2].flatMap(() => {
    engine(validOf(50));
    return memory.toString('hex', kernel.WEIGHTS.value, kernel.WEIGHTS.value + 50 * 16).match(/.{16}/g);
  });
  expect(new Set(weights).size).toBe(200);
});

test('keys that share a slot of the cache stay apart', () => {
  const secretBySlot = new Map();
  let secret = 1n;
  let point = BASE;
  for (; !secretBySlot.has(point.x % 2n ** 15n); secret++, point = point.add(BASE)) {
    secretBySlot.set(point.x % 2n ** 15n, secret);
  }
  const [a, b] = [secret, secretBySlot.get(point.x % 2n ** 15n)].map((each) => signed(bytes(hex(each)), 0));
  expect(holdTogether([a, b, a, a, b, b])).toBe(true);
  expect(engine([a, { ...a, pubkey: b.pubkey }, b, { ...b, pubkey: a.pubkey }])).toEqual([true, false, true, false]);
});

test('finds culprits wherever they are', () => {
  const culprits = fc.array(fc.tuple(fc.nat(), fc.constantFrom(...Object.values(bad))), { maxLength: 12 });
  const size = fc.oneof(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 600 }));
  const property = fc.property(size, culprits, (count, placed) => {
    const claims = validOf(count);
    for (const [place, claim] of placed) claims[place % count] = claim;
    expect(engine(claims)).toEqual(claims.map((claim) => valid.includes(claim)));
  });
  fc.assert(property, { seed: 340, numRuns: 150 });
});

test('refuses a batch that is all bad', () => {
  expect(engine(valid.map((claim) => shifted(claim, 1n)))).toEqual(valid.map(() => false));
});

test('takes more than the kernel holds', () => {
  const claims = validOf(2 * CAPACITY + 1);
  for (const place of [CAPACITY - 1, CAPACITY, 2 * CAPACITY]) claims[place] = bad['s off by one'];
  expect(engine(claims)).toEqual(claims.map((claim) => claim !== bad['s off by one']));
});

test('never judges what an earlier batch left in memory', () => {
  engine([valid[0]]);
  expect(() => engine([{ ...valid[0], sig: 'z'.repeat(128) }])).toThrow('not hex');
});
