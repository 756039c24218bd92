import { hash, randomBytes, randomUUID } from 'node:crypto';
import { generateSecretKey } from 'nostr-tools/pure';
import { type EventTemplate, type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { type Kernel, loadKernel } from '../../../subsystems/verify/batch.ts';
import { createMessageSigner } from '../../../subsystems/verify/batch-signer.ts';

export interface Key {
  secret: Uint8Array;
  pubkey: string;
  /** By default a kind 1 note, dated now, that no other event repeats. */
  sign(template?: Partial<EventTemplate>): NostrEvent;
}

let kernel: Kernel | undefined;
let last: { secret: Uint8Array; signer: ReturnType<typeof createMessageSigner> } | undefined;

/** The kernel signs several times faster than noble, but holds one key at a time. */
function signerOf(secret: Uint8Array) {
  kernel ??= loadKernel();
  if (last?.secret !== secret) last = { secret, signer: createMessageSigner(kernel, secret) };
  return last.signer;
}

export function newKey(secret: Uint8Array = generateSecretKey()): Key {
  const { pubkey } = signerOf(secret);
  return {
    secret,
    pubkey,
    sign(template = {}) {
      const full = { kind: 1, created_at: nowSeconds(), tags: [], content: randomUUID(), ...template };
      const id = hash('sha256', JSON.stringify([0, pubkey, full.created_at, full.kind, full.tags, full.content]));
      const [sig] = signerOf(secret).sign([id], randomBytes(32));
      return JSON.parse(JSON.stringify({ ...full, id, pubkey, sig }));
    },
  };
}

export const idsOf = (events: readonly NostrEvent[]): string[] => events.map((event) => event.id);
