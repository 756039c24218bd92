import { finalizeEvent, getPublicKey } from 'nostr-tools/pure';
import type { EventTemplate, NostrEvent } from '../../schema/event.ts';
import { readSecretKey } from '../../schema/keys.ts';

/** NIP-07's shape, which `window.nostr` and the signers of nostr-tools, Nostrify and applesauce all have. */
export interface Signer {
  getPublicKey(): Promise<string>;
  signEvent(template: EventTemplate): Promise<NostrEvent>;
  /** Needed only for encrypted messages and an agent's progress. */
  readonly nip44?: {
    encrypt(pubkey: string, plaintext: string): Promise<string>;
    decrypt(pubkey: string, ciphertext: string): Promise<string>;
  };
}

/** Signs with a secret key: 32 bytes, 64 hex digits or an `nsec`. */
export function keySigner(secretKey: string | Uint8Array): Signer {
  const secret = typeof secretKey === 'string' ? readSecretKey(secretKey) : secretKey;
  if (secret?.length !== 32) throw new Error('A secret key is an nsec or 64 hex digits.');
  let pubkey: string | undefined;
  // Deriving a conversation's key costs more than encrypting with it, and most messages go to the same party as the last.
  let last: { pubkey: string; key: Uint8Array } | undefined;
  const cipher =
    (verb: 'encrypt' | 'decrypt') =>
    async (other: string, text: string): Promise<string> => {
      const nip44 = await import('nostr-tools/nip44');
      if (last?.pubkey !== other) last = { pubkey: other, key: nip44.getConversationKey(secret, other) };
      return nip44[verb](text, last.key);
    };
  return {
    getPublicKey: async () => (pubkey ??= getPublicKey(secret)),
    async signEvent(template) {
      // The library fills in its argument, and marks it with a symbol.
      const { id, pubkey, sig, created_at, kind, tags, content } = finalizeEvent({ ...template }, secret);
      return { id, pubkey, sig, created_at, kind, tags, content };
    },
    nip44: { encrypt: cipher('encrypt'), decrypt: cipher('decrypt') },
  };
}

export function cipherOf({ nip44 }: Signer): NonNullable<Signer['nip44']> {
  if (!nip44) throw new Error('This signer cannot encrypt (NIP-44).');
  return nip44;
}
