import { EventEmitter } from 'node:events';
import {
  ArchiveError,
  DamagedSegment,
  type KeyRange,
  type Segment,
  type SegmentPosition,
  type SegmentReader,
  shortKey,
} from '../../../schema/archive.ts';
import { Batcher } from '../../../schema/batcher.ts';
import type { IndexEntry } from '../../../schema/index-entry.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';
import { readIndexEntries } from './index-entries.ts';

interface Search extends KeyRange {
  readonly community: number;
}

type Listed = readonly [number: number, top: number];

export type Archived = Pick<Archives, 'reach' | 'texts'>;

const MOST_AT_ONCE = 16;
/** Opening a segment counts as reading this many index entries. */
const SEGMENT_COST = 200;

const unattached = (): Promise<never> => Promise.reject(new ArchiveError('This process cannot read the archive.'));

/** Emits a community's number whenever this process reads one of its segments. */
export const segmentReads = new EventEmitter().setMaxListeners(0);

/**
 * Reads archived events. Postgres says which segments to ask, segments offer candidates and texts, and Postgres has the
 * last word on which of those are still stored.
 */
export class Archives {
  readonly #sql: Sql;
  readonly #reader: SegmentReader;
  readonly #searches = new Batcher((searches: Search[]) => this.#list(searches), {
    concurrency: 2,
    maxWeight: 1000,
    weigh: ({ keys }) => 10 + keys.length,
  });

  constructor(sql: Sql, reader: SegmentReader = { list: unattached, find: unattached, texts: unattached }) {
    this.#sql = sql;
    this.#reader = reader;
  }

  /**
   * What the archive adds to the `want` highest of a range, given its `hot` entries in order. Together they are all the
   * entries of sort key `floor` and above.
   */
  async reach(search: Search, hot: readonly IndexEntry[], want: number) {
    const { community } = search;
    const listed = await this.#searches.add(search);
    let floor = search.bottom;
    let work = search.keys.length;
    if (listed.length === 0) return { entries: [], floor, work };

    const known = new Set(hot.map(({ seq }) => seq));
    let sortKeys = hot.map(({ sortKey }) => sortKey);
    let positions: SegmentPosition[] = [];
    for (let at = 0, most = 1; at < listed.length && listed[at][1] >= floor; most = Math.min(2 * most, MOST_AT_ONCE)) {
      const range = { ...search, bottom: floor };
      const numbers = listed.slice(at, at + most).flatMap(([number, top]) => (top >= floor ? number : []));
      at += most;
      const found = await this.#inEach(community, numbers, (segment) => this.#reader.find(segment, range, want));
      const added = found.filter(({ seq }) => !known.has(seq) && known.add(seq));
      work += numbers.length * SEGMENT_COST + added.length;
      sortKeys = sortKeys.concat(added.map(({ sortKey }) => sortKey)).sort((a, b) => b - a);
      floor = Math.max(floor, sortKeys[want - 1] ?? floor);
      sortKeys.length = Math.min(sortKeys.length, want);
      positions = positions.concat(added).filter(({ sortKey }) => sortKey >= floor);
    }
    const seqs = positions.map(({ seq }) => seq);
    return { entries: seqs.length > 0 ? await readIndexEntries(this.#sql, community, seqs) : [], floor, work };
  }

  /** The texts of those of these events that are archived, by number. */
  async texts(
    community: number,
    positions: readonly IndexEntry[],
    { fresh = false } = {},
  ): Promise<Map<number, Buffer>> {
    const numbers = await this.#locate(community, positions);
    const read = async (segment: Segment, again: boolean): Promise<[number, Buffer][]> => {
      let own = positions.filter((_, i) => numbers[i] === segment.number);
      if (again) {
        const left = await this.#locate(community, own);
        own = own.filter((_, i) => left[i] !== null);
      }
      const texts = await this.#reader.texts(segment, own, fresh);
      // Communities share the cache of bodies, and a wrong size would read into a neighbour's.
      if (texts.some(({ length }, i) => length + 1 !== own[i].size))
        throw new DamagedSegment(segment, 'has another event');
      return texts.map((text, i) => [own[i].seq, text]);
    };
    const distinct = [...new Set(numbers)].filter((number) => number !== null);
    const texts: [number, Buffer][] = [];
    while (distinct.length > 0) texts.push(...(await this.#inEach(community, distinct.splice(0, MOST_AT_ONCE), read)));
    return new Map(texts);
  }

  /** For each event, its segment's number if it is archived. */
  async #locate(community: number, positions: readonly SegmentPosition[]): Promise<(number | null)[]> {
    if (positions.length === 0) return [];
    const [{ numbers }] = await this.#sql<{ numbers: (number | null)[] }[]>`
      select locate_archived(${community}, ${plainArray(positions.map(({ seq }) => seq))}) as numbers`;
    return numbers;
  }

  /**
   * Reads each segment that is still there. A rewrite takes away an object, and the events that were erased, so what
   * looks like damage is read again until the same object has failed twice.
   */
  async #inEach<T>(
    community: number,
    numbers: readonly number[],
    read: (segment: Segment, again: boolean) => Promise<T[]>,
    failed?: Segment,
  ): Promise<T[]> {
    segmentReads.emit(String(community));
    const segments = await this.#reader.list(this.#sql, community, numbers);
    const reading = segments.map((segment) =>
      read(segment, failed !== undefined).catch((error: unknown) => {
        if (!(error instanceof DamagedSegment) || failed?.object === segment.object) throw error;
        return this.#inEach(community, [segment.number], read, segment);
      }),
    );
    return (await Promise.all(reading)).flat();
  }

  async #list(searches: Search[]): Promise<Listed[][]> {
    const column = (pick: (search: Search) => number | string): string => plainArray(searches.map(pick));
    const ends: number[] = [];
    for (const { keys } of searches) ends.push((ends.at(-1) ?? 0) + keys.length);
    const rows = await this.#sql<{ listed: Listed[] | null }[]>`
      select find_segments(${column(({ community }) => community)}, ${plainArray(ends)},
        ${column(({ keys }) => keys.map(shortKey).join())}, ${column(({ top }) => top)},
        ${column(({ bottom }) => bottom)}) as listed`;
    return rows.map(({ listed }) => listed ?? []);
  }
}
