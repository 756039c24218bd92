// The package's `meridian-relay/consumer`. It runs in other people's programs, so it imports nothing of the relay's.
import { hash, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { schnorr } from '@noble/curves/secp256k1.js';
import type { FeedItem, FeedPage } from '../../../schema/apps.ts';
import { type EventTemplate, type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { signEvent } from '../../../schema/signatures/sign.ts';

export type { FeedEvent, FeedItem, FeedPage, FeedRemoval } from '../../../schema/apps.ts';
export type { EventTemplate, NostrEvent } from '../../../schema/event.ts';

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

const WAIT_SECONDS = 25;
const TIMEOUT_MS = 45_000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 15_000;

/** An installed app. While the relay is away or busy, its calls wait and try again. A refusal throws `RelayError`. */
export class App {
  readonly pubkey: string;
  readonly #base: URL;
  readonly #key: Uint8Array;
  readonly #signal: AbortSignal | undefined;
  readonly #onRetry: (error: Error) => void;
  readonly #onParted: (cursor: number) => unknown;

  constructor({ url, secretKey, signal, onRetry, onParted }: AppOptions) {
    this.#base = new URL(url.replace(/^ws/, 'http'));
    this.#key = typeof secretKey === 'string' ? Buffer.from(secretKey, 'hex') : secretKey;
    this.#signal = signal;
    this.#onRetry = onRetry ?? ((error): void => console.error(`Trying ${this.#base.host} again: ${error.message}`));
    this.#onParted =
      onParted ?? ((cursor): void => console.error(`${this.#base.host} has lost what came after cursor ${cursor}.`));
    this.pubkey = Buffer.from(schnorr.getPublicKey(this.#key)).toString('hex');
  }

  /** Every item after a cursor, in order and without end. With no cursor it begins where the app was installed. */
  async *feed(after?: number): AsyncGenerator<FeedItem, void> {
    try {
      for (let cursor = after; ; ) {
        const page = await this.page(cursor, WAIT_SECONDS);
        if (page.parted) await this.#onParted(page.cursor);
        yield* page.items;
        cursor = page.cursor;
      }
    } catch (error) {
      if (!this.#signal?.aborted) throw error;
    }
  }

  /** One page of the feed. At the end of the log it waits for an item for up to `wait` seconds. */
  page(after?: number, wait = 0): Promise<FeedPage> {
    return this.#post('/feed', { after, wait });
  }

  /** Signs an event once, and resolves when the relay has it. */
  async publish(template: Pick<EventTemplate, 'kind'> & Partial<EventTemplate>): Promise<NostrEvent> {
    const event = signEvent({ created_at: nowSeconds(), tags: [], content: '', ...template }, this.#key);
    const { accepted, message } = await this.#post<{ accepted: boolean; message: string }>('/events', event);
    if (!accepted) throw new RelayError(200, message);
    return event;
  }

  /** The stored events that match any of the filters, newest first. */
  query(...filters: object[]): Promise<NostrEvent[]> {
    return this.#post('/query', filters);
  }

  async #post<Result>(path: string, input: unknown): Promise<Result> {
    const [url, body] = [new URL(path, this.#base), JSON.stringify(input)];
    for (let pause = FIRST_RETRY_MS; ; pause = Math.min(2 * pause, LONGEST_RETRY_MS)) {
      try {
        return await this.#send(url, body);
      } catch (error) {
        const refused = error instanceof RelayError && error.status < 500 && error.status !== 429;
        if (refused || this.#signal?.aborted) throw error;
        this.#onRetry(error as Error);
      }
      await sleep(pause * (1 + Math.random()), undefined, { signal: this.#signal });
    }
  }

  async #send<Result>(url: URL, body: string): Promise<Result> {
    const tags = [
      ['u', url.href],
      ['method', 'POST'],
      ['payload', hash('sha256', body)],
      ['nonce', randomUUID()],
    ];
    const token = signEvent({ kind: Kind.httpAuth, created_at: nowSeconds(), tags, content: '' }, this.#key);
    const authorization = `Nostr ${Buffer.from(JSON.stringify(token)).toString('base64')}`;
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    const signal = this.#signal ? AbortSignal.any([this.#signal, timeout]) : timeout;
    const response = await fetch(url, { method: 'POST', headers: { authorization }, body, signal });
    if (response.ok) return (await response.json()) as Result;
    // A proxy's own errors are not JSON.
    const { error } = (await response.json().catch(() => ({}))) as { error?: string };
    throw new RelayError(response.status, error ?? `error: status ${response.status}`);
  }
}
