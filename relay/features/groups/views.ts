import { isHex } from '../../../schema/event.ts';
import { type Filter, tagCondition } from '../../../schema/filter.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { NOT_AUTHENTICATED } from '../../core/access/refusals.ts';
import { NO_SUCH_CHANNEL } from '../../core/admission/placement.ts';
import type { Caller } from '../../core/http/caller.ts';
import type { QueryItem, QueryViews } from '../../core/http/slots.ts';
import { mentionsOf, type PageOptions, threadPage, topLevelPage } from './pages.ts';

function withLimit(filter: Filter, asked: unknown, usual: number, most: number): Filter {
  return { ...filter, limit: Math.min(asked === undefined || asked === null ? usual : filter.limit, most) };
}

function topLevel(caller: Caller, filter: Filter, options: PageOptions): QueryItem | Refusal {
  const [id, ...more] = tagCondition(filter, 'h') ?? [];
  if (id === undefined || more.length > 0) return invalid('top_level needs one #h');
  if (Number.isFinite(filter.until) && filter.beforeId === undefined)
    return invalid('with top_level, until needs before_id');
  const { tenant } = caller;
  const view = async (): Promise<Uint8Array[] | Refusal> => {
    if (!tenant.view.channel(id)) await tenant.confirm();
    const channel = tenant.view.channel(id);
    return channel
      ? (caller.reader.check([filter]) ?? topLevelPage(caller, channel, filter, options))
      : NO_SUCH_CHANNEL;
  };
  return { filter, view };
}

function thread(caller: Caller, filter: Filter, input: Record<string, unknown>): QueryItem | Refusal {
  const { depth_limit: depth, thread_cursor: createdAt, thread_cursor_id: id, include_aux } = input;
  const [root, ...more] = tagCondition(filter, 'e') ?? [];
  if (!isHex(root, 64) || more.length > 0) return invalid('depth_limit needs one #e');
  if (typeof depth !== 'number' || depth < 1) return invalid('depth_limit must be a positive number');
  const after = Number.isSafeInteger(createdAt) && isHex(id, 64) ? { createdAt: createdAt as number, id } : undefined;
  if (!after && (createdAt ?? id ?? null) !== null)
    return invalid('thread_cursor is a time in seconds, and needs an id in thread_cursor_id');
  const options = { root, direct: depth === 1, after, aux: include_aux === true };
  return { filter, view: () => threadPage(caller, filter, options) };
}

function mentions(caller: Caller, filter: Filter, types: unknown): QueryItem | Refusal {
  if (!Array.isArray(types) || types.length === 0 || types.some((type) => type !== 'mentions')) {
    return new Refusal('unsupported', 'the only feed type is mentions');
  }
  const { key } = caller;
  return key === undefined ? NOT_AUTHENTICATED : { filter, view: () => mentionsOf(caller, key, filter) };
}

/** A channel's top-level messages, a message's replies, and the caller's mentions. */
export const GROUP_VIEWS: QueryViews = {
  fields: [
    'top_level',
    'include_aux',
    'include_summaries',
    'depth_limit',
    'thread_cursor',
    'thread_cursor_id',
    'feed_types',
  ],
  read(caller, filter, input) {
    const { limit, top_level, include_aux, include_summaries, depth_limit, thread_cursor, feed_types } = input;
    const options = { aux: include_aux === true, summaries: include_summaries === true };
    const threaded = (depth_limit ?? thread_cursor ?? null) !== null;
    if (filter.search && (top_level === true || threaded || feed_types !== undefined)) {
      return invalid('search does not combine with top_level, depth_limit or feed_types');
    }
    if (top_level === true) return topLevel(caller, withLimit(filter, limit, 50, 200), options);
    if (threaded) return thread(caller, withLimit(filter, limit, 100, 500), input);
    if (options.aux || options.summaries) return invalid('include_aux and include_summaries need top_level');
    return feed_types === undefined ? undefined : mentions(caller, withLimit(filter, limit, 20, 100), feed_types);
  },
};
