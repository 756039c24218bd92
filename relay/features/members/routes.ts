import { isRecord } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { withCaller } from '../../core/http/app.ts';
import type { Caller } from '../../core/http/caller.ts';
import { callAsSigner, signer } from '../../core/http/management.ts';
import type { App } from '../../core/http/slots.ts';
import { errorResponse, jsonResponse, refusalResponse } from '../../core/transport/responses.ts';
import { INVITE_METHODS } from './invite-methods.ts';
import { claimInvite, EXHAUSTED_INVITE, EXPIRED_INVITE } from './invites.ts';

async function postInvite(caller: Caller, input: unknown): Promise<Response> {
  const invite = await callAsSigner(caller, INVITE_METHODS.createinvite, [input]);
  if (invite instanceof Refusal) return refusalResponse(invite);
  return jsonResponse({ ...invite, url: `${caller.origin.base}/?invite=${invite.code}` });
}

const CLAIM_ERRORS = new Map([
  [EXPIRED_INVITE, 'invite_expired'],
  [EXHAUSTED_INVITE, 'invite_exhausted'],
]);

async function postClaim(caller: Caller, input: unknown): Promise<Response> {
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

export function addInviteRoutes(app: App): void {
  app.post('/api/invites', withCaller(postInvite, true));
  app.post('/api/invites/claim', withCaller(postClaim));
}
