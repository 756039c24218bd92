// Compact numbers, for the indexes and the archive's segments.

/** Up to eight lowercase hex digits from `at` on, as a signed 32-bit number. It is on the path of every query. */
export function hexBits(text: string, at: number, digits: number): number {
  let bits = 0;
  for (let i = at; i < at + digits; i++) {
    const code = text.charCodeAt(i);
    bits = (bits << 4) | ((code & 15) + 9 * (code >> 6));
  }
  return bits;
}

/** Bytes that grow at their end. */
export class ByteWriter {
  length = 0;
  #bytes = Buffer.allocUnsafe(1024);

  byte(value: number): void {
    if (this.length === this.#bytes.length) this.#grow(1);
    this.#bytes[this.length++] = value;
  }

  /** Below 2^31: seven bits to a byte, the lowest first. */
  varint(value: number): void {
    let left = value;
    for (; left > 127; left >>>= 7) this.byte(left | 128);
    this.byte(left);
  }

  /** Each character is one byte. */
  latin1(text: string): void {
    for (let i = 0; i < text.length; i++) this.byte(text.charCodeAt(i));
  }

  /** Moves the other's bytes here, after their length. */
  drain(other: ByteWriter): void {
    this.varint(other.length);
    if (this.length + other.length > this.#bytes.length) this.#grow(other.length);
    for (let i = 0; i < other.length; i++) this.#bytes[this.length++] = other.#bytes[i];
    other.length = 0;
  }

  /** Empties it. What it held is good until the next write. */
  take(): Buffer {
    const bytes = this.#bytes.subarray(0, this.length);
    this.length = 0;
    return bytes;
  }

  #grow(more: number): void {
    this.#bytes = Buffer.concat([this.#bytes], 2 * (this.length + more));
  }
}

export class ByteReader {
  readonly bytes: Buffer;
  at: number;

  constructor(bytes: Buffer, at = 0) {
    this.bytes = bytes;
    this.at = at;
  }

  varint(): number {
    let byte = this.bytes[this.at++];
    let value = byte & 127;
    for (let shift = 7; byte > 127; shift += 7) {
      byte = this.bytes[this.at++];
      value |= (byte & 127) << shift;
    }
    return value;
  }
}

/** Whole numbers from `least` to `most`, all in the same few bytes, so that any one can be found. */
export class Column {
  readonly width: number;
  readonly #least: number;

  constructor(least: number, most: number) {
    this.#least = least;
    this.width = 1;
    while (this.width < 7 && most - least >= 256 ** this.width) this.width++;
  }

  /** Returns where it ended. */
  write(bytes: Buffer, at: number, value: number): number {
    let left = value - this.#least;
    for (let i = this.width - 1; i >= 0; i--, left = Math.floor(left / 256)) bytes[at + i] = left & 255;
    return at + this.width;
  }

  read(bytes: Buffer, at: number): number {
    let value = 0;
    for (let i = 0; i < this.width; i++) value = value * 256 + bytes[at + i];
    return this.#least + value;
  }
}

/** Where each field starts when fields of these widths lie end to end, and where they `end`. */
export function offsetsOf<Field extends string>(widths: Record<Field, number>): Record<Field | 'end', number> {
  const offsets = { end: 0 } as Record<Field | 'end', number>;
  for (const field in widths) {
    offsets[field] = offsets.end;
    offsets.end += widths[field];
  }
  return offsets;
}

/** The same chunks, or the error that `tooLong` makes as soon as they come to more than `most` bytes. */
export async function* bounded(
  chunks: AsyncIterable<Uint8Array>,
  most: number,
  tooLong: () => Error,
): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > most) throw tooLong();
    yield chunk;
  }
}
