// The bytes of docs/sealed-streams.md.
import { sha256 } from '@noble/hashes/sha2.js';
import { hex } from '@scure/base';
import { CONTRACTS, type Contract } from '../../schema/streams.ts';
import type { StreamAddress } from './streams.ts';

/** AES-256-GCM with a counter for its nonce, and keys that are wrapped by NIP-44. */
const SUITE = 1;
const GENERATION_BYTES = 16;
/** The suite, the contract, the generation and the counter. */
const HEADER_BYTES = 2 + GENERATION_BYTES + 4;
export const SEAL_BYTES: number = HEADER_BYTES + 16;
/** About what a frame takes in memory besides its payload, while it is sealed or opened. */
export const FRAME_COST = 512;

export type FrameKey = Awaited<ReturnType<typeof crypto.subtle.importKey>>;

export interface Header {
  readonly contract: Contract;
  readonly generation: string;
  readonly counter: number;
}

/** What the relay says of a frame. It opens only if all of this is as it was sealed. */
export interface Binding extends StreamAddress {
  readonly sender: string;
  readonly key?: string;
}

const encoder = new TextEncoder();

/** A generation's id commits to its key, so a writer cannot give readers different keys, or claim another's. */
export function generationOf(channel: string, sender: string, secret: string): string {
  const digest = sha256(encoder.encode(JSON.stringify(['meridian stream key', SUITE, channel, sender, secret])));
  return hex.encode(digest.subarray(0, GENERATION_BYTES));
}

export const importKey = (secret: string, use: 'encrypt' | 'decrypt'): Promise<FrameKey> =>
  crypto.subtle.importKey('raw', new Uint8Array(hex.decode(secret)), 'AES-GCM', false, [use]);

function parameters(frame: Uint8Array, { channel, name, sender, key = '' }: Binding) {
  const names = encoder.encode(JSON.stringify([channel, name, sender, key]));
  const [iv, additionalData] = [new Uint8Array(12), new Uint8Array(HEADER_BYTES + names.length)];
  iv.set(frame.subarray(HEADER_BYTES - 4, HEADER_BYTES), 8);
  additionalData.set(frame.subarray(0, HEADER_BYTES));
  additionalData.set(names, HEADER_BYTES);
  return { name: 'AES-GCM', iv, additionalData };
}

/** No counter may be used twice with one key. */
export async function seal(
  key: FrameKey,
  { contract, generation, counter }: Header,
  binding: Binding,
  payload: Uint8Array<ArrayBuffer>,
): Promise<Uint8Array> {
  const frame = new Uint8Array(SEAL_BYTES + payload.length);
  frame.set([SUITE, CONTRACTS.indexOf(contract)]);
  frame.set(hex.decode(generation), 2);
  new DataView(frame.buffer).setUint32(HEADER_BYTES - 4, counter);
  frame.set(new Uint8Array(await crypto.subtle.encrypt(parameters(frame, binding), key, payload)), HEADER_BYTES);
  return frame;
}

export function readHeader(frame: Uint8Array): Header | undefined {
  const contract = CONTRACTS[frame[1]];
  if (frame.length < SEAL_BYTES || frame[0] !== SUITE || !contract) return undefined;
  const counter = new DataView(frame.buffer, frame.byteOffset).getUint32(HEADER_BYTES - 4);
  return { contract, generation: hex.encode(frame.subarray(2, 2 + GENERATION_BYTES)), counter };
}

/** For a frame that has a header. Resolves to nothing if the frame or its binding has been changed. */
export function unseal(key: FrameKey, binding: Binding, frame: Uint8Array): Promise<Uint8Array | undefined> {
  return crypto.subtle.decrypt(parameters(frame, binding), key, new Uint8Array(frame.subarray(HEADER_BYTES))).then(
    (payload) => new Uint8Array(payload),
    () => undefined,
  );
}
