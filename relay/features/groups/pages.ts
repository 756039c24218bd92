import type { Channel } from '../../../schema/channel.ts';
import { tagValues } from '../../../schema/event.ts';
import { type Filter, makeFilter, type TagCondition, tagCondition } from '../../../schema/filter.ts';
import { authorOf, Kind, MESSAGE_KINDS } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { Implied, isTopLevel } from '../../../schema/threads.ts';
import type { StoredEvent } from '../../../subsystems/store/index.ts';
import { signedAnswer } from '../../core/http/views.ts';
import type { Requester } from '../../core/query/filter-scan.ts';
import { lookUp } from '../../core/query/look-up.ts';
import { Query } from '../../core/query/query.ts';
import type { SigningAccess } from '../../core/tenants/tenant.ts';
import { readBlocks } from '../members/index.ts';

type PageReader = Requester & { readonly tenant: SigningAccess };

export interface PageOptions {
  readonly aux: boolean;
  readonly summaries: boolean;
}

const DELETION_KINDS = new Set<number>([Kind.deletion, Kind.deleteEvent]);
/** Anyone can send reactions and votes, so they have a bound of their own and crowd out no edit or deletion. */
const AUX_KINDS = [new Set<number>([Kind.reaction, Kind.vote]), new Set<number>([Kind.edit, ...DELETION_KINDS])];
const MOST_AUX = 5000;
const PARTICIPANTS = 10;
const RECENT_REPLIES = 100;
/** Room for those that arrive between counting a thread and listing it, which would push its oldest out. */
const LATE_REPLIES = 1000;
const MOST_PASSED_OVER = 200_000;

const tagged = (name: string, ...values: string[]): TagCondition => ({ name, values: new Set(values) });

/** The newest `limit` matches that pass a test which no filter can express. */
async function newestWhere(
  caller: PageReader,
  filter: Filter,
  test: (event: StoredEvent) => boolean,
): Promise<StoredEvent[]> {
  const kept: StoredEvent[] = [];
  let { until, beforeId } = filter;
  for (
    let limit = 2 * filter.limit, read = 0;
    kept.length < filter.limit && !caller.cancelled;
    limit = Math.min(2 * limit, 1000)
  ) {
    const events = await lookUp(caller.tenant, { ...filter, until, beforeId, limit }, caller);
    kept.push(...events.filter(test));
    const last = events.at(-1);
    if (!last) break;
    [until, beforeId] = [last.created_at, last.id];
    read += events.length;
    if (read > MOST_PASSED_OVER) throw new Error('A page passed over too many events');
  }
  return kept.slice(0, filter.limit);
}

/** Counted from the index as it is now, so it cannot drift from the replies themselves. */
async function summaryOf(caller: PageReader, channel: Channel, root: string): Promise<Buffer[]> {
  const within = (name: string): Filter =>
    makeFilter({ tags: [tagged(name, `${channel.id}:${root}`)], limit: RECENT_REPLIES });
  const recent = await lookUp(caller.tenant, within(Implied.root), caller);
  if (recent.length === 0) return [];
  const counts = await Promise.all(
    [Implied.parent, Implied.root].map((name) => new Query(caller.tenant, caller).count([within(name)])),
  );
  if (counts.some((count) => count instanceof Refusal)) throw new Error('A thread is too large to count');
  const content = JSON.stringify({
    reply_count: counts[0],
    descendant_count: counts[1],
    last_reply_at: recent[0].created_at,
    participants: [...new Set(recent.map(({ pubkey }) => pubkey))].slice(0, PARTICIPANTS),
  });
  const tags = [
    ['e', root],
    ['d', root],
    ['h', channel.id],
  ];
  return [await signedAnswer(caller.tenant, { kind: Kind.groupPins, tags, content })];
}

/** Reactions, edits and deletions aimed at these events, then the deletions of those. It is `partial` at a bound. */
async function auxOf(
  caller: PageReader,
  rows: readonly StoredEvent[],
): Promise<{ events: StoredEvent[]; partial: boolean }> {
  let partial = false;
  const aimedAt = async (events: readonly StoredEvent[], kinds: Set<number>): Promise<StoredEvent[]> => {
    const tags = [tagged('e', ...events.map(({ id }) => id))];
    const found = await lookUp(caller.tenant, { kinds, tags, limit: MOST_AUX + 1 }, caller);
    partial ||= found.length > MOST_AUX;
    return found.slice(0, MOST_AUX);
  };
  const found = await Promise.all(AUX_KINDS.map((kinds) => aimedAt(rows, kinds)));
  const first = found.flat().sort((a, b) => b.entry.sortKey - a.entry.sortKey);
  const second = await aimedAt(first, DELETION_KINDS);
  return { events: [...new Map([...first, ...second].map((event) => [event.entry.seq, event])).values()], partial };
}

/** A page of a channel's top-level messages, what was asked for with it, and a signed end that says how to go on. */
export async function topLevelPage(
  caller: PageReader,
  channel: Channel,
  filter: Filter,
  options: PageOptions,
): Promise<Uint8Array[]> {
  const messages = { ...filter, kinds: filter.kinds ?? MESSAGE_KINDS, limit: filter.limit + 1 };
  const found = await newestWhere(caller, messages, isTopLevel);
  const rows = found.slice(0, filter.limit);
  const last = found.length > rows.length ? rows.at(-1) : undefined;
  const position = filter.beforeId === undefined ? 'head' : `${filter.until}:${filter.beforeId}`;
  const [aux, summaries] = await Promise.all([
    options.aux ? auxOf(caller, rows) : undefined,
    Promise.all(options.summaries ? rows.map(({ id }) => summaryOf(caller, channel, id)) : []),
  ]);
  const end = {
    kind: Kind.pageEnd,
    tags: [
      ['h', channel.id],
      ['d', `${channel.id}:${position}`],
    ],
    content: JSON.stringify({
      has_more: found.length > rows.length,
      next_cursor: last ? { created_at: last.created_at, id: last.id } : null,
      aux_partial: aux?.partial || undefined,
    }),
  };
  const bodies = [...rows, ...(aux?.events ?? [])].map(({ body }) => body);
  return [...bodies, ...summaries.flat(), await signedAnswer(caller.tenant, end)];
}

/** Where a page of a thread starts: after this event, which an earlier page ended with. */
export interface ThreadCursor {
  readonly createdAt: number;
  readonly id: string;
}

export interface ThreadOptions {
  readonly root: string;
  /** Leaves out the replies to replies. */
  readonly direct: boolean;
  readonly after: ThreadCursor | undefined;
  readonly aux: boolean;
}

/** A page of a message's replies, oldest first and by ascending id. Only index entries are read for the rest. */
export async function threadPage(
  caller: PageReader,
  filter: Filter,
  { root, direct, after, aux }: ThreadOptions,
): Promise<Uint8Array[] | Refusal> {
  const others = filter.tags.filter(({ name }) => name !== 'e');
  const [message] = await lookUp(caller.tenant, { ids: new Set([root]), limit: 1 }, caller);
  // The replies outlive a deleted message, and the filter's `#h` still finds them.
  const ids = tagCondition(filter, 'h') ?? (message ? tagValues(message, 'h') : []);
  const thread = tagged(direct ? Implied.parent : Implied.root, ...[...ids].map((id) => `${id}:${root}`));
  const replies = { ...filter, tags: [thread, ...others] };
  const ranges = after
    ? [
        { ...replies, since: after.createdAt, until: after.createdAt, beforeId: after.id },
        { ...replies, since: Math.max(filter.since, after.createdAt + 1) },
      ]
    : [replies];
  // The index is read newest first, so the oldest are known only once all have been listed.
  const limit = await new Query(caller.tenant, caller).count(ranges);
  if (limit instanceof Refusal) return limit;
  const found = await new Query(caller.tenant, caller).select(
    ranges.map((range) => ({ ...range, limit: limit + LATE_REPLIES })),
  );
  if (found instanceof Refusal) return found;
  const oldest = found.entries.toSorted((a, b) => a.createdAt - b.createdAt).slice(0, filter.limit);
  const rows: StoredEvent[] = [];
  for await (const page of caller.tenant.store.open(oldest)) rows.push(...page);
  return [...rows, ...(aux ? (await auxOf(caller, rows)).events : [])].map(({ body }) => body);
}

/** The messages that mention a key, apart from its own and those of people it has blocked. */
export async function mentionsOf(caller: PageReader, key: string, filter: Filter): Promise<Uint8Array[]> {
  const blocked = (await readBlocks(caller.tenant, [key])).get(key);
  const mentioning = { ...filter, kinds: filter.kinds ?? MESSAGE_KINDS, tags: [tagged('p', key), ...filter.tags] };
  const events = await newestWhere(caller, mentioning, (event) => {
    const author = authorOf(event, caller.tenant.view.community.self);
    return event.pubkey !== key && !blocked?.has(author);
  });
  return events.map(({ body }) => body);
}
