import { Refusal } from '../../../schema/reasons.ts';
import {
  DELIVERY_HEADER_BYTES,
  eachFrame,
  FRAME_HEADER_BYTES,
  MOST_VALUE_BYTES,
  MOST_VALUES,
  VALUE_MS,
} from '../../../schema/streams.ts';
import { Holder } from '../../runtime/budget/holder.ts';
import { newDelivery } from './protocol.ts';

interface Sender {
  readonly pubkey: string;
  readonly holder: Holder;
  readonly values: Map<string, Value>;
  bytes: number;
}

interface Value {
  readonly sender: Sender;
  readonly key: string;
  /** The whole frame as Latin-1, which is compact and keeps no buffer alive. It is empty once the value has gone. */
  frame: string;
  /** When the sender's pod took it, in Unix milliseconds. Between pods, the later of two values wins. */
  readonly stamp: number;
  /** Whether this pod took it, and so answers for it to the others. */
  readonly own: boolean;
  readonly version: number;
}

/** Values of one sender as a batch for readers. Whoever has been sent it has all up to `version`. */
export interface Page {
  readonly batch: Buffer;
  readonly stamps: readonly number[];
  readonly version: number;
}

const PAGE_BYTES = 64 * 1024;
/** The objects around a value, and those of the one before it, which stays in the log until that is compacted. */
const VALUE_OVERHEAD_BYTES = 300;
/** A sender, with a stream and its topics that may be there for its values alone. */
const SENDER_BYTES = 6 * 1024;
/** A step that a double can still add to the time of day. */
const STAMP_STEP = 0.001;
/** A stamp that is further ahead than this comes from a wrong clock, and must not hide the values that follow it. */
const MOST_AHEAD_MS = 60_000;

const TOO_MANY = new Refusal(
  'blocked',
  `a sender may keep ${MOST_VALUES} keys and ${MOST_VALUE_BYTES / 2 ** 20} MiB in a conflated stream`,
);

/**
 * The newest frame for each sender and key of one stream. They stand in a log in the order of their arrival, so a
 * reader, however slow, costs one number: the version up to which it has been sent them.
 */
export class Values {
  version = 0;
  readonly #stream: number;
  readonly #community: Holder;
  readonly #evicted: (sender: string, refusal: Refusal) => void;
  readonly #senders = new Map<string, Sender>();
  #log: Value[] = [];
  #size = 0;
  /** No value is older than this. */
  #oldest = Number.POSITIVE_INFINITY;

  /** `evicted` hears of a sender whose values the budget has taken away. */
  constructor(stream: number, community: Holder, evicted: (sender: string, refusal: Refusal) => void) {
    this.#stream = stream;
    this.#community = community;
    this.#evicted = evicted;
  }

  get size(): number {
    return this.#size;
  }

  get senders(): string[] {
    return [...this.#senders.keys()];
  }

  /**
   * Keeps well-formed frames, up to the first that is refused, and charges them to `client`. Those from another pod
   * come with their stamps.
   */
  put(pubkey: string, client: string, frames: Buffer, stamps?: readonly number[]): Refusal | undefined {
    const sender = this.#senders.get(pubkey) ?? this.#addSender(pubkey, client);
    const now = Date.now();
    let refusal: Refusal | undefined;
    let index = 0;
    eachFrame(frames, 0, (keyAt, payloadAt, end) => {
      if (refusal) return;
      const key = frames.toString('latin1', keyAt, payloadAt);
      const old = sender.values.get(key);
      const stamp = stamps?.[index++] ?? Math.max(now, (old?.stamp ?? 0) + STAMP_STEP);
      if (old && (stamp === old.stamp || (stamp < old.stamp && old.stamp - now <= MOST_AHEAD_MS))) return;
      const frame = frames.toString('latin1', keyAt - FRAME_HEADER_BYTES, end);
      refusal = this.#keep({ sender, key, frame, stamp, own: !stamps, version: this.version + 1 }, old);
    });
    this.#tidy(sender);
    return refusal;
  }

  /** The next values after a version, or nothing if there are none. */
  pageAfter(version: number, onlyOwn = false): Page | undefined {
    const log = this.#log;
    let low = 0;
    for (let high = log.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (log[middle].version <= version) low = middle + 1;
      else high = middle;
    }
    const values: Value[] = [];
    let bytes = 0;
    for (; low < log.length; low++) {
      const value = log[low];
      if (!value.frame || (onlyOwn && !value.own)) continue;
      if (values.length > 0 && (value.sender !== values[0].sender || bytes + value.frame.length > PAGE_BYTES)) break;
      values.push(value);
      bytes += value.frame.length;
    }
    if (values.length === 0) return undefined;
    const batch = newDelivery(this.#stream, values[0].sender.pubkey, values.length, bytes);
    let at = DELIVERY_HEADER_BYTES;
    for (const { frame } of values) at += batch.write(frame, at, 'latin1');
    return { batch, stamps: values.map(({ stamp }) => stamp), version: log[low - 1].version };
  }

  expire(now: number): void {
    if (now - this.#oldest < VALUE_MS) return;
    this.drop(({ stamp }) => now - stamp >= VALUE_MS);
    this.#oldest = this.#log.reduce((least, { frame, stamp }) => (frame ? Math.min(least, stamp) : least), now);
  }

  dropSender(pubkey: string): void {
    const sender = this.#senders.get(pubkey);
    if (sender) this.#dropFrom(sender, () => true);
  }

  drop(gone: (value: Pick<Value, 'own' | 'stamp'>) => boolean): void {
    for (const sender of this.#senders.values()) this.#dropFrom(sender, gone);
  }

  #addSender(pubkey: string, client: string): Sender {
    const evicted = (refusal: Refusal): void => {
      this.dropSender(pubkey);
      this.#evicted(pubkey, refusal);
    };
    const { budget, community } = this.#community;
    const holder = new Holder(budget, community, client, { evicted });
    const sender = { pubkey, holder, values: new Map(), bytes: 0 };
    holder.hold(SENDER_BYTES);
    this.#senders.set(pubkey, sender);
    return sender;
  }

  #keep(value: Value, old: Value | undefined): Refusal | undefined {
    const { sender, key, frame } = value;
    const more = frame.length - (old?.frame.length ?? 0);
    if (sender.bytes + more > MOST_VALUE_BYTES || (!old && sender.values.size === MOST_VALUES)) return TOO_MANY;
    const charge = old ? more : more + 2 * key.length + VALUE_OVERHEAD_BYTES;
    const refusal = charge > 0 ? sender.holder.reserve(charge) : void sender.holder.hold(charge);
    if (refusal) return refusal;
    if (old) old.frame = '';
    else this.#size++;
    sender.bytes += more;
    sender.values.set(key, value);
    this.#log.push(value);
    this.version = value.version;
    this.#oldest = Math.min(this.#oldest, value.stamp);
    return undefined;
  }

  #dropFrom(sender: Sender, gone: (value: Value) => boolean): void {
    for (const [key, value] of sender.values) {
      if (!gone(value)) continue;
      sender.holder.hold(-value.frame.length - 2 * key.length - VALUE_OVERHEAD_BYTES);
      sender.bytes -= value.frame.length;
      sender.values.delete(key);
      value.frame = '';
      this.#size--;
    }
    this.#tidy(sender);
  }

  #tidy(sender: Sender): void {
    if (this.#log.length > 2 * this.#size) this.#log = this.#log.filter(({ frame }) => frame);
    if (sender.values.size > 0) return;
    sender.holder.close();
    this.#senders.delete(sender.pubkey);
  }
}
