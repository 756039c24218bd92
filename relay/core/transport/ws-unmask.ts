import * as ws from 'ws';

/** The private parts of the library's reader that are used here. Should they change, it unmasks by itself again. */
interface Receiver {
  readonly _mask: Buffer | undefined;
  readonly _payloadLength: number;
  consume(bytes: number): Buffer;
}

/** A shorter payload is not worth a view. No header is this long. */
const LEAST_BYTES = 128;

function unmask(payload: Buffer, mask: Buffer): void {
  const view = new DataView(payload.buffer, payload.byteOffset, payload.length);
  const word = mask.readInt32LE();
  let at = 0;
  for (; at + 4 <= payload.length; at += 4) view.setInt32(at, view.getInt32(at, true) ^ word, true);
  for (; at < payload.length; at++) payload[at] ^= mask[at & 3];
}

/**
 * The library unmasks a byte at a time, which is half of the work of a stream. This does four at a time as the payload
 * is read, and leaves the library a mask of zeros, which it skips.
 */
export function unmaskByWords(): void {
  const { prototype } = (ws as unknown as { Receiver: { prototype: Receiver } }).Receiver;
  const { consume } = prototype;
  prototype.consume = function (this: Receiver, bytes: number): Buffer {
    const data = consume.call(this, bytes);
    if (bytes >= LEAST_BYTES && bytes === this._payloadLength && this._mask) {
      unmask(data, this._mask);
      this._mask.fill(0);
    }
    return data;
  };
}
