// RFC 6455 framing, by hand: a WebSocket library would cost the generator more than the relay that it measures.

export const OPCODE = { continuation: 0, text: 1, binary: 2, close: 8, ping: 9, pong: 10 } as const;

const FINAL = 0x80;
const MASKED = 0x80;
const MASK = Buffer.from([0x37, 0xfa, 0x21, 0x3d]);

function applyMask(bytes: Buffer, start: number): void {
  for (let at = start; at < bytes.length; at++) bytes[at] ^= MASK[(at - start) & 3];
}

/** A client's frame, masked and ready to write. */
export function encodeFrame(payload: string | Buffer, opcode: number = OPCODE.text): Buffer {
  const length = Buffer.byteLength(payload);
  const start = length < 126 ? 6 : 8;
  const frame = Buffer.allocUnsafe(start + length);
  frame[0] = FINAL | opcode;
  frame[1] = MASKED | Math.min(length, 126);
  // Throws past 65,535 bytes, which no workload needs.
  if (length >= 126) frame.writeUInt16BE(length, 2);
  frame.set(MASK, start - 4);
  if (typeof payload === 'string') frame.write(payload, start);
  else frame.set(payload, start);
  applyMask(frame, start);
  return frame;
}

export function encodeMessage(...message: unknown[]): Buffer {
  return encodeFrame(JSON.stringify(message));
}

/** The message in a frame that `encodeMessage` made. */
export function decodeMessage(frame: Buffer): unknown[] {
  const payload = Buffer.from(frame.subarray(frame[1] === (MASKED | 126) ? 8 : 6));
  applyMask(payload, 0);
  return JSON.parse(payload.toString());
}

/** The payload is `bytes[start..end]`, and is valid only during the call. */
export type FrameHandler = (opcode: number, bytes: Buffer, start: number, end: number) => void;

/** Finds a server's messages in a byte stream. It copies only what a chunk leaves unfinished. */
export class FrameReader {
  private readonly handle: FrameHandler;
  private rest: Buffer | undefined;
  private fragments: Buffer[] = [];

  constructor(handle: FrameHandler) {
    this.handle = handle;
  }

  /** Reads the first `size` bytes of `chunk`, which the caller may then reuse. */
  push(chunk: Buffer, size: number = chunk.length): void {
    const bytes = this.rest ? Buffer.concat([this.rest, chunk], this.rest.length + size) : chunk;
    const limit = this.rest ? bytes.length : size;
    let at = 0;
    while (at + 2 <= limit) {
      const short = bytes[at + 1];
      const start = at + (short < 126 ? 2 : short === 126 ? 4 : 10);
      if (start > limit) break;
      const length =
        short < 126 ? short : short === 126 ? (bytes[at + 2] << 8) | bytes[at + 3] : bytes.readUIntBE(at + 4, 6);
      if (start + length > limit) break;
      const head = bytes[at];
      at = start + length;
      if (head > FINAL) this.handle(head & 0x0f, bytes, start, at);
      else this.addFragment(bytes.subarray(start, at), head === FINAL);
    }
    this.rest = at < limit ? Buffer.from(bytes.subarray(at, limit)) : undefined;
  }

  private addFragment(fragment: Buffer, last: boolean): void {
    this.fragments.push(Buffer.from(fragment));
    if (!last) return;
    const whole = Buffer.concat(this.fragments.splice(0));
    this.handle(OPCODE.text, whole, 0, whole.length);
  }
}
