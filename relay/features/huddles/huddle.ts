import { coalesced } from '../../../schema/batcher.ts';
import type { Seat } from '../../../schema/huddle.ts';
import { type LocalPeer, Room, Seats } from '../../../subsystems/huddle/index.ts';
import { perCommunity } from '../../core/feature.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { Route } from '../streams/index.ts';
import { checkSeat } from './admission.ts';
import { announceJoin, freeSeat } from './announcements.ts';

export interface SeatedPeer extends LocalPeer {
  /** Its seat was taken away, because this pod had not renewed it. */
  seatLost(): void;
}

const RENEW_MS = 1000;
/** On the bus: the sender's seat as a double, then the frame. With no frame, the roster has changed. */
const SEAT_BYTES = 8;

/** A community's audio rooms with a peer on this pod, by channel number. */
const huddlesOf = perCommunity((_, { bus }) => ({ bus, open: new Map<number, Huddle>() }));

/** An audio room as one pod holds it. Postgres has the roster; the bus carries audio, and notice that the roster has changed. */
export class Huddle {
  readonly #tenant: Tenant;
  readonly #scope: number;
  readonly #route: Route;
  readonly #room = new Room();
  readonly #peers = new Map<number, SeatedPeer>();
  readonly #reread = coalesced(() => this.#readRoster());
  readonly #timer = setInterval(() => void this.#refresh(), RENEW_MS);
  /** Peers that are in the room or on their way in. */
  #users = 0;

  private constructor(tenant: Tenant, scope: number) {
    this.#tenant = tenant;
    this.#scope = scope;
    this.#route = new Route(tenant, huddlesOf(tenant).bus, scope, `huddle:${scope}`, (payload) =>
      this.#receive(payload),
    );
  }

  /** Each call is matched by one of `leave`. */
  static enter(tenant: Tenant, scope: number): Huddle {
    const huddle = huddlesOf(tenant).open.get(scope) ?? new Huddle(tenant, scope);
    huddlesOf(tenant).open.set(scope, huddle);
    huddle.#users++;
    return huddle;
  }

  /** A seat, or the roster that had none to give. */
  async takeSeat(pubkey: string, version: number): Promise<Seat | Seat[]> {
    await this.#route.hold();
    const seats = new Seats(this.#tenant.router.writes, this.#tenant.id);
    return (await seats.take(this.#scope, pubkey, version)) ?? seats.roster(this.#scope, []);
  }

  async sit(seat: Seat, listener: SeatedPeer): Promise<void> {
    this.#peers.set(seat.id, listener);
    this.#room.attach(seat, listener);
    await this.#rosterChanged();
    await announceJoin(this.#tenant, this.#scope, seat);
  }

  /** Stops the audio to a seat at once. */
  silence(seat: Seat): void {
    this.#peers.delete(seat.id);
    this.#room.detach(seat);
  }

  async leave(seat: Seat | undefined): Promise<void> {
    if (seat) {
      this.silence(seat);
      await freeSeat(this.#tenant, this.#scope, seat);
      await this.#rosterChanged();
    }
    if (--this.#users > 0) return;
    clearInterval(this.#timer);
    huddlesOf(this.#tenant).open.delete(this.#scope);
    this.#route.release();
  }

  speak(seat: Seat, frame: Buffer): void {
    if (this.#route.unsure || !this.#room.seat(seat.id)) return;
    this.#room.speak(seat, frame);
    this.#send(seat.id, frame);
  }

  #send(seat: number, frame: Uint8Array): void {
    void this.#route.publish(() => {
      const prefix = Buffer.allocUnsafe(SEAT_BYTES);
      prefix.writeDoubleBE(seat);
      return [prefix, frame];
    });
  }

  #receive(payload: Buffer): void {
    if (payload.length <= SEAT_BYTES) {
      void this.#refresh();
      return;
    }
    const seat = this.#room.seat(payload.readDoubleBE());
    if (seat && !this.#route.unsure && !checkSeat(this.#tenant.view, seat.pubkey, this.#scope))
      this.#room.speak(seat, payload.subarray(SEAT_BYTES));
  }

  #rosterChanged(): Promise<unknown> {
    this.#send(0, new Uint8Array());
    return this.#refresh();
  }

  #refresh(): Promise<unknown> {
    return this.#tenant.guard(this.#reread());
  }

  async #readRoster(): Promise<void> {
    const held = this.#room.local;
    this.#room.update(await new Seats(this.#tenant.router.writes, this.#tenant.id).roster(this.#scope, held));
    for (const seat of held) if (!this.#room.seat(seat)) this.#peers.get(seat)?.seatLost();
  }
}
