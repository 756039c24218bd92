import type { Seat } from '../../../schema/huddle.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { type ErrorCode, errorMessage, isAudioFrame, readHandshake } from '../../../subsystems/huddle/index.ts';
import { ARCHIVED, UNAVAILABLE } from '../../core/access/refusals.ts';
import type { Binding } from '../../core/connection/binding.ts';
import { CloseCode, type Socket } from '../../core/transport/transport.ts';
import { tally } from '../../runtime/metrics/tally.ts';
import { FrameSocket } from '../streams/index.ts';
import { checkSeat, planJoin } from './admission.ts';
import { Huddle, type SeatedPeer } from './huddle.ts';

const LIMITS = { authSeconds: 5, mostUnreadBytes: 1024 * 1024 };
const VERSIONS = [1, 2];
/** Audio is dropped while this many frames wait for a peer. */
const QUEUE_FRAMES = 8;
/** Opus sends 50 a second. The rest is for catching up after a stall. */
const MOST_FRAMES_A_SECOND = 400;
/** A join is a grant, a seat and a signed event, so it is charged as this many events. */
const JOIN_COST = 10;

/**
 * One client's audio socket. Between its challenge and its end, it is:
 *
 * - Joining (`#joining`): the auth message and the key's access are checked, and a seat is taken.
 * - Seated (`#seated`): audio goes both ways. When it ends, its seat is freed once any join has settled.
 */
export class HuddlePeer extends FrameSocket implements SeatedPeer {
  readonly #channel: string;
  #joining: Promise<unknown> | undefined;
  #huddle: Huddle | undefined;
  #seated: { seat: Seat; scope: number } | undefined;
  #second = 0;
  #frames = 0;

  constructor(binding: Binding, socket: Socket, channel: string) {
    super(binding, socket, LIMITS);
    this.#channel = channel;
  }

  audio(frames: Uint8Array[]): void {
    const bytes = frames.reduce((sum, { length }) => sum + length, 0);
    if (this.hasRoom(QUEUE_FRAMES * frames[0].length)) this.sendFrames(frames, bytes);
    else tally.volatileDropped += frames.length;
  }

  seatLost(): void {
    this.fail(UNAVAILABLE);
  }

  protected read(data: Buffer, binary: boolean): void {
    if (binary) {
      if (this.#seated && isAudioFrame(data, this.#seated.seat.version) && this.#withinRate())
        this.#huddle?.speak(this.#seated.seat, data);
      return;
    }
    const message = readHandshake(data);
    if (message?.type === 'leave') this.end(CloseCode.normal);
    else if (!message || this.#joining) this.fail(invalid('send one auth message, then audio or leave'));
    else {
      const joining = this.#join(message.event, message.parent_channel_id ?? undefined, message.protocol_version ?? 1);
      this.#joining = this.tenant.guard(joining).then((refusal) => refusal && this.fail(refusal));
    }
  }

  protected recheck(): void {
    const refusal = this.#seated && checkSeat(this.tenant.view, this.#seated.seat.pubkey, this.#seated.scope);
    if (refusal) this.fail(refusal);
  }

  protected async release(): Promise<void> {
    if (this.#seated) this.#huddle?.silence(this.#seated.seat);
    await this.#joining;
    await this.#huddle?.leave(this.#seated?.seat);
  }

  protected override errorMessage(refusal: Refusal): string {
    const code = refusal.prefix === 'error' ? 'huddle_audio_unavailable' : undefined;
    return errorMessage(refusal.message, refusal === ARCHIVED ? 'room_ended' : code);
  }

  async #join(event: unknown, parent: string | undefined, version: number): Promise<Refusal | undefined> {
    const { tenant } = this;
    if (!VERSIONS.includes(version))
      return this.#refuse(new Refusal('unsupported', 'protocol_version is 1 or 2'), 'unsupported_version');
    const key = await this.authenticate(event);
    if (key instanceof Refusal) return key;
    const channel =
      this.limiter?.spend([key], 'events', JOIN_COST) ??
      (await tenant.act(tenant.view.community.self, () => planJoin(tenant, key, this.#channel, parent)));
    if (channel instanceof Refusal) return channel;
    if (this.ended) return undefined;
    this.chargeTo(key);
    this.#huddle = Huddle.enter(tenant, channel.number);
    const seat = await this.#huddle.takeSeat(key, version);
    if (Array.isArray(seat)) {
      const spoken = seat[0]?.version ?? version;
      if (spoken === version) return this.#refuse(new Refusal('blocked', 'the room is full'), 'room_full');
      return this.#refuse(new Refusal('unsupported', `the room speaks version ${spoken}`), 'upgrade_required');
    }
    this.#seated = { seat, scope: channel.number };
    // Access may have changed while the seat was being taken.
    this.accessChanged();
    if (!this.ended) await this.#huddle.sit(seat, this);
    return undefined;
  }

  #refuse(refusal: Refusal, code: ErrorCode): undefined {
    return this.fail(refusal, errorMessage(refusal.message, code));
  }

  #withinRate(): boolean {
    const second = Math.floor(performance.now() / 1000);
    this.#frames = second === this.#second ? this.#frames + 1 : 1;
    this.#second = second;
    return this.#frames <= MOST_FRAMES_A_SECOND;
  }
}
