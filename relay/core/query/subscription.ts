import type { Filter } from '../../../schema/filter.ts';
import { isExpendable, Kind, privacyOf } from '../../../schema/kinds.ts';
import { eoseFrame, eventHead, type Hint, noticeFrame, withPosition } from '../../../schema/messages.ts';
import { areOrdered, matchesOrdered, type OrderedFilter } from '../../../schema/order.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type IndexEntry, MemoryBodies, StoredEvent } from '../../../subsystems/store/index.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { stages, tally } from '../../runtime/metrics/tally.ts';
import type { Reader } from '../access/reader.ts';
import { DeliveredSet } from '../fanout/delivered-set.ts';
import type { Subscriber } from '../fanout/fanout.ts';
import type { LiveEvent } from '../fanout/live-event.ts';
import type { Listener } from '../fanout/live-index.ts';
import type { Outbox } from '../fanout/outbox.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { historyInMemory, type Recipient, sendHistory } from './history.ts';

export interface Client extends Subscriber {
  readonly holder: Holder;
  readonly tenant: Tenant;
  readonly outbox: Outbox;
  readonly reader: Reader;
  /** Whether its EOSE carries NIP-67's hint. Some libraries drop an EOSE that does, and wait for ever. */
  readonly takesHints: boolean;
}

const MOST_NAMED = 100;
const LONGEST_NAME = 128;

/** One wording for private, hidden, deleted and unknown channels. */
function unreadableNotice(subscription: string, channels: readonly string[]): string {
  const named = channels.slice(0, MOST_NAMED).map((id) => JSON.stringify(id.slice(0, LONGEST_NAME)));
  if (channels.length > MOST_NAMED) named.push(`and ${channels.length - MOST_NAMED} more`);
  const cause = `subscription ${JSON.stringify(subscription)} goes on without channels that are not there for you to read`;
  return noticeFrame(`restricted: ${cause}: ${named.join(', ')}`);
}

/**
 * One REQ. It listens before it reads history, so that no event is lost or repeated between the two.
 *
 * - Loading (`#held` is set): history goes out, and live events are held. EOSE ends this state.
 * - Overlapping (`#seen` is set): live events go out, except those that history has shown, replaced or deleted.
 * - Live: the feed has passed all that history showed, so every match goes out.
 * - Loading again, after an AUTH: the stored matches that only the new keys may read go out, with no second EOSE.
 * - Closed, from any state: by CLOSE, a refusal or the end of the connection.
 */
export class Subscription implements Listener, Recipient {
  readonly id: string;
  readonly filters: readonly Filter[];
  readonly askedAt = performance.now();
  readonly #client: Client;
  readonly #head: Uint8Array;
  /** Its filters, if they ask for the order of acceptance. Each stored event then goes out with its position. */
  readonly #ordered: readonly OrderedFilter[] | undefined;
  /** A watermark from before it began to listen. Events up to it are history, and those above can come both ways. */
  readonly #from: number;
  readonly #topics: readonly string[] | undefined;
  #listening: Promise<unknown> | undefined;
  #held: LiveEvent[] | undefined = [];
  #seen: DeliveredSet | undefined;
  /** How many of the connection's keys history is read with, once that has begun. An AUTH waits for the next pass. */
  #keys: number | undefined;
  /** The same for the pass before, whose matches are not sent again. */
  #earlierKeys: number | undefined;
  /** The channels that a notice has named. */
  #unreadable: ReadonlySet<string> | undefined;
  #closed = false;

  constructor(client: Client, id: string, filters: readonly Filter[]) {
    this.id = id;
    this.filters = filters;
    this.#client = client;
    this.#ordered = areOrdered(filters) ? filters : undefined;
    this.#head = Buffer.from(eventHead(id));
    const { delivery, confirmed, link } = client.tenant;
    delivery.skipTo(confirmed);
    this.#from = Math.max(delivery.head, confirmed);
    delivery.index.add(this);
    this.#topics = link?.topicsOf(filters);
    this.#listening = this.#topics && link?.hold(this.#topics);
  }

  get reader(): Reader {
    const { reader } = this.#client;
    return this.#keys === undefined ? reader : reader.withFirstKeys(this.#keys);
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
    const confirming = this.#client.tenant.checkForRead();
    const waited = this.#listening ? Promise.all([this.#listening, confirming]) : confirming;
    if (waited) await waited;
    this.#listening = undefined;
    const first = this.#keys === undefined;
    if (first && waited && (await this.holder.run(() => this.answerFromMemory()))) return undefined;
    if (first && !this.#closed) this.#nameUnreadable();
    let hint: Hint | Refusal;
    do {
      this.#earlierKeys = this.#keys;
      this.#keys = this.#client.reader.authenticated.length;
      hint = await sendHistory(this.#client.tenant, this.filters, this);
      if (hint instanceof Refusal) return hint;
      if (this.#closed) return undefined;
    } while (this.#needsAnotherPass());
    if (first) this.#client.outbox.control(this.#eose(hint));
    this.#goLive();
    return undefined;
  }

  /** The first `run` in one pass, if the index in memory has the whole answer and the socket has room. If not, it does nothing. */
  answerFromMemory(): boolean {
    const { tenant, outbox, reader } = this.#client;
    const began = performance.now();
    const found =
      this.#listening || this.#ordered || this.cancelled ? undefined : historyInMemory(tenant, this.filters, this);
    if (!found) return false;
    const { memory, events, hint } = found;
    const bodies = new MemoryBodies(memory, events);
    if (!outbox.hasRoomFor(this.#head, bodies)) return false;
    this.#nameUnreadable();
    this.#keys = reader.authenticated.length;
    if (tenant.index.seq > this.#from) {
      for (const event of events) {
        const entry = memory.events.entry(event);
        if (entry.seq > this.#from) this.#markSeen(entry, memory.body(event));
      }
    }
    for (const _ of this.filters) tenant.index.answered('cache');
    stages.query.record(events.length, began);
    outbox.answer(this.#head, bodies, this.#eose(hint));
    this.#goLive();
    return true;
  }

  #eose(hint: Hint): string {
    return eoseFrame(this.id, this.#client.takesHints ? hint : undefined);
  }

  #goLive(): void {
    for (const live of this.#releaseHeld()) if (this.#sees(live)) this.#send(live);
  }

  #sees({ event, audience, seq }: LiveEvent): boolean {
    if (this.#ordered?.every((filter) => !matchesOrdered(filter, event, seq))) return false;
    return this.#client.reader.seesLive(this.filters, event, audience);
  }

  #markSeen(entry: IndexEntry, body: Uint8Array): void {
    this.#seen ??= new DeliveredSet();
    this.#seen.add(entry.seq, new StoredEvent(entry, body), this.#client.tenant.view.community.hosts);
  }

  /** After a change of the reader that leaves it open. If it says true, it holds live events until it is `run` again. */
  readerChanged(): boolean {
    if (this.#keys !== undefined) this.#nameUnreadable();
    if (this.#held || !this.#needsAnotherPass()) return false;
    this.#held = [];
    return true;
  }

  /** Whether keys that history was not read with may have matches of their own. If not, they count as read with. */
  #needsAnotherPass(): boolean {
    const { authenticated } = this.#client.reader;
    if (this.#keys === authenticated.length) return false;
    const { view } = this.#client.tenant;
    const granted = authenticated.slice(this.#keys).some((key) => view.knows(key));
    const gains = ({ kinds, limit }: Filter): boolean => limit > 0 && (granted || !kinds || [...kinds].some(privacyOf));
    if (this.filters.some(gains)) return true;
    this.#keys = authenticated.length;
    return false;
  }

  #nameUnreadable(): void {
    const channels = this.#client.reader.unreadableChannels(this.filters);
    const named = this.#unreadable;
    this.#unreadable = channels.length > 0 ? new Set(channels) : undefined;
    const fresh = this.#unreadable && [...this.#unreadable].filter((id) => !named?.has(id));
    if (fresh?.length) this.#client.outbox.control(unreadableNotice(this.id, fresh));
  }

  page(entries: readonly IndexEntry[], bodies: readonly (Uint8Array | undefined)[]): Promise<void> | undefined {
    const { outbox, reader } = this.#client;
    const earlier = this.#earlierKeys === undefined ? undefined : reader.withFirstKeys(this.#earlierKeys);
    for (let i = 0; i < entries.length; i++) {
      const body = bodies[i];
      if (!body || earlier?.sees(new StoredEvent(entries[i], body), entries[i].audience)) continue;
      outbox.event(this.#head, this.#ordered ? withPosition(body, { seq: entries[i].seq }) : body);
      if (entries[i].seq > this.#from) this.#markSeen(entries[i], body);
    }
    return outbox.room();
  }

  receive(live: LiveEvent): void {
    if ((live.seq !== 0 && live.seq <= this.#from) || !this.#sees(live)) return;
    if (!this.#held) {
      if (this.#seen && this.#client.tenant.delivery.hasDelivered(this.#seen.highest)) this.#seen = undefined;
      this.#send(live);
      return;
    }
    this.#held.push({ ...live, body: this.#client.outbox.hold(live.body) });
  }

  close(): void {
    this.#closed = true;
    this.#releaseHeld();
    this.#client.outbox.forget(this);
    this.#client.tenant.delivery.index.remove(this);
    if (this.#topics) this.#client.tenant.link?.release(this.#topics);
  }

  #send({ seq, event, audience, body, resume }: LiveEvent): void {
    const { outbox } = this.#client;
    if (seq !== 0) {
      if (!this.#seen?.covers(seq, event))
        outbox.live(this.#head, this.#ordered ? withPosition(body, { seq, resume }) : body);
    } else if (!(isExpendable(event.kind) ? outbox.behind : outbox.lagging)) {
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
