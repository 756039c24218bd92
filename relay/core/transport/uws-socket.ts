import { performance } from 'node:perf_hooks';
import type { Compressor } from './deflate.ts';
import { BaseSocket } from './socket.ts';
import { CloseCode, type Frames } from './transport.ts';
import type { WebSocket } from './uws-library.ts';

type NativeSocket = WebSocket<{ socket: UwsSocket }>;

/**
 * The library's cork buffer, and so the most that one system call carries. Overflowing it saves no call, copies the
 * bytes again and leaves the socket holding as much memory for life, so a long write is cut into several corks.
 */
const CORK_BYTES = 16 * 1024;
const FRAME_HEADER_BYTES = 4;
/** For one UTF-16 code unit. */
const MAX_UTF8_BYTES = 3;

const scratch = Buffer.allocUnsafeSlow(CORK_BYTES);
/** `send` takes no length, so a view of the scratch buffer is kept for each length that has been sent. */
const views = new Array<Uint8Array | undefined>(CORK_BYTES + 1).fill(undefined);

function view(length: number): Uint8Array {
  views[length] ??= new Uint8Array(scratch.buffer, 0, length);
  return views[length];
}

// The write in progress. It lives here so that corking needs no closure.
let target: NativeSocket | undefined;
let compressing: Compressor | undefined;
let pending: Frames = [];
let next = 0;

/** The library takes no message that is compressed already, so it compresses an event for each recipient. */
function sendEvent(native: NativeSocket, message: Uint8Array): void {
  if (compressing?.allows(message.length)) {
    const began = performance.now();
    native.send(message, false, true);
    compressing.spendSince(began);
  } else {
    native.send(message, false);
  }
}

/** Sends as many of the pending messages as fit in one cork, and at least one. */
function sendSome(): void {
  const native = target as NativeSocket;
  const frames = pending;
  let at = next;
  let used = 0;
  let stagedHead: Uint8Array | undefined;
  while (at < frames.length) {
    const head = frames[at] as string | Uint8Array;
    const text = typeof head === 'string';
    // Too low for a string that is not ASCII, which at worst overflows the cork.
    const length = text ? head.length : head.length + (frames[at + 1] as Uint8Array).length;
    used += length + FRAME_HEADER_BYTES;
    if (used >= CORK_BYTES && at > next) break;
    if (text) {
      stagedHead = undefined;
      native.send(length * MAX_UTF8_BYTES > CORK_BYTES ? Buffer.from(head) : view(scratch.write(head)), false);
    } else if (length > CORK_BYTES) {
      sendEvent(native, Buffer.concat([head, frames[at + 1] as Uint8Array]));
    } else {
      if (head !== stagedHead) scratch.set(head);
      stagedHead = head;
      scratch.set(frames[at + 1] as Uint8Array, head.length);
      sendEvent(native, view(length));
    }
    at += text ? 1 : 2;
  }
  next = at;
}

const NO_FRAMES: Frames = [];

/**
 * The library inflates each message as it comes and cannot be paused, so a few bytes could keep the thread busy. A
 * socket that compresses may send this much in long messages at once, and then so much a millisecond.
 */
const LONG_BYTES = 16 * 1024;
const BURST_BYTES = 16 * 1024 * 1024;
const BYTES_PER_MS = 4096;

export class UwsSocket extends BaseSocket {
  /** Unset once closed, since the library throws on a closed socket. */
  native: NativeSocket | undefined;
  private pendingClose: [code: number, reason: string] | undefined;
  /** When its long messages so far would all have come, at the rate that is allowed. */
  private paidUntil = 0;

  override received(data: Buffer, binary: boolean): void {
    if (this.compressor && data.length > LONG_BYTES) {
      const now = performance.now();
      const owed = Math.max(0, this.paidUntil - now);
      this.paidUntil = now + owed + data.length / BYTES_PER_MS;
      if (owed * BYTES_PER_MS > BURST_BYTES) {
        this.close(CloseCode.policyViolation, 'rate-limited: too many long messages for a compressed connection');
        // A close that waits for the client to read would leave the library inflating.
        this.cut();
      }
    }
    super.received(data, binary);
  }

  write(frames: Frames): void {
    const native = this.native;
    if (!this.open || native === undefined) return;
    target = native;
    compressing = this.compressor;
    pending = frames;
    next = 0;
    // The library corks a lone message by itself.
    if (frames.length === (typeof frames[0] === 'string' ? 1 : 2)) sendSome();
    else while (next < frames.length) native.cork(sendSome);
    target = undefined;
    pending = NO_FRAMES;
  }

  writeBinary(messages: readonly Uint8Array[]): void {
    const native = this.native;
    if (!this.open || native === undefined) return;
    native.cork(() => {
      for (const message of messages) native.send(message, true);
    });
  }

  buffered(): number {
    return this.native?.getBufferedAmount() ?? 0;
  }

  protected sendPing(): void {
    this.native?.ping();
  }

  /** `end` gives up the handle, and with it the means to cut a stalled reader, so it waits for the buffer to empty. */
  protected sendClose(code: number, reason: string): void {
    if (this.buffered() === 0) this.native?.end(code, Buffer.from(reason));
    else this.pendingClose = [code, reason];
  }

  protected cut(): void {
    this.native?.close();
  }

  override drained(): void {
    if (this.pendingClose) this.sendClose(...this.pendingClose);
    else super.drained();
  }

  override gone(): void {
    this.native = undefined;
    super.gone();
  }
}
