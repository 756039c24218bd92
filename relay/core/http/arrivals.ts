import { CALL_BYTES } from '../../runtime/budget/call.ts';
import { Holder } from '../../runtime/budget/holder.ts';
import { clientName } from '../access/client-name.ts';
import { readOrigin } from '../tenants/origin.ts';
import type { Tenants } from '../tenants/tenants.ts';
import type { HttpCall } from '../transport/transport.ts';

/** What even a refused call takes outside any step: its socket, its head, its answer and their streams. */
const UNTIMED_MS = 0.6;

/** Sets a call up in its client's turn, since hundreds can arrive in one turn of the event loop. */
export function setUpInTurn(tenants: Tenants, call: HttpCall, setUp: () => void): void {
  const { budget, settings } = tenants.pod;
  const origin = readOrigin(call, settings.trustedProxies);
  const tenant = origin && tenants.lastBound(origin.host);
  if (!origin || !tenant) {
    setUp();
    return;
  }
  const client = clientName(tenant.view, origin.address);
  const holder = new Holder(budget, tenant.holder.community, client, { evicted: () => call.cut() });
  // Only what has been read of a body makes it large while it waits.
  holder.hold(call.header('content-length') || call.header('transfer-encoding') ? CALL_BYTES : CALL_BYTES / 8);
  void holder.run(() => {
    if (holder.closed) return;
    holder.close();
    budget.thread.charge(holder, UNTIMED_MS);
    setUp();
  });
}
