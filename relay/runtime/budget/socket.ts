import { type Evictable, Holder } from './holder.ts';

/** An open socket with nothing to do, in the pod and in its transport. */
export const SOCKET_BYTES = 6 * 1024;

interface Pausable {
  pause(paused: boolean): void;
}

/** A WebSocket's holder. It charges what the transport has read, and stops it reading while the client must wait. */
export class SocketHolder extends Holder {
  readonly #socket: Pausable;
  #arriving = 0;
  #awaitsTurn = false;
  #backedUp = false;

  constructor({ budget, community }: Holder, client: string, socket: Pausable, owner: Evictable) {
    super(budget, community, client, owner);
    this.#socket = socket;
    this.hold(SOCKET_BYTES);
  }

  /** This much of a message has come. A long one is read in its client's turns. */
  arriving(bytes: number): void {
    const more = bytes - this.#arriving;
    this.#arriving = bytes;
    this.hold(more);
    if (more > 0 && !this.#awaitsTurn) this.#pauseUntil(this.received(more, bytes));
  }

  /** For a socket with no inbox: reads no more until its turn, if the thread has no time for it now. */
  yieldIfBusy(): void {
    if (!this.#awaitsTurn) this.#pauseUntil(this.turn(0));
  }

  /** Says whether so many whole messages wait that no more should be read. */
  backUp(backedUp: boolean): void {
    if (backedUp !== this.#backedUp) this.#pause(this.#awaitsTurn, backedUp);
  }

  #pauseUntil(turn: Promise<void> | undefined): void {
    if (!turn) return;
    this.#pause(true, this.#backedUp);
    void turn.then(() => this.#pause(false, this.#backedUp));
  }

  #pause(awaitsTurn: boolean, backedUp: boolean): void {
    this.#awaitsTurn = awaitsTurn;
    this.#backedUp = backedUp;
    this.#socket.pause(awaitsTurn || backedUp);
  }
}
