import { plainArray, type Querier } from '../../schema/sql.ts';
import type { Condition, MatchStep } from './conditions.ts';
import { common, documentsAt, everything, type FoundPages, type Matches, narrowed, passing } from './matches.ts';
import { DocumentRecords, type Part } from './part.ts';
import { hexOf } from './terms.ts';
import { TimeSlicer } from './time-slicer.ts';

/** A part's matches. Each has its weight, and its record at an offset in `bytes`. */
export interface Hits {
  readonly weights: readonly number[];
  readonly offsets: readonly number[];
  readonly bytes: Buffer;
  readonly erased: ReadonlySet<number>;
}

interface Progress {
  readonly part: Part;
  /** Until a step has been taken, every document. */
  matches?: Matches;
  /** Where the phrase that is being read may start. */
  starts?: number[];
}

/** Reading this many records that are not needed costs about as much as another look-up. */
const LONGEST_GAP = 24;

const rarity = ({ steps }: Condition): number => Math.min(...steps.map(({ share }) => share));
const isOpen = ({ matches }: Progress): boolean => matches?.documents.length !== 0;

/** Finds one search's matches, a step at a time in all of some parts. A part is read no further once it has none. */
export class PartScan {
  readonly #sql: Querier;
  readonly #community: number;
  readonly #conditions: Condition[];

  constructor(sql: Querier, community: number, conditions: Condition[]) {
    this.#sql = sql;
    this.#community = community;
    this.#conditions = conditions;
  }

  /** By part. One that has been merged or written again meanwhile is missing. */
  async hits(parts: readonly Part[]): Promise<Map<number, Hits>> {
    const all = parts.map((part): Progress => ({ part }));
    this.#conditions.sort((a, b) => Number(a.negated) - Number(b.negated) || rarity(a) - rarity(b));
    for (const condition of this.#conditions) await this.#meet(condition, all.filter(isOpen));
    return this.#records(all);
  }

  async #meet({ steps, negated, scored }: Condition, parts: Progress[]): Promise<void> {
    const placed = steps.length > 1;
    const slicer = new TimeSlicer();
    let open = parts;
    for (const [i, step] of steps.sort((a, b) => a.share - b.share).entries()) {
      if (open.length === 0) return;
      const pages = await this.#pages(step, open, placed);
      let passed = 0;
      for (const each of open) {
        const { id, documents: count } = each.part;
        const { documents, weights, starts, seen } = passing(step, pages.get(id) ?? [], count, each.matches);
        passed += seen / count;
        each.starts = i > 0 && each.starts ? common(each.starts, starts) : starts;
        if (!negated) {
          each.matches = each.matches
            ? narrowed(each.matches, documents, { weights: scored ? weights : undefined })
            : { documents, weights: scored ? weights : weights.map(() => 0) };
          if (placed && i > 0) each.matches = narrowed(each.matches, documentsAt(each.starts), {});
          if (placed && each.starts.length === 0) each.matches = everything(0);
        } else if (i === steps.length - 1) {
          const having = placed ? documentsAt(each.starts) : documents;
          each.matches = narrowed(each.matches ?? everything(count), having, { negated });
        }
        if (slicer.due) await slicer.take();
      }
      step.share = passed / open.length;
      open = open.filter((each) => isOpen(each) && each.starts?.length !== 0);
    }
  }

  async #pages({ spans }: MatchStep, parts: readonly Progress[], placed: boolean): Promise<Map<number, FoundPages[]>> {
    const rows = await this.#sql<(FoundPages & { part: number })[]>`
      select * from search_terms(${this.#community}, ${plainArray(parts.map(({ part }) => part.id))},
        ${plainArray(spans.map(({ low }) => hexOf(low)))}, ${plainArray(spans.map(({ high }) => hexOf(high)))}, ${placed})`;
    const pages = new Map<number, FoundPages[]>();
    for (const row of rows) if (!pages.get(row.part)?.push(row)) pages.set(row.part, [row]);
    return pages;
  }

  /** No part ever comes back, so one that this finds was whole for every statement before. */
  async #records(all: readonly Progress[]): Promise<Map<number, Hits>> {
    const [ends, pages, starts, sizes]: number[][] = [[], [], [], []];
    const asked = new Map<number, Pick<Hits, 'weights' | 'offsets'>>();
    for (const { part, matches: { documents, weights } = everything(part.documents) } of all) {
      const { width, perPage } = new DocumentRecords(part);
      const offsets: number[] = [];
      for (let i = 0, total = 0; i < documents.length; i++) {
        const page = Math.floor(documents[i] / perPage);
        const joins = i > 0 && page === pages[pages.length - 1] && documents[i] - documents[i - 1] <= LONGEST_GAP;
        const more = joins ? (documents[i] - documents[i - 1]) * width : width;
        if (joins) sizes[sizes.length - 1] += more;
        else {
          pages.push(page);
          starts.push((documents[i] % perPage) * width);
          sizes.push(width);
        }
        total += more;
        offsets.push(total - width);
      }
      ends.push(pages.length);
      asked.set(part.id, { weights, offsets });
    }
    const rows = await this.#sql<{ part: number; erased: number[]; records: Buffer }[]>`
      select * from search_records(${this.#community}, ${plainArray(all.map(({ part }) => part.id))}, ${plainArray(ends)},
        ${plainArray(pages)}, ${plainArray(starts)}, ${plainArray(sizes)})`;
    return new Map(
      rows.map(({ part, erased, records }) => [
        part,
        { ...(asked.get(part) as Hits), bytes: records, erased: new Set(erased) },
      ]),
    );
  }
}
