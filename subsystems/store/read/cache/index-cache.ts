import type { Scan } from '../scanner.ts';
import { type Hit, type IndexReader, IndexUpdater, PAGE } from './follower.ts';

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

interface Held {
  readonly follower: IndexUpdater;
  readonly expiry: NodeJS.Timeout;
  reading: boolean;
  /** Its size, as the total has it. */
  counted: number;
}

/**
 * Answers the scans of busy communities from memory, with what Postgres would have answered. Each index begins with the
 * newest events, and grows back in time for as long as scans miss it and there is room. Past the bound, the largest goes.
 */
export class IndexCache {
  /** How many scans each has answered. */
  readonly answered = { cache: 0, postgres: 0 };
  bytes = 0;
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
    const hit = age < WARM_MS ? follower.read(scan) : undefined;
    if (!hit) {
      if (!busy) return undefined;
      if (this.#mayDeepen(follower)) follower.owed += EVENTS_PER_MISS;
      if (age >= WARM_MS || follower.owed >= PAGE) this.#readAhead(held);
      return undefined;
    }
    if (age >= this.#unseenMs || follower.trueAt <= changedAt) return this.#checked(scan, held, hit, now);
    if (age > this.#unseenMs / 2) this.#readAhead(held);
    return hit;
  }

  async #checked(scan: Scan, held: Held, former: Hit, asked: number): Promise<Hit | undefined> {
    const { follower } = held;
    const { seq } = follower;
    await this.#follow(held);
    if (follower.trueAt < asked) return undefined;
    return follower.seq === seq ? former : follower.read(scan);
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
        this.drop(community);
        const expiry = setTimeout(() => this.drop(community), FORGET_MS).unref();
        this.#held.set(community, { follower: new IndexUpdater(scan, reader), expiry, reading: false, counted: 0 });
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
      do await this.#follow(held);
      while ((follower.behind || follower.owed >= PAGE) && this.#held.get(follower.community) === held);
    };
    // Scans then go to Postgres, and report what is wrong with that.
    void read()
      .catch(() => undefined)
      .then(() => (held.reading = false));
  }

  async #follow(held: Held): Promise<void> {
    const { follower } = held;
    await follower.reader.follow(follower);
    if (this.#held.get(follower.community) !== held) return;
    this.bytes += follower.bytes - held.counted;
    held.counted = follower.bytes;
    if (!this.#mayDeepen(follower)) follower.owed = 0;
    while (this.bytes > this.#mostBytes) {
      const all = Array.from(this.#held.values(), (each) => each.follower);
      const largest = all.reduce((a, b) => (b.bytes > a.bytes ? b : a));
      this.drop(largest.community);
      this.#ceiling = { bytes: largest.bytes / 2, until: performance.now() + FORGET_MS };
    }
  }

  #mayDeepen({ bytes, floor }: IndexUpdater): boolean {
    if (floor < 0 || (bytes >= this.#ceiling.bytes && performance.now() < this.#ceiling.until)) return false;
    return bytes < this.#mostBytes * SMALL_SHARE || this.bytes < this.#mostBytes * OLDER_SHARE;
  }

  drop(community: number): void {
    const held = this.#held.get(community);
    if (!held) return;
    clearTimeout(held.expiry);
    this.bytes -= held.counted;
    this.#held.delete(community);
  }
}
