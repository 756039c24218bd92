import type { Filter } from '../../schema/filter.ts';
import type { Search } from '../../schema/search.ts';
import { type SearchableEvent, textOf } from '../../schema/search-words.ts';
import type { Querier } from '../../schema/sql.ts';
import type { TableSet } from '../../schema/tables.ts';
import { type Candidate, Candidates, type DocumentRange, type Relist, rangesOf } from './candidates.ts';
import { conditionsOf, type SearchScope } from './conditions.ts';
import { type Part, SEARCH } from './part.ts';
import { PartScan } from './scan.ts';
import { scoreText } from './score.ts';

export type { Candidate, Candidates } from './candidates.ts';
export type { SearchScope } from './conditions.ts';
export { searchIndexer } from './indexer.ts';

/** What the index held of a community at one moment: every searchable event numbered up to `through`. */
export interface Snapshot {
  readonly community: number;
  readonly through: number;
  readonly parts: readonly Part[];
}

type Unindexed = SearchableEvent & { readonly entry: { readonly seq: number; readonly sortKey: number } };

/** Reads what `searchIndexer` wrote. It returns candidates, which may be gone, edited or unreadable, and no text. */
export class SearchIndex {
  readonly #sql: Querier;

  constructor(sql: Querier) {
    this.#sql = sql;
  }

  async snapshot(community: number): Promise<Snapshot> {
    const [found] = await this.#sql<{ through: number; parts: Part[] | null }[]>`
      select seq as through, (
        select json_agg(p) from (
          select id, documents, weight, first, last, bottom, top from search_parts where community = ${community}) p
      ) as parts
      from cursors where community = ${community} and consumer = ${SEARCH} and not clearing`;
    return { community, through: found?.through ?? 0, parts: found?.parts ?? [] };
  }

  /**
   * The candidates whose sort keys lie from `bottom` to `top`, and those of `edits` at any sort key. The index has no ids, so a
   * filter that names some has none.
   */
  candidates(
    { community, through, parts }: Snapshot,
    filter: Filter & { readonly search: Search },
    reach: SearchScope,
    { bottom, top }: { bottom: number; top: number },
    edits?: Filter,
  ): Candidates {
    const between = (of: Filter | undefined, bottom: number, top: number): DocumentRange[] => {
      const conditions = of && !filter.ids && conditionsOf(of, filter.search, reach, edits !== undefined);
      if (!conditions) return [];
      return rangesOf(parts, {
        scan: new PartScan(this.#sql, community, conditions),
        first: 0,
        last: through,
        bottom,
        top,
      });
    };
    // A filter's since may lie after its until.
    const ranges =
      bottom > top
        ? []
        : [
            ...between(filter, bottom, top),
            ...between(edits, top + 1, Number.POSITIVE_INFINITY),
            ...between(edits, 0, bottom - 1),
          ];
    const relist: Relist = async () => {
      const now = await this.snapshot(community);
      return now.through >= through ? now.parts : undefined;
    };
    return new Candidates(relist, ranges);
  }

  /** Scores matches that were found some other way, as the index would. */
  score(search: Search, events: readonly Unindexed[]): Candidate[] {
    return events.map((event) => ({
      seq: event.entry.seq,
      sortKey: event.entry.sortKey,
      score: scoreText(search, textOf(event)),
    }));
  }
}

export const searchTables: TableSet = {
  leftOut: {
    search_documents: 'its consumer builds it again',
    search_pages: 'its consumer builds it again',
    search_parts: 'its consumer builds it again',
  },
  rebuiltBy: SEARCH,
};
