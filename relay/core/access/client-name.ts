import { isIPv6 } from 'node:net';
import type { AccessView } from './view.ts';

/** One household has a whole /64 of IPv6 addresses. */
export function networkOf(address: string): string {
  if (!isIPv6(address)) return address;
  const [head, tail = []] = address.split('::').map((part) => part.split(':').filter(Boolean));
  return [...head, ...new Array(8 - head.length - tail.length).fill('0'), ...tail].slice(0, 4).join(':');
}

/** Whom a request is charged to. Keys cost nothing to make, so one without a grant shares its address's account. */
export function clientName(view: AccessView, address: string, keys: readonly string[] = []): string {
  return keys.find((key) => view.standing(key).class !== 'visitor') ?? networkOf(address);
}
