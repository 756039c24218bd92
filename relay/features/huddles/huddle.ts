import { audienceIn, Visibility } from '../../../schema/audience.ts';
import { coalesced } from '../../../schema/batcher.ts';
import type { Seat } from '../../../schema/huddle.ts';
import type { Bus, Topic } from '../../../subsystems/bus/index.ts';
import { type LocalPeer, Room, Seats } from '../../../subsystems/huddle/index.ts';
import { perCommunity } from '../../core/feature.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { checkSeat } from './admission.ts';
import { announceJoin, freeSeat } from './announcements.ts';

export interface SeatedPeer extends LocalPeer {
  /** Its seat was taken away, because this pod had not renewed it. */
  seatLost(): void;
}

const RENEW_MS = 1000;
/** On the bus: the sender's epoch and seat as two doubles, then the frame. With no frame, the roster has changed. */
const PREFIX_BYTES = 16;

/** A community's audio rooms with a peer on this pod, by channel number. */
const huddlesOf = perCommunity((_, { bus }) => ({ bus, open: new Map<number, Huddle>() }));

/** An audio room as one pod holds it. Postgres has the roster; the bus carries audio, and notice that the roster has changed. */
export class Huddle {
  readonly #tenant: Tenant;
  readonly #key: { community: number; scope: number };
  readonly #bus: Bus | undefined;
  readonly #topic: Topic;
  readonly #room = new Room();
  readonly #peers = new Map<number, SeatedPeer>();
  readonly #reread = coalesced(() => this.#readRoster());
  readonly #timer = setInterval(() => void this.#refresh(), RENEW_MS);
  /** Peers that are in the room or on their way in. */
  #users = 0;

  private constructor(tenant: Tenant, scope: number) {
    this.#tenant = tenant;
    this.#key = { community: tenant.id, scope };
    this.#bus = huddlesOf(tenant).bus;
    this.#topic = { group: tenant.name, name: `huddle:${scope}` };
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
    await this.#bus?.hold(this.#topic, (payload) => this.#receive(payload));
    const seats = new Seats(this.#tenant.router.writes);
    return (await seats.take(this.#key, pubkey, version)) ?? seats.roster(this.#key, []);
  }

  async sit(seat: Seat, listener: SeatedPeer): Promise<void> {
    this.#peers.set(seat.id, listener);
    this.#room.attach(seat, listener);
    await this.#rosterChanged();
    await announceJoin(this.#tenant, this.#key.scope, seat);
  }

  /** Stops the audio to a seat at once. */
  silence(seat: Seat): void {
    this.#peers.delete(seat.id);
    this.#room.detach(seat);
  }

  async leave(seat: Seat | undefined): Promise<void> {
    if (seat) {
      this.silence(seat);
      await freeSeat(this.#tenant, this.#key.scope, seat);
      await this.#rosterChanged();
    }
    if (--this.#users > 0) return;
    clearInterval(this.#timer);
    huddlesOf(this.#tenant).open.delete(this.#key.scope);
    this.#bus?.release(this.#topic);
  }

  speak(seat: Seat, frame: Buffer): void {
    if (this.#unsure || !this.#room.seat(seat.id)) return;
    this.#room.speak(seat, frame);
    this.#send(seat.id, frame);
  }

  get #unsure(): boolean {
    return this.#tenant.isUnsureOf(audienceIn(this.#key.scope, Visibility.contents));
  }

  #send(seat: number, frame: Uint8Array): void {
    this.#bus?.publish(this.#topic, () => {
      const prefix = Buffer.allocUnsafe(PREFIX_BYTES);
      prefix.writeDoubleBE(this.#tenant.view.epoch, 0);
      prefix.writeDoubleBE(seat, 8);
      return [prefix, frame];
    });
  }

  #receive(payload: Buffer): void {
    const { view } = this.#tenant;
    if (payload.length <= PREFIX_BYTES) {
      void this.#refresh();
    } else if (payload.readDoubleBE(0) > view.epoch) {
      // Someone here may have been removed. Audio is not worth keeping until that is known.
      void this.#tenant.tryConfirm();
    } else {
      const seat = this.#room.seat(payload.readDoubleBE(8));
      if (seat && !this.#unsure && !checkSeat(view, seat.pubkey, this.#key.scope))
        this.#room.speak(seat, payload.subarray(PREFIX_BYTES));
    }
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
    this.#room.update(await new Seats(this.#tenant.router.writes).roster(this.#key, held));
    for (const seat of held) if (!this.#room.seat(seat)) this.#peers.get(seat)?.seatLost();
  }
}
