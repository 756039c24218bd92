import { isRecord } from '../../../schema/event.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { HOLDS_MOST } from '../../runtime/budget/memory.ts';
import { NOT_AUTHENTICATED } from '../access/refusals.ts';
import { callMethod, type Method, type MethodCall, Page } from '../management/method.ts';
import { findMethod } from '../management/methods.ts';
import type { Pod } from '../tenants/pod.ts';
import { jsonResponse, longJsonResponse } from '../transport/responses.ts';
import type { Caller } from './caller.ts';
import type { JsonHandler } from './calls.ts';

/** The key behind a token that covers the body, so that the token cannot be spent on another request. */
export function signer({ key, signedBody }: Caller): string | Refusal {
  if (key === undefined) return NOT_AUTHENTICATED;
  return signedBody ? key : new Refusal('auth-required', 'the token needs a payload tag');
}

/** Runs a method as the key that signed the request. */
export async function callAsSigner<Outcome>(
  { settings, outgoing, features, clusterActivity }: Pod,
  caller: Caller,
  method: Method<Method['params'], Outcome>,
  params: unknown[],
  after?: string,
): Promise<Outcome | Refusal> {
  const { tenant, holder } = caller;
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
    stats: () => clusterActivity.stats(tenant),
    act: (planner) => tenant.act(actor, planner),
  };
  return tenant.guard(callMethod(call, method, params));
}

/** NIP-86. A method's own refusal is an answer like any other, with status 200. */
export const postMethod =
  (pod: Pod, methods: ReadonlyMap<string, Method>): JsonHandler =>
  async (caller, input) => {
    const { method, params = [], after } = isRecord(input) ? input : {};
    if (typeof method !== 'string' || !Array.isArray(params)) return invalid('the body must be {method, params}');
    if (after !== undefined && typeof after !== 'string') return invalid("after must be an answer's next");
    const result = await callAsSigner(pod, caller, findMethod(methods, method), params, after);
    if (result instanceof Page) return longJsonResponse(caller.holder, { result: result.items, next: result.next });
    if (!(result instanceof Refusal)) return longJsonResponse(caller.holder, { result });
    if (result.prefix === 'auth-required' || result.prefix === 'error' || result === HOLDS_MOST) return result;
    return jsonResponse({ result: null, error: result.message });
  };
