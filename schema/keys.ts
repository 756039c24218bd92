import { bech32, hex } from '@scure/base';
import { hexBits } from './bytes.ts';
import { isHex } from './event.ts';

function readKey(text: string, prefix: 'npub' | 'nsec'): Uint8Array | undefined {
  const key = text
    .trim()
    .toLowerCase()
    .replace(/^nostr:/, '');
  if (isHex(key, 64)) return hex.decode(key);
  const decoded = bech32.decodeUnsafe(key);
  const bytes = decoded?.prefix === prefix ? bech32.fromWordsUnsafe(decoded.words) : undefined;
  return bytes?.length === 32 ? bytes : undefined;
}

/** A public key as people write it, in hex or as an `npub`. */
export function readPubkey(text: string): string | undefined {
  const key = readKey(text, 'npub');
  return key && hex.encode(key);
}

/** The same for a secret key or an `nsec`. */
export function readSecretKey(text: string): Uint8Array | undefined {
  return readKey(text, 'nsec');
}

/** 28 bits of a key: enough to rule out nearly every other one without reading an event. */
export function keyHint(key: string): number {
  return hexBits(key, 0, 7);
}

export function npubOf(key: string): string {
  return bech32.encodeFromBytes('npub', hex.decode(key));
}
