// Tells a message that the broker sends again from a new one that looks the same. A stamp's states:
//
//   current    delivered on this connection. It ends when the broker has read its acknowledgement, or uses its id again.
//   expected   left from an earlier connection or process. A message with its id and digest makes it current. If none
//              comes while the broker resends, its acknowledgement did arrive, and it ends.
//
// DUP decides nothing across connections: it is set on messages that never got here, and not every broker sets it.
import type { Journal, Stamp } from './journal.ts';

/** A broker resends before it sends anything new, so it has done after this many new messages. */
const NEW_MESSAGES = 1000;
/** Half of all packet ids, so that a broker that counts them up cannot come round to one that is remembered. */
const MOST_STAMPS = 2 ** 15;

type Stamps = Pick<Journal, 'stamps' | 'set'>;

export class Redeliveries {
  readonly #journal: Stamps;
  #expected = new Set<number>();
  #fresh = 0;
  #delivered = 0;

  constructor(journal: Stamps) {
    this.#journal = journal;
  }

  /** `resumed` says that the broker has kept the session. */
  connected(resumed: boolean): void {
    this.#expected = new Set(this.#journal.stamps.keys());
    [this.#fresh, this.#delivered] = [0, 0];
    if (!resumed) this.endResending();
  }

  /** Counts each message that has an id. Frames and skipped messages get no stamp, but they too bring the ids round. */
  delivered(): void {
    if (++this.#delivered === MOST_STAMPS) this.endResending();
  }

  /** Whether it is a copy of a message of this connection, as MQTT 3.1.1 lets a broker send when it tires of waiting. */
  isRetry(id: number, digest: string, dup: boolean): boolean {
    return dup && !this.#expected.has(id) && this.#journal.stamps.get(id)?.digest === digest;
  }

  /** The stamp that the message got before, or else a new one. */
  stampOf(id: number, digest: string, make: () => Stamp): Stamp {
    const { stamps } = this.#journal;
    const earlier = this.#expected.delete(id) && stamps.get(id);
    if (earlier && earlier.digest === digest) return earlier;
    if (++this.#fresh === NEW_MESSAGES) this.endResending();
    const stamp = make();
    this.#journal.set(id, stamp);
    if (stamps.size >= MOST_STAMPS) for (const old of [...stamps.keys()].slice(0, NEW_MESSAGES)) this.#end(old);
    return stamp;
  }

  /** The broker has read this message's acknowledgement. */
  confirmed(id: number, stamp: Stamp): void {
    if (this.#journal.stamps.get(id) === stamp) this.#end(id);
  }

  endResending(): void {
    for (const id of this.#expected) this.#end(id);
  }

  #end(id: number): void {
    this.#expected.delete(id);
    this.#journal.set(id, undefined);
  }
}
