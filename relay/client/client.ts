import type { Filter as PlainFilter } from 'nostr-tools/filter';
import { WebSocket } from '#websocket';
import type { NostrEvent } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import type { Position } from '../../schema/order.ts';
import { type Draft, HttpClient, type HttpOptions } from './http.ts';
import { asError, Refused, UNREACHABLE } from './refused.ts';
import { backoffMs } from './retry.ts';
import type { Signer } from './signers.ts';

export type Filter = PlainFilter & {
  before_id?: string;
  search_mode?: 'prefix';
  page?: number;
  order?: 'accepted';
  after?: number;
  before?: number;
  top_level?: boolean;
};

export interface Numbered {
  readonly event: NostrEvent;
  /** Its number in the relay's order of acceptance. */
  readonly seq: number;
}

export interface Listener {
  /** The filters have been sent, as they are again on each new connection. */
  began?(): void;
  /** A stored event has a position if the filters ask for the order of acceptance. */
  event(event: NostrEvent, position?: Position): void;
  /** History has ended, as it does again after each new connection. `more` says that a limit left some out. */
  ended?(more: boolean): void;
  /** The filters are sent again after a refusal that has a `retryMs`, and on each new connection. */
  closed?(refusal: Refused): void;
}

export interface ClientOptions extends HttpOptions {
  /** Told why the connection is not as it should be: `UNREACHABLE`, or a failed AUTH. Told nothing once it is up. */
  readonly onProblem?: (problem?: Error) => void;
}

export interface Extension {
  began?(): void;
  /** Every message from the relay. */
  message?(message: [verb: string, ...rest: unknown[]]): void;
}

interface Subscription {
  readonly filters: Filter[] | (() => Filter[]);
  readonly listener: Listener;
  failures: number;
  retry?: ReturnType<typeof setTimeout>;
}

type Settle = (outcome: string | Error) => void;

const LARGEST_PAGE = 2000;
/** A connection that has said nothing for this long is asked something, and given up if it stays silent as long again. */
export const SILENCE_MS = 20_000;
const CLOSED = 'closed: the client was closed';

/**
 * A connection to one community. It opens when first needed, authenticates, and comes back by itself. What the relay
 * has not answered is sent again on the next connection, so a call waits while the relay is away.
 */
export class Client extends HttpClient {
  /** The community's ws or wss address. */
  readonly address: string = this.origin.replace(/^http/, 'ws');
  readonly #onProblem: (problem?: Error) => void;
  readonly #subscriptions = new Map<string, Subscription>();
  readonly #unanswered = new Map<string, { event: NostrEvent; settle: Settle }>();
  readonly #extensions = new Set<Extension>();
  readonly #closing: AbortController;
  #session = new AbortController();
  #socket: WebSocket | undefined;
  #ready = false;
  #failures = 0;
  #serial = 0;
  /** While connected it watches for silence, and otherwise it reconnects. */
  #timer: ReturnType<typeof setTimeout> | undefined;
  #heard = false;

  constructor({ onProblem, signal, ...options }: ClientOptions) {
    const closing = new AbortController();
    super({ ...options, signal: closing.signal });
    this.#closing = closing;
    this.#onProblem = onProblem ?? ((): void => undefined);
    if (signal?.aborted) this.close();
    signal?.addEventListener('abort', () => this.close(), { signal: closing.signal });
  }

  /** Aborts when the client closes or changes its signer, for other sockets that were opened with its key. */
  get session(): AbortSignal {
    return this.#session.signal;
  }

  /** A connection cannot give up a key, so another signer takes another connection. Subscriptions stay. */
  setSigner(signer: Signer | undefined): void {
    this.signer = signer;
    const [session, signedOut] = [this.#session, new Error('You signed out.')];
    if (!this.signal?.aborted) this.#session = new AbortController();
    session.abort(signedOut);
    this.#abandon(signedOut);
    if (this.#socket) this.reconnect();
  }

  /** Sends a signed event as it is, and resolves with the text of the relay's OK. */
  send(event: NostrEvent): Promise<string> {
    return new Promise((resolve, reject) => {
      this.signal?.throwIfAborted();
      if (!this.#socket) this.reconnect();
      const twin = this.#unanswered.get(event.id);
      const settle: Settle = (outcome) => {
        twin?.settle(outcome);
        if (typeof outcome === 'string') resolve(outcome);
        else reject(outcome);
      };
      this.#unanswered.set(event.id, { event, settle });
      if (!twin) this.write('EVENT', event);
    });
  }

  /** Signs a draft once, and resolves when the relay has it. A signed event goes as it is. */
  async publish(draft: Draft | NostrEvent): Promise<NostrEvent> {
    const event = await this.sign(draft);
    await this.send(event);
    return event;
  }

  /** It lasts across connections, until the function that it returns is called. A function gives the filters anew each time. */
  subscribe(filters: Subscription['filters'], listener: Listener): () => void {
    this.signal?.throwIfAborted();
    const id = String(++this.#serial);
    this.#subscriptions.set(id, { filters, listener, failures: 0 });
    if (!this.#socket) this.reconnect();
    this.#ask(id);
    return () => {
      clearTimeout(this.#subscriptions.get(id)?.retry);
      if (this.#subscriptions.delete(id)) this.write('CLOSE', id);
    };
  }

  /** The stored events, in the relay's order. `more` says that a limit left some out. */
  async query(...filters: Filter[]): Promise<{ events: NostrEvent[]; more: boolean }> {
    const { numbered, more } = await this.#stored(filters);
    return { events: numbered.map(({ event }) => event), more };
  }

  /** The same in the order of acceptance: newest first, or oldest first from `after`. */
  queryOrdered(...filters: Filter[]): Promise<{ numbered: Numbered[]; more: boolean }> {
    return this.#stored(filters.map((filter) => ({ ...filter, order: 'accepted' })));
  }

  /** Every stored match of a filter, in as many pages as the relay's limit takes. */
  async queryAll(filter: Filter): Promise<NostrEvent[]> {
    const all: NostrEvent[] = [];
    for (let cursor = {}; ; ) {
      const { events, more } = await this.query({ ...filter, ...cursor, limit: LARGEST_PAGE });
      all.push(...events);
      const last = events.at(-1);
      if (!more || !last) return all;
      cursor = { until: last.created_at, before_id: last.id };
    }
  }

  /** Sends any message, unless the connection is down. */
  write(...message: unknown[]): void {
    if (this.#ready) this.#socket?.send(JSON.stringify(message));
  }

  /** For the verbs of extensions. `began` is called on each connection, behind its AUTH. It returns how to stop. */
  listen(extension: Extension): () => void {
    this.#extensions.add(extension);
    if (!this.#socket) this.reconnect();
    if (this.#ready) extension.began?.();
    return () => this.#extensions.delete(extension);
  }

  /** NIP-42. The device's clock may have been put right while it was away, so a retry asks for the relay's again. */
  async signAuth(challenge: string, checksClock: boolean): Promise<NostrEvent> {
    if (checksClock) await this.info(true).catch(() => undefined);
    const tags = [
      ['relay', this.address],
      ['challenge', challenge],
    ];
    return this.sign({ kind: Kind.clientAuth, tags });
  }

  /** Opens a new connection now. */
  reconnect(): void {
    this.#disconnect();
    if (this.signal?.aborted) return;
    if (this.signer) void this.clockSet();
    const socket = new WebSocket(`${this.address}/?hints=1`);
    this.#socket = socket;
    socket.onmessage = ({ data }): void => this.#receive(JSON.parse(String(data)));
    socket.onerror = (): void => undefined;
    socket.onclose = (): void => this.#lost();
    this.#watch(true);
  }

  /** Ends the connection and every call. */
  close(): void {
    const closed = new Refused(CLOSED);
    this.#closing.abort(closed);
    this.#session.abort(closed);
    this.#disconnect();
    this.#abandon(closed);
    for (const { listener, retry } of [...this.#subscriptions.values()]) {
      clearTimeout(retry);
      listener.closed?.(closed);
    }
    this.#subscriptions.clear();
  }

  #stored(filters: Filter[]): Promise<{ numbered: Numbered[]; more: boolean }> {
    const found = new Map<string, Numbered>();
    return new Promise((resolve, reject) => {
      const stop = this.subscribe(filters, {
        began: () => found.clear(),
        event: (event, position) => found.set(event.id, { event, seq: position?.seq ?? 0 }),
        ended(more) {
          stop();
          resolve({ numbered: [...found.values()], more });
        },
        closed(refusal) {
          stop();
          reject(refusal);
        },
      });
    });
  }

  #disconnect(): void {
    clearTimeout(this.#timer);
    this.#ready = false;
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
  }

  #lost(): void {
    this.#disconnect();
    this.#timer = setTimeout(() => this.reconnect(), backoffMs(this.#failures++));
    this.#onProblem(UNREACHABLE);
  }

  /** A network can drop a connection without telling either end, and a page cannot send pings. */
  #watch(asked: boolean): void {
    this.#heard = false;
    this.#timer = setTimeout(() => {
      if (asked && !this.#heard) return this.#lost();
      const asking = this.#ready && !this.#heard;
      if (asking) this.query({ ids: [], limit: 0 }).catch(() => undefined);
      this.#watch(asking);
    }, SILENCE_MS);
  }

  #abandon(reason: Error): void {
    for (const { event, settle } of this.#unanswered.values()) if (event.kind !== Kind.clientAuth) settle(reason);
    this.#unanswered.clear();
  }

  #ask(id: string): void {
    const { filters, listener, retry } = this.#subscriptions.get(id) ?? {};
    if (!this.#ready || !filters) return;
    clearTimeout(retry);
    listener?.began?.();
    this.write('REQ', id, ...(typeof filters === 'function' ? filters() : filters));
  }

  /** The relay holds what follows an AUTH until it has the outcome, so nothing waits for that here. */
  async #begin(challenge: string): Promise<void> {
    const socket = this.#socket;
    const checksClock = this.#failures > 0;
    const settle: Settle = (outcome) => {
      if (this.#socket !== socket || typeof outcome === 'string') return;
      // What was sent behind a misdated AUTH is refused too, so it goes again on a new connection.
      if (checksClock || !(outcome instanceof Refused && outcome.prefix === 'invalid')) return this.#onProblem(outcome);
      this.#failures++;
      this.reconnect();
    };
    this.#onProblem();
    const auth = this.signer && (await this.signAuth(challenge, checksClock).catch((e) => settle(asError(e))));
    if (this.#socket !== socket || socket?.readyState !== WebSocket.OPEN) return;
    [this.#ready, this.#failures] = [true, 0];
    if (auth) this.write('AUTH', auth);
    for (const [id, { event }] of this.#unanswered) {
      if (event.kind === Kind.clientAuth) this.#unanswered.delete(id);
      else this.write('EVENT', event);
    }
    if (auth) this.#unanswered.set(auth.id, { event: auth, settle });
    for (const extension of this.#extensions) extension.began?.();
    for (const id of [...this.#subscriptions.keys()]) this.#ask(id);
  }

  #receive(message: [string, string, unknown, unknown]): void {
    const [verb, id, first, second] = message;
    for (const extension of this.#extensions) extension.message?.(message);
    this.#heard = true;
    if (verb === 'AUTH') void this.#begin(id);
    if (verb === 'OK') {
      const waiting = this.#unanswered.get(id);
      this.#unanswered.delete(id);
      waiting?.settle(first ? String(second) : new Refused(String(second)));
    }
    const subscription = this.#subscriptions.get(id);
    if (!subscription) return;
    if (verb === 'EVENT') subscription.listener.event(first as NostrEvent, second as Position | undefined);
    if (verb === 'EOSE') {
      subscription.failures = 0;
      subscription.listener.ended?.(Array.isArray(first) && first.includes('more'));
    }
    if (verb === 'CLOSED') {
      const refusal = new Refused(String(first));
      if (refusal.retryMs !== undefined)
        subscription.retry = setTimeout(() => this.#ask(id), refusal.retryMs + backoffMs(++subscription.failures));
      subscription.listener.closed?.(refusal);
    }
  }
}
