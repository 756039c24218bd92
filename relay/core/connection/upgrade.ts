import type { Refusal } from '../../../schema/reasons.ts';
import { Holder } from '../../runtime/budget/holder.ts';
import { SOCKET_BYTES } from '../../runtime/budget/socket.ts';
import { clientName } from '../access/client-name.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { errorResponse, jsonResponse, refusalResponse } from '../transport/responses.ts';
import type { Accept, RequestHead, Socket } from '../transport/transport.ts';
import type { Binding, HostBinder } from './binding.ts';
import { Connection } from './connection.ts';
import type { SocketSlots } from './slots.ts';

/** The largest holder is told now, where it would otherwise be closed later. */
function checkRoom({ holder, view }: Tenant, address: string): Refusal | undefined {
  const { budget, community } = holder;
  if (!budget.memory.isShort(SOCKET_BYTES)) return undefined;
  const trial = new Holder(budget, community, clientName(view, address));
  const refusal = trial.reserve(SOCKET_BYTES);
  trial.close();
  return refusal;
}

function routeSocket(features: readonly SocketSlots[], target: string, binding: Binding): Accept | undefined {
  // Buzz pairs its devices at /pair.
  if (/^\/+(pair\/*)?(\?|$)/.test(target)) {
    const hints = /[?&]hints=(1|true)(&|$)/.test(target);
    return (socket) => new Connection(binding, socket, features, hints);
  }
  for (const { socket: route } of features) {
    const match = route?.path.exec(target);
    if (route && match)
      return Object.assign((socket: Socket) => route.accept(socket, binding, match), { uncompressed: true });
  }
  return undefined;
}

/** Decides whether a WebSocket may open, and for which community. */
export async function acceptSocket(
  features: readonly SocketSlots[],
  head: RequestHead,
  binder: HostBinder,
  closedBecause: string | undefined,
): Promise<Response | Accept> {
  if (closedBecause)
    return jsonResponse({ error: `error: ${closedBecause}; connect again` }, 503, { 'retry-after': '1' });
  const binding = await binder(head);
  if (binding instanceof Response) return binding;
  const accept = routeSocket(features, head.target, binding);
  if (!accept) return errorResponse(404, 'the relay is at the path /');
  const { tenant, origin, limiter } = binding;
  const refusal = limiter?.spend([], 'connections') ?? checkRoom(tenant, origin.address);
  return refusal ? refusalResponse(refusal) : accept;
}
