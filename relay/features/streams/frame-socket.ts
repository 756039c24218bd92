import { randomUUID } from 'node:crypto';
import { readEvent } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { clientName } from '../../core/access/client-name.ts';
import { checkAuth } from '../../core/access/credentials.ts';
import { HISTORY_LOST, STOPPING, UNAVAILABLE } from '../../core/access/refusals.ts';
import { type Binding, checkOrigin } from '../../core/connection/binding.ts';
import { perCommunity } from '../../core/feature.ts';
import { verifyQueueOf } from '../../core/ingest/verify-queue.ts';
import type { RateLimiter } from '../../core/limits/rate-limiter.ts';
import type { Origin } from '../../core/tenants/origin.ts';
import type { OpenSocket, Tenant } from '../../core/tenants/tenant.ts';
import { CloseCode, type Socket, type SocketHandlers } from '../../core/transport/transport.ts';
import type { Evictable } from '../../runtime/budget/holder.ts';
import { SocketHolder } from '../../runtime/budget/socket.ts';

export interface FrameSocketLimits {
  readonly authSeconds: number;
  /** A client that has left this much unread is cut, since text messages are never dropped. */
  readonly mostUnreadBytes: number;
}

/** What the transport spends on each byte of a message before any step can time it. */
const READ_MS = 1e-6;

const verifierOf = perCommunity((_, pod) => verifyQueueOf(pod));

/**
 * A socket that authenticates once and then carries unsigned binary frames, for streams and for huddles. It has the
 * challenge, the charges, the queue that drops frames for a slow reader, and every way in which access can end it.
 *
 * - Challenged: it has a few seconds to send its auth message.
 * - Open, from `authenticate`: `recheck` is called with each epoch, before anything of that epoch is delivered.
 * - Ended, from any state: nothing more is read or sent. It counts as a connection until `release` has settled, so
 *   that a pod which is stopping waits for that.
 */
export abstract class FrameSocket implements SocketHandlers, OpenSocket, Evictable {
  protected readonly tenant: Tenant;
  protected readonly holder: SocketHolder;
  protected readonly limiter: RateLimiter | undefined;
  protected ended = false;
  readonly #socket: Socket;
  readonly #origin: Origin;
  readonly #mostUnread: number;
  readonly #challenge = randomUUID();
  readonly #deadline: NodeJS.Timeout;
  /** Text messages and runs of binary ones, which wait for this socket's turn on the thread. */
  #queue: (string | readonly Uint8Array[])[] = [];
  #queued = 0;
  #buffered = 0;
  #scheduled = false;

  constructor({ tenant, origin, limiter }: Binding, socket: Socket, limits: FrameSocketLimits) {
    this.tenant = tenant;
    this.holder = new SocketHolder(tenant.holder, clientName(tenant.view, origin.address), socket, this);
    this.limiter = limiter;
    this.#socket = socket;
    this.#origin = origin;
    this.#mostUnread = limits.mostUnreadBytes;
    const late = new Refusal('auth-required', `no auth message came within ${limits.authSeconds} s`);
    this.#deadline = setTimeout(() => this.fail(late), limits.authSeconds * 1000);
    tenant.opened(this, socket);
    socket.write([JSON.stringify({ type: 'challenge', challenge: this.#challenge })]);
  }

  protected abstract read(data: Buffer, binary: boolean): void;
  /** Ends whatever its key may no longer do. */
  protected abstract recheck(): void;
  /** Called once, as it ends. It must stop deliveries before it first waits. */
  protected abstract release(): Promise<void> | void;

  /** Called in its turn, after the queue has been written, for what was held back until there was room. */
  protected catchUp(): void {}

  /** Frames cannot wait for a turn, so a client that is over its share is read more slowly instead. */
  message(data: Buffer, binary: boolean): void {
    if (this.ended) return;
    const { thread } = this.holder.budget;
    const outer = thread.enter(this.holder);
    this.read(data, binary);
    thread.enter(outer);
    thread.charge(this.holder, data.length * READ_MS);
    this.holder.yieldIfBusy();
  }

  arriving(bytes: number): void {
    this.holder.arriving(bytes);
  }

  inTurn(inflate: () => void): void {
    void this.holder.run(inflate);
  }

  /** Sends a text message, which is never dropped. */
  control(message: string): void {
    if (this.#queued + this.#buffered > this.#mostUnread) this.#socket.terminate();
    else this.#enqueue(message, message.length);
  }

  drain(): void {
    this.#account();
    this.wake();
  }

  closed(): void {
    this.end(CloseCode.normal);
  }

  evicted(refusal: Refusal): void {
    this.#queue = [];
    this.fail(refusal);
  }

  /** Archiving a channel changes nobody's grants, so every epoch concerns it. */
  isConcerned(): boolean {
    return true;
  }

  accessChanged(): void {
    const refusal = this.tenant.lost ? HISTORY_LOST : checkOrigin(this.tenant.view, this.#origin);
    if (refusal) this.fail(refusal);
    else this.recheck();
  }

  accessUnknown(): void {
    this.fail(UNAVAILABLE);
  }

  historyLost(): void {
    this.fail(HISTORY_LOST);
  }

  leave(): void {
    this.fail(STOPPING);
  }

  /** The key that signed this socket's NIP-42 event. */
  protected async authenticate(input: unknown): Promise<string | Refusal> {
    const { tenant } = this;
    clearTimeout(this.#deadline);
    const event = readEvent(input);
    if (event instanceof Refusal) return event;
    const refusal =
      checkAuth(event, this.#challenge, tenant.view.community) ?? (await verifierOf(tenant).verify(tenant.id, event));
    return refusal ?? event.pubkey;
  }

  /** Moves its charges from its address to this key, if the key has a grant. */
  protected chargeTo(key: string): void {
    this.holder.belongTo(clientName(this.tenant.view, this.#origin.address, [key]));
  }

  /**
   * Whether more frames may be sent: the client has left less than this unread, and the queue is not full. When the pod
   * is short of memory, its largest holders have room only when nothing waits.
   */
  protected hasRoom(mostUnread: number): boolean {
    if (this.#queued + this.#buffered === 0) return true;
    if (this.#buffered >= mostUnread || this.#queued >= this.#mostUnread / 4) return false;
    return !this.holder.budget.memory.denies(this.holder, 0);
  }

  /** Sends binary messages, whose bytes may be shared and must not change. Ask `hasRoom` first. */
  protected sendFrames(messages: readonly Uint8Array[], bytes: number): void {
    this.#enqueue(messages, bytes);
  }

  /** Asks for a turn in which to write. */
  protected wake(): void {
    if (this.#scheduled || this.ended) return;
    this.#scheduled = true;
    void this.holder.run(this.#takeTurn);
  }

  protected errorMessage({ message }: Refusal): string {
    return JSON.stringify({ type: 'error', message });
  }

  protected fail(refusal: Refusal, message = this.errorMessage(refusal)): undefined {
    this.control(message);
    this.end(CloseCode.policyViolation);
    return undefined;
  }

  protected end(code: number): void {
    if (this.ended) return;
    this.ended = true;
    clearTimeout(this.#deadline);
    this.#write();
    this.#socket.close(code, '');
    this.holder.close();
    void Promise.resolve(this.release()).then(() => this.tenant.closed(this, this.#socket));
  }

  #enqueue(item: string | readonly Uint8Array[], bytes: number): void {
    if (this.ended) return;
    this.#queue.push(item);
    this.#queued += bytes;
    this.holder.hold(bytes);
    this.wake();
  }

  readonly #takeTurn = (): void => {
    this.#write();
    if (!this.ended) this.catchUp();
    this.#scheduled = false;
    // What `catchUp` added waits behind other clients' work, and more may follow it.
    if (this.#queue.length === 0 || this.ended) return;
    this.#scheduled = true;
    this.holder.budget.thread.enqueue(this.holder, this.#takeTurn, 0);
  };

  #write(): void {
    for (const item of this.#queue) {
      if (typeof item === 'string') this.#socket.write([item]);
      else this.#socket.writeBinary(item);
    }
    this.#queue = [];
    this.holder.hold(-this.#queued);
    this.#queued = 0;
    this.#account();
  }

  #account(): void {
    const buffered = this.#socket.buffered();
    this.holder.hold(buffered - this.#buffered);
    this.#buffered = buffered;
  }
}
