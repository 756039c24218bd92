import { once, setMaxListeners } from 'node:events';
import type { BlockList } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { type EventTemplate, type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { Kind } from '../../../schema/kinds.ts';
import { type Hint, type Message, readMessage } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { bareHost, isForbiddenAddress } from '../../runtime/addresses.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { forbidden, guardedLookup } from '../../runtime/outgoing/client.ts';
import { VERSION } from '../../runtime/version.ts';

const PATIENCE_MS = 60_000;
const CONNECT_MS = 15_000;
/** How long a relay gets to show that it knows a verb, and how long after a notice, which may be its way to say no. */
const PROBE_MS = 10_000;
const NOTICE_MS = 1000;
const MOST_CHALLENGES = 1000;
const LONGEST_CHALLENGE = 1024;
const MESSAGE_BYTES = 16 * 1024 * 1024;
/** A pod has its neighbours to think of, and a link that is down should say so soon. */
const ON_POD = { messageBytes: 4 * 1024 * 1024, pingMs: 10_000 };
/** How often a request is sent again, by the prefix of its refusal. */
const RETRIES = new Map([
  ['rate-limited', 30],
  ['error', 3],
  ['auth-required', 2],
]);

/** The other relay's "no". Its text is safe to print. */
export class PeerRefusal {
  readonly prefix: string;
  readonly reason: string;

  constructor(reason: unknown) {
    this.reason = typeof reason === 'string' ? reason.slice(0, 200).replace(/\p{Cc}/gu, ' ') : 'no reason';
    this.prefix = this.reason.split(':')[0];
  }

  /** Whether another key might have been served. */
  get forAccess(): boolean {
    return this.prefix === 'auth-required' || this.prefix === 'restricted';
  }
}

interface Waiter {
  hear(message: Message, bytes: number): void;
  fail(error: unknown): void;
}

export type Signer = (template: EventTemplate) => Promise<NostrEvent>;
export type Receiver = (event: unknown, bytes: number) => void;

/** What a connection that a pod makes is held to. */
export interface PodTerms {
  readonly holder: Holder;
  /** The addresses that it may dial besides the public ones. */
  readonly allowed: BlockList;
}

/** A connection to another relay. Calls wait out rate limits, and reject once the connection has failed. */
export class Peer {
  readonly url: string;
  /** Aborts with the cause when the connection ends. */
  readonly ended: AbortSignal;
  readonly #ending = new AbortController();
  readonly #socket: WebSocket;
  readonly #sign: Signer | undefined;
  /** By subscription id or event id. */
  readonly #waiters = new Map<unknown, Waiter>();
  readonly #heartbeat: NodeJS.Timeout;
  readonly #holder: Holder | undefined;
  /** It is not read while events wait for their commit, or its community for the thread. */
  readonly #waits = { commits: false, thread: false };
  #authenticated: Promise<unknown> | undefined;
  #onNotice: (() => void) | undefined;
  #heard = true;
  #ponging = false;
  #serial = 0;
  #challenges = 0;

  private constructor(url: string, sign: Signer | undefined, terms: PodTerms | undefined) {
    this.url = url;
    this.#holder = terms?.holder;
    this.ended = this.#ending.signal;
    // Each event of a batch may be waiting out a rate limit.
    setMaxListeners(0, this.ended);
    this.#sign = sign;
    const headers = { 'user-agent': `meridian-relay/${VERSION}` };
    // Another Meridian sends NIP-67's hints only to a connection that asks.
    const address = `${url}${url.includes('?') ? '&' : '?'}hints=1`;
    const guard = terms && { lookup: guardedLookup(terms.allowed), autoSelectFamily: true };
    const maxPayload = terms ? ON_POD.messageBytes : MESSAGE_BYTES;
    this.#socket = new WebSocket(address, {
      handshakeTimeout: CONNECT_MS,
      maxPayload,
      headers,
      autoPong: false,
      ...guard,
    })
      .on('message', (data) => this.#inTurn(() => this.#read(data as Buffer)))
      .on('ping', (data) => this.#inTurn(() => this.#pong(data)))
      .on('pong', () => this.#inTurn(() => (this.#heard = true)))
      .on('error', (error) => this.#lose(`failed (${error.message || (error as NodeJS.ErrnoException).code})`))
      .on('close', (code, reason) => this.#lose(`was closed (${new PeerRefusal(`${reason}` || `${code}`).reason})`));
    this.#heartbeat = setInterval(
      () => {
        if (!this.#heard && !this.#socket.isPaused) return this.#lose('has gone silent');
        this.#heard = false;
        this.#socket.ping();
      },
      terms ? ON_POD.pingMs : PATIENCE_MS / 2,
    );
  }

  /** Without `sign`, it stays a stranger. */
  static async connect(url: string, sign: Signer | undefined, stop: AbortSignal, terms?: PodTerms): Promise<Peer> {
    stop.throwIfAborted();
    if (terms && isForbiddenAddress(bareHost(url), terms.allowed)) throw forbidden();
    const peer = new Peer(url, sign, terms);
    stop.addEventListener('abort', () => peer.close(stop.reason), { signal: peer.ended });
    await once(peer.#socket, 'open', { signal: peer.ended }).catch(() => peer.ended.throwIfAborted());
    return peer;
  }

  /** Whether it has been asked for AUTH, and so may be shown more than a stranger is. */
  get authenticated(): boolean {
    return this.#authenticated !== undefined;
  }

  /** The stored matches, and NIP-67's hint. With `stay`, later matches follow until the connection ends. */
  request(filter: object, receive: Receiver, stay = false): Promise<{ hint: Hint } | PeerRefusal> {
    return this.#insist(async () => {
      const id = this.newId();
      const end = await this.#ask(id, JSON.stringify(['REQ', id, filter]), ([verb, , detail], bytes) => {
        if (verb === 'EVENT') receive(detail, bytes);
        if (verb === 'CLOSED') return new PeerRefusal(detail);
        if (verb !== 'EOSE') return undefined;
        if (stay) this.#stay(id, receive);
        return { hint: (['finish', 'more'] as const).find((hint) => Array.isArray(detail) && detail.includes(hint)) };
      });
      if (!stay) this.send('CLOSE', id);
      return end;
    });
  }

  /** Resolves with nothing if the relay now has the event. */
  async publish(id: string, json: string): Promise<PeerRefusal | undefined> {
    const answer = await this.#insist(() => this.#offer('EVENT', id, json));
    return answer instanceof PeerRefusal && answer.prefix !== 'duplicate' ? answer : undefined;
  }

  /** Opens a NIP-77 session, and resolves with the payload of the first reply. */
  open(id: string, filter: object, message: Buffer): Promise<{ reply: unknown } | PeerRefusal> {
    return this.#insist(() => this.exchange('NEG-OPEN', id, filter, message.toString('hex')));
  }

  exchange(verb: 'NEG-OPEN' | 'NEG-MSG', id: string, ...rest: unknown[]): Promise<{ reply: unknown } | PeerRefusal> {
    return this.#ask(id, JSON.stringify([verb, id, ...rest]), ([answer, , detail]) => {
      if (answer === 'NEG-MSG') return { reply: detail };
      return answer === 'NEG-ERR' || answer === 'CLOSED' ? new PeerRefusal(detail) : undefined;
    });
  }

  /** Whether the relay answers a small NIP-77 session. One that does not may say so, say nothing, or hang up. */
  async probe(message: Buffer): Promise<boolean> {
    const id = this.newId();
    const giveUp = (ms: number): NodeJS.Timeout => setTimeout(() => this.#waiters.get(id)?.hear(['CLOSED'], 0), ms);
    const timers = [giveUp(PROBE_MS)];
    this.#onNotice = () => (timers[1] ??= giveUp(NOTICE_MS));
    const now = nowSeconds();
    const answer = await this.open(id, { since: now, until: now }, message).catch(() => undefined);
    this.#onNotice = undefined;
    for (const timer of timers) clearTimeout(timer);
    const answered = answer !== undefined && !(answer instanceof PeerRefusal);
    if (answered) this.send('NEG-CLOSE', id);
    return answered;
  }

  newId(): string {
    return `sync-${++this.#serial}`;
  }

  send(...message: unknown[]): void {
    this.#socket.send(JSON.stringify(message));
  }

  /** Stops reading, or goes on, so that what arrives cannot outrun its commits. */
  hold(held: boolean): void {
    this.#wait('commits', held);
  }

  /** Resolves once all that the other relay had sent before this call has arrived. */
  async ping(): Promise<void> {
    this.#socket.ping();
    await once(this.#socket, 'pong', { signal: this.ended }).catch(() => this.ended.throwIfAborted());
  }

  close(cause?: unknown): void {
    this.#ending.abort(cause);
    clearInterval(this.#heartbeat);
    this.#socket.terminate();
    for (const waiter of this.#waiters.values()) waiter.fail(this.ended.reason);
  }

  #lose(how: string): void {
    this.close(new Failure(EXIT.tryLater, `The connection to ${this.url} ${how}.`));
  }

  #wait(what: 'commits' | 'thread', waiting: boolean): void {
    this.#waits[what] = waiting;
    if (this.#waits.commits || this.#waits.thread) this.#socket.pause();
    else if (this.#socket.isPaused) this.#socket.resume();
  }

  #inTurn(receive: () => unknown): void {
    const holder = this.#holder;
    if (!holder) return void receive();
    holder.budget.thread.step(holder, receive);
    const turn = !this.#waits.thread && holder.turn(0);
    if (!turn) return;
    this.#wait('thread', true);
    void turn.then(() => this.#wait('thread', false));
  }

  /** One at a time, or they would pile up for a relay that pings and does not read. */
  #pong(data: Buffer): void {
    if (this.#ponging) return;
    this.#ponging = true;
    this.#socket.pong(data, undefined, () => (this.#ponging = false));
  }

  #read(data: Buffer): void {
    this.#heard = true;
    const message = readMessage(data, MESSAGE_BYTES);
    if (message instanceof Refusal || this.ended.aborted) return;
    const [verb, subject] = message;
    if (verb === 'NOTICE') this.#onNotice?.();
    else if (verb === 'AUTH' && typeof subject === 'string') this.#authenticate(subject);
    else this.#waiters.get(subject)?.hear(message, data.length);
  }

  /** At once, since a relay may give a stranger less without saying so. A refusal shows in the requests that follow. */
  #authenticate(challenge: string): void {
    const sign = this.#sign;
    // Each costs a signature, and is kept until its turn.
    if (!sign || challenge.length > LONGEST_CHALLENGE || ++this.#challenges > MOST_CHALLENGES) return;
    const tags = [
      ['relay', this.url],
      ['challenge', challenge],
    ];
    const answered = (this.#authenticated ?? Promise.resolve()).then(async () => {
      const event = await sign({ kind: Kind.clientAuth, created_at: nowSeconds(), tags, content: '' });
      // Some relays never answer an AUTH.
      const timer = setTimeout(() => this.#waiters.get(event.id)?.hear(['OK'], 0), PROBE_MS);
      await this.#offer('AUTH', event.id, JSON.stringify(event)).finally(() => clearTimeout(timer));
    });
    this.#authenticated = answered.catch((error: unknown) => this.close(error));
  }

  #offer(verb: string, id: string, json: string): Promise<true | PeerRefusal> {
    return this.#ask(id, `["${verb}",${json}]`, ([answer, , ok, reason]) =>
      answer === 'OK' ? ok === true || new PeerRefusal(reason) : undefined,
    );
  }

  #stay(id: string, receive: Receiver): void {
    const hear: Waiter['hear'] = ([verb, , detail], bytes) => {
      if (verb === 'EVENT') receive(detail, bytes);
      if (verb === 'CLOSED') this.#lose(`lost its subscription (${new PeerRefusal(detail).reason})`);
    };
    this.#waiters.set(id, { hear, fail: () => {} });
  }

  async #insist<T>(attempt: () => Promise<T | PeerRefusal>): Promise<T | PeerRefusal> {
    for (let retries = 0; ; retries++) {
      await this.#authenticated;
      const answer = await attempt();
      if (answer instanceof PeerRefusal && answer.prefix === 'auth-required' && !this.#sign) return answer;
      if (!(answer instanceof PeerRefusal) || retries >= (RETRIES.get(answer.prefix) ?? 0)) return answer;
      const advised = /retry in (\d+) s/.exec(answer.reason)?.[1];
      const ms = advised ? Number(advised) * 1000 : 100 * 2 ** retries;
      await sleep(Math.min(ms, PATIENCE_MS / 2), undefined, { signal: this.ended }).catch(() => {});
    }
  }

  /** Sends a frame, and shows `judge` the messages about `subject` until it returns a result. */
  #ask<T>(subject: string, frame: string, judge: (message: Message, bytes: number) => T | undefined): Promise<T> {
    return new Promise((resolve, reject) => {
      this.ended.throwIfAborted();
      const late = (): unknown =>
        this.#socket.isPaused ? timer.refresh() : this.#lose(`brought no answer for ${PATIENCE_MS / 1000} s`);
      const timer = setTimeout(late, PATIENCE_MS);
      const end = (): void => {
        clearTimeout(timer);
        if (this.#waiters.get(subject) === waiter) this.#waiters.delete(subject);
      };
      const waiter: Waiter = {
        hear(message, bytes) {
          const result = judge(message, bytes);
          if (result === undefined) return void timer.refresh();
          end();
          // Or a relay that answers without reading would have frames pile up here.
          void written.then(() => resolve(result));
        },
        fail(error) {
          end();
          reject(error);
        },
      };
      this.#waiters.set(subject, waiter);
      const written = new Promise((done) => this.#socket.send(frame, done));
    });
  }
}
