// NIP-17's messages, which the relay cannot read. They are sent to this community alone, whatever relays a recipient lists.
import { createWrap } from 'nostr-tools/nip59';
import { getEventHash, validateEvent, verifyEvent } from 'nostr-tools/pure';
import type { NostrEvent } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import type { Client } from './client.ts';
import { type Followed, type FollowOptions, follow } from './follow.ts';
import { uniqueTag } from './messages.ts';
import { cipherOf } from './signers.ts';

/** A message inside its wrapping. It has no signature, so that its recipient cannot prove who wrote it. */
export type Rumor = Omit<NostrEvent, 'sig'>;

const [SEAL, CHAT_MESSAGE] = [13, 14];
/** NIP-59 dates each layer up to this far back. */
const BACKDATED_SECONDS = 2 * 86_400;

/** Sends a gift wrap to each recipient, and one to the sender. */
export async function sendEncrypted(client: Client, recipients: readonly string[], text: string): Promise<Rumor> {
  const signer = client.requireSigner();
  const [pubkey] = await Promise.all([signer.getPublicKey(), client.clockSet()]);
  const tags = [...recipients.map((key) => ['p', key]), uniqueTag()];
  const unsigned = { kind: CHAT_MESSAGE, pubkey, created_at: client.now(), tags, content: text };
  const rumor = { ...unsigned, id: getEventHash(unsigned) };
  for (const key of new Set([...recipients, pubkey])) {
    const content = await cipherOf(signer).encrypt(key, JSON.stringify(rumor));
    const created_at = client.now() - Math.floor(Math.random() * BACKDATED_SECONDS);
    await client.publish(createWrap(await client.sign({ kind: SEAL, content, created_at }), key));
  }
  return rumor;
}

/** What a gift wrap holds, if it is for this key and its author did write it. */
export async function unwrap(client: Client, wrap: NostrEvent): Promise<Rumor | undefined> {
  const cipher = cipherOf(client.requireSigner());
  try {
    const seal: NostrEvent = JSON.parse(await cipher.decrypt(wrap.pubkey, wrap.content));
    if (seal.kind !== SEAL || !verifyEvent(seal)) return undefined;
    const rumor: Rumor = JSON.parse(await cipher.decrypt(seal.pubkey, seal.content));
    return validateEvent(rumor) && rumor.pubkey === seal.pubkey ? { ...rumor, id: getEventHash(rumor) } : undefined;
  } catch {
    // Anyone can send a wrap of anything.
    return undefined;
  }
}

/** The encrypted messages to and from this key, as `follow` gives events. */
export async function* followEncrypted(
  client: Client,
  options?: FollowOptions,
): AsyncGenerator<Followed & { message: Rumor }, void> {
  const filter = { kinds: [Kind.giftWrap], '#p': [await client.requireSigner().getPublicKey()] };
  for await (const followed of follow(client, filter, options)) {
    const message = await unwrap(client, followed.event);
    if (message?.kind === CHAT_MESSAGE) yield { ...followed, message };
  }
}
