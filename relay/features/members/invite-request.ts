import { nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { NOT_AUTHENTICATED } from '../../core/access/refusals.ts';
import { need } from '../../core/access/roles.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { createInvite } from './invites.ts';

/** NIP-43: a REQ for kind 28935 makes a member's invite on the spot. Resolves to the event's JSON. */
export async function inviteOnRequest(tenant: Tenant, keys: readonly string[]): Promise<string | Refusal> {
  const { view } = tenant;
  const actor = keys.find((key) => !need(view, key, 'manage')) ?? keys[0];
  if (actor === undefined) return NOT_AUTHENTICATED;
  const issued = await tenant.act(actor, () => createInvite(view, actor, {}));
  if (issued instanceof Refusal) return issued;
  const tags = [['-'], ['claim', issued.code]];
  return serializeEvent(await tenant.sign({ kind: Kind.inviteCode, created_at: nowSeconds(), tags, content: '' }));
}
