import { isRecord } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { claimInvite, EXHAUSTED_INVITE, EXPIRED_INVITE } from '../../features/members/invites.ts';
import { HOLDS_MOST } from '../../runtime/budget/memory.ts';
import { NOT_AUTHENTICATED } from '../access/refusals.ts';
import { callMethod } from '../management/methods.ts';
import { Page } from '../management/page.ts';
import { errorResponse, jsonResponse, longJsonResponse, refusalResponse } from '../transport/responses.ts';
import type { Caller } from './caller.ts';

/** The key behind a token that covers the body, so that the token cannot be spent on another request. */
export function signer({ reader, signedBody }: Caller): string | Refusal {
  const [key] = reader.authenticated;
  if (key === undefined) return NOT_AUTHENTICATED;
  return signedBody ? key : new Refusal('auth-required', 'the token needs a payload tag');
}

function call(caller: Caller, name: string, params: unknown[], after?: string): Promise<unknown> | Refusal {
  const { tenant } = caller;
  const actor = signer(caller);
  if (actor instanceof Refusal) return actor;
  return tenant.pod.errors.guard(
    callMethod(
      {
        access: tenant,
        actor,
        after,
        holder: caller.holder,
        secret: tenant.pod.settings.secret,
        outgoing: tenant.pod.outgoing,
        settings: tenant.pod.settings,
        act: (planner) => tenant.act(actor, planner),
      },
      name,
      params,
    ),
  );
}

/** NIP-86. A method's own refusal is an answer like any other, with status 200. */
export async function postMethod(caller: Caller, input: unknown): Promise<Response> {
  const { method, params = [], after } = isRecord(input) ? input : {};
  if (typeof method !== 'string' || !Array.isArray(params))
    return errorResponse(400, 'invalid: the body must be {method, params}');
  if (after !== undefined && typeof after !== 'string')
    return errorResponse(400, "invalid: after must be an answer's next");
  const result = await call(caller, method, params, after);
  if (result instanceof Page) return longJsonResponse(caller.holder, { result: result.items, next: result.next });
  if (!(result instanceof Refusal)) return longJsonResponse(caller.holder, { result });
  if (result.prefix === 'auth-required' || result.prefix === 'error' || result === HOLDS_MOST)
    return refusalResponse(result);
  return jsonResponse({ result: null, error: result.message });
}

export async function postInvite(caller: Caller, input: unknown): Promise<Response> {
  const result = await call(caller, 'createinvite', [input]);
  if (result instanceof Refusal) return refusalResponse(result);
  const invite = result as { code: string };
  return jsonResponse({ ...invite, url: `${caller.origin.base}/?invite=${invite.code}` });
}

const CLAIM_ERRORS = new Map([
  [EXPIRED_INVITE, 'invite_expired'],
  [EXHAUSTED_INVITE, 'invite_exhausted'],
]);

export async function postClaim(caller: Caller, input: unknown): Promise<Response> {
  const { tenant, origin } = caller;
  const key = signer(caller);
  if (key instanceof Refusal) return refusalResponse(key);
  const { code } = isRecord(input) ? input : {};
  if (typeof code !== 'string') return errorResponse(400, 'invalid: the body must be {code}');
  const status = await tenant.act(key, () => claimInvite(tenant, key, code));
  if (!(status instanceof Refusal)) {
    return jsonResponse({
      status,
      community_id: tenant.id,
      host: origin.host,
      role: tenant.view.standing(key).role?.role,
    });
  }
  return status.prefix === 'restricted'
    ? errorResponse(403, CLAIM_ERRORS.get(status) ?? 'invite_invalid')
    : refusalResponse(status);
}
