import { nowSeconds } from '../../../schema/event.ts';
import type { Matchable } from '../../../schema/filter.ts';
import type { CommunityStore } from '../../../subsystems/store/index.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { stages, tally } from '../../runtime/metrics/tally.ts';
import { DeliveredSet } from './delivered-set.ts';
import { Fanout } from './fanout.ts';
import type { LiveEvent, Span } from './live-event.ts';
import { LiveIndex } from './live-index.ts';

/** What a delivery uses of its community. */
interface DeliveryCommunity {
  asFiltered(event: Matchable, audience: number): Matchable;
  /** False if no subscription here could match an event for this audience. */
  wants(audience: number): boolean;
  hosts(): readonly string[];
}

const NO_CHANNELS: DeliveryCommunity = { asFiltered: (event) => event, wants: () => true, hosts: () => [] };

const LOG_PAGE = 500;
/** With this many events delivered beyond a gap, further events wait in the log until the gap is filled. */
export const MOST_AHEAD = 200_000;

/**
 * Brings each of a community's events to this pod's subscribers once. Commits are announced as spans of the log;
 * whatever no announcement covered, such as an import or what the bus lost, is read from the log.
 */
export class Delivery {
  readonly index = new LiveIndex();
  readonly fanout: Fanout;
  readonly #store: CommunityStore;
  readonly #community: DeliveryCommunity;
  /** Every stored event up to this number has been delivered, or waits in the fan-out. */
  head: number;
  /** Spans beyond a gap, as `previous` to `head`, and their events. */
  readonly #spans = new Map<number, number>();
  #ahead: DeliveredSet | undefined;
  #repairing = false;

  constructor(store: CommunityStore, head: number, holder: Holder, community = NO_CHANNELS) {
    this.fanout = new Fanout(this.index, holder);
    this.#community = community;
    this.#store = store;
    this.head = head;
  }

  /** How much it remembers about what came ahead of `head`. */
  get ahead(): number {
    return (this.#ahead?.size ?? 0) + this.#spans.size;
  }

  /** The highest number below `limit` that it has passed or delivered. */
  highestBelow(limit: number): number {
    const numbers = [this.head, ...this.#spans.values(), ...(this.#ahead?.numbers ?? [])];
    return numbers.reduce((highest, seq) => (seq < limit && seq > highest ? seq : highest), 0);
  }

  /** The pod's view of access must be at least as new as the events. A span is given only with all its events. */
  publish(events: readonly LiveEvent[], span: Span | undefined): void {
    if (this.skipTo(span?.head ?? 0)) return;
    const began = performance.now();
    const inOrder = span !== undefined && span.previous <= this.head;
    const full = !inOrder && this.ahead >= MOST_AHEAD;
    const fresh: LiveEvent[] = [];
    for (const live of events) {
      if (live.seq !== 0) {
        if (full || live.seq <= this.head || this.#ahead?.covers(live.seq, live.event)) continue;
        if (!inOrder) this.#seenAhead().add(live.seq, live.event, this.#community.hosts());
      }
      fresh.push(inOrder || live.seq === 0 ? live : { ...live, resume: this.head });
    }
    this.fanout.deliver(fresh);
    stages.fanout.record(events.length, began);
    if (!span || full) return;
    if (inOrder) this.#advance(span.head);
    else if (span.head > span.previous) this.#spans.set(span.previous, span.head);
  }

  hasDelivered(seq: number): boolean {
    return seq <= this.head && this.fanout.idle;
  }

  /** With nobody listening, what is committed up to `through` needs no delivery: a later subscriber's history has it. */
  skipTo(through: number): boolean {
    if (this.index.size === 0) this.#advance(through);
    return this.index.size === 0;
  }

  /** Delivers from the log whatever is missing up to `through`, a watermark that the view is confirmed for. */
  async repair(through: number): Promise<void> {
    if (this.#repairing) return;
    this.#repairing = true;
    try {
      while (this.head < through) {
        if (this.skipTo(through)) return;
        const entries = await this.#store.readLog(this.head, through, LOG_PAGE);
        const now = nowSeconds();
        const missing = entries.filter(
          ({ seq, audience, expiry }) => expiry > now && !this.#ahead?.has(seq) && this.#community.wants(audience),
        );
        for await (const page of this.#store.open(missing)) {
          const events = page.map((stored) => {
            const { seq, audience } = stored.entry;
            return { event: this.#community.asFiltered(stored, audience), seq, audience, body: stored.body };
          });
          tally.repaired += events.length;
          this.publish(events, { previous: this.head, head: events.at(-1)?.seq ?? 0 });
          await this.fanout.room();
        }
        this.#advance(entries.length < LOG_PAGE ? through : entries[LOG_PAGE - 1].seq);
      }
    } finally {
      // Under steady traffic something is always ahead, so the record is never dropped whole.
      this.#ahead?.forget(this.head);
      this.#repairing = false;
    }
  }

  #seenAhead(): DeliveredSet {
    this.#ahead ??= new DeliveredSet();
    return this.#ahead;
  }

  #advance(head: number): void {
    this.head = Math.max(this.head, head);
    for (let moved = this.#spans.size > 0; moved; ) {
      moved = false;
      for (const [previous, end] of this.#spans) {
        if (previous > this.head) continue;
        this.#spans.delete(previous);
        this.head = Math.max(this.head, end);
        moved = true;
      }
    }
    if (this.#ahead && this.#ahead.highest <= this.head) this.#ahead = undefined;
  }
}
