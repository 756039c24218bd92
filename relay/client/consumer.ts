// The package's `meridian-relay/consumer`: the part of the SDK that an installed app needs, over HTTP alone.
import { getPublicKey } from 'nostr-tools/pure';
import type { FeedItem, FeedPage, SharedItem } from '../../schema/apps.ts';
import { rethrowing } from '../../schema/errors.ts';
import type { EventTemplate, NostrEvent } from '../../schema/event.ts';
import { readSecretKey } from '../../schema/keys.ts';
import { type FeedOptions, feed, feedPage, postPatiently } from './feed.ts';
import { HttpClient } from './http.ts';
import { Refused } from './refused.ts';
import { type SharedFeedOptions, sharedFeed } from './shared-feed.ts';
import { keySigner } from './signers.ts';

export type { FeedEvent, FeedItem, FeedPage, FeedRemoval, SharedItem } from '../../schema/apps.ts';
export type { EventTemplate, NostrEvent } from '../../schema/event.ts';

export interface AppOptions {
  /** The community's address, as ws, wss, http or https. */
  readonly url: string;
  /** 32 bytes, or 64 hex digits. */
  readonly secretKey: string | Uint8Array;
  /** Ends the feed, and any call that is waiting or retrying. */
  readonly signal?: AbortSignal;
  /** Told of each failure that will be retried. By default it is printed on standard error. */
  readonly onRetry?: (error: Error) => void;
  /**
   * Told that the relay has lost what came after this cursor, by a restore or a failover. The feed goes on from there
   * once it has returned. By default that is printed on standard error.
   */
  readonly onParted?: (cursor: number) => unknown;
}

/** The relay's refusal. Its message begins with the cause, such as `restricted:`. */
export class RelayError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const translated = <Thrown>(error: Thrown): Thrown | RelayError =>
  error instanceof Refused ? new RelayError(error.status ?? 200, error.said) : error;

function rethrow(error: unknown): never {
  throw translated(error);
}

/** An installed app. While the relay is away or busy, its calls wait and try again. A refusal throws `RelayError`. */
export class App {
  readonly pubkey: string;
  readonly #client: HttpClient;
  readonly #options: FeedOptions;

  constructor({ url, secretKey, signal, onRetry, onParted }: AppOptions) {
    this.#client = new HttpClient({ url, signer: keySigner(secretKey), signal });
    this.pubkey = getPublicKey(typeof secretKey === 'string' ? (readSecretKey(secretKey) as Uint8Array) : secretKey);
    const { host } = new URL(url);
    const retried = onRetry ?? ((error): void => console.error(`Trying ${host} again: ${error.message}`));
    this.#options = {
      onRetry: (error) => retried(translated(error)),
      onParted: onParted ?? ((cursor): void => console.error(`${host} has lost what came after cursor ${cursor}.`)),
    };
  }

  /** Every item after a cursor, in order and without end. With no cursor it begins where the app was installed. */
  feed(after?: number): AsyncGenerator<FeedItem, void> {
    return rethrowing(feed(this.#client, after, this.#options), rethrow);
  }

  /** This replica's share of the feed. An item is acknowledged when the loop comes back for the next. */
  sharedFeed(options: Omit<SharedFeedOptions, 'onRetry'> = {}): AsyncGenerator<SharedItem, void> {
    return rethrowing(sharedFeed(this.#client, { ...this.#options, ...options }), rethrow);
  }

  /** One page of the feed. At the end of the log it waits for an item for up to `wait` seconds. */
  page(after?: number, wait = 0): Promise<FeedPage> {
    return feedPage(this.#client, after, wait, this.#options).catch(rethrow);
  }

  /** Signs a draft once, and resolves when the relay has it. A signed event, such as a gift wrap, goes as it is. */
  async publish(draft: Pick<EventTemplate, 'kind'> & Partial<NostrEvent>): Promise<NostrEvent> {
    const event = await this.#client.sign(draft);
    const { accepted, message } = await this.#post<{ accepted: boolean; message: string }>('/events', event);
    if (!accepted) throw new RelayError(200, message);
    return event;
  }

  /** The stored events that match any of the filters, newest first. */
  query(...filters: object[]): Promise<NostrEvent[]> {
    return this.#post('/query', filters);
  }

  #post<Answer>(path: string, input: unknown): Promise<Answer> {
    return postPatiently<Answer>(this.#client, path, input, this.#options).catch(rethrow);
  }
}
