import type { FeedItem, FeedPage } from '../../schema/apps.ts';
import type { HttpClient } from './http.ts';
import { type RetryOptions, retrying } from './retry.ts';

export interface FeedOptions extends Pick<RetryOptions, 'onRetry'> {
  /** Told that the relay has lost what came after this cursor, by a restore or a failover. The feed then goes on from it. */
  readonly onParted?: (cursor: number) => unknown;
}

export const WAIT_SECONDS = 25;
const TIMEOUT_MS = 45_000;

/** Posts as the client's key, again and again while the relay is away or busy. */
export function postPatiently<Answer>(
  client: HttpClient,
  path: string,
  input: unknown,
  { onRetry }: FeedOptions = {},
): Promise<Answer> {
  const attempt = (): Promise<Answer> => client.signed('POST', path, input, AbortSignal.timeout(TIMEOUT_MS));
  return retrying(attempt, { signal: client.signal, onRetry });
}

/** One page of an installed app's feed. At the end of the log it waits for an item for up to `wait` seconds. */
export function feedPage(client: HttpClient, after?: number, wait = 0, options?: FeedOptions): Promise<FeedPage> {
  return postPatiently(client, '/feed', { after, wait }, options);
}

/** Every item after a cursor, in order, until the client is closed. With no cursor it begins where the app was installed. */
export async function* feed(client: HttpClient, after?: number, options?: FeedOptions): AsyncGenerator<FeedItem, void> {
  try {
    for (let cursor = after; ; ) {
      const page = await feedPage(client, cursor, WAIT_SECONDS, options);
      if (page.parted) await options?.onParted?.(page.cursor);
      yield* page.items;
      cursor = page.cursor;
    }
  } catch (error) {
    if (!client.signal?.aborted) throw error;
  }
}
