import { BUNKER_REGEX, BunkerSigner, parseBunkerInput } from 'nostr-tools/nip46';
import { SimplePool, useWebSocketImplementation } from 'nostr-tools/pool';
import { WebSocket } from '#websocket';
import type { Signer } from './signers.ts';

export interface Bunker {
  readonly pubkey: string;
  readonly relays: string[];
  /** From its address. It is good for the first connection only. */
  readonly secret?: string | null;
}

export interface RemoteSigner extends Signer {
  /** Asks the signer to serve this client's key. That is needed once for each key. */
  connect(): Promise<void>;
  close(): void;
}

export async function readBunker(address: string): Promise<Bunker> {
  // Any other text would be looked up at another origin.
  const bunker = BUNKER_REGEX.test(address.trim()) && (await parseBunkerInput(address.trim()));
  if (!bunker || bunker.relays.length === 0)
    throw new Error('Paste the whole address from your signer. It starts with bunker:// and names a relay.');
  return bunker;
}

/** NIP-46. `clientKey` is what this client talks to the signer with. `onApproval` gets a page for the user to open. */
export function bunkerSigner(bunker: Bunker, clientKey: Uint8Array, onApproval: (url: string) => void): RemoteSigner {
  useWebSocketImplementation(WebSocket);
  const pool = new SimplePool({ enableReconnect: true });
  const onauth = (url: string): unknown => /^https?:\/\//.test(url) && onApproval(url);
  const remote = BunkerSigner.fromBunker(clientKey, { secret: null, ...bunker }, { pool, onauth });
  return {
    connect: () => remote.connect(),
    close: () => pool.destroy(),
    getPublicKey: () => remote.getPublicKey(),
    signEvent: (template) => remote.signEvent(template),
    nip44: {
      encrypt: (pubkey, text) => remote.nip44Encrypt(pubkey, text),
      decrypt: (pubkey, text) => remote.nip44Decrypt(pubkey, text),
    },
  };
}
