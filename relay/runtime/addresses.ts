import { BlockList, isIP } from 'node:net';

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

/** From addresses and CIDR ranges. */
export function addressList(ranges: readonly string[]): BlockList {
  const list = new BlockList();
  for (const range of ranges) {
    const [network, prefix] = range.split('/');
    if (prefix) list.addSubnet(network, Number(prefix), familyOf(network));
    else list.addAddress(network, familyOf(network));
  }
  return list;
}

export function isListed(list: BlockList, address: string): boolean {
  return isIP(address) !== 0 && list.check(address, familyOf(address));
}

/** The rest of IPv6 is local, multicast, unassigned, or a wrapping of an IPv4 address. */
const GLOBAL_UNICAST = addressList(['2000::/3']);

/** IANA's special-purpose ranges, multicast, and the address at which Azure's hosts answer their guests. */
const SPECIAL = addressList([
  ...['0.0.0.0/8', '10.0.0.0/8', '100.64.0.0/10', '127.0.0.0/8', '169.254.0.0/16', '172.16.0.0/12', '192.0.0.0/24'],
  ...['192.0.2.0/24', '192.88.99.0/24', '192.168.0.0/16', '198.18.0.0/15', '198.51.100.0/24', '203.0.113.0/24'],
  ...['224.0.0.0/3', '168.63.129.16', '2001::/23', '2001:db8::/32', '2002::/16', '3fff::/20'],
]);

/** Whether an IP address is public, or one that the operator listed. */
export function mayDial(address: string, listed: BlockList): boolean {
  if (isIP(address) === 0) return false;
  const family = familyOf(address);
  if (listed.check(address, family)) return true;
  return (family === 'ipv4' || GLOBAL_UNICAST.check(address, family)) && !SPECIAL.check(address, family);
}

/** An IPv6 address has brackets in a URL. */
export const bareHost = (url: string | URL): string => new URL(url).hostname.replace(/^\[|\]$/g, '');

/** Node looks up no literal address, so the guard on look-ups never sees one. */
export const isForbiddenAddress = (host: string, listed: BlockList): boolean =>
  isIP(host) !== 0 && !mayDial(host, listed);
