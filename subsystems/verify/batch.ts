import { hash, randomFillSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Claim, Engine } from '../../schema/signatures/claim.ts';

/** What kernel/index.ts exports. Addresses are places in `memory`. */
export interface Kernel {
  memory: { buffer: ArrayBuffer };
  CAPACITY: { value: number };
  INPUT: { value: number };
  WEIGHTS: { value: number };
  ACCEPTED: { value: number };
  verify(count: number): void;
}

// TypeScript declares this global only along with the DOM.
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object) => { exports: Kernel };
};

const CHALLENGE_TAG = hash('sha256', 'BIP0340/challenge').repeat(2);

export function loadKernel(): Kernel {
  const bytes = readFileSync(createRequire(import.meta.url).resolve('#verify/kernel.wasm'));
  return new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
}

function inputOf({ id, pubkey, sig }: Claim): string {
  return sig + pubkey + hash('sha256', Buffer.from(CHALLENGE_TAG + sig.slice(0, 64) + pubkey + id, 'hex'));
}

export function createBatchEngine(kernel: Kernel): Engine {
  const memory = Buffer.from(kernel.memory.buffer);
  const capacity = kernel.CAPACITY.value;
  return (claims) => {
    const accepted: boolean[] = [];
    for (let from = 0; from < claims.length; from += capacity) {
      const chunk = claims.slice(from, from + capacity);
      const written = memory.write(chunk.map(inputOf).join(''), kernel.INPUT.value, 'hex');
      // Writing stops at a bad digit, and the kernel would then judge what an earlier batch left behind.
      if (written !== chunk.length * 128) throw new Error('a key or signature is not hex of the right length');
      randomFillSync(memory, kernel.WEIGHTS.value, chunk.length * 16);
      kernel.verify(chunk.length);
      const start = kernel.ACCEPTED.value;
      for (let i = 0; i < chunk.length; i++) accepted.push(memory[start + i] === 1);
    }
    return accepted;
  };
}
