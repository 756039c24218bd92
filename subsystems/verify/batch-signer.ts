// Keys and nonces stay bytes here: they meet only SHA-256, XOR and the kernel. The time that a BigInt or a conversion to
// hex takes depends on its value.
import { createHash, hash, randomBytes } from 'node:crypto';
import type { EventTemplate, NostrEvent } from '../../schema/event.ts';
import { createBatchEngine, type Kernel, loadKernel } from './batch.ts';

/** What kernel/sign.ts exports. */
type SigningKernel = Kernel &
  Record<'BASE_CAPACITY' | 'SLOTS', { value: number }> &
  Record<'makePoints' | 'makeSignatures', (count: number) => void> & { keepKey(): void };

/** Where a slot has its point's x and its challenge, after its scalar, and its length. */
const [X, CHALLENGE, SLOT] = [32, 64, 96];

function taggedHash(tag: string): (...parts: Uint8Array[]) => Buffer {
  const prefix = hash('sha256', `BIP0340/${tag}`, 'buffer');
  const begun = createHash('sha256').update(prefix).update(prefix);
  return (...parts) => parts.reduce((state, part) => state.update(part), begun.copy()).digest();
}

const [auxHash, nonceHash, challengeHash] = ['aux', 'nonce', 'challenge'].map(taggedHash);

/** BIP-340's default signing, short of its last check. The kernel keeps the key, so it serves one signer. */
export function createMessageSigner(kernel: Kernel, secretKey: Uint8Array) {
  const { BASE_CAPACITY, SLOTS, makePoints, makeSignatures, keepKey, memory } = kernel as SigningKernel;
  const slots = Buffer.from(memory.buffer, SLOTS.value, BASE_CAPACITY.value * SLOT);
  slots.set(secretKey);
  makePoints(1);
  keepKey();
  const [secret, pubkey] = [0, X].map((at) => new Uint8Array(slots.subarray(at, at + 32)));

  function signChunk(messages: Buffer[], masked: Uint8Array): string[] {
    for (const [i, message] of messages.entries()) {
      const nonce = nonceHash(masked, pubkey, message);
      slots.set(nonce, i * SLOT);
      nonce.fill(0);
    }
    makePoints(messages.length);
    const slotOf = messages.map((_, i) => slots.subarray(i * SLOT, (i + 1) * SLOT));
    for (const [i, slot] of slotOf.entries())
      slot.set(challengeHash(slot.subarray(X, CHALLENGE), pubkey, messages[i]), CHALLENGE);
    makeSignatures(messages.length);
    return slotOf.map((slot) => slot.toString('hex', X, CHALLENGE) + slot.toString('hex', 0, X));
  }

  return {
    pubkey: Buffer.from(pubkey).toString('hex'),
    /** Messages and signatures are in hex. */
    sign(messages: readonly string[], aux: Uint8Array): string[] {
      const masked = auxHash(aux).map((byte, i) => byte ^ secret[i]);
      const [waiting, signatures] = [messages.map((message) => Buffer.from(message, 'hex')), [] as string[]];
      while (waiting.length > 0) signatures.push(...signChunk(waiting.splice(0, BASE_CAPACITY.value), masked));
      masked.fill(0);
      return signatures;
    },
  };
}

/** Signs many events of one key on the calling thread, and checks the signatures together. */
export function createBatchSigner(
  secretKey: Uint8Array,
  kernel: Kernel = loadKernel(),
): (templates: readonly EventTemplate[]) => NostrEvent[] {
  const [{ pubkey, sign }, verify] = [createMessageSigner(kernel, secretKey), createBatchEngine(kernel)];
  return (templates) => {
    const ids = templates.map(({ created_at, kind, tags, content }) =>
      hash('sha256', JSON.stringify([0, pubkey, created_at, kind, tags, content])),
    );
    // Each nonce depends on its event's id, so a batch can share its random bytes.
    const sigs = sign(ids, randomBytes(32));
    const events = templates.map(({ created_at, kind, tags, content }, i) => {
      return { id: ids[i], pubkey, sig: sigs[i], created_at, kind, tags, content };
    });
    // A signature that a fault has spoiled can give the key away.
    if (verify(events).includes(false)) throw new Error('a signature failed its own check');
    return events;
  };
}
