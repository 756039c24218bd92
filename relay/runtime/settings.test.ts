import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../schema/limits.ts';
import { readSettings } from './settings.ts';

test('an empty variable counts as unset', () => {
  expect(readSettings({ MERIDIAN_PORT: '', DATABASE_URL: '', MERIDIAN_CEILINGS: '' })).toMatchObject({
    bind: '127.0.0.1',
    port: 7447,
    databaseUrl: undefined,
    rateLimits: true,
    pingSeconds: 30,
    deleteGraceSeconds: 7 * 86_400,
    ceilings: DEFAULT_LIMITS,
  });
});

test('reads numbers in their units, and ceilings over the defaults', () => {
  const settings = readSettings({
    MERIDIAN_PORT: '0',
    MERIDIAN_PING_SECONDS: '0.25',
    MERIDIAN_CACHE_MB: '2',
    MERIDIAN_DELETE_GRACE_DAYS: '0.5',
    MERIDIAN_CEILINGS: 'maxLimit=5000, maxTags = 9',
  });
  expect(settings).toMatchObject({ port: 0, pingSeconds: 0.25, cacheBytes: 2 ** 21, deleteGraceSeconds: 43_200 });
  expect(settings.ceilings).toEqual({ ...DEFAULT_LIMITS, maxLimit: 5000, maxTags: 9 });
});

test('trusts the listed proxies and no others', () => {
  const { trustedProxies } = readSettings({ MERIDIAN_TRUSTED_PROXIES: '192.0.2.1, 10.0.0.0/8,fd00::/8' });
  expect(['192.0.2.1', '192.0.2.2', '10.9.9.9'].map((ip) => trustedProxies.check(ip))).toEqual([true, false, true]);
  expect(['fd00::1', '::1'].map((ip) => trustedProxies.check(ip, 'ipv6'))).toEqual([true, false]);
});

test.each([
  ['MERIDIAN_BIND', 'no such/host'],
  ['MERIDIAN_PORT', '65536'],
  ['MERIDIAN_PORT', '0x50'],
  ['MERIDIAN_PORT', '80.5'],
  ['DATABASE_URL', 'mysql://user:hunter2@localhost/relay'],
  ['MERIDIAN_ADMIN_DATABASE_URL', 'hunter2'],
  ['MERIDIAN_SECRET', 'ab'.repeat(31)],
  ['REDIS_URL', 'localhost:6379'],
  ['MERIDIAN_RATE_LIMITS', 'false'],
  ['MERIDIAN_TRUSTED_PROXIES', '10.0.0.0/33'],
  ['MERIDIAN_PING_SECONDS', '0.00'],
  ['MERIDIAN_DELETE_GRACE_DAYS', '-1'],
  ['MERIDIAN_CEILINGS', 'maxTags=0'],
  ['MERIDIAN_CEILINGS', 'maxCats=1'],
  ['MERIDIAN_CEILINGS', 'maxTags:1'],
])('%s=%s is refused by name, and not repeated', (name, value) => {
  const read = () => readSettings({ [name]: value });
  expect(read).toThrow(expect.objectContaining({ status: 78, message: expect.stringContaining(`${name} must be`) }));
  expect(read).toThrow(expect.objectContaining({ message: expect.not.stringContaining(value) }));
});

test('DATABASE_URL needs a secret', () => {
  expect(() => readSettings({ DATABASE_URL: 'postgres://relay@localhost/relay' })).toThrow('MERIDIAN_SECRET');
});
