import { LOCAL_HOSTS } from '../../../schema/hosts.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { CallHolder } from '../../runtime/budget/call.ts';
import type { AccessView } from '../access/view.ts';
import { errorResponse, refusalResponse } from '../transport/responses.ts';
import type { RequestHead } from '../transport/transport.ts';
import { type Origin, readOrigin } from './origin.ts';
import type { Tenant } from './tenant.ts';
import type { Tenants } from './tenants.ts';

export interface Binding {
  readonly tenant: Tenant;
  readonly origin: Origin;
}

/** An HTTP call's binding. */
export interface CallBinding extends Binding {
  readonly holder: CallHolder;
}

/** Past this many, a scanner is making names up and the log has said enough. */
const MOST_HINTS = 1000;

/** Whether a client that came this way may be here, now or still. */
export function checkOrigin({ community, marks }: AccessView, { host, address }: Origin): Refusal | undefined {
  if (community.state !== 'active' || !community.hosts.includes(host)) {
    return new Refusal('blocked', 'this community is no longer served here');
  }
  return marks['blocked-address'].has(address) ? new Refusal('blocked', 'this address is blocked') : undefined;
}

/** Binds every request to the community of its Host before any handler runs. There is no default community. */
export class HostBinder {
  readonly #tenants: Tenants;
  readonly #hinted = new Set<string>();

  constructor(tenants: Tenants) {
    this.#tenants = tenants;
  }

  async bind(head: RequestHead): Promise<Binding | Response> {
    const origin = readOrigin(head, this.#tenants.pod.settings.trustedProxies);
    if (!origin) return errorResponse(400, 'the Host header is missing or malformed');
    const { host, proxy } = origin;
    if (proxy === 'unlisted') {
      const address = head.remoteAddress;
      this.#hint(
        `Ignoring forwarding headers from ${address}. If it is your proxy, set MERIDIAN_TRUSTED_PROXIES=${address}`,
      );
    }
    if (proxy !== 'none' && LOCAL_HOSTS.includes(host)) {
      this.#hint(
        `A proxy sent Host: ${host}. Have it pass on the client's Host (nginx: proxy_set_header Host $http_host;)`,
      );
      return errorResponse(404, 'no community has this host');
    }
    const tenant = await this.#tenants.pod.errors.guard(this.#tenants.bind(host));
    if (tenant instanceof Refusal) return refusalResponse(tenant);
    if (!tenant)
      this.#hint(`No community has the host ${host}. Make one with: meridian community create ${host} --owner PUBKEY`);
    if (!tenant || tenant.view.community.state === 'deleted') return errorResponse(404, 'no community has this host');
    if (tenant.view.community.state === 'suspended') return errorResponse(403, 'blocked: this community is suspended');
    const refusal = checkOrigin(tenant.view, origin);
    return refusal ? refusalResponse(refusal) : { tenant, origin };
  }

  #hint(text: string): void {
    if (this.#hinted.has(text) || this.#hinted.size === MOST_HINTS) return;
    this.#hinted.add(text);
    this.#tenants.pod.log.warn(text);
  }
}
