// The binary messages of docs/streams.md, as both the relay and the SDK write and read them.

/** A volatile frame is dropped for a slow reader. Of conflated ones, a reader gets the newest for each key. */
export const CONTRACTS = ['volatile', 'conflated'] as const;
export type Contract = (typeof CONTRACTS)[number];

/** A stream's number and a count of frames. In a batch from the relay, the sender's key follows them. */
export const BATCH_HEADER_BYTES = 8;
export const DELIVERY_HEADER_BYTES = BATCH_HEADER_BYTES + 32;
/** The length of the key in one byte, and of the payload in three. */
export const FRAME_HEADER_BYTES = 4;

export const MOST_BATCH_BYTES = 256 * 1024;
export const MOST_BATCH_FRAMES = 4096;
export const MOST_KEY_BYTES = 255;
export const MOST_STREAMS_A_SOCKET = 256;
/** What one sender may keep in one conflated stream, and for how long after it sent each. */
export const MOST_VALUES = 10_000;
export const MOST_VALUE_BYTES = 4 * 1024 * 1024;
export const VALUE_MS = 3_600_000;

const uint32At = (bytes: Uint8Array, at: number): number =>
  ((bytes[at] << 24) | (bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3]) >>> 0;

function setUint32(bytes: Uint8Array, at: number, value: number): void {
  bytes[at] = value >>> 24;
  bytes[at + 1] = value >>> 16;
  bytes[at + 2] = value >>> 8;
  bytes[at + 3] = value;
}

export function writeBatchHeader(batch: Uint8Array, stream: number, count: number): void {
  setUint32(batch, 0, stream);
  setUint32(batch, 4, count);
}

/** Nothing if the batch has no frame, or is too short for as many as it claims. The frames are not looked at. */
export function readBatchHeader(batch: Uint8Array, headerBytes: number): { stream: number; count: number } | undefined {
  const count = uint32At(batch, 4);
  const fits = count > 0 && headerBytes + count * FRAME_HEADER_BYTES <= batch.length;
  return fits ? { stream: uint32At(batch, 0), count } : undefined;
}

/** Returns where the next frame goes. */
export function writeFrame(batch: Uint8Array, at: number, key: Uint8Array, payload: Uint8Array): number {
  setUint32(batch, at, (key.length << 24) | payload.length);
  if (key.length > 0) batch.set(key, at + FRAME_HEADER_BYTES);
  batch.set(payload, at + FRAME_HEADER_BYTES + key.length);
  return at + FRAME_HEADER_BYTES + key.length + payload.length;
}

/** Whether the bytes from `at` on are exactly so many frames. */
export function holdsFrames(batch: Uint8Array, at: number, count: number): boolean {
  let end = at;
  for (let left = count; left > 0; left--) {
    if (end + FRAME_HEADER_BYTES > batch.length) return false;
    end += FRAME_HEADER_BYTES + batch[end] + (uint32At(batch, end) & 0xff_ffff);
  }
  return end === batch.length;
}

/** Gives the offsets of each frame's key, payload and end, in bytes that `holdsFrames` has passed. */
export function eachFrame(batch: Uint8Array, at: number, visit: (key: number, payload: number, end: number) => void) {
  for (let start = at; start < batch.length; ) {
    const key = start + FRAME_HEADER_BYTES;
    const payload = key + batch[start];
    start = payload + (uint32At(batch, start) & 0xff_ffff);
    visit(key, payload, start);
  }
}

/** What a client says once the relay is `ready`. */
export type StreamRequest =
  | { type: 'write'; id: number; channel: string; name: string; contract: Contract }
  | { type: 'read'; id: number; channel: string; name: string }
  | { type: 'close' | 'ping'; id: number };

export type StreamNotice =
  | { type: 'challenge'; challenge: string }
  | { type: 'ready' }
  | { type: 'writing'; id: number; max_batch_bytes: number }
  | { type: 'reading'; id: number; stream: number }
  | { type: 'lost'; id: number; frames: number }
  | { type: 'closed'; id: number; message: string }
  | { type: 'pong'; id: number }
  | { type: 'error'; message: string };
