import { hash } from 'node:crypto';
import type { NostrEvent } from '../../schema/event.ts';
import { AUTHORS, type Dataset, TOPICS } from '../load/dataset.ts';
import { seededRandom } from '../load/random.ts';
import { type Traffic, writeNote } from '../load/traffic.ts';

export const CHUNK = 1000;
export const HOT_DAYS = 60;
/** The history ends this long before the hot notes begin, so that the age at which events move lies between them. */
const GAP_SECONDS = HOT_DAYS * 86_400;
/** One note in so many ends in a rare word, and each of those words is in this many, all over the history. */
const RARE_EVERY = 100;
const RARE_NOTES = 50;

/**
 * The notes that came before a data set, by its authors and in its topics, one a second. Any chunk can be made again,
 * so none is kept. Ids and signatures are as random as real ones, but are not valid: they go straight to the store.
 */
export class History {
  readonly count: number;
  readonly start: number;
  readonly hot: Dataset;
  readonly traffic: Traffic;
  readonly rareWords: number;

  constructor(traffic: Traffic, hot: Dataset, count: number) {
    this.traffic = traffic;
    this.rareWords = Math.floor(count / RARE_EVERY / RARE_NOTES);
    this.hot = hot;
    this.count = count;
    this.start = hot.start - GAP_SECONDS - count;
  }

  idOf(index: number): string {
    return hash('sha256', `${this.hot.seed} old ${index}`);
  }

  /** The nth rare word, and the ids of the notes that have it. */
  rare(n: number): { word: string; ids: string[] } {
    const ids = Array.from({ length: RARE_NOTES }, (_, i) => this.idOf((n + i * this.rareWords) * RARE_EVERY));
    return { word: `rare${n}`, ids };
  }

  chunk(number: number): NostrEvent[] {
    const { seed, pubkeys, topics } = this.hot;
    const random = seededRandom(`${seed} chunk ${number}`);
    return Array.from({ length: CHUNK }, (_, i) => {
      const index = number * CHUNK + i;
      const parent = index > 0 && random(3) === 0 ? random(index) : -1;
      const replyTo = parent < 0 ? undefined : { id: this.idOf(parent), pubkey: pubkeys[parent % AUTHORS] };
      const note = writeNote(this.traffic, random, {
        topic: topics[random(TOPICS)],
        createdAt: this.start + index,
        replyTo,
      });
      const id = this.idOf(index);
      const rare = index % RARE_EVERY === 0 && index / RARE_EVERY < this.rareWords * RARE_NOTES;
      const content = rare ? `${note.content} rare${(index / RARE_EVERY) % this.rareWords}` : note.content;
      return { id, pubkey: pubkeys[index % AUTHORS], ...note, content, sig: hash('sha512', id) };
    });
  }

  /** The newest `limit` that pass a test, from note `last` back. */
  newest(last: number, limit: number, test: (event: NostrEvent) => boolean): NostrEvent[] {
    const found: NostrEvent[] = [];
    for (let number = Math.floor(last / CHUNK); number >= 0 && found.length < limit; number--) {
      const notes = this.chunk(number).slice(0, last - number * CHUNK + 1);
      found.push(...notes.filter(test).reverse());
    }
    return found.slice(0, limit);
  }
}
