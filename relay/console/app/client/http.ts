import { sha256 } from '@noble/hashes/sha2.js';
import { base64, hex, utf8 } from '@scure/base';
import type { ParamsOf, ResultOf } from '../../../core/management/method.ts';
import type { Methods } from '../../../core/management/methods.ts';
import { type Draft, sign } from './session.ts';

const WORDS: Record<string, string> = {
  relay_membership_required: 'restricted: not a relay member',
  invite_invalid: 'restricted: this invite is not valid, so ask for a new one',
  invite_expired: 'restricted: this invite has expired, so ask for a new one',
  invite_exhausted: 'restricted: this invite is used up, so ask for a new one',
};

/** What the relay said no with. The message is its cause, as a sentence. */
export class Refused extends Error {
  readonly prefix: string | undefined;
  readonly status: number | undefined;

  constructor(said: string, status?: number) {
    const [, prefix, cause] = /^(?:([a-z-]+): )?(?:parameter \d+: )?(.*)$/s.exec(WORDS[said] ?? said) as string[];
    super(`${cause.charAt(0).toUpperCase()}${cause.slice(1)}${/[.?]$/.test(cause) ? '' : '.'}`);
    this.prefix = prefix;
    this.status = status;
  }
}

export const UNREACHABLE = new Error('The relay cannot be reached.');

export const randomHex = (bytes: number): string => hex.encode(crypto.getRandomValues(new Uint8Array(bytes)));

export const digestOf = (bytes: Uint8Array): string => hex.encode(sha256(bytes));

/** A signed event as an `Authorization` header. */
export async function tokenOf(draft: Draft): Promise<string> {
  return `Nostr ${base64.encode(utf8.decode(JSON.stringify(await sign(draft))))}`;
}

/** NIP-98. The nonce keeps two like requests in one second from sharing a token. */
export function httpToken(path: string, method: string, body?: string): Promise<string> {
  const tags = [
    ['u', location.origin + path],
    ['method', method],
    ['nonce', randomHex(8)],
    ...(body === undefined ? [] : [['payload', digestOf(utf8.decode(body))]]),
  ];
  return tokenOf({ kind: 27_235, tags });
}

/** Fetches JSON from this origin, and throws a refusal. */
export async function request<Answer>(path: string, init: RequestInit = {}): Promise<Answer> {
  const response = await fetch(path, init).catch(() => Promise.reject(UNREACHABLE));
  const { ok, status, headers } = response;
  // Git's routes and Blossom's refuse in plain text.
  const plain = !ok && headers.get('content-type')?.startsWith('text/plain');
  const answer = plain ? { error: (await response.text()).trim() } : await response.json().catch(() => undefined);
  if (ok && (answer !== undefined || init.method === 'HEAD')) return answer;
  throw new Refused(headers.get('x-reason') || answer?.error || `the relay answered ${status}`, status);
}

/** A request as the signed-in key. */
export async function signed<Answer>(method: string, path: string, input?: unknown): Promise<Answer> {
  const body = input === undefined ? undefined : JSON.stringify(input);
  return request(path, { method, body, headers: { authorization: await httpToken(path, method, body) } });
}

export type Params<Name extends keyof Methods> = ParamsOf<Methods[Name]>;
export type Result<Name extends keyof Methods> = ResultOf<Methods[Name]>;

/** Calls a NIP-86 method. A list that comes in pages is read to its end. */
export async function manage<Name extends keyof Methods>(method: Name, ...params: Params<Name>): Promise<Result<Name>> {
  type Answer = { result: Result<Name>; error?: string; next?: string };
  const pages: Result<Name>[] = [];
  for (let after: string | undefined; pages.length === 0 || after !== undefined; ) {
    const { result, error, next }: Answer = await signed<Answer>('POST', '/', { method, params, after });
    if (error) throw new Refused(error);
    pages.push(result);
    after = next;
  }
  return pages.length === 1 ? pages[0] : (pages.flat() as Result<Name>);
}
