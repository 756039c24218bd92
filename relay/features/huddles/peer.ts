import { randomUUID } from 'node:crypto';
import { readEvent } from '../../../schema/event.ts';
import type { Seat } from '../../../schema/huddle.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { type ErrorCode, errorMessage, isAudioFrame, readHandshake } from '../../../subsystems/huddle/index.ts';
import { clientName } from '../../core/access/client-name.ts';
import { checkAuth } from '../../core/access/credentials.ts';
import { ARCHIVED, HISTORY_LOST, STOPPING, UNAVAILABLE } from '../../core/access/refusals.ts';
import { type Binding, checkOrigin } from '../../core/connection/binding.ts';
import { perCommunity } from '../../core/feature.ts';
import { verifyQueueOf } from '../../core/ingest/verify-queue.ts';
import type { RateLimiter } from '../../core/limits/rate-limiter.ts';
import type { Origin } from '../../core/tenants/origin.ts';
import type { OpenSocket, Tenant } from '../../core/tenants/tenant.ts';
import { CloseCode, type Socket, type SocketHandlers } from '../../core/transport/transport.ts';
import type { Evictable } from '../../runtime/budget/holder.ts';
import { SocketHolder } from '../../runtime/budget/socket.ts';
import { tally } from '../../runtime/metrics/tally.ts';
import { checkSeat, planJoin } from './admission.ts';
import { Huddle, type SeatedPeer } from './huddle.ts';

const AUTH_MS = 5000;
const VERSIONS = [1, 2];
/** Audio is dropped while this many frames wait for a peer. */
const QUEUE_FRAMES = 8;
/** A peer that has left this much unread is cut, since joins and leaves are never dropped. */
const MOST_UNREAD_BYTES = 1024 * 1024;
/** Opus sends 50 a second. The rest is for catching up after a stall. */
const MOST_FRAMES_A_SECOND = 400;
/** A join is a grant, a seat and a signed event, so it is charged as this many events. */
const JOIN_COST = 10;

const verifierOf = perCommunity((_, pod) => verifyQueueOf(pod));

/**
 * One client's audio socket.
 *
 * - Challenged: it has 5 s to send an auth message.
 * - Joining (`#joining`): the message and the key's access are checked, and a seat is taken.
 * - Seated (`#seated`): audio goes both ways.
 * - Ended, from any state: it left, was refused or lost its access. Its seat is freed once any join has settled.
 */
export class HuddlePeer implements SocketHandlers, OpenSocket, SeatedPeer, Evictable {
  readonly #tenant: Tenant;
  readonly #socket: Socket;
  readonly #holder: SocketHolder;
  readonly #origin: Origin;
  readonly #limiter: RateLimiter | undefined;
  readonly #channel: string;
  readonly #challenge = randomUUID();
  readonly #deadline = setTimeout(
    () => this.#fail(new Refusal('auth-required', 'no auth message came within 5 s')),
    AUTH_MS,
  );
  #joining: Promise<unknown> | undefined;
  #huddle: Huddle | undefined;
  #seated: { seat: Seat; scope: number } | undefined;
  #ended = false;
  #second = 0;
  #frames = 0;
  #unread = 0;

  constructor({ tenant, origin, limiter }: Binding, socket: Socket, channel: string) {
    this.#tenant = tenant;
    this.#socket = socket;
    this.#holder = new SocketHolder(tenant.holder, clientName(tenant.view, origin.address), socket, this);
    this.#origin = origin;
    this.#limiter = limiter;
    this.#channel = channel;
    tenant.opened(this, socket);
    this.control(JSON.stringify({ type: 'challenge', challenge: this.#challenge }));
  }

  /** Audio cannot wait for a turn, so a client that is over its share is read more slowly instead. */
  message(data: Buffer, binary: boolean): void {
    if (!this.#ended) this.#holder.budget.thread.step(this.#holder, () => this.#read(data, binary));
    this.#holder.yieldIfBusy();
  }

  arriving(bytes: number): void {
    this.#holder.arriving(bytes);
  }

  evicted(refusal: Refusal): void {
    this.#fail(refusal);
  }

  #read(data: Buffer, binary: boolean): void {
    if (binary) {
      if (this.#seated && isAudioFrame(data, this.#seated.seat.version) && this.#withinRate())
        this.#huddle?.speak(this.#seated.seat, data);
      return;
    }
    const message = readHandshake(data);
    if (message?.type === 'leave') this.#end(CloseCode.normal);
    else if (!message || this.#joining) this.#fail(invalid('send one auth message, then audio or leave'));
    else {
      clearTimeout(this.#deadline);
      const joining = this.#join(message.event, message.parent_channel_id ?? undefined, message.protocol_version ?? 1);
      this.#joining = this.#tenant.guard(joining).then((refusal) => refusal && this.#fail(refusal));
    }
  }

  control(message: string): void {
    if (this.#socket.buffered() > MOST_UNREAD_BYTES) this.#socket.terminate();
    else this.#socket.write([message]);
    this.drain();
  }

  audio(frames: Uint8Array[]): void {
    if (this.#socket.buffered() < QUEUE_FRAMES * frames[0].length) this.#socket.writeBinary(frames);
    else tally.volatileDropped += frames.length;
  }

  drain(): void {
    const unread = this.#socket.buffered();
    this.#holder.hold(unread - this.#unread);
    this.#unread = unread;
  }

  closed(): void {
    this.#end(CloseCode.normal);
  }

  /** Archiving its channel changes nobody's grants, so every epoch concerns it. */
  isConcerned(): boolean {
    return true;
  }

  accessChanged(): void {
    const { view } = this.#tenant;
    const refusal =
      checkOrigin(view, this.#origin) ??
      (this.#seated && checkSeat(view, this.#seated.seat.pubkey, this.#seated.scope));
    if (refusal) this.#fail(refusal);
  }

  accessUnknown(): void {
    this.#fail(UNAVAILABLE);
  }

  historyLost(): void {
    this.#fail(HISTORY_LOST);
  }

  seatLost(): void {
    this.#fail(UNAVAILABLE);
  }

  leave(): void {
    this.#fail(STOPPING);
  }

  async #join(input: unknown, parent: string | undefined, version: number): Promise<Refusal | undefined> {
    const tenant = this.#tenant;
    const { view } = tenant;
    if (!VERSIONS.includes(version))
      return this.#fail(new Refusal('unsupported', 'protocol_version is 1 or 2'), 'unsupported_version');
    const event = readEvent(input);
    if (event instanceof Refusal) return event;
    const channel =
      checkAuth(event, this.#challenge, view.community) ??
      (await verifierOf(tenant).verify(tenant.id, event)) ??
      this.#limiter?.spend([event.pubkey], 'events', JOIN_COST) ??
      (await tenant.act(view.community.self, () => planJoin(tenant, event.pubkey, this.#channel, parent)));
    if (channel instanceof Refusal) return channel;
    if (this.#ended) return undefined;
    this.#holder.belongTo(clientName(view, this.#origin.address, [event.pubkey]));
    this.#huddle = Huddle.enter(tenant, channel.number);
    const seat = await this.#huddle.takeSeat(event.pubkey, version);
    if (Array.isArray(seat)) {
      const spoken = seat[0]?.version ?? version;
      if (spoken === version) return this.#fail(new Refusal('blocked', 'the room is full'), 'room_full');
      return this.#fail(new Refusal('unsupported', `the room speaks version ${spoken}`), 'upgrade_required');
    }
    this.#seated = { seat, scope: channel.number };
    // Access may have changed while the seat was being taken.
    this.accessChanged();
    if (!this.#ended) await this.#huddle.sit(seat, this);
    return undefined;
  }

  #withinRate(): boolean {
    const second = Math.floor(performance.now() / 1000);
    this.#frames = second === this.#second ? this.#frames + 1 : 1;
    this.#second = second;
    return this.#frames <= MOST_FRAMES_A_SECOND;
  }

  #fail(refusal: Refusal, code?: ErrorCode): undefined {
    const known = refusal === ARCHIVED ? 'room_ended' : refusal.prefix === 'error' ? 'huddle_audio_unavailable' : code;
    if (!this.#ended) this.control(errorMessage(refusal.message, known));
    this.#end(CloseCode.policyViolation);
    return undefined;
  }

  /** It counts as a connection until its seat is free, so that a pod which is stopping waits for that. */
  #end(code: number): void {
    if (this.#ended) return;
    this.#ended = true;
    clearTimeout(this.#deadline);
    if (this.#seated) this.#huddle?.silence(this.#seated.seat);
    this.#socket.close(code, '');
    this.#holder.close();
    void Promise.resolve().then(async () => {
      await this.#joining;
      await this.#huddle?.leave(this.#seated?.seat);
      this.#tenant.closed(this, this.#socket);
    });
  }
}
