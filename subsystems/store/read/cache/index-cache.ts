import type { Horizon, Scan, Scanned } from '../scanner.ts';
import { Follower, type IndexReader, PAGE } from './follower.ts';

/** A pod that is alone sees its own writes at once, and another process's after this long at most. */
export const UNSEEN_MS = 20;
/** A community with fewer scans than this in a second gains nothing from a cache. */
const BUSY_SCANS = 32;
/** An index that was last true longer ago may have much to catch up on, and no scan waits for that. */
const WARM_MS = 250;
const FORGET_MS = 5 * 60_000;
/** Each scan that Postgres had to answer brings in this many older events. */
const EVENTS_PER_MISS = 256;
/** Older events may fill this share of the memory, which leaves room for new ones. A small index may always grow. */
const OLDER_SHARE = 3 / 4;
const SMALL_SHARE = 1 / 16;

export interface Hit {
  readonly cards: Scanned['cards'];
  readonly horizon: Horizon | undefined;
}

interface Held {
  readonly follower: Follower;
  readonly expiry: NodeJS.Timeout;
  reading: boolean;
}

/**
 * Answers the scans of busy communities from memory, with what Postgres would have answered. Each index begins with the
 * newest events, and grows back in time for as long as scans miss it and there is room. Past the bound, the largest goes.
 */
export class IndexCache {
  /** How many scans each has answered. */
  readonly answered = { cache: 0, postgres: 0 };
  readonly #mostBytes: number;
  readonly #held = new Map<number, Held>();
  readonly #scans = new Map<number, number>();
  #counting = 0;
  #unseenMs = 0;
  /** For a while after one was too large, none grows back past half its size, or it would be read and dropped for ever. */
  #ceiling = { bytes: 0, until: 0 };

  constructor(bytes: number) {
    this.#mostBytes = bytes;
  }

  get bytes(): number {
    let sum = 0;
    for (const { follower } of this.#held.values()) sum += follower.bytes;
    return sum;
  }

  /** Among other pods, every answer waits for a look at the log. A pod that is alone looks only after a change. */
  standAlone(): void {
    this.#unseenMs = UNSEEN_MS;
  }

  /** Nothing, if Postgres must answer. `changedAt` is when this process last saw the community change. */
  scan(scan: Scan, reader: IndexReader, changedAt: number): Hit | Promise<Hit | undefined> | undefined {
    const now = performance.now();
    const busy = this.#count(scan, reader, now);
    const held = this.#held.get(scan.community);
    if (held?.follower.reader !== reader) return undefined;
    const { follower } = held;
    const age = now - follower.trueAt;
    const cards = age < WARM_MS ? follower.read(scan) : undefined;
    if (!cards) {
      if (!busy) return undefined;
      if (follower.floor >= 0) follower.owed += EVENTS_PER_MISS;
      if (age >= WARM_MS || follower.owed >= PAGE) this.#readAhead(held);
      return undefined;
    }
    if (age >= this.#unseenMs || follower.trueAt <= changedAt) return this.#checked(scan, follower, cards, now);
    if (age > this.#unseenMs / 2) this.#readAhead(held);
    return { cards, horizon: follower.horizon };
  }

  async #checked(scan: Scan, follower: Follower, former: Hit['cards'], asked: number): Promise<Hit | undefined> {
    const { seq, horizon } = follower;
    await this.#follow(follower);
    if (follower.trueAt < asked) return undefined;
    if (follower.seq === seq) return { cards: former, horizon };
    const cards = follower.read(scan);
    return cards && { cards, horizon: follower.horizon };
  }

  /** Whether the community is busy. One that has just become so gets an index, or keeps the one that it has. */
  #count(scan: Scan, reader: IndexReader, now: number): boolean {
    if (now - this.#counting > 1000) {
      this.#scans.clear();
      this.#counting = now;
    }
    const { community } = scan;
    const scans = (this.#scans.get(community) ?? 0) + 1;
    this.#scans.set(community, scans);
    if (scans === BUSY_SCANS && this.#mostBytes > 0) {
      if (this.#held.get(community)?.follower.reader !== reader) {
        this.#drop(community);
        const expiry = setTimeout(() => this.#drop(community), FORGET_MS).unref();
        this.#held.set(community, { follower: new Follower(scan, reader), expiry, reading: false });
      }
      this.#held.get(community)?.expiry.refresh();
    }
    return scans >= BUSY_SCANS;
  }

  #readAhead(held: Held): void {
    if (held.reading) return;
    held.reading = true;
    const { follower } = held;
    const read = async (): Promise<void> => {
      do await this.#follow(follower);
      while (follower.owed >= PAGE && this.#held.get(follower.community) === held);
    };
    // Scans then go to Postgres, and report what is wrong with that.
    void read()
      .catch(() => undefined)
      .then(() => (held.reading = false));
  }

  async #follow(follower: Follower): Promise<void> {
    const before = follower.bytes;
    if (follower.owed >= PAGE && !this.#mayDeepen(follower)) follower.owed = 0;
    await follower.reader.follow(follower);
    while (follower.bytes > before && this.bytes > this.#mostBytes) {
      const all = Array.from(this.#held.values(), (held) => held.follower);
      const largest = all.reduce((a, b) => (b.bytes > a.bytes ? b : a));
      this.#drop(largest.community);
      this.#ceiling = { bytes: largest.bytes / 2, until: performance.now() + FORGET_MS };
    }
  }

  #mayDeepen({ bytes }: Follower): boolean {
    if (bytes >= this.#ceiling.bytes && performance.now() < this.#ceiling.until) return false;
    return bytes < this.#mostBytes * SMALL_SHARE || this.bytes < this.#mostBytes * OLDER_SHARE;
  }

  #drop(community: number): void {
    clearTimeout(this.#held.get(community)?.expiry);
    this.#held.delete(community);
  }
}
