import { type Filter, tagCondition } from '../../../schema/filter.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { NOT_AUTHENTICATED } from '../../core/access/refusals.ts';
import { NO_SUCH_CHANNEL } from '../../core/admission/placement.ts';
import type { Caller } from '../../core/http/caller.ts';
import type { QueryItem, QueryViews } from '../../core/http/slots.ts';
import { mentionsOf, topLevelPage } from './pages.ts';

function withLimit(filter: Filter, asked: unknown, usual: number, most: number): Filter {
  return { ...filter, limit: Math.min(asked === undefined || asked === null ? usual : filter.limit, most) };
}

function topLevel(caller: Caller, filter: Filter, options: { aux: boolean; summaries: boolean }): QueryItem | Refusal {
  const [id, ...more] = tagCondition(filter, 'h') ?? [];
  if (id === undefined || more.length > 0) return invalid('top_level needs one #h');
  if (Number.isFinite(filter.until) && filter.beforeId === undefined)
    return invalid('with top_level, until needs before_id');
  const { tenant } = caller;
  const view = async (): Promise<Uint8Array[] | Refusal> => {
    if (!tenant.view.channel(id)) await tenant.confirm();
    const channel = tenant.view.channel(id);
    return channel
      ? (caller.reader.check([filter]) ?? topLevelPage(tenant, caller, channel, filter, options))
      : NO_SUCH_CHANNEL;
  };
  return { filter, view };
}

function mentions(caller: Caller, filter: Filter, types: unknown): QueryItem | Refusal {
  if (!Array.isArray(types) || types.length === 0 || types.some((type) => type !== 'mentions')) {
    return new Refusal('unsupported', 'the only feed type is mentions');
  }
  const { key } = caller;
  return key === undefined ? NOT_AUTHENTICATED : { filter, view: () => mentionsOf(caller.tenant, caller, key, filter) };
}

/** A channel's top-level messages, and the caller's mentions. */
export const GROUP_VIEWS: QueryViews = {
  fields: ['top_level', 'include_aux', 'include_summaries', 'feed_types'],
  read(caller, filter, { limit, top_level, include_aux, include_summaries, feed_types }) {
    const options = { aux: include_aux === true, summaries: include_summaries === true };
    if (filter.search && (top_level === true || feed_types !== undefined)) {
      return invalid('search does not combine with top_level or feed_types');
    }
    if (top_level === true) return topLevel(caller, withLimit(filter, limit, 50, 200), options);
    if (options.aux || options.summaries) return invalid('include_aux and include_summaries need top_level');
    return feed_types === undefined ? undefined : mentions(caller, withLimit(filter, limit, 20, 100), feed_types);
  },
};
