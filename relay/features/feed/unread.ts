import { nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { type Feed, type InboxItem, MOST_INBOX_ITEMS } from '../../../schema/feed.ts';
import { COMMUNITY } from '../../../schema/grants.ts';
import { authorOf, Kind } from '../../../schema/kinds.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import { threadOf } from '../../../schema/threads.ts';
import { FeedStore } from '../../../subsystems/feed/index.ts';
import { Reader } from '../../core/access/reader.ts';
import { NOT_AUTHENTICATED } from '../../core/access/refusals.ts';
import type { AccessView } from '../../core/access/view.ts';
import { openInTurn, type Requester, readInTurn } from '../../core/query/requester.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { readBlocks } from '../members/index.ts';
import { markWriterOf } from './read-marks.ts';

/** The key's own channels come first. */
const MOST_CHANNELS = 2000;
/** What one channel's count costs at worst, in index entries. */
const CHANNEL_COST = 100;

/** By scope, the number of the grant that let the key in. What came before that is not unread. */
function joinedAt(view: AccessView, key: string, ids: readonly string[]): Map<number, number> {
  const granted = new Map(view.rowsOf(key).map(({ scope, seq }) => [scope, seq]));
  const scopes = ids.flatMap((id) => view.channel(id)?.number ?? []);
  scopes.sort((a, b) => Number(granted.has(b)) - Number(granted.has(a)));
  return new Map(
    scopes.slice(0, MOST_CHANNELS).map((scope) => [scope, granted.get(scope) ?? granted.get(COMMUNITY) ?? 0]),
  );
}

/** A direct channel's own count stands for its top-level messages. */
async function inboxOf(
  tenant: Tenant,
  requester: Requester,
  key: string,
  rows: Awaited<ReturnType<FeedStore['inbox']>>,
  readable: ReadonlyMap<number, unknown>,
): Promise<InboxItem[]> {
  const { view } = tenant;
  const kept = rows.filter(
    ({ scope, thread }) => readable.has(scope) && (thread || view.channelAt(scope)?.type !== 'dm'),
  );
  if (kept.length === 0) return [];
  const bySeq = new Map(kept.map((row) => [row.seq, row]));
  const blocked = (await readBlocks(tenant, [key])).get(key);
  const entries = await readInTurn(requester, kept.length, () => tenant.store.indexEntriesOf([...bySeq.keys()]));
  const items: InboxItem[] = [];
  for await (const page of openInTurn(tenant, requester, entries)) {
    for (const event of page) {
      const { seq, audience, expiry } = event.entry;
      const { scope, thread, read } = bySeq.get(seq) as (typeof kept)[number];
      if (expiry <= nowSeconds() || !requester.reader.sees(event, audience)) continue;
      if (blocked?.has(authorOf(event, view.community.self))) continue;
      const root = thread ? threadOf(event)?.root : undefined;
      items.push({ id: event.id, seq, channel: view.channelAt(scope)?.id ?? '', root, unread: seq > (read ?? 0) });
      if (items.length === MOST_INBOX_ITEMS) return items;
    }
  }
  return items;
}

/** The unread counts and the inbox of the key that a connection authenticated last, as a kind 39007. */
export async function signFeed(tenant: Tenant, keys: readonly string[], holder: Holder): Promise<string | Refusal> {
  const key = keys.at(-1);
  if (!key) return NOT_AUTHENTICATED;
  const store = new FeedStore(tenant.router.reads, tenant.id);
  await markWriterOf(tenant).written;
  const through = await store.cursor();
  // After the cursor, so that the view knows of any removal that came before what is counted.
  await tenant.confirm();
  const { view } = tenant;
  const reader = new Reader(view, [key]);
  const requester = { reader, holder, cancelled: false };
  const joined = await holder.run(() => joinedAt(view, key, reader.channels()));
  const [counts, rows] = await readInTurn(requester, joined.size * CHANNEL_COST, () =>
    Promise.all([store.unread(key, joined, through), store.inbox(key, through)]),
  );
  const feed: Feed = {
    through,
    channels: counts.map(({ scope, ...count }) => ({ id: view.channelAt(scope)?.id ?? '', ...count })),
    inbox: await inboxOf(tenant, requester, key, rows, joined),
  };
  const template = { kind: Kind.feed, tags: [['d', key]], content: JSON.stringify(feed), created_at: nowSeconds() };
  return serializeEvent(await tenant.sign(template));
}
