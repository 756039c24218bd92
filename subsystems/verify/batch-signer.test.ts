import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { schnorr } from '@noble/curves/secp256k1.js';
import binaryen from 'assemblyscript/binaryen';
import fc from 'fast-check';
import { verifyEvent } from 'nostr-tools/pure';
import { expect, test } from 'vitest';
import { need } from '../../relay/test/support/tools.ts';
import { loadKernel } from './batch.ts';
import { createBatchSigner, createMessageSigner } from './batch-signer.ts';

const { BASE, Fn } = schnorr.Point;
const bytesOf = (value: bigint) => Buffer.from(value.toString(16).padStart(64, '0'), 'hex');
const hexOf = (bytes: Uint8Array) => Buffer.from(bytes).toString('hex');
const random = (numRuns: number, seed = 340) => fc.sample(fc.noBias(fc.bigInt(1n, Fn.ORDER - 1n)), { seed, numRuns });

const OFFSET = (32n ** 52n - 1n) / 31n;
/** Extreme digits, sums that meet the last row's entry, and hashes above n. */
const EDGES = [
  ...[0n, 1n, 31n, 2n ** 255n - 1n, 2n ** 255n, Fn.ORDER - 1n].map((digits) => Fn.create(digits + OFFSET)),
  ...[1n, 2n, Fn.ORDER - 1n, Fn.create(2n ** 256n), Fn.create(2n ** 257n), Fn.ORDER + 1n, 2n ** 256n - 1n],
];

/** Runs the kernel's two steps on a chosen nonce and challenge. */
function steps(kernel, key: bigint, nonce: bigint, challenge: bigint) {
  createMessageSigner(kernel, bytesOf(key));
  const slot = Buffer.from(kernel.memory.buffer, kernel.SLOTS.value, 96);
  slot.set(bytesOf(nonce));
  kernel.makePoints(1);
  slot.set(bytesOf(challenge), 64);
  kernel.makeSignatures(1);
  return slot.toString('hex', 0, 64);
}

test("the kernel's sums are noble's for extreme keys, nonces and challenges", () => {
  const kernel = loadKernel();
  const points = EDGES.map((value) => {
    const { x, y } = BASE.multiply(Fn.create(value)).toAffine();
    return { value, x, even: y % 2n ? -value : value };
  });
  for (const key of points)
    for (const nonce of points)
      for (const challenge of [0n, 1n, Fn.ORDER, 2n ** 256n - 1n])
        expect(steps(kernel, key.value, nonce.value, challenge)).toBe(
          [Fn.create(nonce.even + challenge * key.even), nonce.x].map(bytesOf).map(hexOf).join(''),
        );
});

test("signatures are byte for byte noble's, in batches of any size", () => {
  const kernel = loadKernel();
  for (const [i, secret] of random(12).map(bytesOf).entries()) {
    const [aux, ...messages] = random([2, 65, 66][i] ?? 4, i).map(bytesOf);
    const { pubkey, sign } = createMessageSigner(kernel, secret);
    expect(pubkey).toBe(hexOf(schnorr.getPublicKey(secret)));
    expect(sign(messages.map(hexOf), aux)).toEqual(messages.map((each) => hexOf(schnorr.sign(each, secret, aux))));
  }
});

test('signatures are those of the published vectors', () => {
  need('BIP-340 vectors');
  const rows = readFileSync(process.env.BIP340_VECTORS, 'utf8').trim().toLowerCase().split('\n').slice(1);
  const vectors = rows.map((row) => row.split(',')).filter(([, secret]) => secret);
  expect(vectors.length).toBeGreaterThanOrEqual(4);
  for (const [, secret, pubkey, aux, message, sig] of vectors) {
    const signer = createMessageSigner(loadKernel(), Buffer.from(secret, 'hex'));
    expect([signer.pubkey, ...signer.sign([message], Buffer.from(aux, 'hex'))]).toEqual([pubkey, sig]);
  }
});

test('events verify and have fresh nonces, and a spoiled signature is never handed out', () => {
  const templates = ['', 'a', '"\u0000é😀'].map((content) => ({ kind: 9, created_at: 1, tags: [['h', 'x']], content }));
  const sign = createBatchSigner(bytesOf(3n));
  const events = [...sign(templates), ...sign(templates)];
  expect(events.every(verifyEvent)).toBe(true);
  expect(new Set(events.map(({ sig }) => sig.slice(0, 64))).size).toBe(6);
  const faulty = { ...loadKernel(), makeSignatures() {} };
  expect(() => createBatchSigner(bytesOf(3n), faulty)(templates)).toThrow('its own check');
});

test('the compiled kernel runs the same loops and touches the same addresses, whatever the key and nonce', () => {
  const module = binaryen.readBinary(readFileSync(createRequire(import.meta.url).resolve('#verify/kernel.wasm')));
  module.setFeatures(binaryen.Features.All);
  module.runPasses(['instrument-memory', 'log-execution']);
  const compiled = new WebAssembly.Module(module.emitBinary());
  module.dispose();
  let trace = 0;
  // Each hook gets its site first, and hands back its last argument: an address, or a value that was loaded or stored.
  const hook =
    (isAddress: boolean) =>
    (site: number, ...rest) => {
      trace = Math.imul(Math.imul(trace ^ site, 16_777_619) ^ (isAddress ? rest.at(-1) : 0), 16_777_619);
      return rest.at(-1);
    };
  const env = new Proxy({}, { get: (_, name: string) => hook(name.endsWith('_ptr')) });
  const kernel = new WebAssembly.Instance(compiled, { env }).exports;
  const traceOf = (work: () => unknown) => {
    trace = 0;
    work();
    return trace;
  };
  // The first run also fills the table.
  steps(kernel, 1n, 1n, 1n);
  const secrets = [...EDGES, ...random(8)];
  const traces = secrets.map((key, i) => traceOf(() => steps(kernel, key, secrets.at(-i - 1), secrets[i ^ 1] ?? 0n)));
  expect(new Set(traces).size).toBe(1);
  // The trace does notice a branch on a value: this comparison stops at the first word that differs.
  const slot = Buffer.from(kernel.memory.buffer, kernel.SLOTS.value);
  const compared = [1n, Fn.ORDER].map((value) => {
    slot.set(bytesOf(value).reverse());
    return traceOf(() => kernel.isBelowOrder(kernel.SLOTS.value));
  });
  expect(compared[0]).not.toBe(compared[1]);
});
