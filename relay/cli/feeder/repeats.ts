import { LRUCache } from 'lru-cache';
import type { Route } from './config.ts';

const MOST_REMEMBERED = 200_000;

/** What a route's `drop_repeats` and `drop_unchanged` leave out. Both count from the last message that was passed on. */
export class Repeats {
  readonly #seen = new LRUCache<string, true>({ max: MOST_REMEMBERED });
  readonly #last = new LRUCache<string, string>({ max: MOST_REMEMBERED });

  /** `digest` is of the topic and the payload. */
  isRepeat({ drop_repeats, drop_unchanged }: Route, topic: string, digest: string): boolean {
    if (this.#seen.has(digest) || this.#last.get(topic) === digest) return true;
    if (drop_repeats) this.#seen.set(digest, true, { ttl: drop_repeats * 1000 });
    if (drop_unchanged) this.#last.set(topic, digest, { ttl: drop_unchanged * 1000 });
    return false;
  }
}
