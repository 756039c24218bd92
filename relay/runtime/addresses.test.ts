import { expect, test } from 'vitest';
import { addressList, mayDial } from './addresses.ts';

const NONE = addressList([]);

test.each([
  ...['0.0.0.0', '10.255.255.255', '100.64.0.1', '127.9.9.9', '169.254.169.254', '172.16.0.0', '172.31.255.255'],
  ...['192.0.0.192', '192.168.1.1', '198.19.0.1', '203.0.113.7', '224.0.0.1', '255.255.255.255', '168.63.129.16'],
  ...['::', '::1', '::ffff:127.0.0.1', '::ffff:a00:1', '::10.0.0.1', '64:ff9b::a00:1', '2002:a00:1::', '2001::1'],
  ...['fd00:ec2::254', 'fe80::1', 'fe80::1%eth0', 'ff02::1', '2001:db8::1', 'example.com', '127.1', ''],
])('%s is not public', (address) => expect(mayDial(address, NONE)).toBe(false));

test.each(['1.1.1.1', '9.255.255.255', '100.128.0.0', '172.15.255.255', '172.32.0.0', '223.1.1.1', '2606:4700::1111'])(
  '%s is public',
  (address) => expect(mayDial(address, NONE)).toBe(true),
);

test('the operator adds to the public addresses, and only what is listed', () => {
  const listed = addressList(['10.1.0.0/16', '::1']);
  const dialled = ['10.1.2.3', '10.2.0.1', '::1', '127.0.0.1', '1.1.1.1'].filter((each) => mayDial(each, listed));
  expect(dialled).toEqual(['10.1.2.3', '::1', '1.1.1.1']);
});
