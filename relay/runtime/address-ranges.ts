import { isIP, SocketAddress } from 'node:net';

/** The first `length` of 128 bits. IPv4 has its place in IPv6 here, at ::ffff:0:0/96. */
interface Range {
  readonly bits: bigint;
  readonly length: number;
}

const IPV4_AT = 96;
const IPV4_PREFIX = 0xffffn;
/** One household has this much of IPv6. */
const HOUSEHOLD = 64;

const isIPv4 = (bits: bigint): boolean => bits >> 32n === IPV4_PREFIX;
const firstOf = (bits: bigint, length: number): bigint => (bits >> BigInt(128 - length)) << BigInt(128 - length);

function bitsOf(address: string): bigint {
  const dotted = /(\d+\.){3}\d+$/.exec(address);
  if (dotted) {
    const low = dotted[0].split('.').reduce((sum, part) => (sum << 8n) | BigInt(part), 0n);
    return (dotted.index === 0 ? IPV4_PREFIX << 32n : bitsOf(`${address.slice(0, dotted.index)}0:0`)) | low;
  }
  const [head, tail = []] = address.split('::').map((part) => part.split(':').filter(Boolean));
  const groups: string[] = [...head, ...new Array(8 - head.length - tail.length).fill('0'), ...tail];
  return groups.reduce((sum, group) => (sum << 16n) | BigInt(`0x${group}`), 0n);
}

function readRange(text: string): Range | undefined {
  const [, address, prefix] = /^([^/%]+)(?:%[^/]*)?(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const family = isIP(address ?? '');
  if (family === 0) return undefined;
  const bits = bitsOf(address);
  const whole = isIPv4(bits) ? 128 : HOUSEHOLD;
  const length = prefix === undefined ? whole : Number(prefix) + (family === 4 ? IPV4_AT : 0);
  return length > 128 ? undefined : { bits: firstOf(bits, length), length };
}

/** The one spelling of an address or a CIDR range, or none if it is neither. An IPv6 address means its /64. */
export function rangeName(text: string): string | undefined {
  const range = readRange(text);
  if (!range) return undefined;
  const { bits, length } = range;
  const groups = bits
    .toString(16)
    .padStart(32, '0')
    .replace(/.{4}(?!$)/g, '$&:');
  const { address } = new SocketAddress({ address: groups, family: 'ipv6' });
  if (!isIPv4(bits)) return `${address}/${length}`;
  return address.slice('::ffff:'.length) + (length === 128 ? '' : `/${length - IPV4_AT}`);
}

/** Unlike a `BlockList`, it takes one look for each length of prefix, however many ranges it has. */
export class RangeSet {
  /** By length, how many spellings of each range have been added. */
  readonly #ranges = new Map<number, Map<bigint, number>>();

  /** Adds a range, or with -1 takes it away. */
  count(text: string, change: 1 | -1): void {
    const range = readRange(text);
    if (!range) return;
    const counts = this.#ranges.get(range.length) ?? new Map<bigint, number>();
    const count = (counts.get(range.bits) ?? 0) + change;
    if (count > 0) counts.set(range.bits, count);
    else counts.delete(range.bits);
    if (counts.size > 0) this.#ranges.set(range.length, counts);
    else this.#ranges.delete(range.length);
  }

  has(address: string): boolean {
    const bits = this.#ranges.size > 0 ? readRange(`${address}/${isIP(address) === 4 ? 32 : 128}`)?.bits : undefined;
    if (bits === undefined) return false;
    // No IPv6 range, such as the /64 of ::1, holds IPv4 addresses.
    const shortest = isIPv4(bits) ? IPV4_AT : 0;
    return [...this.#ranges].some(([length, counts]) => length >= shortest && counts.has(firstOf(bits, length)));
  }
}
