import { bodyAt } from '../../../schema/body-list.ts';
import type { Compressor } from './deflate.ts';
import {
  type Accept,
  CloseCode,
  type EventRun,
  type Frames,
  type Handlers,
  type Socket,
  type SocketHandlers,
} from './transport.ts';

const CLOSE_GRACE_MS = 5000;
const MAX_REASON_BYTES = 123;
const MAX_UNANSWERED_PINGS = 3;
/** Both libraries queue a pong for every ping, which a client that never reads could make them do for ever. */
const MAX_UNREAD_PONGS = 10_000;

/** The life of a WebSocket, whichever library carries it: open, then perhaps closing, then gone. */
export abstract class BaseSocket implements Socket {
  /** False from the first of `close`, `terminate` and `gone`. Nothing is written or delivered afterwards. */
  protected open = true;
  /** Only if the client took `permessage-deflate`. */
  protected readonly compressor: Compressor | undefined;
  protected peer: SocketHandlers | undefined;
  private deadline: NodeJS.Timeout | undefined;
  private unansweredPings = 0;
  private unreadPongs = 0;

  constructor(compressor?: Compressor) {
    this.compressor = compressor;
  }

  get compresses(): boolean {
    return this.compressor?.hasTime === true;
  }

  abstract writeBinary(messages: readonly Uint8Array[]): void;
  abstract write(frames: Frames): void;
  abstract buffered(): number;
  protected abstract sendPing(): void;
  protected abstract sendClose(code: number, reason: string): void;
  protected abstract cut(): void;

  close(code: number, reason: string): void {
    if (!this.open) return;
    this.open = false;
    this.deadline = setTimeout(() => this.cut(), CLOSE_GRACE_MS).unref();
    const { read } = new TextEncoder().encodeInto(reason, new Uint8Array(MAX_REASON_BYTES));
    this.sendClose(code, reason.slice(0, read));
  }

  writeLong(head: Uint8Array, body: Uint8Array): boolean {
    this.write([head, body]);
    return false;
  }

  writeRun({ head, bodies, from, to, last }: EventRun): void {
    const frames: Frames = [];
    for (let i = from; i < to; i++) frames.push(head, bodyAt(bodies, i));
    if (last) frames.push(last);
    this.write(frames);
  }

  pause(_paused: boolean): void {}

  terminate(): void {
    this.open = false;
    this.cut();
  }

  ping(): void {
    if (this.unansweredPings++ === MAX_UNANSWERED_PINGS) this.terminate();
    else if (this.open) this.sendPing();
  }

  start(accept: Accept, handlers: Handlers): void {
    try {
      this.peer = accept(this);
    } catch (error) {
      handlers.failed?.(error);
      this.close(CloseCode.internalError, 'internal error');
    }
  }

  received(data: Buffer, binary: boolean): void {
    if (this.open) this.peer?.message(data, binary);
  }

  protected arriving(bytes: number): void {
    if (this.open) this.peer?.arriving?.(bytes);
  }

  pinged(): void {
    this.unreadPongs = this.buffered() === 0 ? 0 : this.unreadPongs + 1;
    if (this.unreadPongs > MAX_UNREAD_PONGS) this.terminate();
  }

  ponged(): void {
    if (this.open) this.unansweredPings = 0;
  }

  drained(): void {
    if (this.open) this.peer?.drain();
  }

  gone(): void {
    this.open = false;
    clearTimeout(this.deadline);
    // Later, since the peer may be in the middle of the call that closed the socket.
    setImmediate(() => this.peer?.closed());
  }
}
