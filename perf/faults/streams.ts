import { setTimeout as sleep } from 'node:timers/promises';
import type { Key } from '../../relay/test/support/keys.ts';
import { batchOf, connectStreams, type Frame, framesOf } from '../../relay/test/support/streams.ts';
import { CHANNEL, type Crowd, type Door, until } from './crowd.ts';
import { FrameChecker, type Mark, type Reading } from './frames.ts';

const WRITE_PAUSE_MS = 50;
const RETRY_MS = 200;
/** For each pod. With so many, a value that a fault swallowed is not written over before the audit. */
const KEYS = 500;

const frameOf = (key: string, mark: Mark): Frame => [key, JSON.stringify(mark)];

/** One key's socket on one pod, which connects again whenever it is cut off or refused. */
interface Seat {
  readonly key: Key;
  readonly pod: number;
  readonly writesValues: boolean;
  readonly leaving: AbortController;
  reading?: Reading;
  left?: Promise<void>;
}

/** A reader and writers of one stream on each pod. Values are written by the crowd's member, under each pod's own keys. */
export class StreamCrowd {
  readonly frames: FrameChecker;
  readonly #crowd: Crowd;
  readonly #doors: readonly Door[];
  readonly #pauseMs: number;
  readonly #seats = new Set<Seat>();
  readonly #standing: Seat[];
  #written = 0;
  #valuesRest = false;

  constructor(crowd: Crowd, doors: readonly Door[], slowdown = 1) {
    this.frames = new FrameChecker(crowd.checker);
    this.#crowd = crowd;
    this.#doors = doors;
    this.#pauseMs = WRITE_PAUSE_MS * slowdown;
    this.#standing = this.#seat(crowd.member, true);
  }

  /** The key reads and writes on every pod, and goes on trying after its removal. */
  admit(key: Key): Promise<void> {
    const seats = this.#seat(key, false);
    const since = this.#crowd.checker.now();
    return until('frames to reach a new member', () => seats.every((seat) => this.#hearsAllPods(seat, since)));
  }

  dismiss(key: Key): Promise<void> {
    return this.#leave([...this.#seats].filter((seat) => seat.key === key));
  }

  /** No more values are written. Old readers and new ones must come to the newest, and get volatile frames again. */
  async audit(patienceMs: number): Promise<void> {
    const { checker, member } = this.#crowd;
    this.#valuesRest = true;
    const since = checker.now();
    const faultsOf = (seat: Seat): string[] => {
      const lacking = seat.reading ? this.frames.lacking(seat.reading) : [];
      if (lacking.length > 0) return [`a reader on pod ${seat.pod} lacks the newest of ${lacking.slice(0, 5)}`];
      return this.#hearsAllPods(seat, since) ? [] : [`a reader on pod ${seat.pod} does not get every pod's frames`];
    };
    const fresh = this.#seat(member, false);
    const faults = (): string[] => [...this.#standing, ...fresh].flatMap(faultsOf);
    await until('values', () => faults().length === 0, patienceMs).catch(() => {
      for (const detail of faults()) checker.report('diverged', detail);
    });
    await this.#leave(fresh);
    this.#valuesRest = false;
  }

  stop(): Promise<void> {
    return this.#leave([...this.#seats]);
  }

  #hearsAllPods({ reading }: Seat, since: number): boolean {
    const heard = [...(reading?.last.values() ?? [])].filter(
      (mark) => mark.contract === 'volatile' && mark.tick > since,
    );
    return new Set(heard.map(({ pod }) => pod)).size === this.#doors.length;
  }

  #seat(key: Key, writesValues: boolean): Seat[] {
    return this.#doors.map((_, pod) => {
      const seat: Seat = { key, pod, writesValues, leaving: new AbortController() };
      this.#seats.add(seat);
      seat.left = this.#keepConnected(seat);
      return seat;
    });
  }

  async #leave(seats: readonly Seat[]): Promise<void> {
    for (const seat of seats) {
      seat.leaving.abort();
      this.#seats.delete(seat);
    }
    // A frozen pod answers nothing, and the run may be ending because of it.
    await Promise.race([Promise.all(seats.map(({ left }) => left)), sleep(5000, undefined, { ref: false })]);
  }

  async #keepConnected(seat: Seat): Promise<void> {
    for (; !seat.leaving.signal.aborted; await sleep(RETRY_MS)) {
      const { port } = this.#doors[seat.pod];
      if (port !== undefined) await this.#session(seat, port);
    }
  }

  async #session(seat: Seat, port: number): Promise<void> {
    const { key, pod, leaving } = seat;
    const { frames } = this;
    const client = await connectStreams(port, this.#crowd.community.host, key);
    const { socket } = client;
    const reading: Reading = { pubkey: key.pubkey, pod, last: new Map() };
    seat.reading = reading;
    socket.on('message', () => {
      for (const frame of client.heard.splice(0).flatMap(framesOf))
        frames.delivered(reading, frame.sender, frame.key, JSON.parse(frame.payload));
    });
    const isOpen = (): boolean =>
      socket.readyState === socket.OPEN &&
      !leaving.signal.aborted &&
      !client.said.some(({ type }) => type === 'closed');
    if (isOpen()) {
      const [, volatile, conflated] = await Promise.all([
        client.read(CHANNEL),
        client.write(CHANNEL),
        client.write(CHANNEL, 's', 'conflated'),
      ]);
      const name = `connection ${this.#crowd.checker.now()}`;
      // As the SDK does, since the pod that had them may be gone.
      const own = [...frames.values].filter(([, mark]) => seat.writesValues && mark.pod === pod);
      if (isOpen() && own.length > 0)
        socket.send(
          batchOf(
            conflated.id,
            own.map(([each, mark]) => frameOf(each, mark)),
          ),
        );
      for (; isOpen(); await sleep(this.#pauseMs)) {
        socket.send(batchOf(volatile.id, [frameOf(name, frames.mark('volatile', pod))]));
        if (!seat.writesValues || this.#valuesRest) continue;
        const [each, mark] = [`value ${pod}.${this.#written++ % KEYS}`, frames.mark('conflated', pod)];
        frames.values.set(each, mark);
        socket.send(batchOf(conflated.id, [frameOf(each, mark)]));
      }
    }
    socket.terminate();
  }
}
