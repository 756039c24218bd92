import { randomUUID } from 'node:crypto';
import { generateSecretKey, getPublicKey } from 'nostr-tools/pure';
import { type EventTemplate, type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { signEvent } from '../../../schema/signatures/sign.ts';

export interface Key {
  secret: Uint8Array;
  pubkey: string;
  /** By default a kind 1 note, dated now, that no other event repeats. */
  sign(template?: Partial<EventTemplate>): NostrEvent;
}

/** Checking a signature costs several times what making it does, and the relay checks each anyway. */
const unchecked = () => [true];

export function newKey(secret: Uint8Array = generateSecretKey()): Key {
  return {
    secret,
    pubkey: getPublicKey(secret),
    sign(template = {}) {
      const full = { kind: 1, created_at: nowSeconds(), tags: [], content: randomUUID(), ...template };
      return JSON.parse(JSON.stringify({ ...full, ...signEvent(full, secret, unchecked) }));
    },
  };
}

export const idsOf = (events: readonly NostrEvent[]): string[] => events.map((event) => event.id);
