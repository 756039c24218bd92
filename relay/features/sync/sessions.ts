import { setTimeout as sleep } from 'node:timers/promises';
import { type Filter, readFilters } from '../../../schema/filter.ts';
import type { Limits } from '../../../schema/limits.ts';
import { type Message, negentropyFrame } from '../../../schema/messages.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Reader } from '../../core/access/reader.ts';
import type { VerbSessions } from '../../core/connection/slots.ts';
import { perCommunity } from '../../core/feature.ts';
import type { RateLimiter } from '../../core/limits/rate-limiter.ts';
import { type Listing, Query } from '../../core/query/query.ts';
import type { Requester } from '../../core/query/requester.ts';
import { readSubscriptionId } from '../../core/query/requests.ts';
import type { Client } from '../../core/query/subscription.ts';
import { requestBytes } from '../../runtime/budget/costs.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { refusalFrame } from '../../runtime/metrics/frames.ts';
import { ITEM_BYTES, Items, MOST_ITEMS } from './negentropy/items.ts';
import { reconcile } from './negentropy/reconcile.ts';
import { fromHex, Malformed } from './negentropy/wire.ts';

const MOST_SESSIONS = 8;
const REPLY_BYTES = 250_000;
const RECONCILE_MS = 1;
const IDLE_MS = 60_000;
const LIFE_MS = 600_000;
/** Listing this many events counts as a request. */
const ITEMS_PER_REQUEST = 500;

/** A set that needs more of the pod's memory than this is refused for good, so that its client divides it. */
const MEMORY_SHARE = 1 / 16;
const mostItemsIn = perCommunity((_, { settings }) =>
  Math.min(MOST_ITEMS, Math.floor((settings.memoryBytes * MEMORY_SHARE) / (2 * ITEM_BYTES))),
);

const NO_SESSION = new Refusal('closed', 'there is no such sync');
const IDLE = new Refusal('closed', `the sync was idle for ${IDLE_MS / 1000} s`);
const TOO_LONG = new Refusal('closed', `a sync may last ${LIFE_MS / 1000} s`);
const OUT_OF_TURN = invalid('the last message has not been answered yet');
const ACCESS_CHANGED = new Refusal('restricted', 'your access has changed; open the sync again');

/** NIP-77's filter. It stands for all its matches, unless it has a `limit`. */
export function readSyncFilter(input: unknown, limits: Limits): Filter | Refusal {
  const all = Number.POSITIVE_INFINITY;
  // NDK sends its filter in a list.
  const filter = Array.isArray(input) && input.length === 1 ? input[0] : input;
  const filters = readFilters([filter], { ...limits, defaultLimit: all, maxLimit: all });
  return filters instanceof Refusal ? filters : filters[0];
}

/** One reconciliation, over the events that its reader could read when it opened. */
class Session implements Requester {
  cancelled = false;
  readonly #client: Client;
  readonly #limiter: RateLimiter | undefined;
  readonly #filter: Filter;
  readonly #end: (refusal: Refusal) => void;
  readonly #idle: NodeJS.Timeout;
  readonly #life: NodeJS.Timeout;
  readonly #audiences = new Set<number>();
  #keys: readonly string[];
  #items: Items | undefined;
  #answering = false;
  #count = 0;
  #bytes = 0;

  constructor(client: Client, limiter: RateLimiter | undefined, filter: Filter, end: (refusal: Refusal) => void) {
    this.#client = client;
    this.#limiter = limiter;
    this.#filter = filter;
    this.#end = end;
    this.#keys = client.reader.keys;
    this.#hold(requestBytes([filter]));
    this.#idle = setTimeout(end, IDLE_MS, IDLE);
    this.#life = setTimeout(end, LIFE_MS, TOO_LONG);
  }

  get reader(): Reader {
    return this.#client.reader;
  }

  get holder(): Holder {
    return this.#client.holder;
  }

  /** Sends the reply to a message, or ends the session. */
  async answer(id: string, message: Buffer): Promise<void> {
    this.holder.hold(message.length);
    const refusal = this.#answering ? OUT_OF_TURN : await this.#client.tenant.guard(this.#reply(id, message));
    this.holder.hold(-message.length);
    if (refusal && !this.cancelled) this.#end(refusal);
  }

  /** Why its reader may no longer have the set. Events shown one by one, as to a guest, outlast no change. */
  recheck(): Refusal | undefined {
    const { reader } = this;
    const isIn = (audience: number): boolean => audience < 0 || !!reader.precheck({ audience, kind: 1, authorHint: 0 });
    const kept = this.#keys.every((key) => reader.keys.includes(key)) && [...this.#audiences].every(isIn);
    this.#keys = reader.keys;
    return reader.check([this.#filter]) ?? (kept ? undefined : ACCESS_CHANGED);
  }

  close(): void {
    this.cancelled = true;
    clearTimeout(this.#idle);
    clearTimeout(this.#life);
    this.#hold(-this.#bytes);
    this.#items = undefined;
  }

  async #reply(id: string, message: Buffer): Promise<Refusal | undefined> {
    const { tenant, outbox } = this.#client;
    this.#answering = true;
    await tenant.confirmForRead();
    const items = this.#items ?? (await this.#list());
    if (items instanceof Refusal) return items;
    await outbox.room();
    return this.holder.run(() => this.#reconcile(id, items, message), RECONCILE_MS);
  }

  #reconcile(id: string, items: Items, message: Buffer): Refusal | undefined {
    if (this.cancelled) return undefined;
    this.#items = items;
    this.#answering = false;
    this.#idle.refresh();
    try {
      this.#client.outbox.control(negentropyFrame(id, reconcile(items, message, REPLY_BYTES)));
      return undefined;
    } catch (error) {
      if (error instanceof Malformed) return invalid(error.message);
      throw error;
    }
  }

  async #list(): Promise<Items | Refusal> {
    const listings: Listing[] = [];
    const refusal = await new Query(this.#client.tenant, this).list(this.#filter, {
      admit: async (entries) => {
        if (this.cancelled) return NO_SESSION;
        for (const { audience } of entries) this.#audiences.add(Math.max(audience, -1));
        return this.#reserve(entries.length) ?? this.#pay(Math.floor(entries.length / ITEMS_PER_REQUEST));
      },
      take: (listing) => listings.push(listing),
    });
    return refusal ?? (this.cancelled ? NO_SESSION : Items.of(listings));
  }

  /** A set takes twice its size while it is built. */
  #reserve(count: number): Refusal | undefined {
    const most = mostItemsIn(this.#client.tenant);
    this.#count += count;
    if (this.#count > most)
      return new Refusal('blocked', `a sync may cover ${most} events; narrow it, or divide it by since and until`);
    const refusal = this.holder.reserve(count * 2 * ITEM_BYTES);
    if (!refusal) this.#bytes += count * 2 * ITEM_BYTES;
    return refusal;
  }

  #hold(bytes: number): void {
    this.#bytes += bytes;
    this.holder.hold(bytes);
  }

  /** A listing that outruns its rate limit waits, since a refusal would only make the client start it again. */
  async #pay(requests: number): Promise<undefined> {
    while (!this.cancelled && requests > 0 && this.#limiter?.spend(this.reader.authenticated, 'requests', requests)) {
      await sleep(1000);
    }
    if (!this.cancelled) this.#idle.refresh();
    return undefined;
  }
}

/** NIP-77 on one connection. */
export class SyncSessions implements VerbSessions {
  readonly #client: Client;
  readonly #limiter: RateLimiter | undefined;
  readonly #sessions = new Map<unknown, Session>();

  constructor(client: Client, limiter: RateLimiter | undefined) {
    this.#client = client;
    this.#limiter = limiter;
  }

  receive(message: Message): Refusal | undefined {
    const [verb, subject] = message;
    const id = readSubscriptionId(subject, this.#client.tenant.view.limits);
    if (id instanceof Refusal) return id;
    if (verb !== 'NEG-MSG') this.close(id);
    if (verb === 'NEG-CLOSE') return undefined;
    const session = verb === 'NEG-OPEN' ? this.#open(id, message[2]) : (this.#sessions.get(id) ?? NO_SESSION);
    if (session instanceof Refusal) return session;
    try {
      void session.answer(id, fromHex(message[verb === 'NEG-OPEN' ? 3 : 2]));
      return undefined;
    } catch (error) {
      return invalid((error as Malformed).message);
    }
  }

  close(id: unknown): void {
    this.#sessions.get(id)?.close();
    this.#sessions.delete(id);
  }

  closeAll(): void {
    for (const id of this.#sessions.keys()) this.close(id);
  }

  endAll(refusal: Refusal): void {
    for (const id of this.#sessions.keys()) this.#end(id, refusal);
  }

  recheck(): void {
    for (const [id, session] of this.#sessions) {
      const refusal = session.recheck();
      if (refusal) this.#end(id, refusal);
    }
  }

  #open(id: string, input: unknown): Session | Refusal {
    const filter = readSyncFilter(input, this.#client.tenant.view.limits);
    if (filter instanceof Refusal) return filter;
    const refusal = this.#client.reader.check([filter]);
    if (refusal) return refusal;
    if (this.#sessions.size === MOST_SESSIONS) {
      return new Refusal('blocked', `a connection may have ${MOST_SESSIONS} open syncs`);
    }
    const session = new Session(this.#client, this.#limiter, filter, (cause) => this.#end(id, cause));
    this.#sessions.set(id, session);
    return session;
  }

  #end(id: unknown, refusal: Refusal): void {
    this.close(id);
    this.#client.outbox.control(refusalFrame(['NEG-MSG', id], refusal));
  }
}
