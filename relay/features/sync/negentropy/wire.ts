/** The byte format of Negentropy V1, which is NIP-77's appendix. */

export const VERSION = 0x61;
export const ID_BYTES = 32;
export const FINGERPRINT_BYTES = 16;
/** A 64-bit number takes no more. */
const VARINT_BYTES = 10;

export const Mode = { skip: 0, fingerprint: 1, ids: 2 } as const;
export type Mode = (typeof Mode)[keyof typeof Mode];

/** Where a range ends and the next begins. What `prefix` leaves out of an id counts as zeros. */
export interface Bound {
  readonly time: number;
  readonly prefix: Buffer;
}

export interface Range {
  readonly bound: Bound;
  readonly mode: Mode;
  /** Nothing, a fingerprint, or ids end to end. */
  readonly payload: Buffer;
}

export const NOTHING: Buffer = Buffer.alloc(0);
export const END: Bound = { time: Number.POSITIVE_INFINITY, prefix: NOTHING };

/** The other side broke the protocol. */
export class Malformed extends Error {}

/** By arithmetic, since shifts overflow at 2^31. */
export function varint(value: number): number[] {
  const digits = [value % 128];
  for (let rest = Math.floor(value / 128); rest > 0; rest = Math.floor(rest / 128)) digits.unshift(128 + (rest % 128));
  return digits;
}

export function fromHex(text: unknown): Buffer {
  // Decoding stops at the first character that is no digit, but looks only at the low byte of each.
  const bytes = typeof text === 'string' ? Buffer.from(text, 'hex') : NOTHING;
  if (bytes.length === 0 || bytes.length * 2 !== Buffer.byteLength(text as string)) {
    throw new Malformed('a negentropy message must be a string of hex bytes');
  }
  return bytes;
}

/** The ranges that follow a message's version byte. */
export function* readRanges(message: Buffer): Generator<Range> {
  let at = 1;
  const take = (length: number): Buffer => {
    if (length > message.length - at) throw new Malformed('the negentropy message is cut short');
    at += length;
    return message.subarray(at - length, at);
  };
  const number = (): number => {
    for (let value = 0, end = at + VARINT_BYTES; at < end; ) {
      if (at === message.length) throw new Malformed('the negentropy message is cut short');
      const digit = message[at++];
      value = value * 128 + (digit & 127);
      if (digit < 128) return value;
    }
    throw new Malformed('a number in the negentropy message is too long');
  };
  for (let time = 0; at < message.length; ) {
    const step = number();
    // A rounded time would be answered as another bound, which may even lie before the last.
    if (time < END.time && !Number.isSafeInteger(time + step)) {
      throw new Malformed('a time in the negentropy message is too large');
    }
    time = step === 0 ? END.time : time + step - 1;
    const length = number();
    if (length > ID_BYTES) throw new Malformed('a bound in the negentropy message is longer than an id');
    const bound = { time, prefix: take(length) };
    const mode = number();
    if (mode === Mode.skip) yield { bound, mode, payload: NOTHING };
    else if (mode === Mode.fingerprint) yield { bound, mode, payload: take(FINGERPRINT_BYTES) };
    else if (mode === Mode.ids) yield { bound, mode, payload: take(number() * ID_BYTES) };
    else throw new Malformed('a range in the negentropy message has an unknown mode');
  }
}

/** Builds a message from ascending ranges. Skips merge, and a last one is left out. */
export class MessageWriter {
  length = 1;
  readonly #parts: Uint8Array[] = [Uint8Array.of(VERSION)];
  #time = 0;
  #skipped: Bound | undefined;

  add(range: Range): void {
    if (range.mode === Mode.skip) {
      this.#skipped = range.bound;
      return;
    }
    if (this.#skipped) this.#write({ bound: this.#skipped, mode: Mode.skip, payload: NOTHING });
    this.#skipped = undefined;
    this.#write(range);
  }

  finish(): Buffer {
    return Buffer.concat(this.#parts, this.length);
  }

  #write({ bound: { time, prefix }, mode, payload }: Range): void {
    const step = time === END.time ? 0 : time - this.#time + 1;
    const count = mode === Mode.ids ? varint(payload.length / ID_BYTES) : [];
    const head = Buffer.from([...varint(step), prefix.length, ...prefix, mode, ...count]);
    this.#time = time;
    this.#parts.push(head, payload);
    this.length += head.length + payload.length;
  }
}
