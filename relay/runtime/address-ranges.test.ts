import { BlockList } from 'node:net';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RangeSet, rangeName } from './address-ranges.ts';

test.each([
  ['192.0.2.7', '192.0.2.7'],
  ['192.0.2.7/32', '192.0.2.7'],
  ['192.0.2.7/24', '192.0.2.0/24'],
  ['::ffff:192.0.2.7', '192.0.2.7'],
  ['0.0.0.0/0', '0.0.0.0/0'],
  ['2001:DB8:0:1:2::3', '2001:db8:0:1::/64'],
  ['2001:db8:ffff::/32', '2001:db8::/32'],
  ['2001:db8::1/128', '2001:db8::1/128'],
  ['fe80::1%eth0', 'fe80::/64'],
  ...['', '192.0.2', '192.0.2.0/', '192.0.2.0/33', '::/129', '192.0.2.0/8/8'].map((text) => [text, undefined]),
])('%j is spelt %j', (text, name) => {
  expect(rangeName(text)).toBe(name);
});

test.each([
  ['ipv4', fc.ipV4(), 32],
  [
    'ipv6',
    fc
      .ipV6()
      .map((address) => rangeName(`${address}/128`).split('/')[0])
      .filter((ip) => ip.includes(':')),
    128,
  ],
] as const)('%s ranges hold what those of a BlockList do', (family, addresses, bits) => {
  const lengths = fc.oneof(fc.nat(3), fc.nat(bits));
  const property = fc.property(addresses, lengths, addresses, (network, length, other) => {
    const [set, list] = [new RangeSet(), new BlockList()];
    set.count(rangeName(`${network}/${length}`), 1);
    list.addSubnet(network, length, family);
    expect([set.has(network), set.has(other)]).toEqual([true, list.check(other, family)]);
    set.count(`${network}/${length}`, -1);
    expect(set.has(network)).toBe(false);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('the /64 of ::1 holds no IPv4 address', () => {
  const set = new RangeSet();
  set.count('::1', 1);
  expect([set.has('::2'), set.has('192.0.2.1')]).toEqual([true, false]);
});
