import type { Filter } from '../../../schema/filter.ts';
import { Kind } from '../../../schema/kinds.ts';
import { eoseFrame, eventHead } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type IndexEntry, StoredEvent } from '../../../subsystems/store/index.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { tally } from '../../runtime/metrics/tally.ts';
import type { Reader } from '../access/reader.ts';
import { DeliveredSet } from '../fanout/delivered-set.ts';
import type { Subscriber } from '../fanout/fanout.ts';
import type { LiveEvent } from '../fanout/live-event.ts';
import type { Listener } from '../fanout/live-index.ts';
import type { Outbox } from '../fanout/outbox.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { type Recipient, sendHistory } from './history.ts';

export interface Client extends Subscriber {
  readonly holder: Holder;
  readonly tenant: Tenant;
  readonly outbox: Outbox;
  readonly reader: Reader;
  /** Whether its EOSE carries NIP-67's hint. Some libraries drop an EOSE that does, and wait for ever. */
  readonly takesHints: boolean;
}

/**
 * One REQ. It listens before it reads history, so that no event is lost or repeated between the two.
 *
 * - Loading (`#held` is set): history goes out, and live events are held. EOSE ends this state.
 * - Overlapping (`#seen` is set): live events go out, except those that history has shown, replaced or deleted.
 * - Live: the feed has passed all that history showed, so every match goes out.
 * - Closed, from any state: by CLOSE, a refusal or the end of the connection.
 */
export class Subscription implements Listener, Recipient {
  readonly id: string;
  readonly filters: readonly Filter[];
  readonly #client: Client;
  readonly #head: Uint8Array;
  /** A watermark from before it began to listen. Events up to it are history, and those above can come both ways. */
  readonly #from: number;
  readonly #topics: readonly string[] | undefined;
  #listening: Promise<unknown> | undefined;
  #held: LiveEvent[] | undefined = [];
  #seen: DeliveredSet | undefined;
  #closed = false;

  constructor(client: Client, id: string, filters: readonly Filter[]) {
    this.id = id;
    this.filters = filters;
    this.#client = client;
    this.#head = Buffer.from(eventHead(id));
    const { feed, confirmed, link } = client.tenant;
    feed.skipTo(confirmed);
    this.#from = Math.max(feed.head, confirmed);
    feed.index.add(this);
    this.#topics = link?.topicsOf(filters);
    this.#listening = this.#topics && link?.hold(this.#topics);
  }

  get reader(): Reader {
    return this.#client.reader;
  }

  get client(): Client {
    return this.#client;
  }

  get holder(): Holder {
    return this.#client.holder;
  }

  get cancelled(): boolean {
    return this.#closed || this.#client.outbox.closed;
  }

  /** History, EOSE, and then the live events that waited. */
  async run(): Promise<Refusal | undefined> {
    const confirming = this.#client.tenant.confirmForRead();
    if (this.#listening || confirming) await Promise.all([this.#listening, confirming]);
    this.#listening = undefined;
    const hint = await sendHistory(this.#client.tenant, this.filters, this);
    if (hint instanceof Refusal) return hint;
    if (this.#closed) return undefined;
    this.#client.outbox.control(eoseFrame(this.id, this.#client.takesHints ? hint : undefined));
    for (const live of this.#releaseHeld()) if (this.reader.sees(live.event, live.audience)) this.#send(live);
    return undefined;
  }

  page(entries: readonly IndexEntry[], bodies: readonly (Uint8Array | undefined)[]): Promise<void> | undefined {
    const { outbox } = this.#client;
    for (let i = 0; i < entries.length; i++) {
      const body = bodies[i];
      if (!body) continue;
      outbox.event(this.#head, body);
      if (entries[i].seq <= this.#from) continue;
      this.#seen ??= new DeliveredSet();
      this.#seen.add(entries[i].seq, new StoredEvent(entries[i], body), this.#client.tenant.view.community.hosts);
    }
    return outbox.room();
  }

  receive(live: LiveEvent): void {
    if ((live.seq !== 0 && live.seq <= this.#from) || !this.#client.reader.sees(live.event, live.audience)) return;
    if (!this.#held) {
      if (this.#seen && this.#client.tenant.feed.hasDelivered(this.#seen.highest)) this.#seen = undefined;
      this.#send(live);
      return;
    }
    this.#held.push({ ...live, body: this.#client.outbox.hold(live.body) });
  }

  close(): void {
    this.#closed = true;
    this.#releaseHeld();
    this.#client.outbox.forget(this);
    this.#client.tenant.feed.index.remove(this);
    if (this.#topics) this.#client.tenant.link?.release(this.#topics);
  }

  #send({ seq, event, audience, body }: LiveEvent): void {
    const { outbox } = this.#client;
    if (seq !== 0) {
      if (!this.#seen?.covers(seq, event)) outbox.live(this.#head, body);
    } else if (!outbox.lagging) {
      outbox.live(this.#head, body);
    } else if (event.kind === Kind.presence || event.kind === Kind.typing) {
      outbox.conflate(this, `${event.kind}:${audience}:${event.pubkey}`, this.#head, body);
    } else {
      tally.volatileDropped++;
    }
  }

  #releaseHeld(): LiveEvent[] {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const { body } of held) this.#client.outbox.free(body);
    return held;
  }
}
