import type { Seat } from '../../schema/huddle.ts';

/** A peer on this pod. */
export interface LocalPeer {
  /** Never dropped. */
  control(message: string): void;
  /** May be dropped if the peer is slow. */
  audio(frames: Uint8Array[]): void;
}

const shown = ({ pubkey, index }: Seat): object => ({ pubkey, peer_index: index });

/** One pod's part of an audio room: it tells its own peers of every change in the roster, and mixes nothing. */
export class Room {
  #roster = new Map<number, Seat>();
  readonly #peers = new Map<number, LocalPeer>();
  #spoken: { from: number; frame: Uint8Array }[] = [];

  /** The seats of the peers on this pod. */
  get local(): number[] {
    return [...this.#peers.keys()];
  }

  seat(id: number): Seat | undefined {
    return this.#roster.get(id);
  }

  /** A peer hears nothing until a roster with its seat arrives, and then first of its own joining. */
  attach(seat: Seat, peer: LocalPeer): void {
    this.#peers.set(seat.id, peer);
    if (this.#roster.has(seat.id)) peer.control(this.#joined(seat));
  }

  detach(seat: Seat): void {
    this.#peers.delete(seat.id);
  }

  /** Moves to a newer roster: leaves first, since an index that is free again may already have a new holder. */
  update(roster: readonly Seat[]): void {
    this.#flush();
    const present = new Set(roster.map(({ id }) => id));
    for (const seat of this.#roster.values()) {
      if (present.has(seat.id)) continue;
      this.#roster.delete(seat.id);
      this.#tell(JSON.stringify({ type: 'left', ...shown(seat) }));
    }
    for (const seat of roster) {
      if (this.#roster.has(seat.id)) continue;
      this.#roster.set(seat.id, seat);
      this.#tell(this.#joined(seat));
    }
  }

  /** Passes a frame to everyone else, behind its sender's index. One tick's frames go out in one write. */
  speak({ id, index }: Seat, bytes: Uint8Array): void {
    const frame = Buffer.allocUnsafe(bytes.length + 1);
    frame[0] = index;
    frame.set(bytes, 1);
    if (this.#spoken.push({ from: id, frame }) === 1) setImmediate(() => this.#flush());
  }

  #flush(): void {
    const spoken = this.#spoken;
    this.#spoken = [];
    for (const [id, peer] of this.#peers) {
      const frames = spoken.filter(({ from }) => from !== id).map(({ frame }) => frame);
      if (frames.length > 0 && this.#roster.has(id)) peer.audio(frames);
    }
  }

  #joined(seat: Seat): string {
    return JSON.stringify({ type: 'joined', ...shown(seat), peers: [...this.#roster.values()].map(shown) });
  }

  #tell(message: string): void {
    for (const [id, peer] of this.#peers) if (this.#roster.has(id)) peer.control(message);
  }
}
