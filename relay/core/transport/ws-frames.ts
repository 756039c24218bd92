import type { Viewed } from '../../../schema/body-list.ts';
import type { Compressor } from './deflate.ts';
import type { EventRun, Frames } from './transport.ts';

const FINAL_TEXT = 0x81;
const COMPRESSED = 0x40;

/** The head of a compressed message, as a stored block (RFC 1951, section 3.2.4). Any compressed body can follow it. */
class StoredHead extends Uint8Array {
  static holding(head: Uint8Array): StoredHead {
    const block = new StoredHead(5 + head.length);
    block.set([0, head.length, head.length >> 8, ~head.length, ~head.length >> 8]);
    block.set(head, 5);
    return block;
  }
}

const LONGEST_STORED = 0xffff;

/** The same messages, with the events that the compressor takes in their compressed form. */
export function compressEvents(frames: Frames, compressor: Compressor): Frames {
  const out = frames.slice();
  let last: [Uint8Array, StoredHead] | undefined;
  for (let at = 0; at < frames.length; at++) {
    const head = frames[at];
    if (typeof head === 'string') continue;
    const body = compressor.deflated(frames[++at] as Uint8Array);
    if (!body || head.length > LONGEST_STORED) continue;
    if (last?.[0] !== head) last = [head, StoredHead.holding(head)];
    out[at - 1] = last[1];
    out[at] = body;
  }
  return out;
}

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
    const head = frames[at] as string | Uint8Array;
    const start = offset;
    offset = encodeHeader(length, out, offset);
    if (head instanceof StoredHead) out[start] |= COMPRESSED;
    if (typeof head === 'string') out.write(head, offset);
    else {
      out.set(head, offset);
      out.set(frames[++at] as Uint8Array, offset + head.length);
    }
    offset += length;
  }
}

export function runBytes({ head, bodies, from, to, last }: EventRun): number {
  let total = last ? encodedBytes([last]) : 0;
  for (let i = from; i < to; i++) total += headerBytes(head.length + bodies.sizes[i]) + head.length + bodies.sizes[i];
  return total;
}

export function encodeRun({ head, bodies, from, to, last }: EventRun, out: Viewed<Buffer>): void {
  const { bytes } = out;
  let offset = 0;
  for (let i = from; i < to; i++) {
    offset = encodeHeader(head.length + bodies.sizes[i], bytes, offset);
    bytes.set(head, offset);
    bodies.write(i, out, offset + head.length);
    offset += head.length + bodies.sizes[i];
  }
  if (last) bytes.write(last, encodeHeader(Buffer.byteLength(last), bytes, offset));
}
