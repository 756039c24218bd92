import { DocumentRecords, FULL_WEIGHT, type Part } from './part.ts';
import type { Hits, PartScan } from './scan.ts';
import { scoreOf } from './score.ts';

export interface Candidate {
  readonly seq: number;
  readonly sortKey: number;
  readonly score: number;
}

/** The documents of a part that are numbered from `first` to `last`, and the scan that finds their candidates. */
export interface DocumentRange {
  readonly part: Part;
  readonly scan: PartScan;
  readonly first: number;
  readonly last: number;
  readonly bottom: number;
  /** The highest sort key that is not read yet. */
  top: number;
}

/** Lists the parts as they are now, unless a rebuild has taken some of their documents away. */
export type Relist = () => Promise<readonly Part[] | undefined>;

const PARTS_AT_ONCE = 32;
/** A turn reads more parts than the last, until it takes about this long or is likely to find enough. */
const TURN_MS = 25;
const GROWTH = 4;

const newestFirst = (a: Candidate, b: Candidate): number => b.sortKey - a.sortKey || b.seq - a.seq;

/** What these parts have of a range. */
export function rangesOf(
  parts: readonly Part[],
  { scan, first, last, bottom, top }: Omit<DocumentRange, 'part'>,
): DocumentRange[] {
  return parts
    .map((part) => ({
      part,
      scan,
      first: Math.max(first, part.first),
      last: Math.min(last, part.last),
      bottom: Math.max(bottom, part.bottom),
      top: Math.min(top, part.top),
    }))
    .filter((range) => range.first <= range.last && range.bottom <= range.top);
}

/** Takes the range's `want` highest matches down to sort key `floor`, and any that tie with the last. */
function takeFrom(
  range: DocumentRange,
  { weights, offsets, bytes, erased }: Hits,
  floor: number,
  want: number,
): Candidate[] {
  const records = new DocumentRecords(range.part);
  const sortKeys = new Float64Array(offsets.length);
  let count = 0;
  for (let i = 0; i < offsets.length; i++) {
    const [sortKey, seq] = [records.sortKey(bytes, offsets[i]), records.seq(bytes, offsets[i])];
    const within = sortKey >= floor && sortKey <= range.top && seq >= range.first && seq <= range.last;
    sortKeys[i] = within && !(erased.size > 0 && erased.has(seq)) ? sortKey : -1;
    if (sortKeys[i] >= 0) count++;
  }
  const lowest = count > want ? sortKeys.toSorted()[sortKeys.length - want] : floor;
  const taken: Candidate[] = [];
  for (let i = sortKeys.length - 1; i >= 0; i--) {
    if (sortKeys[i] < lowest) continue;
    const { sortKey, seq, length } = records.read(bytes, offsets[i]);
    taken.push({ sortKey, seq, score: scoreOf(weights[i], length) });
  }
  range.top = lowest - 1;
  return taken;
}

/** One search's candidates, newest first. It reads only the parts that can hold one of the next. */
export class Candidates {
  readonly #relist: Relist;
  #ranges: DocumentRange[];
  /** Read and not yet taken, in order. */
  #read: Candidate[] = [];
  /** The weight of the parts that the next turn may read. */
  #room = FULL_WEIGHT;

  constructor(relist: Relist, ranges: DocumentRange[]) {
    this.#relist = relist;
    this.#ranges = ranges;
  }

  /** Adds candidates that the index does not have. */
  include(candidates: readonly Candidate[]): void {
    this.#read = this.#read.concat(candidates).sort(newestFirst);
  }

  /** Whether the next `want` are known, so that they can be taken. */
  holds(want: number): boolean {
    return this.#behind(this.#floor(want)).length === 0;
  }

  take(want: number): Candidate[] {
    return this.#read.splice(0, want);
  }

  /** One short turn towards holding `want`. It is false if a rebuild has taken the parts away. */
  async advance(want: number): Promise<boolean> {
    const began = performance.now();
    const floor = this.#floor(want);
    const turn: DocumentRange[] = [];
    let weight = 0;
    const behind = this.#behind(floor).sort((a, b) => b.top - a.top);
    if (behind.length === 0) return true;
    const [{ scan }] = behind;
    for (const range of behind.filter((each) => each.scan === scan)) {
      if (turn.length === PARTS_AT_ONCE || (turn.length > 0 && weight + range.part.weight > this.#room)) break;
      turn.push(range);
      weight += range.part.weight;
    }
    const hits = await scan.hits([...new Set(turn.map(({ part }) => part))]);
    const gone: DocumentRange[] = [];
    let found: Candidate[] = [];
    for (const range of turn) {
      const own = hits.get(range.part.id);
      if (own) found = found.concat(takeFrom(range, own, Math.max(floor, range.bottom), want));
      else gone.push(range);
    }
    this.include(found);
    const missing = want - this.#read.length;
    const enough = missing > 0 ? (1.5 * missing) / found.length : GROWTH;
    this.#room = Math.max(FULL_WEIGHT, weight * Math.min(GROWTH, TURN_MS / (performance.now() - began), enough));
    return gone.length === 0 || this.#replace(gone);
  }

  async #replace(gone: readonly DocumentRange[]): Promise<boolean> {
    const parts = await this.#relist();
    if (!parts) return false;
    const left = this.#ranges.filter((range) => !gone.includes(range));
    this.#ranges = left.concat(gone.flatMap((range) => rangesOf(parts, range)));
    return true;
  }

  #floor(want: number): number {
    return this.#read[want - 1]?.sortKey ?? 0;
  }

  #behind(floor: number): DocumentRange[] {
    return this.#ranges.filter(({ top, bottom }) => top >= Math.max(floor, bottom));
  }
}
