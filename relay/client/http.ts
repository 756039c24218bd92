import { sha256 } from '@noble/hashes/sha2.js';
import { base64, hex, utf8 } from '@scure/base';
import { type EventTemplate, type NostrEvent, nowSeconds } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import type { relayInformation } from '../core/http/info.ts';
import type { ParamsOf, ResultOf } from '../core/management/method.ts';
import type { Methods } from '../core/management/methods.ts';
import { Refused, UNREACHABLE } from './refused.ts';
import type { Signer } from './signers.ts';

/** An event before it is signed. By default it is dated now, with no tags and no content. */
export type Draft = Pick<EventTemplate, 'kind'> & Partial<EventTemplate>;
/** NIP-11. */
export type Information = ReturnType<typeof relayInformation>;
export type Params<Name extends keyof Methods> = ParamsOf<Methods[Name]>;
export type Result<Name extends keyof Methods> = ResultOf<Methods[Name]>;

export interface HttpOptions {
  /** The community's address, as ws, wss, http or https. */
  readonly url: string;
  /** Without one, the client reads what anyone may. */
  readonly signer?: Signer;
  /** Saves a request, by asking the relay's time only once it has refused the device's in a sign-in or a token. */
  readonly trustClock?: boolean;
  /** Ends every call. */
  readonly signal?: AbortSignal;
}

/** A `Date` header is in whole seconds and takes time to arrive, so a smaller difference says nothing. */
const CLOCK_SLACK_SECONDS = 5;
const INFO_TIMEOUT_MS = 10_000;

export const randomHex = (bytes: number): string => hex.encode(crypto.getRandomValues(new Uint8Array(bytes)));

/** Signs as one key, by the relay's clock, and calls a community's HTTP routes. */
export class HttpClient {
  /** The community's http or https origin. */
  readonly origin: string;
  readonly signal: AbortSignal | undefined;
  signer: Signer | undefined;
  /** How far the relay's clock is ahead of this device's, in seconds. */
  #skew: number | undefined;
  #information: Promise<Information> | undefined;

  constructor({ url, signer, signal, trustClock }: HttpOptions) {
    if (!/^(ws|http)s?:\/\/[^/\s]/i.test(url))
      throw new Error(`A community's address starts with wss://, ws://, https:// or http://, unlike "${url}".`);
    this.origin = new URL(url.replace(/^ws/i, 'http')).origin;
    this.signer = signer;
    this.signal = signal;
    if (trustClock) this.#skew = 0;
  }

  /** The relay's time in Unix seconds, as far as it is known. */
  now(): number {
    return nowSeconds() + (this.#skew ?? 0);
  }

  /** NIP-11, which is fetched once unless it must be `fresh`. Fetching it sets the clock. */
  info(fresh = false): Promise<Information> {
    if (fresh || !this.#information) {
      const init = { cache: 'no-store', signal: AbortSignal.timeout(INFO_TIMEOUT_MS) } as const;
      this.#information = this.request<Information>('/info', init);
      this.#information.catch(() => (this.#information = undefined));
    }
    return this.#information;
  }

  /** Resolves once `now()` is the relay's time, or the relay has turned out to be away. */
  async clockSet(): Promise<void> {
    if (this.#skew === undefined) await this.info().catch(() => undefined);
  }

  requireSigner(): Signer {
    if (!this.signer) throw new Error('Sign in first.');
    return this.signer;
  }

  /** An event that is already signed is returned as it is. */
  async sign(draft: Draft | NostrEvent): Promise<NostrEvent> {
    if ('sig' in draft && draft.sig) return draft;
    const signer = this.requireSigner();
    await this.clockSet();
    const { kind, created_at = this.now(), tags = [], content = '' } = draft;
    return signer.signEvent({ kind, created_at, tags, content });
  }

  /** A signed event as an `Authorization` header. */
  async tokenOf(draft: Draft): Promise<string> {
    return `Nostr ${base64.encode(utf8.decode(JSON.stringify(await this.sign(draft))))}`;
  }

  /** NIP-98. The nonce keeps two like requests in one second from sharing a token. */
  httpToken(path: string, method: string, body?: string): Promise<string> {
    const tags = [
      ['u', this.origin + path],
      ['method', method],
      ['nonce', randomHex(8)],
      ...(body === undefined ? [] : [['payload', hex.encode(sha256(utf8.decode(body)))]]),
    ];
    return this.tokenOf({ kind: Kind.httpAuth, tags });
  }

  /** Fetches from the community, and throws a refusal. */
  async fetch(path: string, init: RequestInit = {}): Promise<Response> {
    const url = path.startsWith(`${this.origin}/`) ? path : this.origin + path;
    const signal = this.signal && init.signal ? AbortSignal.any([this.signal, init.signal]) : this.signal;
    const response = await fetch(url, { ...init, signal: signal ?? init.signal }).catch(this.#lost);
    const { ok, status, headers } = response;
    // Other answers may come from a cache, with the date that they had then.
    if (path === '/info' || status === 401) this.#setClock(Date.parse(headers.get('date') ?? '') / 1000);
    if (ok) return response;
    // Git's routes and Blossom's refuse in plain text, and a proxy in HTML.
    const plain = headers.get('content-type')?.startsWith('text/plain');
    const body = plain ? response.text() : response.json().then((answer) => (answer as { error?: string }).error);
    const said = (await body.catch(() => undefined))?.trim();
    throw new Refused(headers.get('x-reason') || said || `the relay answered ${status}`, status);
  }

  /** The same, for an answer in JSON. */
  async request<Answer>(path: string, init: RequestInit = {}): Promise<Answer> {
    const response = await this.fetch(path, init);
    const text = await response.text().catch(this.#lost);
    try {
      return init.method === 'HEAD' ? (undefined as Answer) : JSON.parse(text);
    } catch {
      throw new Refused(`${this.origin}${path} does not answer as a relay does`, response.status);
    }
  }

  /** A request as the signer's key. */
  async signed<Answer>(method: string, path: string, input?: unknown, signal?: AbortSignal): Promise<Answer> {
    const body = input === undefined ? undefined : JSON.stringify(input);
    const authorization = await this.httpToken(path, method, body);
    const skew = this.#skew ?? 0;
    return this.request<Answer>(path, { method, body, headers: { authorization }, signal }).catch((error) => {
      const misdated = error instanceof Refused && error.status === 401 && this.#skew !== skew;
      return misdated ? this.signed<Answer>(method, path, input, signal) : Promise.reject(error);
    });
  }

  /** Calls a NIP-86 method. A list that comes in pages is read to its end. */
  async manage<Name extends keyof Methods>(method: Name, ...params: Params<Name>): Promise<Result<Name>> {
    type Answer = { result: Result<Name>; error?: string; next?: string };
    const pages: Result<Name>[] = [];
    for (let after: string | undefined; pages.length === 0 || after !== undefined; ) {
      const { result, error, next }: Answer = await this.signed<Answer>('POST', '/', { method, params, after });
      if (error) throw new Refused(error);
      pages.push(result);
      after = next;
    }
    return pages.length === 1 ? pages[0] : (pages.flat() as Result<Name>);
  }

  readonly #lost = (): Promise<never> => Promise.reject(this.signal?.aborted ? this.signal.reason : UNREACHABLE);

  #setClock(relayTime: number): void {
    this.#skew ??= 0;
    if (Math.abs(relayTime - this.now()) > CLOCK_SLACK_SECONDS) this.#skew = relayTime - nowSeconds();
  }
}
