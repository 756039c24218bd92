import { isRecord, type Unchecked } from '../../../schema/event.ts';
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

interface Claim {
  readonly code: string;
}

const CLAIM_ERRORS = new Map([
  [EXPIRED_INVITE, 'invite_expired'],
  [EXHAUSTED_INVITE, 'invite_exhausted'],
]);

async function postClaim(caller: Caller, input: unknown): Promise<Response | Refusal> {
  const { tenant, origin } = caller;
  const key = signer(caller);
  if (key instanceof Refusal) return key;
  const { code }: Unchecked<Claim> = isRecord(input) ? input : {};
  if (typeof code !== 'string') return invalid('the body must be {code}');
  const status = await tenant.act(key, () => claimInvite(tenant, key, code));
  if (status instanceof Refusal)
    return status.prefix === 'restricted' ? errorResponse(403, CLAIM_ERRORS.get(status) ?? 'invite_invalid') : status;
  const role = tenant.view.standing(key).role?.role;
  return jsonResponse({ status, community_id: tenant.id, host: origin.host, role });
}

export function addInviteRoutes(app: App, pod: Pod): void {
  /**
   * Makes an [invite](access.md#invites), as `createinvite` does, and adds a link that uses it.
   * @route POST /api/invites
   * @who Admins, and members for an agent of their own
   * @auth nip98
   * @body relay/features/members/invites.ts#inviteTerms
   * @answer postInvite
   */
  app.post('/api/invites', withCaller(postInvite(pod), true));
  /**
   * Joins the community with an invite code. A 403 says `invite_invalid`, `invite_expired` or `invite_exhausted`.
   * @route POST /api/invites/claim
   * @who Any key
   * @auth nip98
   * @body Claim
   * @answer postClaim
   */
  app.post('/api/invites/claim', withCaller(postClaim));
}
