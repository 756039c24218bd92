import { type BlockList, isIP } from 'node:net';
import { hostOfHeader } from '../../../schema/hosts.ts';
import { isListed } from '../../runtime/addresses.ts';
import type { RequestHead } from '../transport/transport.ts';

/** Where a request comes from, and how its client addressed the relay. */
export interface Origin {
  /** As communities are matched. */
  readonly host: string;
  /** The scheme, the host and the port that the client used. */
  readonly base: string;
  readonly address: string;
  /** Whether it carries a proxy's headers, and whether that proxy is one that the operator listed. */
  readonly proxy: 'none' | 'listed' | 'unlisted';
}

const FORWARDING_HEADERS = ['x-forwarded-for', 'x-forwarded-proto', 'x-forwarded-host', 'x-real-ip', 'forwarded'];

function entries(header: string | undefined): string[] {
  return header?.split(',').map((entry) => entry.trim()) ?? [];
}

/** Each proxy appends the address that it heard from, so the client is the last one that no listed proxy has. */
function clientAddress(head: RequestHead, proxies: BlockList): string {
  let address = head.remoteAddress;
  for (const entry of entries(head.header('x-forwarded-for')).reverse()) {
    const hop = entry.replace(/^\[(.*)\](:\d+)?$|^([\d.]+):\d+$/, '$1$3').replace(/^::ffff:(?=\d+\.)/i, '');
    if (!isListed(proxies, address) || isIP(hop) === 0) break;
    address = hop;
  }
  return address;
}

export function readOrigin(head: RequestHead, proxies: BlockList): Origin | undefined {
  const header = head.header('host') ?? '';
  const host = hostOfHeader(header);
  if (!host) return undefined;
  const direct = { host, base: `http://${header}`, address: head.remoteAddress };
  if (FORWARDING_HEADERS.every((name) => head.header(name) === undefined)) return { ...direct, proxy: 'none' };
  if (!isListed(proxies, head.remoteAddress)) return { ...direct, proxy: 'unlisted' };
  const secure = /^(https|wss)$/i.test(entries(head.header('x-forwarded-proto'))[0] ?? '');
  return {
    host,
    base: `${secure ? 'https' : 'http'}://${header}`,
    address: clientAddress(head, proxies),
    proxy: 'listed',
  };
}
