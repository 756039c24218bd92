import { deletionOf, keeperOf } from '../../../schema/deletion.ts';
import type { Matchable } from '../../../schema/filter.ts';
import { addressOf, Kind } from '../../../schema/kinds.ts';

interface Ending {
  /** The number of the event that did it, and the newest `created_at` that it reaches. */
  readonly seq: number;
  readonly until: number;
}

/**
 * Stored events that were delivered ahead of the delivery's watermark. It rules out sending one again, and sending what
 * one of them has already replaced or deleted. What the watermark has passed needs no record.
 */
export class DeliveredSet {
  readonly #seqs = new Set<number>();
  /** By a key and then an id, an address, or nothing for all of that key's events. */
  readonly #endings = new Map<string, Ending[]>();
  highest = 0;

  /** `hosts` are the community's, which a request to vanish must name. */
  add(seq: number, event: Matchable, hosts: readonly string[]): void {
    this.#seqs.add(seq);
    this.highest = Math.max(this.highest, seq);
    const end = (name: string, until: number): void => {
      const key = event.pubkey + name;
      const earlier = this.#endings.get(key)?.filter((ending) => ending.seq > seq || ending.until > until) ?? [];
      this.#endings.set(key, [...earlier, { seq, until }]);
    };
    const address = addressOf(event);
    if (address !== undefined) end(address, event.created_at);
    const deletion = deletionOf(event, hosts);
    if (!deletion) return;
    for (const id of deletion.ids) end(id, Number.POSITIVE_INFINITY);
    for (const target of deletion.addresses) end(target, event.created_at);
    if (deletion.everything) end('', event.created_at);
  }

  get size(): number {
    return this.#seqs.size;
  }

  get numbers(): Iterable<number> {
    return this.#seqs;
  }

  forget(through: number): void {
    for (const seq of this.#seqs) if (seq <= through) this.#seqs.delete(seq);
    for (const [key, endings] of this.#endings)
      if (endings.every(({ seq }) => seq <= through)) this.#endings.delete(key);
  }

  has(seq: number): boolean {
    return this.#seqs.has(seq);
  }

  covers(seq: number, event: Matchable): boolean {
    if (this.#seqs.has(seq)) return true;
    if (this.#endings.size === 0 || event.kind === Kind.vanish) return false;
    const names = ['', addressOf(event), event.kind === Kind.deletion ? undefined : event.id];
    const ended = (key: string): boolean =>
      this.#endings.get(key)?.some((ending) => ending.seq > seq && ending.until >= event.created_at) ?? false;
    return [event.pubkey, keeperOf(event)].some(
      (key) => key && names.some((name) => name !== undefined && ended(key + name)),
    );
  }
}
