import { CALL_BYTES } from '../../runtime/budget/call.ts';
import { type Evictable, Holder } from '../../runtime/budget/holder.ts';
import { clientName } from '../access/client-name.ts';
import { readOrigin } from '../tenants/origin.ts';
import type { Tenants } from '../tenants/tenants.ts';
import type { HttpCall, RequestHead } from '../transport/transport.ts';

/** What even a refused call takes outside any step: its socket, its head, its answer and their streams. */
const UNTIMED_MS = 0.6;

/** There is none for a host that the pod has not served lately. */
function holderFor(tenants: Tenants, head: RequestHead, owner?: Evictable): Holder | undefined {
  const { budget, settings } = tenants.pod;
  const origin = readOrigin(head, settings.trustedProxies);
  const tenant = origin && tenants.lastBound(origin.host);
  if (!origin || !tenant) return undefined;
  return new Holder(budget, tenant.holder.community, clientName(tenant.view, origin.address), owner);
}

/** Sets a call up in its client's turn, since hundreds can arrive in one turn of the event loop. */
export function setUpInTurn(tenants: Tenants, call: HttpCall, setUp: () => void): void {
  const holder = holderFor(tenants, call, { evicted: () => call.cut() });
  if (!holder) {
    setUp();
    return;
  }
  // Only what has been read of a body makes it large while it waits.
  holder.hold(call.header('content-length') || call.header('transfer-encoding') ? CALL_BYTES : CALL_BYTES / 8);
  void holder.run(() => {
    if (holder.closed) return;
    holder.close();
    holder.budget.thread.charge(holder, UNTIMED_MS);
    setUp();
  });
}

/** The same for a WebSocket. A step from the queue includes its promises, and so the handshake that follows this. */
export async function awaitUpgradeTurn(tenants: Tenants, head: RequestHead): Promise<void> {
  const holder = holderFor(tenants, head);
  await holder?.queue(UNTIMED_MS);
  holder?.close();
}
