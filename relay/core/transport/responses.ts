import { hasLongArray } from '../../../schema/json-parts.ts';
import type { Prefix, Refusal } from '../../../schema/reasons.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { jsonStream } from '../../runtime/budget/json.ts';
import { NOT_A_MEMBER } from '../access/refusals.ts';

/** Identity comes from signed tokens and never from cookies, so any origin may call. */
export const CORS_HEADERS = {
  'access-control-allow-origin': '*',
  'access-control-allow-headers': 'Authorization, Content-Type, *',
  'access-control-allow-methods': 'GET, HEAD, POST, PUT, DELETE, OPTIONS',
  'access-control-expose-headers': 'Date, Retry-After, X-Reason, Content-Range, Accept-Ranges, ETag',
};

const STATUS: Record<Prefix, number> = {
  invalid: 400,
  unsupported: 400,
  closed: 410,
  duplicate: 400,
  pow: 400,
  'auth-required': 401,
  restricted: 403,
  blocked: 403,
  'rate-limited': 429,
  error: 503,
};

export function jsonResponse(value: unknown, status = 200, headers: Record<string, string> = {}): Response {
  return Response.json(value, { status, headers: { ...CORS_HEADERS, ...headers } });
}

/** For an answer that may hold a list of any length. */
export function longJsonResponse(holder: Holder, value: object): Response {
  if (!hasLongArray(value)) return jsonResponse(value);
  return new Response(jsonStream(holder, value), { headers: { ...CORS_HEADERS, 'content-type': 'application/json' } });
}

export function errorResponse(status: number, error: string): Response {
  return jsonResponse({ error }, status, status === 401 ? { 'www-authenticate': 'Nostr' } : {});
}

export function refusalResponse(refusal: Refusal): Response {
  const seconds = /retry in (\d+) s$/.exec(refusal.cause)?.[1];
  if (refusal.prefix === 'rate-limited' && seconds)
    return jsonResponse({ error: refusal.message }, 429, { 'retry-after': seconds });
  return errorResponse(
    STATUS[refusal.prefix],
    refusal === NOT_A_MEMBER ? 'relay_membership_required' : refusal.message,
  );
}
