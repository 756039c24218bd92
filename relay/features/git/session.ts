import type { GitSession } from '../../../subsystems/git/index.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { CallHolder } from '../../runtime/budget/call.ts';
import { gitOf } from './repository.ts';

/**
 * Waits for a turn at git. The session has a holder of its own, so that evicting it stops git and leaves the request to
 * tell the cause in git's protocol. The caller closes it.
 */
export async function openSession(tenant: Tenant, client: string, signal: AbortSignal): Promise<GitSession> {
  signal.throwIfAborted();
  const holder = new CallHolder(tenant.holder, client, signal);
  try {
    const release = await holder.budget.pools.git.take(holder);
    return gitOf(tenant).session(tenant.view.community, holder, () => {
      holder.close();
      release();
    });
  } catch (error) {
    holder.close();
    throw error;
  }
}
