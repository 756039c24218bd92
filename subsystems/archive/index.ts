import { LRUCache } from 'lru-cache';
import {
  DamagedSegment,
  type Generation,
  type KeyRange,
  type Segment,
  type SegmentEntry,
  type SegmentPosition,
  type SegmentReader,
  segmentName,
} from '../../schema/archive.ts';
import type { Bucket } from '../../schema/blobs.ts';
import { readSegments } from './archive-store.ts';
import type { InflatedBlock } from './block.ts';
import type { Contents } from './contents.ts';
import { decode, decodeBlock, decodeContents, encode, type Identity, type SegmentCipher } from './format.ts';
import { failed, patiently, Ranges } from './requests.ts';

export {
  type ArchiveStatus,
  ArchiveStore,
  dueArchive,
  failingArchives,
  type Pass,
  takeBuckets,
} from './archive-store.ts';
export { archiveTables } from './tables.ts';

/** A generation, unsealed. */
export interface UnsealedGeneration extends SegmentCipher {
  readonly bucket: Bucket;
}

/** A restored copy names its objects as its original does. */
const cacheKey = ({ community, object }: Segment): string => `${community}/${object}`;

/** Reads and writes segments. It trusts a bucket with nothing, and keeps what it has unsealed only in memory. */
export class Segments implements SegmentReader {
  readonly list = readSegments;
  readonly #open: (generation: Generation) => Promise<UnsealedGeneration>;
  /** By object, and by object and block. An object never changes, so nothing here needs invalidating. */
  readonly #contents: LRUCache<string, Contents, { unsealed: UnsealedGeneration; segment: Segment }>;
  readonly #blocks: LRUCache<string, InflatedBlock>;
  readonly #ranges = new Ranges();

  constructor(open: (generation: Generation) => Promise<UnsealedGeneration>, cacheBytes: number) {
    this.#open = open;
    this.#contents = new LRUCache({
      maxSize: Math.ceil(0.75 * cacheBytes),
      sizeCalculation: ({ bytes }) => bytes.length,
      ignoreFetchAbort: true,
      fetchMethod: (_object, _stale, { context }) => this.#readContents(context.unsealed, context.segment),
    });
    this.#blocks = new LRUCache({
      maxSize: Math.ceil(0.25 * cacheBytes),
      sizeCalculation: ({ bytes }) => bytes,
    });
  }

  async find(segment: Segment, range: KeyRange, take: number): Promise<SegmentPosition[]> {
    const contents = this.#contents.get(cacheKey(segment)) ?? (await this.#load(await this.#unseal(segment), segment));
    return contents.find(range, take);
  }

  async texts(segment: Segment, wanted: readonly SegmentPosition[], fresh: boolean): Promise<Buffer[]> {
    const unsealed = await this.#unseal(segment);
    const contents = await (fresh ? this.#readContents(unsealed, segment) : this.#load(unsealed, segment));
    const positions = wanted.map((entry) => {
      const position = contents.positionOf(entry);
      if (position === undefined) throw new DamagedSegment(segment, `lacks the event numbered ${entry.seq}`);
      return { position, block: contents.blockOf(position) };
    });
    const keyOf = (block: number): string => `${cacheKey(segment)}/${block}`;
    const blocks = new Map(positions.map(({ block }) => [block, fresh ? undefined : this.#blocks.get(keyOf(block))]));
    const missing = [...blocks.keys()].filter((block) => !blocks.get(block));
    if (missing.length > 0) {
      // One request for all of them costs less than one for each, whatever lies between.
      const start = contents.end(Math.min(...missing) - 1).bytes;
      const bytes = await this.#ranges.read(unsealed.bucket, segment, start, contents.end(Math.max(...missing)).bytes);
      for (const block of missing) {
        const opened = decodeBlock(unsealed, segment, contents, block, bytes, start);
        blocks.set(block, opened);
        if (!fresh) this.#blocks.set(keyOf(block), opened);
      }
    }
    return positions.map(({ position, block }) => {
      return (blocks.get(block) as InflatedBlock).text(position - contents.end(block - 1).entries, contents.shared);
    });
  }

  /** All of a segment, from the bucket. */
  async entries(segment: Segment): Promise<SegmentEntry[]> {
    const unsealed = await this.#unseal(segment);
    return decode(unsealed, segment, await this.#ranges.read(unsealed.bucket, segment, 0, segment.size));
  }

  /** A segment's object, once every part of it has been seen to open. */
  async sealed(segment: Segment): Promise<Buffer> {
    const unsealed = await this.#unseal(segment);
    const bytes = await this.#ranges.read(unsealed.bucket, segment, 0, segment.size);
    decode(unsealed, segment, bytes);
    return bytes;
  }

  /** Stores entries, highest sort key first. It resolves only once the bucket has given each of them back as it was. */
  async write(identity: Identity, entries: readonly SegmentEntry[]): Promise<Segment> {
    const unsealed = await this.#unseal(identity);
    const { segment, bytes } = await encode(unsealed, identity, entries);
    await patiently(() => unsealed.bucket.put(segmentName(segment.object), bytes, bytes.length));
    const back = await this.entries(segment);
    if (back.length === entries.length && back.every((entry, i) => isSame(entry, entries[i]))) return segment;
    throw new DamagedSegment(segment, 'did not come back as it was written');
  }

  async delete(generation: Generation, object: string): Promise<void> {
    const { bucket } = await this.#unseal(generation);
    await patiently(() => bucket.delete(segmentName(object)));
  }

  #unseal(generation: Generation): Promise<UnsealedGeneration> {
    return this.#open(generation).catch(failed);
  }

  #load(unsealed: UnsealedGeneration, segment: Segment): Promise<Contents> {
    return this.#contents.forceFetch(cacheKey(segment), { context: { unsealed, segment } });
  }

  async #readContents(unsealed: UnsealedGeneration, segment: Segment): Promise<Contents> {
    const { size, indexSize } = segment;
    return decodeContents(unsealed, segment, await this.#ranges.read(unsealed.bucket, segment, size - indexSize, size));
  }
}

function isSame(read: SegmentEntry, written: SegmentEntry): boolean {
  const placed = read.seq === written.seq && read.sortKey === written.sortKey;
  return placed && read.text.equals(written.text) && read.keys.join() === [...written.keys].sort().join();
}
