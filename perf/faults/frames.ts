import type { Contract } from '../../schema/streams.ts';
import type { Checker } from './checker.ts';

/** What each frame carries. */
export interface Mark {
  readonly contract: Contract;
  /** The pod that it was written to. */
  readonly pod: number;
  /** When it was sent: the checker's tick, and the milliseconds of this process. */
  readonly tick: number;
  readonly ms: number;
}

/** One reader on one connection. */
export interface Reading {
  readonly pubkey: string;
  readonly pod: number;
  /** The last frame that it got under each key. Each connection of a volatile writer has a key of its own. */
  readonly last: Map<string, Mark>;
}

/** docs/streams.md: a pod that has not reached Postgres for this long delivers nothing. */
const UNSURE_MS = 1000;

/** The rules for the frames of a stream. */
export class FrameChecker {
  /** The newest value that was written under each key. */
  readonly values = new Map<string, Mark>();
  readonly #checker: Checker;
  readonly #removals = new Map<string, Omit<Mark, 'contract'>>();

  constructor(checker: Checker) {
    this.#checker = checker;
  }

  mark(contract: Contract, pod: number): Mark {
    return { contract, ...this.#now(pod) };
  }

  /** This pod has just acknowledged the key's removal. */
  removed(pubkey: string, pod: number): void {
    this.#removals.set(pubkey, this.#now(pod));
  }

  delivered(reading: Reading, sender: string, key: string, mark: Mark): void {
    const checker = this.#checker;
    const what = `a reader on pod ${reading.pod} got frame ${mark.tick} of pod ${mark.pod}`;
    const before = reading.last.get(key)?.tick ?? 0;
    checker.counts.frames++;
    // A writer sends its values again on each connection.
    if (mark.tick === before && mark.contract === 'volatile') checker.report('repeat', `${what} twice`);
    if (mark.tick < before) checker.report('order', `${what} after frame ${before}`);
    else reading.last.set(key, mark);
    for (const [who, pubkey] of Object.entries({ reader: reading.pubkey, sender })) {
      const removal = this.#removals.get(pubkey);
      if (!removal || mark.tick < removal.tick) continue;
      const ms = mark.ms - removal.ms;
      if (ms > UNSURE_MS || removal.pod === mark.pod || removal.pod === reading.pod)
        checker.report('leak', `${what}, sent ${ms.toFixed()} ms after pod ${removal.pod} removed the ${who}`);
    }
  }

  /** The keys whose newest value a reader lacks. */
  lacking({ last }: Reading): string[] {
    return [...this.values].flatMap(([key, { tick }]) => (last.get(key)?.tick === tick ? [] : key));
  }

  #now(pod: number): Omit<Mark, 'contract'> {
    return { pod, tick: this.#checker.now(), ms: performance.now() };
  }
}
