import type { SharedFeedPage, SharedItem } from '../../schema/apps.ts';
import { type FeedOptions, postPatiently, WAIT_SECONDS } from './feed.ts';
import type { HttpClient } from './http.ts';

export interface SharedFeedOptions extends Pick<FeedOptions, 'onRetry'> {
  /** How many items to fetch at once, up to 100. By default one. */
  readonly limit?: number;
  /** The seconds in which this replica will get through them, or else they are handed out again. By default 30. */
  readonly timeout?: number;
  /** Where the feed begins, if no replica has used it yet. By default, where the app was installed. */
  readonly after?: number;
}

/**
 * This replica's share of an app's feed, until the client is closed. An item is acknowledged when the loop comes back
 * for the next. One whose turn ends with `break`, a throw or a crash is handed out again after its time-out.
 */
export async function* sharedFeed(
  client: HttpClient,
  options: SharedFeedOptions = {},
): AsyncGenerator<SharedItem, void> {
  const { limit, timeout, after } = options;
  let ack: number[] = [];
  try {
    for (;;) {
      const request = { ack, limit, timeout, after, wait: WAIT_SECONDS };
      const { items } = await postPatiently<SharedFeedPage>(client, '/feed/shared', request, options);
      ack = [];
      for (const item of items) {
        yield item;
        ack.push(item.cursor);
      }
    }
  } catch (error) {
    if (!client.signal?.aborted) throw error;
  } finally {
    // If this is lost, they come again, as they would after a crash.
    if (ack.length > 0) await acknowledgeLast(client, ack).catch(() => undefined);
  }
}

const LAST_CALL_MS = 5000;

/** It is made also by a client that has been closed, so that a replica that shuts down repeats nothing. */
async function acknowledgeLast(client: HttpClient, ack: number[]): Promise<void> {
  const body = JSON.stringify({ ack, limit: 0 });
  const headers = { authorization: await client.httpToken('/feed/shared', 'POST', body) };
  const signal = AbortSignal.timeout(LAST_CALL_MS);
  await (await fetch(`${client.origin}/feed/shared`, { method: 'POST', body, headers, signal })).text();
}
