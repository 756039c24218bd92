import { isRecord } from '../../../schema/event.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Caller } from '../../core/http/caller.ts';
import { type JsonHandler, withCaller } from '../../core/http/calls.ts';
import { callAsSigner, signer } from '../../core/http/management.ts';
import type { App } from '../../core/http/slots.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import { errorResponse, jsonResponse } from '../../core/transport/responses.ts';
import { INVITE_METHODS } from './invite-methods.ts';
import { claimInvite, EXHAUSTED_INVITE, EXPIRED_INVITE } from './invites.ts';

const postInvite =
  (pod: Pod): JsonHandler =>
  async (caller, input) => {
    const invite = await callAsSigner(pod, caller, INVITE_METHODS.createinvite, [input]);
    if (invite instanceof Refusal) return invite;
    return jsonResponse({ ...invite, url: `${caller.origin.base}/?invite=${invite.code}` });
  };

const CLAIM_ERRORS = new Map([
  [EXPIRED_INVITE, 'invite_expired'],
  [EXHAUSTED_INVITE, 'invite_exhausted'],
]);

async function postClaim(caller: Caller, input: unknown): Promise<Response | Refusal> {
  const { tenant, origin } = caller;
  const key = signer(caller);
  if (key instanceof Refusal) return key;
  const { code } = isRecord(input) ? input : {};
  if (typeof code !== 'string') return invalid('the body must be {code}');
  const status = await tenant.act(key, () => claimInvite(tenant, key, code));
  if (status instanceof Refusal)
    return status.prefix === 'restricted' ? errorResponse(403, CLAIM_ERRORS.get(status) ?? 'invite_invalid') : status;
  const role = tenant.view.standing(key).role?.role;
  return jsonResponse({ status, community_id: tenant.id, host: origin.host, role });
}

export function addInviteRoutes(app: App, pod: Pod): void {
  app.post('/api/invites', withCaller(postInvite(pod), true));
  app.post('/api/invites/claim', withCaller(postClaim));
}
