// Generations, and the events that carry their keys. A writer seals only with keys that it has made itself, and never
// keeps one across a restart. So writers need not agree on anything, and a counter is a safe nonce.
import { encrypt, getConversationKey } from 'nostr-tools/nip44';
import { generateSecretKey, getPublicKey, verifyEvent } from 'nostr-tools/pure';
import { unlessThrown } from '../../schema/errors.ts';
import { type NostrEvent, tagValue } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import type { Client } from './client.ts';
import { randomHex } from './http.ts';
import { type RetryOptions, retrying } from './retry.ts';
import { type FrameKey, generationOf, importKey } from './sealed-streams-format.ts';
import { cipherOf } from './signers.ts';

export interface Generation {
  readonly id: string;
  readonly key: FrameKey;
  /** The throwaway key that wrapped it, which names one run of one writer. */
  readonly wrapper: string;
  /** It counts that run's generations. */
  readonly serial: number;
}

export interface OwnGeneration extends Generation {
  readonly secret: string;
  readonly began: number;
  readonly holders: Set<string>;
  frames: number;
  bytes: number;
}

const MOST_WRAPS = 200;
/** Room in an event for one member's tag, and for all else. */
const [WRAP_BYTES, OTHER_BYTES, OTHER_TAGS] = [260, 1024, 4];
/** Well inside AES-GCM's limits for one key, and the shortest time for which a community keeps events. */
const [MOST_FRAMES, MOST_BYTES, LIFE_SECONDS] = [2 ** 30, 2 ** 36, 12 * 3600];
const KEPT_SECONDS = 2 * 86_400;

/** Makes one writer's generations, and gives them to the members. */
export function keyIssuer(client: Client, channel: string, retry: RetryOptions) {
  /** With a throwaway key, a remote signer is asked once for each event instead of once for each member. */
  const wrapperSecret = generateSecretKey();
  let conversations = new Map<string, Uint8Array | undefined>();
  let current: OwnGeneration | undefined;

  function isWorn({ frames, bytes, began }: OwnGeneration): boolean {
    return frames >= MOST_FRAMES || bytes >= MOST_BYTES || client.now() - began >= LIFE_SECONDS;
  }

  async function make(serial: number): Promise<OwnGeneration> {
    const secret = randomHex(32);
    const id = generationOf(channel, await client.requireSigner().getPublicKey(), secret);
    const [key, wrapper] = [await importKey(secret, 'encrypt'), getPublicKey(wrapperSecret)];
    return { id, key, wrapper, serial, secret, began: client.now(), holders: new Set(), frames: 0, bytes: 0 };
  }

  async function give({ id, secret, wrapper, serial, holders }: OwnGeneration, members: string[]): Promise<void> {
    const wraps = members.flatMap((member) => {
      holders.add(member);
      const conversation = conversationWith(member);
      return conversation ? [['W', member, encrypt(secret, conversation)]] : [];
    });
    const expiration = String(client.now() + KEPT_SECONDS);
    const tags = [
      ['h', channel],
      ['G', id],
      ['wrapper', wrapper, `${serial}`],
      ['expiration', expiration],
    ];
    const publish = (): Promise<unknown> => client.publish({ kind: Kind.streamKey, tags: [...tags, ...wraps] });
    // An event that has waited through a long outage is too old for a channel.
    const redate = (error: { said?: string }): unknown =>
      error.said?.startsWith('invalid: created_at') ? publish() : Promise.reject(error);
    await retrying(() => publish().catch(redate), retry);
  }

  function conversationWith(member: string): Uint8Array | undefined {
    // A grant may name 64 digits that are nobody's key.
    const key = conversations.get(member) ?? unlessThrown(() => getConversationKey(wrapperSecret, member));
    conversations.set(member, key);
    return key;
  }

  return {
    isWorn,
    /** A generation that these members hold, and nobody else. One call must end before the next begins. */
    async generationFor(members: ReadonlySet<string>): Promise<OwnGeneration> {
      const last = current;
      const usable = last && !isWorn(last) && [...last.holders].every((holder) => members.has(holder));
      const generation = usable ? last : await make((last?.serial ?? 0) + 1);
      current = generation;
      conversations = new Map([...conversations].filter(([member]) => members.has(member)));
      const lacking = [...members].filter((member) => !generation.holders.has(member));
      const { limitation } = await retrying(() => client.info(), retry);
      const fitting = Math.floor((limitation.max_message_length - OTHER_BYTES) / WRAP_BYTES);
      const most = Math.max(1, Math.min(MOST_WRAPS, limitation.max_event_tags - OTHER_TAGS, fitting));
      while (lacking.length > 0) await give(generation, lacking.splice(0, most));
      return generation;
    },
  };
}

/** The generation that a key event gives this client, if its author did sign it and make it for this channel. */
export async function unwrapGeneration(
  client: Client,
  channel: string,
  event: NostrEvent,
): Promise<Generation | undefined> {
  const signer = client.requireSigner();
  const self = await signer.getPublicKey();
  const [, , wrap] = event.tags.find(([name, member]) => name === 'W' && member === self) ?? [];
  const [, wrapper, serial] = event.tags.find(([name]) => name === 'wrapper') ?? [];
  if (event.kind !== Kind.streamKey || !wrap || !/^\d{1,15}$/.test(serial) || !verifyEvent(event)) return undefined;
  try {
    const secret = await cipherOf(signer).decrypt(wrapper, wrap);
    const id = generationOf(channel, event.pubkey, secret);
    if (id !== tagValue(event, 'G') || secret.length !== 64) return undefined;
    return { id, key: await importKey(secret, 'decrypt'), wrapper, serial: Number(serial) };
  } catch {
    // Any writer can publish a wrap of anything, and a signer's user may say no.
    return undefined;
  }
}
