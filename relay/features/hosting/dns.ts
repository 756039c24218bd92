import { Resolver } from 'node:dns/promises';
import type { Community } from '../../../schema/community.ts';
import { Refusal } from '../../../schema/reasons.ts';

const LABEL = '_meridian';
const NO_RECORDS = ['ENOTFOUND', 'ENODATA', 'EBADNAME'];

/** The TXT record that proves a domain. It names the community's key, so it is no use to the next holder of its host. */
export const proofOf = ({ self }: Community) => ({ label: LABEL, value: `meridian-community=${self}` });

/** Those of its hosts that its owners proved. */
export function domainsOf({ hosts, settings }: Community): string[] {
  return hosts.filter((host) => settings.domains?.includes(host));
}

export async function readProofs(domain: string, servers: readonly string[] | undefined): Promise<string[]> {
  const resolver = new Resolver({ timeout: 2000, tries: 2 });
  if (servers) resolver.setServers(servers);
  try {
    // Some DNS panels keep the quotes that are typed into them.
    return (await resolver.resolveTxt(`${LABEL}.${domain}`)).map((parts) => parts.join('').replace(/["\s]/g, ''));
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (NO_RECORDS.includes(code)) return [];
    throw new Refusal('error', `DNS gave no answer for ${LABEL}.${domain} (${code}); try again`);
  }
}
