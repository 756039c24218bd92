import { randomUUID } from 'node:crypto';
import { isRecord, type NostrEvent, readEvent } from '../../../schema/event.ts';
import { isExpendable } from '../../../schema/kinds.ts';
import { asMessage, authFrame, type Message, readMessage, salvageMessage } from '../../../schema/messages.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { parsedBytes, parseMs } from '../../runtime/budget/costs.ts';
import type { Evictable } from '../../runtime/budget/holder.ts';
import { LONG_JSON_BYTES, parseInTurns } from '../../runtime/budget/json.ts';
import { SocketHolder } from '../../runtime/budget/socket.ts';
import { okFrame, refusalFrame } from '../../runtime/metrics/frames.ts';
import { clientName } from '../access/client-name.ts';
import { checkAuth } from '../access/credentials.ts';
import { Reader } from '../access/reader.ts';
import { HISTORY_LOST, mayBeStale, STOPPING, UNAVAILABLE } from '../access/refusals.ts';
import type { Answer } from '../admission/admission.ts';
import { Outbox } from '../fanout/outbox.ts';
import { type Answered, Sender } from '../ingest/submission.ts';
import type { RateLimiter } from '../limits/rate-limiter.ts';
import { Throttle } from '../limits/throttle.ts';
import { Requests } from '../query/requests.ts';
import type { Client } from '../query/subscription.ts';
import type { Origin } from '../tenants/origin.ts';
import type { Backlog, OpenSocket, Tenant } from '../tenants/tenant.ts';
import { CloseCode, type Socket, type SocketHandlers } from '../transport/transport.ts';
import { type Binding, checkOrigin } from './binding.ts';
import { Inbox } from './inbox.ts';
import type { SocketSlots, VerbSessions } from './slots.ts';

const MOST_KEYS = 64;
const BUSY = new Refusal('rate-limited', 'the relay is busy; retry in 1 s');

/** With this much in its inbox, a socket is not read while the pod is busy or its events are throttled. */
const BACKED_UP_BYTES = 64 * 1024;

/**
 * One client's WebSocket. Messages take effect in the order sent: while one of them may change what the next is
 * allowed to do, while too many events await their answers, or until its turn on the thread, later ones wait in the inbox.
 *
 * - Open: it takes every message.
 * - Leaving, since the pod is stopping: it refuses new events, and closes once those that it took are answered.
 * - Gone, since the socket has closed: events in the inbox still go in, as a client may publish and leave at once.
 */
export class Connection implements SocketHandlers, OpenSocket, Client, Answered, Evictable {
  readonly tenant: Tenant;
  readonly holder: SocketHolder;
  readonly outbox: Outbox;
  reader: Reader;
  readonly #socket: Socket;
  readonly #origin: Origin;
  readonly #hints: boolean;
  readonly #features: readonly SocketSlots[];
  readonly #limiter: RateLimiter | undefined;
  readonly #challenge = randomUUID();
  readonly #requests = new Requests(this);
  #sender: Sender | undefined;
  #throttle: Throttle | undefined;
  /** By verb. */
  #sessions: Map<string, VerbSessions> | undefined;
  #inbox: Inbox | undefined;
  /** How many things later messages are waiting for. */
  #pauses = 0;
  #resuming = false;
  #leaving = false;
  #gone = false;

  constructor({ tenant, origin, limiter }: Binding, socket: Socket, features: readonly SocketSlots[], hints: boolean) {
    this.tenant = tenant;
    this.holder = new SocketHolder(tenant.holder, clientName(tenant.view, origin.address), socket, this);
    this.outbox = new Outbox(socket, this.holder, tenant.delivery.fanout);
    this.reader = tenant.anonymous;
    this.#socket = socket;
    this.#origin = origin;
    this.#hints = hints;
    this.#features = features;
    this.#limiter = limiter;
    tenant.opened(this, socket);
    this.outbox.control(authFrame(this.#challenge));
    if (tenant.lost) this.historyLost();
    else this.accessChanged();
  }

  get takesHints(): boolean {
    return this.#hints || this.tenant.view.community.settings.eoseHints === true;
  }

  get backlog(): Backlog {
    return { inbox: this.#inbox?.size ?? 0, query: this.#requests.depth, outbox: this.outbox.unsent };
  }

  message(data: Buffer): void {
    const { holder } = this;
    const { thread, memory } = holder.budget;
    // A long message outlasts this call, so it needs the copy that the inbox makes.
    if (
      !this.#inbox &&
      !this.#blocked &&
      data.length <= LONG_JSON_BYTES &&
      thread.mayRun(holder, parseMs(data.length))
    ) {
      const outer = thread.enter(holder);
      this.#read(data);
      thread.enter(outer);
      return;
    }
    this.#inbox ??= new Inbox(holder);
    const refusal = this.#inbox.put(data);
    if (refusal) this.#refuse(salvageMessage(data), refusal);
    // Not otherwise, since a client that publishes and leaves at once would lose what was left unread.
    const busy = this.#throttle?.waiting || thread.waiting > 0 || memory.isShort(memory.capacity / 2);
    if (busy && this.#inbox.bytes > BACKED_UP_BYTES) holder.backUp(true);
    if (!this.#blocked) this.#resumeSoon();
  }

  arriving(bytes: number): void {
    this.holder.arriving(bytes);
  }

  inTurn(inflate: () => void): void {
    void this.holder.run(inflate);
  }

  evicted(refusal: Refusal): void {
    this.#inbox = undefined;
    this.#throttle?.stop();
    for (const open of this.#open) open.closeAll();
    this.outbox.cutOff(CloseCode.policyViolation, this.tenant.activity.note(refusal).message);
  }

  endSubscriptions(refusal: Refusal): void {
    this.#requests.endAll(refusal);
  }

  get #open(): (Requests | VerbSessions)[] {
    return this.#sessions ? [this.#requests, ...new Set(this.#sessions.values())] : [this.#requests];
  }

  get #blocked(): boolean {
    return this.#pauses > 0 || this.#sender?.full === true;
  }

  #read(data: Buffer): void {
    const { maxMessageBytes } = this.tenant.view.limits;
    const limited = this.#limiter?.spend(this.reader.authenticated, 'bytes', data.length);
    if (limited && salvageMessage(data)[0] === 'EVENT') {
      const kept = Buffer.from(data);
      this.#pauseFor(this.#slowDown(kept.length, (again) => (again ? this.#read(kept) : this.#act(limited, kept))));
    } else if (!limited && data.length > LONG_JSON_BYTES && data.length <= maxMessageBytes)
      this.#pauseFor(this.#readLong(data));
    else this.#act(limited ?? readMessage(data, maxMessageBytes), data);
  }

  async #readLong(data: Buffer): Promise<void> {
    const { holder } = this;
    const act = (value: unknown): unknown => holder.closed || this.#act(asMessage(value), data);
    holder.hold(data.length);
    const failure = await this.tenant.guard(parseInTurns(holder, data, this.tenant.view.limits, act));
    holder.hold(-data.length);
    if (failure instanceof Refusal) this.#act(failure, data);
  }

  #act(message: Message | Refusal, data: Buffer): void {
    if (message instanceof Refusal) this.#refuse(salvageMessage(data), message);
    else this.#admit(message, data.length);
  }

  #admit(message: Message, bytes: number): void {
    const expendable = message[0] === 'EVENT' && isRecord(message[1]) && isExpendable(message[1].kind);
    const busy = expendable && this.holder.budget.thread.waiting > 0;
    const limited = busy ? BUSY : this.#limiter?.spendOn(this.reader.authenticated, message);
    if (this.#limiter && message[0] === 'EVENT' && !expendable) {
      this.#throttle ??= new Throttle();
      this.#throttle.count();
      if (limited) {
        const resume = (again: boolean): void => (again ? this.#admit(message, bytes) : this.#refuse(message, limited));
        this.#pauseFor(this.#slowDown(parsedBytes(bytes), resume));
        return;
      }
    }
    const refusal = limited ?? this.#dispatch(message);
    if (refusal && mayBeStale(refusal)) this.#pauseFor(this.#decideAgain(message));
    else if (refusal) this.#refuse(message, refusal);
  }

  /** Keeps an event that is past a rate limit, and then says whether to try it again or to refuse it. */
  async #slowDown(bytes: number, resume: (again: boolean) => void): Promise<void> {
    const { holder } = this;
    this.#throttle ??= new Throttle();
    if (this.#leaving) this.#throttle.stop();
    holder.hold(bytes);
    const again = await this.#throttle.wait(() => this.#inbox?.size ?? 0);
    holder.hold(-bytes);
    if (!holder.closed) resume(again);
  }

  #dispatch(message: Message): Refusal | undefined {
    const verb = message[0];
    if (verb === 'EVENT' || verb === 'AUTH') {
      const event = readEvent(message[1]);
      if (event instanceof Refusal) return event;
      if (this.#leaving) return STOPPING;
      this.#sender ??= new Sender(this.tenant, this, 'socket', this.#origin.address);
      return verb === 'EVENT'
        ? this.#sender.submit(event, this.reader.authenticated)
        : this.#authenticate(event, this.#sender);
    }
    if (this.outbox.closed) return undefined;
    if (verb === 'REQ') return this.#requests.subscribe(message);
    if (verb === 'COUNT') return this.#requests.count(message);
    if (verb !== 'CLOSE') {
      const sessions = this.#sessionsFor(verb);
      return sessions
        ? sessions.receive(message)
        : new Refusal('unsupported', `unknown message ${JSON.stringify(verb.slice(0, 40))}`);
    }
    if (typeof message[1] !== 'string') return invalid('CLOSE needs a subscription id');
    this.#requests.close(message[1]);
    return undefined;
  }

  #sessionsFor(verb: string): VerbSessions | undefined {
    const verbs = !this.#sessions?.has(verb) && this.#features.find(({ verbs }) => verbs?.names.includes(verb))?.verbs;
    if (verbs) {
      const sessions = verbs.open(this, this.#limiter);
      this.#sessions ??= new Map();
      for (const name of verbs.names) this.#sessions.set(name, sessions);
    }
    return this.#sessions?.get(verb);
  }

  answered(event: NostrEvent, answer: Answer): void {
    this.outbox.control(okFrame(event.id, this.tenant.activity.note(answer)));
    if (this.#inbox || this.#leaving || this.#gone) this.#resumeSoon();
  }

  drain(): void {
    this.outbox.drained();
  }

  closed(): void {
    this.outbox.abandon();
    for (const open of this.#open) open.closeAll();
    this.tenant.closed(this, this.#socket);
    this.#gone = true;
    this.#resumeSoon();
  }

  isConcerned(keys: ReadonlySet<string>): boolean {
    return this.reader.authenticated.some((key) => keys.has(key));
  }

  accessChanged(): void {
    this.#readAs(this.reader.authenticated);
    const refusal = checkOrigin(this.tenant.view, this.#origin);
    if (refusal) this.#goAway(refusal.message);
  }

  accessUnknown(): void {
    const { view } = this.tenant;
    const granted = view.community.mode === 'members' || this.reader.keys.some((key) => view.knows(key));
    if (!granted || !this.tenant.gated) return;
    for (const open of this.#open) open.endAll(UNAVAILABLE);
  }

  historyLost(): void {
    for (const open of this.#open) open.endAll(HISTORY_LOST);
    this.#goAway(HISTORY_LOST.message);
  }

  leave(): void {
    this.#leaving = true;
    this.#throttle?.stop();
    this.#resumeSoon();
  }

  #goAway(reason: string): void {
    for (const open of this.#open) open.closeAll();
    this.outbox.close(CloseCode.goingAway, reason);
  }

  #refuse(message: Message, refusal: Refusal): void {
    this.#sessions?.get(message[0])?.close(message[1]);
    this.outbox.control(refusalFrame(message, this.tenant.activity.note(refusal)));
  }

  /** The grant that the client counts on may be a moment old, so a refusal for lack of access waits for a fresh view. */
  async #decideAgain(message: Message): Promise<void> {
    const refusal = (await this.tenant.tryCatchUp()) ? this.#dispatch(message) : UNAVAILABLE;
    if (refusal) this.#refuse(message, refusal);
  }

  #authenticate(event: NostrEvent, sender: Sender): Refusal | undefined {
    const keys = this.reader.authenticated;
    const known = keys.includes(event.pubkey);
    if (!known && keys.length === MOST_KEYS) return new Refusal('blocked', `a connection may have ${MOST_KEYS} keys`);
    const refusal = checkAuth(event, this.#challenge, this.tenant.view.community);
    if (refusal) return refusal;
    const verified = sender.verify(event).then((forged) => {
      const failure = forged ?? this.#limiter?.spend([event.pubkey], 'connections');
      if (!failure && !known) this.#readAs([...keys, event.pubkey]);
      this.outbox.control(okFrame(event.id, this.tenant.activity.note(failure ?? '')));
    });
    this.#pauseFor(verified);
    return undefined;
  }

  /** A new key can end what is open too: a banned one takes away what the connection could read without it. */
  #readAs(keys: readonly string[]): void {
    this.reader = keys.length === 0 ? this.tenant.anonymous : new Reader(this.tenant.view, keys);
    this.holder.belongTo(clientName(this.tenant.view, this.#origin.address, keys));
    for (const open of this.#open) open.recheck();
  }

  #pauseFor(work: Promise<void>): void {
    this.#pauses++;
    void work.then(() => {
      this.#pauses--;
      this.#resumeSoon();
    });
  }

  /** Deferred, so that no message is handled in the middle of the batch that made room for it. */
  #resumeSoon(): void {
    if (this.#resuming) return;
    this.#resuming = true;
    queueMicrotask(() => {
      const next = this.#blocked ? undefined : this.#inbox?.next;
      if (next) void this.holder.run(() => this.#resume(), parseMs(Math.min(next.length, LONG_JSON_BYTES)));
      else this.#resume();
    });
  }

  /** Reads waiting messages for as long as its turn lasts. */
  #resume(): void {
    const { holder } = this;
    this.#resuming = false;
    for (let first = true; this.#inbox && !this.#blocked; first = false) {
      const { next } = this.#inbox;
      if (!next) this.#inbox = undefined;
      else if (first || !holder.budget.thread.due) this.#read(this.#inbox.take());
      else break;
    }
    if (this.#inbox && !this.#blocked) this.#resumeSoon();
    if ((this.#inbox?.bytes ?? 0) < BACKED_UP_BYTES / 2) holder.backUp(false);
    if (this.#inbox || this.#pauses > 0) return;
    this.#throttle?.caughtUp();
    if (this.#sender?.idle === false) return;
    if (this.#gone) holder.close();
    else if (this.#leaving && !this.outbox.closed) this.#goAway('the relay is stopping');
  }
}
