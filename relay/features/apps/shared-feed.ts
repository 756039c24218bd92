// One feed for all of an app's replicas. Postgres lists the items that are not yet acknowledged, so any pod serves any replica.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { SharedFeedPage, SharedItem } from '../../../schema/apps.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { validate } from '../../../schema/validate.ts';
import { type Delivery, SharedFeed } from '../../../subsystems/apps/index.ts';
import type { Caller } from '../../core/http/caller.ts';
import { longJsonResponse } from '../../core/transport/responses.ts';
import { appGrant, POLL_MS, readFeed, readItems, waiting } from './feed.ts';

/** With this many items waiting to be acknowledged, the feed reads no further. */
const MOST_OPEN = 10_000;
/** An answer takes no more items once their events come to this. */
const MOST_BYTES = 2 * 1024 * 1024;

/** How late a waiting replica may learn that another has put an item back, or has made room. */
const RECOUNT_MS = 1000;

const requestSchema = z.strictObject({
  ack: z.array(z.int().min(0)).max(1000).default([]),
  limit: z.int().min(0).max(100).default(1),
  timeout: z.number().min(1).max(3600).default(30),
  wait: z.number().min(0).max(25).default(0),
  after: z.int().min(0).nullish(),
});

/** Only numbers are kept, so each delivery is read and judged anew. What is gone, or is no longer the app's, is dropped. */
async function deliver(caller: Caller, shared: SharedFeed, taken: Delivery[]): Promise<SharedItem[] | Refusal> {
  const items: SharedItem[] = [];
  const gone: number[] = [];
  let [left, bytes] = [taken, 0];
  while (left.length > 0 && bytes < MOST_BYTES) {
    const page = await readItems(caller, left[0].seq - 1, (left.at(-1) as Delivery).seq);
    if (page instanceof Refusal) {
      await shared.putBack(taken.map(({ seq }) => seq));
      return page;
    }
    const found = new Map(page.items.map((item) => [item.cursor, item]));
    const through = Math.max(page.through, left[0].seq);
    for (const { seq, deliveries } of left.filter((each) => each.seq <= through)) {
      const item = found.get(seq);
      if (item) items.push({ ...item, deliveries });
      else gone.push(seq);
      if (item?.type === 'event') bytes += JSON.stringify(item.event).length;
    }
    left = left.filter(({ seq }) => seq > through);
  }
  await Promise.all([shared.acknowledge(gone), shared.putBack(left.map(({ seq }) => seq))]);
  return items;
}

async function readShared(
  caller: Caller,
  { ack, limit, timeout, after }: z.output<typeof requestSchema>,
  mayWait: () => boolean,
): Promise<SharedFeedPage | Refusal> {
  const { tenant } = caller;
  await tenant.confirm();
  const grant = appGrant(caller);
  if (grant instanceof Refusal) return grant;
  const shared = new SharedFeed(tenant.tables, tenant.id, grant.subject);
  await shared.acknowledge(ack);
  while (limit > 0 && !caller.cancelled) {
    const { cursor, open, dueMs } = await shared.backlog();
    const taken = dueMs <= 0 ? await shared.take(limit, timeout) : [];
    if (taken.length > 0) {
      const items = await deliver(caller, shared, taken);
      if (items instanceof Refusal) return items;
      if (items.length > 0 || !mayWait()) return { items, more: true };
      continue;
    }
    const page = open < MOST_OPEN ? await readFeed(caller, cursor ?? after ?? undefined, () => false) : undefined;
    if (page instanceof Refusal) return page;
    const seqs = page?.items.map((item) => item.cursor) ?? [];
    if (page && page.cursor !== cursor) await shared.advance(cursor, page.cursor, seqs);
    if (seqs.length > 0) continue;
    if (!mayWait()) return { items: [], more: page?.more ?? false };
    if (page?.more) continue;
    // Counting reads every open item, so it waits until one is due, or the log has moved and there is room for more.
    const recountAt = performance.now() + Math.min(dueMs, RECOUNT_MS);
    do {
      await sleep(POLL_MS);
      await tenant.confirm();
    } while (!(page && tenant.confirmed > page.cursor) && performance.now() < recountAt && mayWait());
  }
  return { items: [], more: true };
}

/**
 * Acknowledges some items of an app's [shared feed](apps.md#replicas), and hands this replica the next that no other
 * has.
 * @route POST /feed/shared
 * @who An installed app
 * @auth nip98
 * @body requestSchema
 */
export async function postSharedFeed(
  caller: Caller,
  input: unknown,
  isClosing: () => unknown,
): Promise<Response | Refusal> {
  const request = validate(requestSchema, input ?? {});
  if (request instanceof Refusal) return request;
  const page = await readShared(caller, request, waiting(caller, request.wait, isClosing));
  return page instanceof Refusal ? page : longJsonResponse(caller.holder, page);
}
