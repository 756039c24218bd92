import { utf8 } from '@scure/base';
import {
  BATCH_HEADER_BYTES,
  type Contract,
  FRAME_HEADER_BYTES,
  MOST_BATCH_BYTES,
  MOST_BATCH_FRAMES,
  MOST_KEY_BYTES,
  VALUE_MS,
  writeBatchHeader,
  writeFrame,
} from '../../schema/streams.ts';
import type { StreamSocket } from './stream-socket.ts';

interface Value {
  readonly key: Uint8Array;
  readonly payload: Uint8Array;
  readonly at: number;
}

interface Flush {
  resolve(): void;
  reject(cause: Error): void;
}

/** Frames are gathered up to this size. A longer frame has a batch to itself. */
const BATCH_BYTES = 60 * 1024;
/** Beyond this much that the network has not taken, volatile frames are dropped. */
const MOST_UNSENT_BYTES = 64 * 1024 * 1024;
/** Beyond this much, values wait, so that a slow line carries only the newest. */
const VALUES_UNSENT_BYTES = 256 * 1024;
const VALUES_PAUSE_MS = 20;
const NO_KEY = new Uint8Array();

const OVERFLOW = new Error('Frames were dropped, because more than 64 MiB of them were waiting for the relay.');

/**
 * A writer's frames on their way to the relay. What is sent in one task leaves as one batch, or as few as hold it.
 *
 * - Open: batches go to the socket.
 * - Interrupted: volatile batches wait, up to a bound. All values are sent again once it is open, since the pod that
 *   had them may be gone. Volatile frames that the relay had not confirmed are not, and the next `flush` rejects.
 * - Ended: `send` throws, and `flush` rejects.
 */
export class Batches {
  readonly #socket: StreamSocket;
  readonly #id: number;
  /** For a conflated writer: the newest for each key, oldest first, and the keys that are yet to be sent. */
  readonly #values: Map<string, Value> | undefined;
  readonly #changed = new Set<string>();
  #mostBytes = MOST_BATCH_BYTES;
  #batch = NO_KEY;
  #length = BATCH_HEADER_BYTES;
  #count = 0;
  #waiting: Uint8Array[] = [];
  #waitingBytes = 0;
  #open = false;
  #scheduled = false;
  /** Batches that were handed to the socket, and how many of them the relay has confirmed. */
  #sent = 0;
  #confirmed = 0;
  #loss: Error | undefined;
  #ended: Error | undefined;
  readonly #flushes = new Set<Flush>();

  constructor(socket: StreamSocket, id: number, contract: Contract) {
    this.#socket = socket;
    this.#id = id;
    this.#values = contract === 'conflated' ? new Map() : undefined;
  }

  send(payload: Uint8Array, key = ''): void {
    if (this.#ended) throw this.#ended;
    if (!(payload instanceof Uint8Array)) throw new TypeError('A payload is a Uint8Array.');
    const keyBytes = key === '' ? NO_KEY : utf8.decode(key);
    if (keyBytes.length > MOST_KEY_BYTES) throw new RangeError(`A key has at most ${MOST_KEY_BYTES} bytes.`);
    const most = this.#mostBytes - BATCH_HEADER_BYTES - FRAME_HEADER_BYTES;
    if (keyBytes.length + payload.length > most)
      throw new RangeError(`A frame's key and payload have at most ${most} bytes.`);
    if (this.#values) {
      this.#values.delete(key);
      this.#values.set(key, { key: keyBytes, payload: new Uint8Array(payload), at: Date.now() });
      this.#changed.add(key);
    } else this.#append(keyBytes, payload);
    if (this.#scheduled) return;
    this.#scheduled = true;
    queueMicrotask(this.#sendUnlessBusy);
  }

  flush(): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      const flush = { resolve, reject };
      this.#flushes.add(flush);
      if (this.#open) this.#confirm(flush);
    });
  }

  /** Hands all that waits to the socket, if it is open. */
  sendAll(): void {
    if (this.#open && this.#values) {
      for (const key of this.#changed) {
        const value = this.#values.get(key);
        if (value) this.#append(value.key, value.payload);
      }
      this.#changed.clear();
      this.#expire(this.#values);
    }
    this.#seal();
  }

  opened(mostBytes: number): void {
    this.#open = true;
    this.#mostBytes = mostBytes;
    for (const batch of this.#waiting) this.#hand(batch);
    [this.#waiting, this.#waitingBytes] = [[], 0];
    if (this.#values) this.#expire(this.#values);
    for (const key of this.#values?.keys() ?? []) this.#changed.add(key);
    this.sendAll();
    for (const flush of this.#flushes) this.#confirm(flush);
  }

  interrupted(cause: Error): void {
    this.#open = false;
    if (this.#values || this.#confirmed === this.#sent) return;
    this.#confirmed = this.#sent;
    this.#loss = this.#flushes.size > 0 ? undefined : cause;
    this.#rejectFlushes(cause);
  }

  ended(cause: Error): void {
    this.#ended ??= cause;
    this.#open = false;
    this.#waiting = [];
    this.#values?.clear();
    this.#rejectFlushes(cause);
  }

  #rejectFlushes(cause: Error): void {
    for (const { reject } of this.#flushes) reject(cause);
    this.#flushes.clear();
  }

  #confirm(flush: Flush): void {
    this.sendAll();
    const sent = this.#sent;
    this.#socket.ping(() => {
      if (!this.#open || !this.#flushes.delete(flush)) return;
      this.#confirmed = sent;
      if (this.#loss) flush.reject(this.#loss);
      else flush.resolve();
      this.#loss = undefined;
    });
  }

  #expire(values: Map<string, Value>): void {
    const oldest = Date.now() - VALUE_MS;
    for (const [key, { at }] of values) {
      if (at > oldest) return;
      values.delete(key);
    }
  }

  readonly #sendUnlessBusy = (): void => {
    if (this.#values && this.#open && this.#socket.unsent > VALUES_UNSENT_BYTES) {
      setTimeout(this.#sendUnlessBusy, VALUES_PAUSE_MS);
      return;
    }
    this.#scheduled = false;
    this.sendAll();
  };

  #append(key: Uint8Array, payload: Uint8Array): void {
    const bytes = FRAME_HEADER_BYTES + key.length + payload.length;
    const full = this.#length + bytes > Math.min(BATCH_BYTES, this.#mostBytes) || this.#count === MOST_BATCH_FRAMES;
    if (full) this.#seal();
    if (this.#length + bytes > this.#batch.length) {
      const larger = new Uint8Array(2 * (this.#length + bytes));
      larger.set(this.#batch);
      this.#batch = larger;
    }
    this.#length = writeFrame(this.#batch, this.#length, key, payload);
    this.#count++;
  }

  #seal(): void {
    if (this.#count === 0) return;
    writeBatchHeader(this.#batch, this.#id, this.#count);
    const batch = this.#batch.slice(0, this.#length);
    [this.#length, this.#count] = [BATCH_HEADER_BYTES, 0];
    if (!this.#values && this.#waitingBytes + this.#socket.unsent > MOST_UNSENT_BYTES) this.#loss = OVERFLOW;
    else if (this.#open) this.#hand(batch);
    else if (!this.#ended) {
      this.#waiting.push(batch);
      this.#waitingBytes += batch.length;
    }
  }

  #hand(batch: Uint8Array): void {
    this.#sent++;
    this.#socket.send(batch);
  }
}
