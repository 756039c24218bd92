import type { Duplex } from 'node:stream';
import { WebSocket } from 'ws';
import { BaseSocket } from './socket.ts';
import type { Frames } from './transport.ts';
import { encode, encodedBytes } from './ws-frames.ts';

const SCRATCH_BYTES = 128 * 1024;
const NOTHING = Buffer.alloc(0);

let scratch = Buffer.allocUnsafeSlow(SCRATCH_BYTES);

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
