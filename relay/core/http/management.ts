import { isRecord } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { HOLDS_MOST } from '../../runtime/budget/memory.ts';
import { NOT_AUTHENTICATED } from '../access/refusals.ts';
import { callMethod, type Method, type MethodCall, Page } from '../management/method.ts';
import { findMethod } from '../management/methods.ts';
import { errorResponse, jsonResponse, longJsonResponse, refusalResponse } from '../transport/responses.ts';
import type { Caller } from './caller.ts';

/** The key behind a token that covers the body, so that the token cannot be spent on another request. */
export function signer({ key, signedBody }: Caller): string | Refusal {
  if (key === undefined) return NOT_AUTHENTICATED;
  return signedBody ? key : new Refusal('auth-required', 'the token needs a payload tag');
}

/** Runs a method as the key that signed the request. */
export async function callAsSigner<Outcome>(
  caller: Caller,
  method: Method<Method['params'], Outcome>,
  params: unknown[],
  after?: string,
): Promise<Outcome | Refusal> {
  const { tenant, holder } = caller;
  const { settings, outgoing, errors, features } = tenant.pod;
  const actor = signer(caller);
  if (actor instanceof Refusal) return actor;
  const call: MethodCall = {
    access: tenant,
    actor,
    after,
    holder,
    secret: settings.secret as Buffer,
    outgoing,
    settings,
    features,
    stats: () => tenant.pod.clusterActivity.stats(tenant),
    act: (planner) => tenant.act(actor, planner),
  };
  return errors.guard(callMethod(call, method, params));
}

/** NIP-86. A method's own refusal is an answer like any other, with status 200. */
export async function postMethod(
  methods: ReadonlyMap<string, Method>,
  caller: Caller,
  input: unknown,
): Promise<Response> {
  const { method, params = [], after } = isRecord(input) ? input : {};
  if (typeof method !== 'string' || !Array.isArray(params))
    return errorResponse(400, 'invalid: the body must be {method, params}');
  if (after !== undefined && typeof after !== 'string')
    return errorResponse(400, "invalid: after must be an answer's next");
  const result = await callAsSigner(caller, findMethod(methods, method), params, after);
  if (result instanceof Page) return longJsonResponse(caller.holder, { result: result.items, next: result.next });
  if (!(result instanceof Refusal)) return longJsonResponse(caller.holder, { result });
  if (result.prefix === 'auth-required' || result.prefix === 'error' || result === HOLDS_MOST)
    return refusalResponse(result);
  return jsonResponse({ result: null, error: result.message });
}
