// RFC 7692 with no context takeover. Only EVENT messages are compressed, each on its own, so a connection keeps no
// state, and no message's size depends on another's text.
import { performance } from 'node:perf_hooks';
import { constants, deflateRawSync, inflateRawSync } from 'node:zlib';
import { CloseCode, type RequestHead } from './transport.ts';

export const EXTENSION = 'permessage-deflate';
/** The one answer to an offer. */
export const TERMS = `${EXTENSION}; client_no_context_takeover; server_no_context_takeover`;

/** An offer that limits the server's window is declined, since all connections share what is compressed. */
const ACCEPTABLE_OFFER =
  /^permessage-deflate(;(client_no_context_takeover|server_no_context_takeover|client_max_window_bits(="?\d+"?)?))*$/;
/** Safari 15.0 to 15.3 ignores `client_no_context_takeover`. */
const BROKEN_BROWSER = / Version\/15\.[0-3]\b.* Safari\//;

/** A shorter event gains nothing, and a longer one would hold up the thread. */
const SHORTEST_BYTES = 256;
const LONGEST_BYTES = 128 * 1024;

/** Compressing may take this much for each millisecond that the thread was idle, and may save up `MOST_CREDIT_MS`. */
const IDLE_SHARE = 0.5;
const MOST_CREDIT_MS = 250;
/** Compressed bodies are forgotten together once they come to this much. */
const REMEMBERED_BYTES = 2 * 1024 * 1024;

/** What a sync flush ends with, and what a message leaves out. */
const TAIL = Buffer.of(0, 0, 0xff, 0xff);

export function offersDeflate({ header }: RequestHead): boolean {
  const offers = header('sec-websocket-extensions')?.replace(/\s/g, '').split(',') ?? [];
  return offers.some((offer) => ACCEPTABLE_OFFER.test(offer)) && !BROKEN_BROWSER.test(header('user-agent') ?? '');
}

export function deflate(body: Uint8Array): Buffer {
  // Setting zlib up is most of the cost of a short body, and grows with these two.
  const windowBits = Math.min(15, Math.max(10, Math.ceil(Math.log2(body.length + 262))));
  const options = { level: 1, windowBits, memLevel: windowBits - 7, chunkSize: Math.min(body.length + 64, 16_384) };
  return deflateRawSync(body, { ...options, finishFlush: constants.Z_SYNC_FLUSH }).subarray(0, -TAIL.length);
}

/** A message from its compressed fragments, or the code to close its connection with. */
export function inflate(fragments: readonly Uint8Array[], maxBytes: number): Buffer | number {
  try {
    const options = { maxOutputLength: maxBytes, chunkSize: 4000, finishFlush: constants.Z_SYNC_FLUSH };
    return inflateRawSync(Buffer.concat([...fragments, TAIL]), options);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? CloseCode.tooBig : CloseCode.invalidData;
  }
}

/** One listener's compression. It is paid for from the thread's idle time, so a busy pod sends its events as they are. */
export class Compressor {
  readonly #idleMs: () => number;
  #idleSeen = 0;
  #credit = 0;
  #bodies = new WeakMap<Uint8Array, Buffer | null>();
  #remembered = 0;

  constructor(idleMs = (): number => performance.nodeTiming.idleTime) {
    this.#idleMs = idleMs;
  }

  /** Whether a body of this length is worth compressing, and there is time for it. */
  allows(bytes: number): boolean {
    return bytes >= SHORTEST_BYTES && bytes <= LONGEST_BYTES && this.hasTime;
  }

  get hasTime(): boolean {
    if (this.#credit <= 0) this.#earn();
    return this.#credit > 0;
  }

  #earn(): void {
    const idle = this.#idleMs();
    this.#credit = Math.min(MOST_CREDIT_MS, this.#credit + (idle - this.#idleSeen) * IDLE_SHARE);
    this.#idleSeen = idle;
  }

  /** Pays for compressing that began at this `performance.now()`. */
  spendSince(began: number): void {
    // First, or a quiet hour would pay for a second round once the pod is busy.
    this.#earn();
    this.#credit -= performance.now() - began;
  }

  /** A body's compressed form, made once for all its recipients, or nothing if it is to go as it is. */
  deflated(body: Uint8Array): Buffer | undefined {
    const known = this.#bodies.get(body);
    if (known !== undefined || !this.allows(body.length)) return known ?? undefined;
    const began = performance.now();
    const made = deflate(body);
    const shorter = made.length < 0.95 * body.length ? made : null;
    this.#remembered += body.length;
    if (this.#remembered > REMEMBERED_BYTES) [this.#bodies, this.#remembered] = [new WeakMap(), 0];
    this.#bodies.set(body, shorter);
    this.spendSince(began);
    return shorter ?? undefined;
  }
}
