import { signal } from '@preact/signals';
import { hex } from '@scure/base';
import { nsecEncode } from 'nostr-tools/nip19';
import { generateSecretKey, getPublicKey } from 'nostr-tools/pure';
import { readSecretKey } from '../../../../schema/keys.ts';
import type { Bunker, RemoteSigner } from '../../../client/bunker.ts';
import { cipherOf, keySigner, type Signer } from '../../../client/signers.ts';

/** What is kept between visits. `secret` is the browser's own key, or the one that it talks to a remote signer with. */
export type Identity =
  | { readonly type: 'extension'; readonly pubkey: string }
  | { readonly type: 'remote'; readonly pubkey: string; readonly secret: string; readonly bunker: Bunker }
  | BrowserKey;

export interface BrowserKey {
  readonly type: 'browser';
  readonly pubkey: string;
  readonly secret: string;
  /** For a key that was made here: the name that it is to publish. */
  readonly name?: string;
}

/** A browser's key under a passphrase (NIP-49). `label` is the name that it went by. */
export interface LockedKey extends Pick<BrowserKey, 'pubkey' | 'name'> {
  readonly ncryptsec: string;
  readonly label?: string;
}

/** Where a remote signer wants its user to approve a request. */
export const approvalUrl = signal<string>();

const EXTENSION_TRIES = 10;

/** NIP-07. An extension may add itself a moment after the page has loaded. */
async function extension(): Promise<Signer> {
  for (let tries = 0; tries < EXTENSION_TRIES; tries++) {
    const { nostr } = window as { nostr?: Signer };
    if (nostr) return nostr;
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  throw new Error('This browser has no Nostr extension (NIP-07).');
}

export async function fromExtension(): Promise<Identity> {
  return { type: 'extension', pubkey: await (await extension()).getPublicKey() };
}

const remotes = new Map<string, RemoteSigner>();

/** NIP-46, which is loaded only for those who use it. */
async function remote(secret: string, bunker: Bunker): Promise<RemoteSigner> {
  const { bunkerSigner } = await import('../../../client/bunker.ts');
  const signer = remotes.get(secret) ?? bunkerSigner(bunker, hex.decode(secret), (url) => (approvalUrl.value = url));
  remotes.set(secret, signer);
  return signer;
}

export async function fromBunker(address: string): Promise<Identity> {
  const pointer = await (await import('../../../client/bunker.ts')).readBunker(address);
  const secret = hex.encode(generateSecretKey());
  const signer = await remote(secret, pointer);
  await signer.connect();
  const bunker = { pubkey: pointer.pubkey, relays: pointer.relays };
  return { type: 'remote', pubkey: await signer.getPublicKey(), secret, bunker };
}

const asBrowserKey = (secret: Uint8Array): BrowserKey => ({
  type: 'browser',
  pubkey: getPublicKey(secret),
  secret: hex.encode(secret),
});

export const newBrowserKey = (name: string): BrowserKey => ({ ...asBrowserKey(generateSecretKey()), name });

/** Takes an `nsec`, a key in hex, or NIP-49's `ncryptsec` with its passphrase. */
export async function fromBackup(backup: string, passphrase = ''): Promise<BrowserKey> {
  const locked = /^ncryptsec1/i.test(backup.trim());
  const nip49 = locked && (await import('nostr-tools/nip49'));
  try {
    return asBrowserKey(
      nip49 ? nip49.decrypt(backup.trim() as `ncryptsec1${string}`, passphrase) : (readSecretKey(backup) as Uint8Array),
    );
  } catch {
    throw new Error(
      locked
        ? 'That passphrase does not unlock this key.'
        : 'That is not a secret key. One starts with nsec1 or ncryptsec1.',
    );
  }
}

export async function lock({ secret }: BrowserKey, passphrase: string): Promise<string> {
  return (await import('nostr-tools/nip49')).encrypt(hex.decode(secret), passphrase);
}

export function backupOf({ secret }: BrowserKey): string {
  return nsecEncode(hex.decode(secret));
}

export function signerOf(identity: Identity): Signer {
  if (identity.type === 'browser') return keySigner(identity.secret);
  const load = (): Promise<Signer> =>
    identity.type === 'remote' ? remote(identity.secret, identity.bunker) : extension();
  const cipher = (verb: 'encrypt' | 'decrypt') => async (pubkey: string, text: string) =>
    cipherOf(await load())[verb](pubkey, text);
  return {
    getPublicKey: async () => identity.pubkey,
    async signEvent(template) {
      const event = await (await load()).signEvent(template);
      approvalUrl.value = undefined;
      if (event?.pubkey !== identity.pubkey)
        throw new Error('Your signer now uses another key. Sign out and in again.');
      return event;
    },
    nip44: { encrypt: cipher('encrypt'), decrypt: cipher('decrypt') },
  };
}
