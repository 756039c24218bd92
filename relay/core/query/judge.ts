import { isContents, scopeOf } from '../../../schema/audience.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { type Filter, matches, passesOver, tagCondition } from '../../../schema/filter.ts';
import type { IndexEntry, StoredEvent } from '../../../subsystems/store/index.ts';
import { asFiltered } from '../access/accepted-event.ts';
import type { ReadPolicy } from '../access/reader.ts';
import type { AccessView } from '../access/view.ts';
import { hintsOf, isRuledOut } from './index-entries.ts';

/**
 * Whether a candidate matches a filter and may be read, whether memory or Postgres has offered it. It asks `matches` and
 * `sees`, as live delivery does, unless the index entry settles the question.
 */
export class Judge {
  /** The filter's conditions that the candidates are not already known to meet. */
  readonly unsettled: Filter;
  readonly #filter: Filter;
  readonly #view: AccessView;
  readonly #authorHints: Set<number> | undefined;
  readonly #channels: ReadonlySet<string> | undefined;
  readonly #settled: boolean;
  readonly #now = nowSeconds();

  constructor(filter: Filter, unsettled: Filter, view: AccessView) {
    const { ids, authors, tags } = unsettled;
    this.unsettled = unsettled;
    this.#filter = filter;
    this.#view = view;
    this.#authorHints = authors && hintsOf(authors);
    this.#channels = tagCondition(unsettled, 'h');
    this.#settled = !ids && !authors && tags.length === 0;
  }

  /** `undefined` means that the event itself must be judged. */
  entry(entry: IndexEntry, reader: ReadPolicy): boolean | undefined {
    const { kinds, beforeId, until } = this.unsettled;
    const { audience, kind } = entry;
    if (isRuledOut(entry, kinds, this.#authorHints, this.#now) || passesOver(this.#filter, kind)) return false;
    const named = this.#channels;
    if (named && isContents(audience) && !named.has(this.#view.channelAt(scopeOf(audience))?.id ?? '')) return false;
    const readable = reader.precheck(entry);
    if (readable === false) return false;
    return this.#settled && !(beforeId && entry.createdAt === until) ? readable : undefined;
  }

  event(event: StoredEvent, reader: ReadPolicy): boolean {
    const { audience } = event.entry;
    const filtered = this.unsettled.tags.length > 0 ? asFiltered(event, audience, this.#view) : event;
    return matches(this.unsettled, filtered) && reader.sees(event, audience);
  }
}
