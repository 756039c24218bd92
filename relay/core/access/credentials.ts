import { hash } from 'node:crypto';
import type { Community } from '../../../schema/community.ts';
import { type NostrEvent, nowSeconds, readEvent, tagValue, tagValues } from '../../../schema/event.ts';
import { hostOfAddress, hostOfUrl, tidyPath } from '../../../schema/hosts.ts';
import { readJson } from '../../../schema/json.ts';
import { expiryOf, Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';

const AUTH_SECONDS = 600;
const TOKEN_SECONDS = 60;
/** Git asks for one token and may spend minutes packing before it sends the push. */
const GIT_TOKEN_SECONDS = 600;

function checkKindAndTime(event: NostrEvent, kind: number, seconds: number): Refusal | undefined {
  if (event.kind !== kind) return invalid(`the event must be of kind ${kind}`);
  return Math.abs(event.created_at - nowSeconds()) > seconds
    ? invalid(`created_at must be within ${seconds} seconds of now`)
    : undefined;
}

/** NIP-42, apart from the signature. */
export function checkAuth(event: NostrEvent, challenge: string, community: Community): Refusal | undefined {
  const refusal = checkKindAndTime(event, Kind.clientAuth, AUTH_SECONDS);
  if (refusal) return refusal;
  if (tagValue(event, 'challenge') !== challenge) return invalid("that is not this connection's challenge");
  if (!community.hosts.includes(hostOfAddress(tagValue(event, 'relay') ?? '') ?? '')) {
    return invalid('the relay tag does not name this relay');
  }
  return undefined;
}

export interface SignedRequest {
  /** As the client addressed it. */
  readonly url: URL;
  readonly method: string;
  readonly body: Uint8Array;
}

/** The event in an `Authorization` header, unchecked. */
export function readAuthorization(header: string): NostrEvent | Refusal {
  const token = /^Nostr\s+(\S+)$/i.exec(header)?.[1];
  const event = readEvent(readJson(Buffer.from(token ?? '', 'base64')));
  return event instanceof Refusal
    ? new Refusal('auth-required', 'Authorization must be Nostr and a base64 event')
    : event;
}

/** Over HTTP a faulty token is a 401, whatever its fault. */
export function asUnauthorized(refusal: Refusal): Refusal {
  return refusal.prefix === 'invalid' ? new Refusal('auth-required', refusal.cause) : refusal;
}

/** A spent token is kept a little past its end, in case a pod's clock is behind Postgres's. */
export const spentUntil = (token: NostrEvent): number => token.created_at + TOKEN_SECONDS + 300;

function namesUrl(claimed: string, url: URL, community: Pick<Community, 'hosts'>): boolean {
  const named = URL.parse(claimed);
  return (
    named?.protocol.replace(/^ws/, 'http') === url.protocol &&
    community.hosts.includes(hostOfUrl(claimed) ?? '') &&
    tidyPath(named.pathname) + named.search === tidyPath(url.pathname) + url.search
  );
}

/** NIP-98, apart from the signature and the rule that a token is used once. */
export function checkToken(
  event: NostrEvent,
  request: SignedRequest,
  community: Pick<Community, 'hosts'>,
): Refusal | undefined {
  const refusal = checkKindAndTime(event, Kind.httpAuth, TOKEN_SECONDS);
  if (refusal) return refusal;
  if (!namesUrl(tagValue(event, 'u') ?? '', request.url, community)) {
    return invalid(`the u tag must be ${request.url}`);
  }
  if (tagValue(event, 'method')?.toUpperCase() !== request.method) {
    return invalid(`the method tag must be ${request.method}`);
  }
  const payload = tagValue(event, 'payload')?.toLowerCase();
  return payload !== undefined && payload !== hash('sha256', request.body, 'hex')
    ? invalid('the payload tag is not the SHA-256 of the body')
    : undefined;
}

export type BlossomVerb = 'get' | 'upload' | 'media' | 'list' | 'delete';

/** BUD-11, apart from the signature and the `x` tags. A client's clock may be a little ahead. */
export function checkBlossomToken(event: NostrEvent, verb: BlossomVerb, community: Community): Refusal | undefined {
  const now = nowSeconds();
  if (event.kind !== Kind.blossomAuth) return invalid(`the event must be of kind ${Kind.blossomAuth}`);
  if (event.created_at > now + TOKEN_SECONDS) return invalid('created_at must be in the past');
  if ((expiryOf(event) ?? 0) <= now) return invalid('the token needs an expiration in the future');
  // Some clients sign one upload token for both routes. It covers the same bytes, and `/media` stores less of them.
  const allows = (named: string): boolean => named === verb || (named === 'upload' && verb === 'media');
  if (!tagValues(event, 't').some(allows)) return invalid(`the t tag must be ${verb}`);
  const servers = tagValues(event, 'server');
  return servers.length === 0 || servers.some((server) => community.hosts.includes(hostOfAddress(server) ?? ''))
    ? undefined
    : invalid('no server tag names this relay');
}

/** NIP-98 for git, apart from the signature. It names the repository's root, or `/git` for all, and can be used again. */
export function checkGitToken(event: NostrEvent, root: URL, community: Community): Refusal | undefined {
  const bare = (url: string): string => url.replace(/(\.git)?\/?$/, '');
  const claimed = bare(tagValue(event, 'u') ?? '');
  const named = [new URL(bare(root.href)), new URL('/git', root)].some((url) => namesUrl(claimed, url, community));
  return (
    checkKindAndTime(event, Kind.httpAuth, GIT_TOKEN_SECONDS) ??
    (named ? undefined : invalid(`the u tag must be ${root}`))
  );
}
