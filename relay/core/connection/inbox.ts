import { Refusal } from '../../../schema/reasons.ts';
import type { Holder } from '../../runtime/budget/holder.ts';

const MOST_MESSAGES = 32_768;
const MOST_BYTES = 16 * 1024 * 1024;
const BUFFER_BYTES = 128;
/** Room for a `CLOSE`, which frees memory and so is not refused for lack of it. */
const SHORT_BYTES = 300;

const TOO_FAST = new Refusal('rate-limited', 'too many messages are waiting; retry in 1 s');

/** Messages that wait for the connection's earlier ones, or for its turn. They stay unparsed, so that their size is what it seems. */
export class Inbox {
  bytes = 0;
  readonly #holder: Holder;
  #arriving: Buffer[] = [];
  /** In reverse, so that taking one moves no others. */
  #leaving: Buffer[] = [];

  constructor(holder: Holder) {
    this.#holder = holder;
  }

  get size(): number {
    return this.#arriving.length + this.#leaving.length;
  }

  get next(): Buffer | undefined {
    return this.#leaving.at(-1) ?? this.#arriving[0];
  }

  /** Keeps a copy, or says why it cannot. */
  put(data: Buffer): Refusal | undefined {
    if (this.size >= MOST_MESSAGES || this.bytes >= MOST_BYTES) return TOO_FAST;
    const bytes = data.length + BUFFER_BYTES;
    const refusal = data.length > SHORT_BYTES ? this.#holder.reserve(bytes) : void this.#holder.hold(bytes);
    if (refusal) return refusal;
    this.#arriving.push(Buffer.from(data));
    this.bytes += data.length;
    return undefined;
  }

  /** There must be a `next`. */
  take(): Buffer {
    if (this.#leaving.length === 0) [this.#leaving, this.#arriving] = [this.#arriving.reverse(), this.#leaving];
    const data = this.#leaving.pop() as Buffer;
    this.bytes -= data.length;
    this.#holder.hold(-data.length - BUFFER_BYTES);
    return data;
  }
}
