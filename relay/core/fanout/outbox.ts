import { type BodyList, bodyAt } from '../../../schema/body-list.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { release, retain } from '../../runtime/budget/shared-bytes.ts';
import { slowLanes, tally } from '../../runtime/metrics/tally.ts';
import { CloseCode, type Frames, type Socket } from '../transport/transport.ts';
import type { Fanout, Sink } from './fanout.ts';

/** A reader that is further behind than this is cut off, since the alternative is a silent gap. */
const MOST_BYTES = 16 * 1024 * 1024;
/** History waits, and volatile events are dropped, while this much is unsent. */
const SLOW_BYTES = 512 * 1024;
/** A write copies its bytes, so a socket gets the next one only when the kernel has taken the last. */
const WRITE_BYTES = 60 * 1024;
const WRITES_AT_ONCE = 8;
/** Compressing this much takes about one slice of the thread. */
const COMPRESSED_WRITE_BYTES = 24 * 1024;
/** So short a reply is not worth timing. */
const SHORT_BYTES = 16 * 1024;
const STRING_BYTES = 32;
const CLOSE_MS = 5000;

const MOST_CONFLATED_BYTES = 4 * 1024 * 1024;

let replying: Outbox[] = [];

function flushReplies(): void {
  const outboxes = replying;
  replying = [];
  for (const outbox of outboxes) outbox.flushReplies();
}

/**
 * What a connection is about to send, in the order that it was added. Replies go out once a tick, and live events with
 * their community's fan-out. What the socket has no room for waits here, where readers of one event share its bytes.
 *
 * - Open: frames are added and written. While it is `slow` or `lagging`, history waits and ephemeral events are dropped.
 * - Closing (`close`): nothing is added, and the socket closes once the rest is written, or after `CLOSE_MS`.
 * - Abandoned (`cutOff`, or the client left): what is unsent is dropped.
 */
export class Outbox implements Sink {
  readonly #socket: Socket;
  readonly #holder: Holder;
  readonly #fanout: Fanout;
  #frames: Frames | undefined;
  /** In `#frames`. */
  #queued = 0;
  /** How many items at the start of `#frames` wait for the reader and are charged to it, and their bytes. */
  #kept = 0;
  #keptBytes = 0;
  /** In the socket, when it was last asked. */
  #buffered = 0;
  /** A long body that the socket is sending without a copy of its own. */
  #sharedBody: Uint8Array | undefined;
  /** Live events that subscriptions keep until their history is out. */
  #held = 0;
  #conflated: Map<object, Map<string, [head: Uint8Array, body: Uint8Array]>> | undefined;
  #conflatedBytes = 0;
  #waiters: (() => void)[] | undefined;
  #replying = false;
  #inFanout = false;
  #closed = false;
  #closeSocket: (() => void) | undefined;

  constructor(socket: Socket, holder: Holder, fanout: Fanout) {
    this.#socket = socket;
    this.#holder = holder;
    this.#fanout = fanout;
  }

  get unsent(): number {
    return this.#queued + this.#buffered + this.#held;
  }

  get slow(): boolean {
    return this.#queued + this.#buffered > SLOW_BYTES;
  }

  /** The control lane: never dropped, and after the events that were added before it. */
  control(frame: string): void {
    this.#reserve(frame.length)?.push(frame);
    this.#replySoon();
  }

  /** The history lane: never dropped. */
  event(head: Uint8Array, body: Uint8Array): void {
    this.#reserve(head.length + body.length)?.push(head, body);
    this.#replySoon();
  }

  /** Whether these can all be added without the reader becoming slow. */
  hasRoomFor(head: Uint8Array, { sizes }: BodyList): boolean {
    return sizes.reduce((sum, size) => sum + head.length + size, this.#queued + this.#buffered) <= SLOW_BYTES;
  }

  /** A whole history and its last message. They are written at once if nothing waits, and the rest takes the lanes above. */
  answer(head: Uint8Array, bodies: BodyList, last: string): void {
    const { sizes } = bodies;
    let from = 0;
    while (!this.#frames && this.#buffered === 0 && !this.#closed && !this.#socket.compresses) {
      let to = from;
      let bytes = 0;
      while (to < sizes.length && bytes + head.length + sizes[to] <= WRITE_BYTES) bytes += head.length + sizes[to++];
      const done = to === sizes.length;
      if (to === from && !done) break;
      this.#socket.writeRun({ head, bodies, from, to, last: done ? last : undefined });
      tally.sentBytes += bytes + (done ? last.length : 0);
      this.#measure();
      if (done) return;
      from = to;
    }
    for (; from < sizes.length; from++) this.event(head, bodyAt(bodies, from));
    this.control(last);
  }

  /** The stored lane: never dropped. Ephemeral events come this way too, unless the reader is lagging. */
  live(head: Uint8Array, body: Uint8Array): void {
    this.#reserve(head.length + body.length)?.push(head, body);
    if (!this.#inFanout) this.#joinFanout();
  }

  /** While this holds, the volatile lane is dropped and the conflated one waits. */
  get lagging(): boolean {
    return this.#keptBytes + this.#buffered > SLOW_BYTES;
  }

  /** Whether anything waits for the reader. What is added now delays all that follows it. */
  get behind(): boolean {
    return this.#keptBytes + this.#buffered > 0;
  }

  /** The conflated lane: of a subscription's events with one key, only the newest is sent when the reader has caught up. */
  conflate(owner: object, key: string, head: Uint8Array, body: Uint8Array): void {
    slowLanes.conflated++;
    this.#conflated ??= new Map();
    const newest = this.#conflated.get(owner) ?? new Map();
    this.#conflated.set(owner, newest);
    const older = newest.get(key)?.[1];
    const growth = body.length - (older?.length ?? 0);
    if (this.#closed || this.#conflatedBytes + growth > MOST_CONFLATED_BYTES) return;
    this.#conflatedBytes += growth;
    if (older) release(this.#holder, older);
    newest.set(key, [head, retain(this.#holder, body)]);
  }

  /** Drops what waits in the conflated lane for a subscription that has ended. */
  forget(owner: object): void {
    for (const [, body] of this.#conflated?.get(owner)?.values() ?? []) {
      this.#conflatedBytes -= body.length;
      release(this.#holder, body);
    }
    this.#conflated?.delete(owner);
  }

  /** Counts a body that is kept elsewhere for this reader against its bound. Keep what it returns, and `free` that. */
  hold(body: Uint8Array): Uint8Array {
    this.#held += body.length;
    this.#checkBound();
    return retain(this.#holder, body);
  }

  free(body: Uint8Array): void {
    this.#held -= body.length;
    release(this.#holder, body);
  }

  /** Paces history: a promise for when there is room, or nothing if there is room now. */
  room(): Promise<void> | undefined {
    if (!this.slow || this.#closed) return undefined;
    slowLanes.history++;
    return new Promise((resolve) => {
      this.#waiters ??= [];
      this.#waiters.push(resolve);
    });
  }

  flushReplies(): void {
    const flush = (): void => {
      this.#replying = false;
      this.#flush();
      if (this.#frames && this.#buffered === 0) this.#replySoon();
    };
    if (this.#queued > SHORT_BYTES) void this.#holder.run(flush);
    else if (this.#socket.compresses) this.#holder.budget.thread.step(this.#holder, flush);
    else flush();
  }

  flushLive(): number {
    this.#inFanout = false;
    const bytes = this.#flush();
    if (this.#frames && this.#buffered === 0) this.#joinFanout();
    return bytes;
  }

  drained(): void {
    this.#measure();
    if (this.#frames && this.#buffered === 0) this.#replySoon();
    this.#afterWrite();
  }

  /** Sends what was added, then closes the connection. A reader gets a few seconds for that. */
  close(code: number, reason: string): void {
    if (this.#closed) return;
    this.#closed = true;
    const deadline = setTimeout(() => this.cutOff(code, reason), CLOSE_MS).unref();
    this.#closeSocket = () => {
      clearTimeout(deadline);
      this.#socket.close(code, reason);
    };
    this.#wake();
    this.flushReplies();
  }

  /** Drops what is unsent, and closes the connection. */
  cutOff(code: number, reason: string): void {
    this.abandon();
    this.#socket.close(code, reason);
  }

  abandon(): void {
    this.#closed = true;
    if (this.#frames) this.#releaseKept(this.#frames);
    this.#frames = undefined;
    this.#queued = 0;
    this.#releaseSharedBody();
    for (const owner of this.#conflated?.keys() ?? []) this.forget(owner);
    this.#wake();
  }

  get closed(): boolean {
    return this.#closed;
  }

  #reserve(bytes: number): Frames | undefined {
    if (this.#closed) return undefined;
    this.#queued += bytes;
    this.#frames ??= [];
    this.#checkBound();
    return this.#frames;
  }

  #replySoon(): void {
    if (this.#replying) return;
    this.#replying = true;
    if (replying.push(this) === 1) setImmediate(flushReplies);
  }

  #joinFanout(): void {
    this.#inFanout = true;
    this.#fanout.flushSoon(this);
  }

  /** Returns how many bytes it wrote or kept. */
  #flush(): number {
    const before = this.#queued - this.#keptBytes;
    for (let i = 0; i < WRITES_AT_ONCE && this.#frames && this.#buffered === 0; i++) {
      const frames = this.#takeWrite(this.#frames);
      const [head, body] = frames;
      if (typeof head === 'string' || body.length <= WRITE_BYTES) this.#socket.write(frames);
      else this.#writeLong(head, retain(this.#holder, body as Uint8Array));
      if (this.#kept > 0) this.#releaseKept(frames);
      this.#measure();
      if (this.#frames && this.#socket.compresses && this.#holder.budget.thread.due) break;
    }
    if (this.#frames && this.#buffered > 0) this.#keep(this.#frames);
    this.#afterWrite();
    return Math.max(0, before - this.#queued + this.#keptBytes);
  }

  #writeLong(head: Uint8Array, body: Uint8Array): void {
    if (this.#socket.writeLong(head, body) && this.#socket.buffered() > 0) this.#sharedBody = body;
    else release(this.#holder, body);
  }

  #releaseSharedBody(): void {
    if (this.#sharedBody) release(this.#holder, this.#sharedBody);
    this.#sharedBody = undefined;
  }

  #takeWrite(frames: Frames): Frames {
    let bytes = this.#queued;
    let end = frames.length;
    const most = this.#socket.compresses ? COMPRESSED_WRITE_BYTES : WRITE_BYTES;
    if (bytes > most) {
      for (bytes = 0, end = 0; end < frames.length; ) {
        const width = typeof frames[end] === 'string' ? 1 : 2;
        const length = frames[end].length + (width === 2 ? frames[end + 1].length : 0);
        if (end > 0 && bytes + length > most) break;
        bytes += length;
        end += width;
      }
    }
    this.#queued -= bytes;
    tally.sentBytes += bytes;
    if (end < frames.length) return frames.splice(0, end);
    this.#frames = undefined;
    return frames;
  }

  #keep(frames: Frames): void {
    for (let at = this.#kept; at < frames.length; at++) {
      const head = frames[at];
      if (typeof head === 'string') this.#holder.hold(head.length + STRING_BYTES);
      else frames[++at] = retain(this.#holder, frames[at] as Uint8Array);
    }
    this.#kept = frames.length;
    this.#keptBytes = this.#queued;
  }

  /** Frees the kept ones among frames that were the first in the queue. */
  #releaseKept(frames: Frames): void {
    const end = Math.min(this.#kept, frames.length);
    for (let at = 0; at < end; at++) {
      const head = frames[at];
      this.#keptBytes -= head.length;
      if (typeof head === 'string') {
        this.#holder.hold(-head.length - STRING_BYTES);
      } else {
        this.#keptBytes -= frames[++at].length;
        release(this.#holder, frames[at] as Uint8Array);
      }
    }
    this.#kept -= end;
  }

  #measure(): void {
    const buffered = this.#socket.buffered();
    if (buffered === this.#buffered) return;
    // A write that the kernel took only part of keeps its whole buffer.
    const charge = (bytes: number): number => (bytes > 0 && !this.#sharedBody ? Math.max(bytes, WRITE_BYTES) : 0);
    this.#holder.hold(charge(buffered) - charge(this.#buffered));
    this.#buffered = buffered;
    if (buffered === 0) this.#releaseSharedBody();
  }

  #afterWrite(): void {
    if (this.#conflated && !this.lagging) {
      for (const [owner, newest] of this.#conflated) {
        for (const [head, body] of newest.values()) this.event(head, body);
        this.forget(owner);
      }
      this.#conflated = undefined;
    }
    if (!this.slow) this.#wake();
    if (!this.#frames) this.#closeSocket?.();
  }

  #checkBound(): void {
    if (this.#closed || this.unsent <= MOST_BYTES) return;
    slowLanes.stored++;
    this.cutOff(CloseCode.policyViolation, 'error: the client reads too slowly');
  }

  #wake(): void {
    const waiters = this.#waiters;
    this.#waiters = undefined;
    if (waiters) for (const wake of waiters) wake();
  }
}
