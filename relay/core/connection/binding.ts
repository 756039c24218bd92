import { LOCAL_HOSTS } from '../../../schema/hosts.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { CallHolder } from '../../runtime/budget/call.ts';
import type { AccessView } from '../access/view.ts';
import { admissionOf } from '../admission/admission.ts';
import { RateLimiter } from '../limits/rate-limiter.ts';
import { type Origin, readOrigin } from '../tenants/origin.ts';
import type { Tenant } from '../tenants/tenant.ts';
import type { Tenants } from '../tenants/tenants.ts';
import { errorResponse, refusalResponse } from '../transport/responses.ts';
import type { RequestHead } from '../transport/transport.ts';

export interface Binding {
  readonly tenant: Tenant;
  readonly origin: Origin;
  /** There is none when rate limits are off. */
  readonly limiter: RateLimiter | undefined;
}

export type HostBinder = (head: RequestHead) => Promise<Binding | Response>;

/** An HTTP call's binding. */
export interface CallBinding extends Binding {
  readonly holder: CallHolder;
}

/** Past this many, a scanner is making names up and the log has said enough. */
const MOST_HINTS = 1000;

/** Whether a client that came this way may be here, now or still. */
export function checkOrigin(
  { community, blockedAddresses }: AccessView,
  { host, address }: Origin,
): Refusal | undefined {
  if (community.state !== 'active' || !community.hosts.includes(host)) {
    return new Refusal('blocked', 'this community is no longer served here');
  }
  return blockedAddresses.has(address) ? new Refusal('blocked', 'this address is blocked') : undefined;
}

/** Binds every request to the community of its Host before any handler runs. There is no default community. */
export function hostBinder(tenants: Tenants): HostBinder {
  const { settings, log, errors, windows, features } = tenants.pod;
  const { commands } = admissionOf(features);
  const hinted = new Set<string>();
  const hint = (text: string): void => {
    if (hinted.has(text) || hinted.size === MOST_HINTS) return;
    hinted.add(text);
    log.warn(text);
  };

  return async (head) => {
    const origin = readOrigin(head, settings.trustedProxies);
    if (!origin) return errorResponse(400, 'the Host header is missing or malformed');
    const { host, proxy } = origin;
    if (proxy === 'unlisted') {
      const address = head.remoteAddress;
      hint(`Ignoring forwarding headers from ${address}. If it is your proxy, set MERIDIAN_TRUSTED_PROXIES=${address}`);
    }
    if (proxy !== 'none' && LOCAL_HOSTS.includes(host)) {
      hint(`A proxy sent Host: ${host}. Have it pass on the client's Host (nginx: proxy_set_header Host $http_host;)`);
      return errorResponse(404, 'no community has this host');
    }
    const tenant = await errors.guard(tenants.bind(host));
    if (tenant instanceof Refusal) return refusalResponse(tenant);
    if (!tenant)
      hint(`No community has the host ${host}. Make one with: meridian community create ${host} --owner PUBKEY`);
    if (!tenant || tenant.view.community.state === 'deleted') return errorResponse(404, 'no community has this host');
    if (tenant.view.community.state === 'suspended') return errorResponse(403, 'blocked: this community is suspended');
    const refusal = checkOrigin(tenant.view, origin);
    if (refusal) return refusalResponse(refusal);
    const limiter = settings.rateLimits ? new RateLimiter(tenant, origin.address, windows, commands) : undefined;
    return { tenant, origin, limiter };
  };
}
