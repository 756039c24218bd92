import { slowLanes, tally } from '../metrics/tally.ts';
import { CloseCode, type Frames, type Socket } from '../transport/transport.ts';

/** A reader that is further behind than this is cut off, since the alternative is a silent gap. */
const MOST_BYTES = 16 * 1024 * 1024;
/** History waits, and volatile events are dropped, while this much is unsent. */
const SLOW_BYTES = 512 * 1024;

const MOST_CONFLATED_BYTES = 4 * 1024 * 1024;

let dirty: Outbox[] = [];

function flushAll(): void {
  const outboxes = dirty;
  dirty = [];
  for (const outbox of outboxes) outbox.flush();
}

/** What a connection is about to send. It goes out once a tick, in one write, in the order that it was added. */
export class Outbox {
  readonly #socket: Socket;
  #frames: Frames | undefined;
  /** In `#frames`. */
  #queued = 0;
  /** In the socket, when it was last asked. */
  #buffered = 0;
  /** Live events that subscriptions keep until their history is out. */
  #held = 0;
  #conflated: Map<object, Map<string, [head: Uint8Array, body: Uint8Array]>> | undefined;
  #conflatedBytes = 0;
  #waiters: (() => void)[] | undefined;
  #closed = false;

  constructor(socket: Socket) {
    this.#socket = socket;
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
  }

  /** The stored and history lanes: never dropped. Ephemeral events come this way too, unless the reader is lagging. */
  event(head: Uint8Array, body: Uint8Array): void {
    this.#reserve(head.length + body.length)?.push(head, body);
  }

  /** While this holds, the volatile lane is dropped and the conflated one waits. */
  get lagging(): boolean {
    return this.#buffered > SLOW_BYTES;
  }

  /** The conflated lane: of a subscription's events with one key, only the newest is sent when the reader has caught up. */
  conflate(owner: object, key: string, head: Uint8Array, body: Uint8Array): void {
    slowLanes.conflated++;
    this.#conflated ??= new Map();
    const newest = this.#conflated.get(owner) ?? new Map();
    this.#conflated.set(owner, newest);
    const growth = body.length - (newest.get(key)?.[1].length ?? 0);
    if (this.#conflatedBytes + growth > MOST_CONFLATED_BYTES) return;
    this.#conflatedBytes += growth;
    newest.set(key, [head, body]);
  }

  /** Drops what waits in the conflated lane for a subscription that has ended. */
  forget(owner: object): void {
    this.#conflated?.delete(owner);
  }

  /** Counts bytes that are kept elsewhere for this reader against its bound, or with a negative number, frees them. */
  hold(bytes: number): void {
    this.#held += bytes;
    if (bytes > 0) this.#checkBound();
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

  flush(): void {
    if (!this.#frames) return;
    const frames = this.#frames;
    this.#frames = undefined;
    tally.sentBytes += this.#queued;
    this.#queued = 0;
    this.#socket.write(frames);
    this.drained();
  }

  drained(): void {
    this.#buffered = this.#socket.buffered();
    if (this.#conflated && !this.lagging) {
      const waiting = [...this.#conflated.values()].flatMap((newest) => [...newest.values()]);
      this.#conflated = undefined;
      this.#conflatedBytes = 0;
      for (const [head, body] of waiting) this.event(head, body);
    }
    if (!this.slow) this.#wake();
  }

  /** Sends what was added, then closes the connection. */
  close(code: number, reason: string): void {
    this.flush();
    this.abandon();
    this.#socket.close(code, reason);
  }

  abandon(): void {
    this.#closed = true;
    this.#frames = undefined;
    this.#wake();
  }

  get closed(): boolean {
    return this.#closed;
  }

  #reserve(bytes: number): Frames | undefined {
    this.#queued += bytes;
    this.#checkBound();
    if (!this.#frames && !this.#closed) {
      this.#frames = [];
      if (dirty.push(this) === 1) setImmediate(flushAll);
    }
    return this.#frames;
  }

  #checkBound(): void {
    if (this.#closed || this.unsent <= MOST_BYTES) return;
    slowLanes.stored++;
    this.abandon();
    this.#socket.close(CloseCode.policyViolation, 'error: the client reads too slowly');
  }

  #wake(): void {
    const waiters = this.#waiters;
    this.#waiters = undefined;
    if (waiters) for (const wake of waiters) wake();
  }
}
