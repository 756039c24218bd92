import type { Duplex } from 'node:stream';
import { WebSocket } from 'ws';
import { type Viewed, viewed } from '../../../schema/body-list.ts';
import { type Compressor, EXTENSION, inflate } from './deflate.ts';
import { BaseSocket } from './socket.ts';
import type { EventRun, Frames } from './transport.ts';
import { compressEvents, encode, encodedBytes, encodeRun, encodeStart, headerBytes, runBytes } from './ws-frames.ts';

const SCRATCH_BYTES = 64 * 1024;
const MASK_BYTES = 4;
const NOTHING = Buffer.alloc(0);
const UNCOMPRESSED = { compress: false };

let scratch = viewed(Buffer.allocUnsafeSlow(SCRATCH_BYTES));

/** What the library asks of an extension while it reads. Its own would keep a zlib stream for each socket. */
interface Extension {
  /** The library reads no further until `done`, which must not be called before this returns. */
  decompress(fragment: Buffer, last: boolean, done: (error: null, data: Buffer) => void): void;
  cleanup(): void;
}

const frameBytes = (length: number): number => headerBytes(length) + MASK_BYTES + length;

/** Routes the library's events without a closure or a listener for each socket. */
export class LibrarySocket extends WebSocket {
  owner: WsSocket | undefined;
  /** The library's table, in which its reader looks for what inflates a frame. */
  declare readonly _extensions: Record<string, Extension>;

  override emit(event: string | symbol, data?: unknown, binary?: unknown): boolean {
    if (event === 'message' || event === 'ping' || event === 'pong')
      this.owner?.parsed((data as Buffer).length, event === 'message');
    if (event === 'message') this.owner?.received(data as Buffer, binary === true);
    else if (event === 'ping') this.owner?.pinged();
    else if (event === 'pong') this.owner?.ponged();
    else if (event === 'close') this.owner?.gone();
    // An error is the client's breach of protocol, for which the library is already closing the connection.
    return true;
  }
}

/** The library reads, and sends control frames. It compresses nothing and so queues nothing, so writes can go around it. */
export class WsSocket extends BaseSocket implements Extension {
  private readonly library: LibrarySocket;
  private readonly raw: Duplex;
  private watching = false;
  /** What the library has read and not yet handed over. */
  private partial = 0;
  private told = 0;
  private readonly maxMessageBytes: number;
  /** Of a compressed message that is not whole yet. */
  private fragments: Uint8Array[] | undefined;
  /** While this is above zero, the library is behind the chunks that have come. */
  private inflating = 0;

  constructor(library: LibrarySocket, raw: Duplex, maxMessageBytes: number, compressor?: Compressor) {
    super(compressor);
    this.maxMessageBytes = maxMessageBytes;
    if (compressor) library._extensions[EXTENSION] = this;
    this.library = library;
    this.raw = raw;
    library.owner = this;
    raw.on('data', this.read.bind(this));
  }

  parsed(length: number, message: boolean): void {
    this.partial -= frameBytes(length);
    // A message in fragments had more headers than one. All that came before this chunk was its own.
    if (message && this.inflating === 0) this.partial = Math.min(this.partial, 0);
  }

  decompress(fragment: Buffer, last: boolean, done: (error: null, data: Buffer) => void): void {
    this.fragments ??= [];
    // A copy outside Node's pool, or each byte could keep a whole chunk or slab alive until the last has come.
    this.fragments.push(last ? fragment : new Uint8Array(fragment));
    this.inflating++;
    const finish = (): void => {
      done(null, last ? this.inflateFragments() : NOTHING);
      this.inflating--;
      this.tell();
    };
    process.nextTick(() => (this.open && this.peer?.inTurn ? this.peer.inTurn(finish) : finish()));
  }

  cleanup(): void {
    this.fragments = undefined;
  }

  private inflateFragments(): Buffer {
    const { fragments = [] } = this;
    this.fragments = undefined;
    const message = this.open ? inflate(fragments, this.maxMessageBytes) : NOTHING;
    if (typeof message === 'number') this.close(message, '');
    const data = typeof message === 'number' ? NOTHING : message;
    // From here on it counts as if it had come as it is.
    this.partial += fragments.reduce((rest, { length }) => rest - frameBytes(length), frameBytes(data.length));
    return data;
  }

  override pause(paused: boolean): void {
    if (paused && this.open) this.library.pause();
    else this.library.resume();
  }

  write(messages: Frames): void {
    if (!this.open || this.library.readyState !== WebSocket.OPEN || messages.length === 0) return;
    const frames = this.compressor ? compressEvents(messages, this.compressor) : messages;
    const length = encodedBytes(frames);
    const out = this.bufferFor(length);
    encode(frames, out.bytes);
    this.send(out, length);
  }

  override writeRun(run: EventRun): void {
    if (!this.open || this.library.readyState !== WebSocket.OPEN) return;
    const length = runBytes(run);
    const out = this.bufferFor(length);
    encodeRun(run, out);
    this.send(out, length);
  }

  private bufferFor(length: number): Viewed<Buffer> {
    return length <= SCRATCH_BYTES && this.raw.writableLength === 0 ? scratch : viewed(Buffer.allocUnsafe(length));
  }

  private send(out: Viewed<Buffer>, length: number): void {
    this.raw.write(out.bytes.subarray(0, length));
    // What the kernel did not take at once is still read from the buffer, so the socket keeps it.
    if (out === scratch && this.raw.writableLength > 0) scratch = viewed(Buffer.allocUnsafeSlow(SCRATCH_BYTES));
    this.watch();
  }

  override writeLong(head: Uint8Array, body: Uint8Array): boolean {
    if (!this.open || this.library.readyState !== WebSocket.OPEN) return false;
    if (this.compressor?.deflated(body)) return super.writeLong(head, body);
    this.raw.cork();
    this.raw.write(encodeStart(head, body));
    this.raw.write(body);
    this.raw.uncork();
    this.watch();
    return true;
  }

  writeBinary(messages: readonly Uint8Array[]): void {
    if (!this.open) return;
    this.raw.cork();
    for (const message of messages) this.library.send(message, UNCOMPRESSED);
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
    // Or the client's close frame would never be read.
    this.library.resume();
    this.library.close(code, reason);
    this.dropLongMessage();
  }

  /** Nobody is charged for what a closing socket holds, so it does not wait for the client with much of a message. */
  private dropLongMessage(): void {
    if (this.partial > SCRATCH_BYTES) this.cut();
  }

  protected cut(): void {
    this.library.terminate();
  }

  /** It follows the library's own listener, which has by then handed over each plain message that the chunk completed. */
  private read(chunk: Buffer): void {
    this.partial += chunk.length;
    if (!this.open) this.dropLongMessage();
    this.tell();
  }

  private tell(): void {
    if (this.partial === this.told) return;
    this.told = this.partial;
    this.arriving(this.partial);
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
