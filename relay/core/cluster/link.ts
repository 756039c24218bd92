import { randomBytes } from 'node:crypto';
import { scopeOf } from '../../../schema/audience.ts';
import { type Filter, tagCondition } from '../../../schema/filter.ts';
import { goesInChannels, Kind } from '../../../schema/kinds.ts';
import type { Bus, Topic } from '../../../subsystems/bus/index.ts';
import { busBatches } from '../../runtime/metrics/tally.ts';
import { asFiltered } from '../access/accepted-event.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { Delivery } from '../fanout/delivery.ts';
import type { LiveEvent, Span } from '../fanout/live-event.ts';
import { type Envelope, openEnvelope, sealEnvelope } from './envelope.ts';

/** The community's events that are in no channel, and for subscriptions that name none, those of every channel. */
const OTHERS = 'events';
const EVERY_CHANNEL = 'channels';
/** Each commit whole, with its removals, for the pods that have an index of the community in memory. */
const LOG = 'log';
const EVERYTHING = [OTHERS, EVERY_CHANNEL];
const topicOfChannel = (id: string): string => `channel:${id}`;

/** A filter that names more channels than this listens to them all. So does one that names an unknown channel. */
const MOST_NAMED = 64;
/** A topic is let go this long after its last subscription, since most REQs are followed at once by another. */
const LINGER_MS = 1000;
const MOST_WAITING_BYTES = 32 * 1024 * 1024;

/** Tells this process's batches from those of the others. */
const BATCH_PREFIX = randomBytes(6).toString('base64url');
let batches = 0;

/** What a link uses of its community. `Tenant` explains each. */
interface LinkedCommunity extends Pick<CommunityAccess, 'view' | 'timeline' | 'lost'> {
  readonly name: string;
  readonly delivery: Delivery;
  isUnsureOf(audience: number): boolean;
  tryConfirm(): Promise<boolean>;
  heard(span: Span, events: readonly LiveEvent[], removed: Iterable<number>): void;
}

/**
 * One community's end of the bus: which topics this pod needs, what it sends, and what it takes in.
 *
 * - In step: a batch of this pod's epoch is delivered at once. One of another epoch starts a catch-up.
 * - Catching up (`#waiting` is set): batches wait, in order, while the view is confirmed against Postgres. Those that
 *   do not fit or whose epoch was lost are dropped, and their stored events come through the log.
 */
export class BusLink {
  readonly #tenant: LinkedCommunity;
  readonly #bus: Bus;
  /** For each held topic: how many subscriptions need it, and since when none has. */
  readonly #needs = new Map<string, { topic: Topic; count: number; idleSince: number }>();
  /** The latest batches that came on the topic of every channel, whose copies on a channel's own topic are repeats. */
  readonly #recent = new Set<string>();
  #waiting: Envelope[] | undefined;
  #waitingBytes = 0;

  constructor(tenant: LinkedCommunity, bus: Bus) {
    this.#tenant = tenant;
    this.#bus = bus;
  }

  /** The topics on which a match for these filters can come. */
  topicsOf(filters: readonly Filter[]): readonly string[] {
    if (filters.some((filter) => !filter.kinds && !tagCondition(filter, 'h'))) return EVERYTHING;
    const topics = new Set<string>();
    for (const filter of filters) {
      const ids = tagCondition(filter, 'h');
      const kinds = filter.kinds && [...filter.kinds];
      // Clients can make up ids without end, and each topic costs the bus and every pod something.
      const named = ids && ids.size <= MOST_NAMED && [...ids].every((id) => this.#tenant.view.channel(id));
      // A channel's deletion is stored outside it.
      if (!ids || !kinds?.every(goesInChannels) || kinds.includes(Kind.deleteGroup)) topics.add(OTHERS);
      if (kinds && !kinds.some(goesInChannels)) continue;
      if (named) for (const id of ids) topics.add(topicOfChannel(id));
      else topics.add(EVERY_CHANNEL);
    }
    return [...topics];
  }

  /** The promise, if there is one, resolves when the bus has confirmed the topics or has been given up on. */
  hold(topics: readonly string[]): Promise<unknown> | undefined {
    if (this.#tenant.lost) return undefined;
    let unconfirmed: Promise<void>[] | undefined;
    for (const name of topics) {
      const need = this.#needs.get(name) ?? { topic: { group: this.#tenant.name, name }, count: 0, idleSince: 0 };
      this.#needs.set(name, need);
      need.count++;
      const confirming = this.#bus.hold(need.topic, (payload) => this.#receive(name, payload));
      if (confirming) unconfirmed = [...(unconfirmed ?? []), confirming];
    }
    return unconfirmed && Promise.all(unconfirmed);
  }

  release(topics: readonly string[]): void {
    for (const name of topics) {
      const need = this.#needs.get(name);
      if (need && --need.count === 0) need.idleSince = performance.now();
    }
  }

  /** What it misses until the bus has confirmed this, the log brings. */
  holdLog(): void {
    void this.hold([LOG]);
  }

  releaseLog(): void {
    this.release([LOG]);
  }

  /** Lets go of the topics that nobody has needed for a while. */
  tidy(now: number): void {
    for (const [name, { count, idleSince }] of this.#needs) {
      if (count > 0 || now - idleSince < LINGER_MS) continue;
      this.#needs.delete(name);
      this.#bus.release({ group: this.#tenant.name, name });
    }
  }

  /** Lets go of every topic, for the link that takes this one's place. */
  close(): void {
    for (const name of this.#needs.keys()) this.#bus.release({ group: this.#tenant.name, name });
    this.#needs.clear();
  }

  /** Whether an event for this audience could match a subscription here. */
  wants(audience: number): boolean {
    const name = this.#topicOf(audience);
    return this.#needs.has(name) || (name !== OTHERS && this.#needs.has(EVERY_CHANNEL));
  }

  send(events: readonly LiveEvent[], span: Span | undefined): void {
    const byTopic = new Map<string, LiveEvent[]>();
    const add = (name: string, live: LiveEvent): unknown => byTopic.get(name)?.push(live) ?? byTopic.set(name, [live]);
    for (const live of events) {
      const name = this.#topicOf(live.audience);
      // First, so that a pod which holds both knows the second copy for a repeat.
      if (name !== OTHERS) add(EVERY_CHANNEL, live);
      add(name, live);
    }
    if (events.length > 0) busBatches.sent++;
    const batch = BATCH_PREFIX + batches++;
    const { epoch } = this.#tenant.view;
    for (const [name, some] of byTopic) {
      const envelope = { batch, epoch, span: some.length === events.length ? span : undefined, events: some };
      this.#bus.publish({ group: this.#tenant.name, name }, () => sealEnvelope(envelope));
    }
  }

  sendLog(span: Span, events: readonly LiveEvent[], removed: Iterable<number>): void {
    if (span.head === span.previous || this.#tenant.lost) return;
    const { name: group, view } = this.#tenant;
    this.#bus.publish({ group, name: LOG }, () => {
      const stored = events.filter(({ seq }) => seq !== 0);
      return sealEnvelope({ batch: '', epoch: view.epoch, span, events: stored, removed: [...removed] });
    });
  }

  #topicOf(audience: number): string {
    const channel = this.#tenant.view.channelAt(scopeOf(audience));
    return channel ? topicOfChannel(channel.id) : OTHERS;
  }

  #receive(name: string, payload: Buffer): void {
    const envelope = openEnvelope(payload);
    if (name === LOG) {
      if (envelope?.span && envelope.epoch === this.#tenant.view.epoch)
        this.#tenant.heard(envelope.span, envelope.events, envelope.removed ?? []);
      return;
    }
    if (!envelope || (name !== OTHERS && this.#recent.has(envelope.batch))) return;
    busBatches.received++;
    if (name === EVERY_CHANNEL) {
      if (this.#recent.size === 256) this.#recent.delete(this.#recent.values().next().value as string);
      this.#recent.add(envelope.batch);
    }
    if (!this.#waiting && envelope.epoch === this.#tenant.view.epoch) {
      this.#deliver(envelope);
    } else if (this.#waitingBytes < MOST_WAITING_BYTES) {
      this.#waitingBytes += payload.length;
      if (this.#waiting) this.#waiting.push(envelope);
      else void this.#catchUp([envelope]);
    }
  }

  async #catchUp(first: Envelope[]): Promise<void> {
    const tenant = this.#tenant;
    for (let waiting = first; waiting.length > 0; waiting = this.#waiting) {
      this.#waiting = [];
      this.#waitingBytes = 0;
      const confirmed = waiting.some(({ epoch }) => epoch !== tenant.view.epoch) && (await tenant.tryConfirm());
      // An epoch of an earlier timeline may have been lost, and its channels' numbers given to others.
      const least = confirmed ? Math.min(tenant.timeline, tenant.view.epoch) : tenant.view.epoch;
      for (const envelope of waiting) {
        if (envelope.epoch >= least && envelope.epoch <= tenant.view.epoch) this.#deliver(envelope);
      }
    }
    this.#waiting = undefined;
  }

  #deliver({ events, span }: Envelope): void {
    const tenant = this.#tenant;
    // As if the bus had lost it: stored events then come through the log, at the pace of the fan-out.
    if (tenant.delivery.fanout.overloaded) return;
    // An event of an earlier timeline may have been lost. If it was not, the log brings it.
    const fresh = events.filter(({ seq, audience }) =>
      seq === 0 ? !tenant.isUnsureOf(audience) : seq >= tenant.timeline,
    );
    tenant.delivery.publish(
      fresh.map((live) => ({ ...live, event: asFiltered(live.event, live.audience, tenant.view) })),
      span && span.previous >= tenant.timeline ? span : undefined,
    );
  }
}
