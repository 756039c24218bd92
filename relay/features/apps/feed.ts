import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { FeedItem, FeedPage } from '../../../schema/apps.ts';
import { Audience, scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import type { LogEntry, Removal } from '../../../schema/consumer.ts';
import { type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { COMMUNITY, type Grant } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { FeedHistory } from '../../../subsystems/apps/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { historyOf } from '../../core/access/history.ts';
import { Reader } from '../../core/access/reader.ts';
import { NOT_AUTHENTICATED } from '../../core/access/refusals.ts';
import type { AccessView } from '../../core/access/view.ts';
import type { Caller } from '../../core/http/caller.ts';
import { inTurn, readInTurn } from '../../core/query/requester.ts';
import { longJsonResponse } from '../../core/transport/responses.ts';

const PAGE_LENGTH = 1000;
/** What reading a page with its bodies costs, in index entries. */
const PAGE_ENTRIES = 8000;
/** A request passes over this many pages with nothing for the app before it answers with the cursor alone. */
const MOST_PAGES = 20;
export const POLL_MS = 100;

const NOT_AN_APP = new Refusal('restricted', 'this key is not an installed app');
const BAD_REQUEST = invalid('the body must be {after, wait}: a cursor, and up to 25 seconds');
const CHECKED_AT_ONCE = 100;

const AHEAD = invalid("the cursor is beyond the end of this community's log");

const requestSchema = z.strictObject({ after: z.int().min(0).nullish(), wait: z.number().min(0).max(25).default(0) });

export function appGrant({ key, reader, tenant }: Caller): Grant | Refusal {
  if (key === undefined) return NOT_AUTHENTICATED;
  const { role } = tenant.view.standing(key);
  return reader.check([]) ?? (role?.role === 'app' ? role : NOT_AN_APP);
}

/** An app is told of a removal if it may read the event's audience, and had access before the removal. */
function couldHaveSeen(
  { store }: CommunityAccess,
  view: AccessView,
  key: string,
  removal: Removal,
  channel: Channel | undefined,
): boolean {
  const { audience, seq } = removal;
  const heldBefore = (scope: number): boolean => view.rowsOf(key).some((row) => row.scope === scope && row.seq < seq);
  if (!heldBefore(COMMUNITY)) return false;
  if (audience < Audience.everyone) return store.records.wasPartyTo(removal, key);
  return new Reader(view, [key]).isIn(audience, channel) && (!channel?.private || heldBefore(channel.number));
}

/** The last versions of the deleted channels that a page has removals from, by number. */
async function formerChannels(
  { view, router, id }: CommunityAccess,
  entries: readonly LogEntry[],
): Promise<Map<number, Channel>> {
  const former = new Map<number, Channel>();
  for (const logged of entries) {
    const scope = logged.type === 'removal' ? scopeOf(logged.audience) : COMMUNITY;
    if (view.channelAt(scope)?.deleted && !former.has(scope))
      former.set(scope, await new FeedHistory(router.reads, id).beforeDeletion(scope));
  }
  return former;
}

function itemOf(
  caller: Caller,
  { subject, interest }: Grant,
  logged: LogEntry,
  former: Map<number, Channel>,
  history: AccessView,
): FeedItem | never[] {
  if (logged.type !== 'event' && logged.type !== 'removal') return [];
  const { seq: cursor, kind, audience } = logged;
  const channel = former.get(scopeOf(audience)) ?? caller.tenant.view.channelAt(scopeOf(audience));
  if (interest?.channels && !(channel && interest.channels.includes(channel.id))) return [];
  if (kind === Kind.auditHead && !interest?.kinds) return [];
  if (logged.type === 'removal') {
    const { id, action: cause } = logged;
    return couldHaveSeen(caller.tenant, history, subject, logged, channel)
      ? { type: 'removal', cursor, id, kind, cause }
      : [];
  }
  const event = logged.event as NostrEvent;
  const shown = logged.expiry > nowSeconds() && caller.reader.sees(event, audience);
  return shown ? { type: 'event', cursor, event, imported: logged.imported } : [];
}

/** The app's items in one page of the log, judged by its access once that page has been read. */
export async function readItems(
  caller: Caller,
  after: number,
  until?: number,
): Promise<{ items: FeedItem[]; through: number } | Refusal> {
  const { tenant } = caller;
  const grant = appGrant(caller);
  if (grant instanceof Refusal) return grant;
  const interest = { kinds: grant.interest?.kinds, bodies: true, removals: true };
  const cost = Math.min(1, ((until ?? Number.POSITIVE_INFINITY) - after) / PAGE_LENGTH) * PAGE_ENTRIES;
  const { entries, through } = await readInTurn(caller, Math.ceil(cost), () =>
    tenant.store.records.page(interest, after, PAGE_LENGTH, until),
  );
  // After the page, so that the view knows of any removal that came before one of its events.
  await tenant.confirm();
  const former = await formerChannels(tenant, entries);
  const history = entries.some(({ type }) => type === 'removal') ? await historyOf(tenant, grant.subject) : tenant.view;
  if (appGrant(caller) !== grant) return readItems(caller, after, until);
  const items: FeedItem[] = [];
  for (let at = 0; at < entries.length; at += CHECKED_AT_ONCE) {
    const some = entries.slice(at, at + CHECKED_AT_ONCE);
    items.push(...(await inTurn(caller, () => some.flatMap((each) => itemOf(caller, grant, each, former, history)))));
  }
  return { items, through };
}

/** Reads on from the cursor until it has items. At the end of the log it waits for more, as long as `mayWait` says. */
export async function readFeed(
  caller: Caller,
  after: number | undefined,
  mayWait: () => boolean,
): Promise<FeedPage | Refusal> {
  const { tenant } = caller;
  await tenant.confirm();
  const grant = appGrant(caller);
  if (grant instanceof Refusal) return grant;
  let cursor =
    after ??
    (await historyOf(tenant, grant.subject)).rowsOf(grant.subject).find(({ role }) => role === 'app')?.seq ??
    0;
  // After a move, the shard's timeline may be older than the one in which the cursor was lost.
  const passed = cursor < Math.max(tenant.timeline, tenant.confirmed);
  const parting = passed ? await new FeedHistory(tenant.router.reads, tenant.id).divergenceBefore(cursor) : undefined;
  if (parting !== undefined) return { items: [], cursor: parting, more: parting < tenant.confirmed, parted: true };
  if (cursor > tenant.confirmed) return AHEAD;
  for (let pages = 0; ; ) {
    const behind = cursor < tenant.confirmed;
    if (behind ? pages++ === MOST_PAGES : !mayWait()) return { items: [], cursor, more: behind };
    if (!behind) {
      await sleep(POLL_MS);
      await tenant.confirm();
      const lost = appGrant(caller);
      if (lost instanceof Refusal) return lost;
      continue;
    }
    const page = await readItems(caller, cursor);
    if (page instanceof Refusal) return page;
    cursor = page.through;
    if (page.items.length > 0) return { items: page.items, cursor, more: cursor < tenant.confirmed };
  }
}

/** Whether a request that gives so many seconds may still wait. */
export function waiting(caller: Caller, seconds: number, isClosing: () => unknown): () => boolean {
  const until = performance.now() + seconds * 1000;
  return () => performance.now() < until && !caller.cancelled && !isClosing();
}

/**
 * Gives an [app](apps.md) its events and removals in the order of the log, from a cursor that the app keeps.
 * @route POST /feed
 * @who An installed app
 * @auth nip98
 * @body requestSchema
 */
export async function postFeed(caller: Caller, input: unknown, isClosing: () => unknown): Promise<Response | Refusal> {
  const { data } = requestSchema.safeParse(input ?? {});
  if (!data) return BAD_REQUEST;
  if (caller.key === undefined) return NOT_AUTHENTICATED;
  const page = await readFeed(caller, data.after ?? undefined, waiting(caller, data.wait, isClosing));
  return page instanceof Refusal ? page : longJsonResponse(caller.holder, page);
}
