import type { Community } from '../../../schema/community.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { LOCAL_HOSTS } from '../../../schema/hosts.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { CommunityChange, Store } from '../../../subsystems/store/index.ts';
import { addHost, removeHost } from '../../core/tenants/changes.ts';
import { change, type OwnedCommunity } from './communities.ts';
import { domainsOf, proofOf, readProofs } from './dns.ts';
import type { Hosting } from './hosting.ts';

/*
 * The states of a domain that an owner has added:
 *   proved  -> lapsing  A check finds no TXT record. `settings.lapsing` has the date on which the grace period ends.
 *   lapsing -> proved   The record is back.
 *   lapsing -> removed  The grace period has ended, and the community has another host.
 *   either  -> removed  The owner removes it, or another community proves it and this one's record is gone.
 */

export const RECHECK_MS = 3_600_000;
const MOST_DOMAINS = 10;
const PUBLIC_NAME = /^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{1,62}$/;

function checkRoom(community: Community, domain: string): void {
  if (!community.hosts.includes(domain) && domainsOf(community).length >= MOST_DOMAINS)
    throw new Refusal('restricted', `a community may have ${MOST_DOMAINS} domains of its own`);
}

/** A domain that has changed hands is taken from the community that it no longer names, if that had it by proof. */
async function release(directory: Store['directory'], domain: string, proofs: readonly string[]): Promise<void> {
  const [holder] = await directory.find([domain]);
  if (!holder) return;
  if (!domainsOf(holder).includes(domain) || proofs.includes(proofOf(holder).value))
    throw new Refusal('duplicate', `the domain ${domain} belongs to another community`);
  await directory.change(holder.id, (community) => removeHost(community, domain));
}

/** An operator needs no proof, as with `meridian community alias`. Adding a domain again ends its lapse. */
export async function addDomain(owned: OwnedCommunity, domain: string): Promise<void> {
  const { hosting, access, actor } = owned;
  const { community } = access.view;
  if (actor === OPERATOR) return change(owned, (now) => addHost(now, domain));
  const had = community.hosts.includes(domain);
  if (had && !community.settings.lapsing?.[domain]) return;
  const { domain: operators, host, dnsServers } = hosting.settings;
  if (community.state !== 'active') throw new Refusal('blocked', 'this community is not active');
  if (!PUBLIC_NAME.test(domain)) throw invalid('a domain such as relay.example.com is needed');
  if (domain === host || `.${domain}`.endsWith(`.${operators}`))
    throw new Refusal('restricted', `the domain ${domain} is the operator's`);
  checkRoom(community, domain);
  const { label, value } = proofOf(community);
  const proofs = await readProofs(domain, dnsServers);
  if (!proofs.includes(value))
    throw new Refusal('restricted', `there is no TXT record yet at ${label}.${domain} with this community's value`);
  if (!had) await release(hosting.pod.store.directory, domain, proofs);
  await change(owned, (now) => {
    checkRoom(now, domain);
    const { hosts, settings = now.settings } = addHost(now, domain);
    return { hosts, settings: { ...settings, domains: [...(settings.domains ?? []), domain] } };
  });
}

/** The change that a check of a domain's record calls for, if any. A community keeps its last host. */
function review(
  community: Community,
  domain: string,
  proved: boolean,
  graceSeconds: number,
): CommunityChange | undefined {
  const { settings, hosts } = community;
  const { [domain]: ends, ...lapsing } = settings.lapsing ?? {};
  if (!domainsOf(community).includes(domain)) return undefined;
  if (proved) return ends ? { settings: { ...settings, lapsing } } : undefined;
  if (hosts.length === 1) return undefined;
  if (ends) return Date.parse(ends) <= Date.now() ? removeHost(community, domain) : undefined;
  const due = new Date(Date.now() + graceSeconds * 1000).toISOString();
  return { settings: { ...settings, lapsing: { ...lapsing, [domain]: due } } };
}

/** Takes away the domains whose record has been gone for the grace period. A lookup that fails changes nothing. */
export async function recheckDomains({ pod, settings }: Hosting, signal: AbortSignal): Promise<void> {
  const { directory } = pod.store;
  for (const community of await directory.list()) {
    for (const domain of community.state === 'active' ? domainsOf(community) : []) {
      if (signal.aborted) return;
      const proofs = await readProofs(domain, settings.dnsServers).catch(() => undefined);
      if (!proofs) continue;
      const decide = (now: Community): CommunityChange | undefined =>
        review(now, domain, proofs.includes(proofOf(now).value), pod.settings.deleteGraceSeconds);
      if (decide(community)) await pod.errors.guard(directory.change(community.id, (now) => decide(now) ?? {}));
    }
  }
}

export function removeDomain(owned: OwnedCommunity, domain: string): Promise<void> {
  return change(owned, (community) => {
    if (owned.actor === OPERATOR || domainsOf(community).includes(domain)) return removeHost(community, domain);
    throw new Refusal('restricted', `the host ${domain} is not a domain that an owner added`);
  });
}

/** A suspended community keeps its certificate, so that its clients can be told why they are refused. */
export async function deservesCertificate({ pod, settings }: Hosting, host: string): Promise<boolean> {
  if (host === settings.host) return true;
  const [community] = LOCAL_HOSTS.includes(host) ? [] : await pod.store.directory.find([host]);
  return community !== undefined && community.state !== 'deleted';
}
