import type { Duplex } from 'node:stream';
import { WebSocket } from 'ws';
import { BaseSocket } from './socket.ts';
import type { Frames } from './transport.ts';

const SCRATCH_BYTES = 128 * 1024;
const FINAL_TEXT = 0x81;
const NOTHING = Buffer.alloc(0);

let scratch = Buffer.allocUnsafeSlow(SCRATCH_BYTES);

function headerBytes(length: number): number {
  if (length < 126) return 2;
  return length < 65_536 ? 4 : 10;
}

function messageBytes(frames: Frames, at: number): number {
  const head = frames[at] as string | Uint8Array;
  return typeof head === 'string' ? Buffer.byteLength(head) : head.length + (frames[at + 1] as Uint8Array).length;
}

function encodedBytes(frames: Frames): number {
  let total = 0;
  for (let at = 0; at < frames.length; at += typeof frames[at] === 'string' ? 1 : 2) {
    const length = messageBytes(frames, at);
    total += headerBytes(length) + length;
  }
  return total;
}

/** Lays the messages out as unmasked text frames (RFC 6455, section 5.2). */
function encode(frames: Frames, out: Buffer): void {
  let offset = 0;
  for (let at = 0; at < frames.length; at++) {
    const length = messageBytes(frames, at);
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
    offset += header;
    const head = frames[at] as string | Uint8Array;
    if (typeof head === 'string') out.write(head, offset);
    else {
      out.set(head, offset);
      out.set(frames[++at] as Uint8Array, offset + head.length);
    }
    offset += length;
  }
}

/** Routes the library's events without a closure or a listener for each socket. */
export class LibrarySocket extends WebSocket {
  owner: WsSocket | undefined;

  override emit(event: string | symbol, data?: unknown, binary?: unknown): boolean {
    if (event === 'message') this.owner?.received(data as Buffer, binary === true);
    else if (event === 'ping') this.owner?.pinged();
    else if (event === 'pong') this.owner?.ponged();
    else if (event === 'close') this.owner?.gone();
    // An error is the client's breach of protocol, for which the library is already closing the connection.
    return true;
  }
}

/** The library reads, and sends control frames. With no compression it queues nothing, so writes can go around it. */
export class WsSocket extends BaseSocket {
  private readonly library: LibrarySocket;
  private readonly raw: Duplex;
  private watching = false;

  constructor(library: LibrarySocket, raw: Duplex) {
    super();
    this.library = library;
    this.raw = raw;
    library.owner = this;
  }

  write(frames: Frames): void {
    if (!this.open || this.library.readyState !== WebSocket.OPEN || frames.length === 0) return;
    const { raw } = this;
    const length = encodedBytes(frames);
    const borrowed = length <= SCRATCH_BYTES && raw.writableLength === 0;
    const out = borrowed ? scratch.subarray(0, length) : Buffer.allocUnsafe(length);
    encode(frames, out);
    raw.write(out);
    // What the kernel did not take at once is still read from the buffer, so the socket keeps it.
    if (borrowed && raw.writableLength > 0) scratch = Buffer.allocUnsafeSlow(SCRATCH_BYTES);
    this.watch();
  }

  writeBinary(messages: readonly Uint8Array[]): void {
    if (!this.open) return;
    this.raw.cork();
    for (const message of messages) this.library.send(message);
    this.raw.uncork();
    this.watch();
  }

  buffered(): number {
    return this.raw.destroyed ? 0 : this.raw.writableLength;
  }

  override pinged(): void {
    super.pinged();
    this.watch();
  }

  protected sendPing(): void {
    this.library.ping();
    this.watch();
  }

  protected sendClose(code: number, reason: string): void {
    this.library.close(code, reason);
  }

  protected cut(): void {
    this.library.terminate();
  }

  /** A stream's own `drain` follows only a backlog above its high-water mark. An empty write reports on any. */
  private watch(): void {
    if (this.watching || this.raw.writableLength === 0 || !this.raw.writable) return;
    this.watching = true;
    this.raw.write(NOTHING, (error) => {
      this.watching = false;
      if (error) return;
      this.watch();
      this.drained();
    });
  }
}
