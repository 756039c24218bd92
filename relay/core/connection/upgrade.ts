import { unescape as decodePath } from 'node:querystring';
import type { Refusal } from '../../../schema/reasons.ts';
import { HuddlePeer } from '../../features/huddles/peer.ts';
import { Holder } from '../../runtime/budget/holder.ts';
import { SOCKET_BYTES } from '../../runtime/budget/socket.ts';
import { clientName } from '../access/client-name.ts';
import type { Lifecycle } from '../lifecycle.ts';
import { RateLimiter } from '../limits/rate-limiter.ts';
import type { HostBinder } from '../tenants/host-binder.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { errorResponse, jsonResponse, refusalResponse } from '../transport/responses.ts';
import type { Accept, RequestHead } from '../transport/transport.ts';
import { Connection } from './connection.ts';

/** The largest holder is told now, where it would otherwise be closed later. */
function checkRoom({ holder, view }: Tenant, address: string): Refusal | undefined {
  const { budget, community } = holder;
  if (!budget.memory.isShort(SOCKET_BYTES)) return undefined;
  const trial = new Holder(budget, community, clientName(view, address));
  const refusal = trial.reserve(SOCKET_BYTES);
  trial.close();
  return refusal;
}

/** Decides whether a WebSocket may open, and for which community. */
export async function acceptSocket(
  head: RequestHead,
  gate: HostBinder,
  lifecycle: Lifecycle,
): Promise<Response | Accept> {
  const cause = lifecycle.closedBecause;
  if (cause) return jsonResponse({ error: `error: ${cause}; connect again` }, 503, { 'retry-after': '1' });
  const binding = await gate.bind(head);
  if (binding instanceof Response) return binding;
  const room = /^\/huddle\/([^/?]+)\/audio(\?|$)/.exec(head.target)?.[1];
  if (!room && !/^\/+(\?|$)/.test(head.target)) return errorResponse(404, 'the relay is at the path /');
  const { tenant, origin } = binding;
  const refusal = RateLimiter.of(tenant, origin.address)?.spend([], 'connections') ?? checkRoom(tenant, origin.address);
  if (refusal) return refusalResponse(refusal);
  const hints = /[?&]hints=(1|true)(&|$)/.test(head.target);
  return (socket) =>
    room ? new HuddlePeer(tenant, socket, origin, decodePath(room)) : new Connection(tenant, socket, origin, hints);
}
