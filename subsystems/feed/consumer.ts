import { isContents, scopeOf } from '../../schema/audience.ts';
import { type Batch, type Consumer, inPieces, type LoggedEvent, type Removal } from '../../schema/consumer.ts';
import { isHex, type NostrEvent, tagValues } from '../../schema/event.ts';
import { IndexKeys } from '../../schema/index-keys.ts';
import { authorOf, TIMELINE_KINDS } from '../../schema/kinds.ts';
import { plainArray, type Queries } from '../../schema/sql.ts';
import { isTopLevel, threadOf } from '../../schema/threads.ts';
import { Class, FEED, prefixOf } from './tables.ts';

const CHUNK_BYTES = 1024 * 1024;
/** A message's further `p` tags reach no inbox. */
const MOST_MENTIONS = 50;

type Community = Batch['community'];

type Message = Awaited<ReturnType<typeof readMessages>>[number];

const column = <Row>(rows: readonly Row[], of: (row: Row) => number): string => plainArray(rows.map(of));

/** An archived message is not read. It counts as top-level, which is only ever a candidate. */
async function readMessages(sql: Queries, { id, self }: Community, events: LoggedEvent[]) {
  const bySeq = new Map(events.map((logged) => [logged.seq, logged]));
  const rows = await sql<{ seq: number; body: string }[]>`
    select seq, body from events where community = ${id} and seq = any (${plainArray([...bySeq.keys()])}::text::bigint[])`;
  return rows.map(({ seq, body }) => {
    const event: NostrEvent = JSON.parse(body);
    return {
      logged: bySeq.get(seq) as LoggedEvent,
      topLevel: isTopLevel(event),
      root: threadOf(event)?.root,
      author: authorOf(event, self),
      named: tagValues(event, 'p')
        .filter((key) => isHex(key, 64))
        .slice(0, MOST_MENTIONS),
    };
  });
}

async function authorsOf(sql: Queries, { salt }: Community, ids: string[]): Promise<Map<string, string>> {
  if (ids.length === 0) return new Map();
  const keys = new IndexKeys(salt);
  const rows = await sql<{ n: number; author: string }[]>`
    select n::integer, author from unnest(${plainArray(ids.map((id) => keys.id(id)))}::text::uuid[])
      with ordinality wanted(key, n), lateral (select substr(body, 84, 64) as author from events where id = key limit 1) root`;
  return new Map(rows.map(({ n, author }) => [ids[n - 1], author]));
}

async function fillInboxes(sql: Queries, community: Community, messages: Message[]): Promise<void> {
  const began = await authorsOf(sql, community, [...new Set(messages.flatMap(({ root }) => root ?? []))]);
  const items = messages.flatMap(({ logged, topLevel, root, author, named }) => {
    const people = [...named, began.get(root ?? '')].filter((key) => key && key !== author);
    return people.map((key) => ({ person: prefixOf(key), logged, thread: topLevel ? 0 : prefixOf(root) }));
  });
  if (items.length === 0) return;
  await sql`
    insert into inbox_items (community, person, seq, thread, scope)
    select ${community.id}, * from unnest(
      ${column(items, ({ person }) => person)}::text::bigint[], ${column(items, ({ logged }) => logged.seq)}::text::bigint[],
      ${column(items, ({ thread }) => thread)}::text::bigint[],
      ${column(items, ({ logged }) => scopeOf(logged.audience))}::text::integer[])
    on conflict do nothing`;
}

async function add(sql: Queries, community: Community, events: LoggedEvent[]): Promise<void> {
  const readable = events.filter(({ kind, audience }) => isContents(audience) && TIMELINE_KINDS.has(kind));
  const replies = new Set<number>();
  for (const chunk of inPieces(readable, CHUNK_BYTES)) {
    const messages = await readMessages(sql, community, chunk);
    for (const { logged, topLevel } of messages) if (!topLevel) replies.add(logged.seq);
    await fillInboxes(
      sql,
      community,
      messages.filter(({ logged }) => !logged.imported),
    );
  }
  const classOf = ({ kind, seq }: LoggedEvent): number =>
    replies.has(seq) ? Class.reply : TIMELINE_KINDS.has(kind) ? Class.topLevel : Class.other;
  await sql`
    insert into channel_events (community, scope, class, seq, author)
    select ${community.id}, scope, class, seq, nullif(author, -1) from unnest(
      ${column(events, ({ audience }) => scopeOf(audience))}::text::integer[], ${column(events, classOf)}::text::smallint[],
      ${column(events, ({ seq }) => seq)}::text::bigint[],
      ${column(events, ({ imported, authorHint }) => (imported ? -1 : authorHint))}::text::integer[]) e(scope, class, seq, author)`;
}

async function remove(sql: Queries, community: number, removals: Removal[]): Promise<void> {
  const seqs = column(removals, ({ eventSeq }) => eventSeq);
  // `offset 0` keeps each a look-up in the index.
  await sql`
    delete from channel_events where ctid = any (array(
      select found.ctid from unnest(${column(removals, ({ audience }) => scopeOf(audience))}::text::integer[],
        ${seqs}::text::bigint[]) r(scope, seq), unnest(${plainArray(Object.values(Class))}::text::smallint[]) c(class),
      lateral (select ctid from channel_events e
        where (e.community, e.scope, e.class, e.seq) = (${community}, r.scope, c.class, r.seq) offset 0) found))`;
  await sql`delete from inbox_items where community = ${community} and seq = any (${seqs}::text::bigint[])`;
}

/** Lists each channel's events in the order of the log, and the messages that concern each person. */
export const feedConsumer: Consumer = {
  name: FEED,
  // It reads the bodies of channels' messages itself, so that other events do not pay for them.
  interest: { removals: true },
  batchSize: 2000,
  rebuildable: true,
  lingerMs: 200,
  async apply({ community, entries }, sql) {
    const inChannels = entries.filter((entry) => 'audience' in entry && scopeOf(entry.audience) > 0);
    const events = inChannels.filter((entry) => entry.type === 'event');
    const removals = inChannels.filter((entry) => entry.type === 'removal');
    if (events.length > 0) await add(sql, community, events);
    if (removals.length > 0) await remove(sql, community.id, removals);
  },
};
