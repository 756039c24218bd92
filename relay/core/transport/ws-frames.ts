import type { Frames } from './transport.ts';

const FINAL_TEXT = 0x81;

export function headerBytes(length: number): number {
  if (length < 126) return 2;
  return length < 65_536 ? 4 : 10;
}

function messageBytes(frames: Frames, at: number): number {
  const head = frames[at] as string | Uint8Array;
  return typeof head === 'string' ? Buffer.byteLength(head) : head.length + (frames[at + 1] as Uint8Array).length;
}

export function encodedBytes(frames: Frames): number {
  let total = 0;
  for (let at = 0; at < frames.length; at += typeof frames[at] === 'string' ? 1 : 2) {
    const length = messageBytes(frames, at);
    total += headerBytes(length) + length;
  }
  return total;
}

/** Returns where the message's own bytes go. */
function encodeHeader(length: number, out: Buffer, offset: number): number {
  const header = headerBytes(length);
  out[offset] = FINAL_TEXT;
  if (header === 2) out[offset + 1] = length;
  else if (header === 4) {
    out[offset + 1] = 126;
    out.writeUInt16BE(length, offset + 2);
  } else {
    out[offset + 1] = 127;
    out.writeBigUInt64BE(BigInt(length), offset + 2);
  }
  return offset + header;
}

/** A frame up to where its body begins. */
export function encodeStart(head: Uint8Array, body: Uint8Array): Buffer {
  const length = head.length + body.length;
  const out = Buffer.allocUnsafe(headerBytes(length) + head.length);
  out.set(head, encodeHeader(length, out, 0));
  return out;
}

/** Lays the messages out as unmasked text frames (RFC 6455, section 5.2). */
export function encode(frames: Frames, out: Buffer): void {
  let offset = 0;
  for (let at = 0; at < frames.length; at++) {
    const length = messageBytes(frames, at);
    offset = encodeHeader(length, out, offset);
    const head = frames[at] as string | Uint8Array;
    if (typeof head === 'string') out.write(head, offset);
    else {
      out.set(head, offset);
      out.set(frames[++at] as Uint8Array, offset + head.length);
    }
    offset += length;
  }
}
