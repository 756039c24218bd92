import { Audience, audienceIn, Visibility } from '../../../schema/audience.ts';
import { isRecord } from '../../../schema/event.ts';
import { type Filter, readFilters, tagCondition } from '../../../schema/filter.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { mentionsOf, signedAnswer, topLevelPage } from '../../features/groups/pages.ts';
import { NO_SUCH_CHANNEL } from '../../features/groups/placement.ts';
import { presenceOf } from '../../features/presence/presence.ts';
import { NOT_AUTHENTICATED } from '../access/refusals.ts';
import type { Caller } from './caller.ts';

/** One filter of `POST /query`. With a `view`, it asks for something that only HTTP offers, as bodies. */
export interface QueryItem {
  readonly filter: Filter;
  readonly view?: () => Promise<Uint8Array[] | Refusal>;
}

const PRESENCE_SNAPSHOT = 40_902;
/** Each status is signed. */
const MOST_STATUSES = 500;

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

function feed(caller: Caller, filter: Filter, types: unknown): QueryItem | Refusal {
  if (!Array.isArray(types) || types.length === 0 || types.some((type) => type !== 'mentions')) {
    return new Refusal('unsupported', 'the only feed type is mentions');
  }
  const [key] = caller.reader.authenticated;
  return key === undefined ? NOT_AUTHENTICATED : { filter, view: () => mentionsOf(caller.tenant, caller, key, filter) };
}

/** Who of `authors` is present, or typing in the channel of `#h`: one relay-signed event each, with their key in `p`. */
async function statuses(caller: Caller, filter: Filter, kind: number): Promise<Uint8Array[] | Refusal> {
  const { tenant } = caller;
  const [id] = tagCondition(filter, 'h') ?? [];
  const channel = id === undefined ? undefined : tenant.view.channel(id);
  if (id !== undefined && !channel) return [];
  const audience = channel ? audienceIn(channel.number, Visibility.contents) : Audience.everyone;
  const found = await presenceOf(tenant).of(kind, audience, [...(filter.authors ?? [])]);
  const visible = found.filter(({ pubkey, at }) =>
    caller.reader.sees({ id: '', pubkey, kind, created_at: at, tags: [], content: '' }, audience),
  );
  const asked = visible.slice(0, filter.limit);
  if (asked.length > MOST_STATUSES)
    return invalid(`an answer may hold ${MOST_STATUSES} statuses; ask for fewer authors`);
  const bodies: Uint8Array[] = [];
  for (const { pubkey, status, at } of asked) {
    const tags = channel
      ? [
          ['p', pubkey],
          ['h', channel.id],
        ]
      : [['p', pubkey]];
    bodies.push(await signedAnswer(tenant, { kind, tags, content: status }, at));
  }
  return bodies;
}

function statusKindOf({ kinds, authors, search }: Filter): number | undefined {
  if (search || !authors || kinds?.size !== 1) return undefined;
  return kinds.has(PRESENCE_SNAPSHOT) ? Kind.presence : [Kind.presence, Kind.typing].find((kind) => kinds.has(kind));
}

export function readQuestions(caller: Caller, inputs: readonly unknown[]): QueryItem[] | Refusal {
  const parts = inputs.map((input) => {
    if (!isRecord(input)) return { plain: input };
    const { top_level, include_aux, include_summaries, feed_types, ...plain } = input;
    return { plain, limit: plain.limit, top_level, include_aux, include_summaries, feed_types };
  });
  const filters = readFilters(
    parts.map(({ plain }) => plain),
    caller.tenant.view.limits,
    true,
  );
  if (filters instanceof Refusal) return filters;
  const questions = filters.map((filter, i): QueryItem | Refusal => {
    const { limit, top_level, include_aux, include_summaries, feed_types } = parts[i];
    const options = { aux: include_aux === true, summaries: include_summaries === true };
    if (filter.search && (top_level === true || feed_types !== undefined)) {
      return invalid('search does not combine with top_level or feed_types');
    }
    if (top_level === true) return topLevel(caller, withLimit(filter, limit, 50, 200), options);
    if (options.aux || options.summaries) return invalid('include_aux and include_summaries need top_level');
    if (feed_types !== undefined) return feed(caller, withLimit(filter, limit, 20, 100), feed_types);
    const kind = statusKindOf(filter);
    return kind === undefined ? { filter } : { filter, view: () => statuses(caller, filter, kind) };
  });
  return questions.find((question) => question instanceof Refusal) ?? (questions as QueryItem[]);
}
