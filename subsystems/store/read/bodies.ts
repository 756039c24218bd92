import { Batcher } from '../../../schema/batcher.ts';
import type { IndexEntry } from '../../../schema/index-entry.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';
import type { Archived } from './archived.ts';
import type { BodyCache } from './body-cache.ts';

/** In the order asked for. An event that was erased since its index entry was read has none. */
export type Loaded = (Uint8Array | undefined)[];

interface Job {
  readonly community: number;
  readonly entries: readonly IndexEntry[];
}

const CLOSING_BRACKET = 0x5d;

/** Reads event bodies through the cache. Concurrent misses share a statement. */
export class Bodies {
  readonly #sql: Sql;
  readonly #archived: Archived;
  readonly #cache: BodyCache;
  readonly #misses = new Batcher((jobs: Job[]) => this.#read(jobs), {
    concurrency: 2,
    maxWeight: 512 * 1024,
    weigh: ({ entries }) => entries.reduce((sum, entry) => sum + entry.size, 0),
  });

  constructor(sql: Sql, archived: Archived, cache: BodyCache) {
    this.#sql = sql;
    this.#archived = archived;
    this.#cache = cache;
  }

  /** The caller bounds the total size. */
  load(community: number, entries: readonly IndexEntry[]): Loaded | Promise<Loaded> {
    const bodies = this.#cache.getAll(community, entries);
    if (!bodies.includes(undefined)) return bodies;
    return this.#misses.add({ community, entries: entries.filter((_, i) => !bodies[i]) }).then((read) => {
      let next = 0;
      const loaded = bodies.map((body) => body ?? read[next++]);
      return read.includes(undefined) ? this.#withArchived(community, entries, loaded) : loaded;
    });
  }

  /** Makes the body of an event that was just committed, and keeps it for the readers that will follow. */
  remember(community: number, seq: number, sortKey: number, json: string): Uint8Array {
    const body = this.#cache.reserve(community, seq, sortKey, Buffer.byteLength(json) + 1);
    body[body.write(json)] = CLOSING_BRACKET;
    return body;
  }

  /** Keeps a body that Postgres sent, unless it is already here. */
  keep(community: number, entry: IndexEntry, bytes: Buffer, at: number): Uint8Array {
    const { seq, sortKey, size } = entry;
    const known = this.#cache.get(community, entry);
    if (known) return known;
    const body = this.#cache.reserve(community, seq, sortKey, size);
    body.set(new Uint8Array(bytes.buffer, bytes.byteOffset + at, size));
    return body;
  }

  /** Events move only from hot to archived, so one that this later look does not find either was erased. */
  async #withArchived(community: number, entries: readonly IndexEntry[], hot: Loaded): Promise<Loaded> {
    const texts = await this.#archived.texts(
      community,
      entries.filter((_, i) => !hot[i]),
    );
    return entries.map(({ seq, sortKey }, i) => {
      const text = texts.get(seq);
      if (!text) return hot[i];
      const body = this.#cache.reserve(community, seq, sortKey, text.length + 1);
      body[text.copy(body)] = CLOSING_BRACKET;
      return body;
    });
  }

  async #read(jobs: Job[]): Promise<Loaded[]> {
    const communities = jobs.map((job) => `${job.community},`.repeat(job.entries.length - 1) + job.community);
    const seqs = jobs.map((job) => job.entries.map((entry) => entry.seq).join());
    const [{ text }] = await this.#sql<{ text: Buffer }[]>`
      select read_bodies(${plainArray(communities)}, ${plainArray(seqs)}) as text`;
    let at = 0;
    return jobs.map(({ community, entries }) =>
      entries.map((entry) => {
        if (text[at] === CLOSING_BRACKET) {
          at++;
          return undefined;
        }
        at += entry.size;
        return this.keep(community, entry, text, at - entry.size);
      }),
    );
  }
}

const PAGE_BYTES = 256 * 1024;

/** The entries from `start` on whose bodies fit in one page, and at least one. */
export function pageOf(entries: readonly IndexEntry[], start: number): IndexEntry[] {
  let end = start;
  for (let bytes = 0; end < entries.length && bytes < PAGE_BYTES; end++) bytes += entries[end].size;
  return entries.slice(start, end);
}
