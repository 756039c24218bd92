import { expect, test } from 'vitest';
import { shortKey } from '../../../schema/archive.ts';
import { IndexKeys } from '../../../schema/index-keys.ts';
import { Bloom } from './bloom.ts';

test.each([
  ['its own', 'salt'],
  ["a copy's", `salt.${'5a'.repeat(12)}`],
])('a filter has every key that it was given, and hardly any other, under %s salt', (_, salt) => {
  const indexKeys = new IndexKeys(salt);
  const keys = (name: string) => Array.from({ length: 2 ** 14 }, (_, n) => indexKeys.tag(name, String(n)));
  const bloom = new Bloom(32 * 2 ** 14);
  const [given, others] = [keys('e'), keys('q')];
  for (const key of given) bloom.add(shortKey(indexKeys.flipMask(key)));

  expect(given.filter((key) => !bloom.mayHaveAny([key], indexKeys))).toEqual([]);
  expect(others.filter((key) => bloom.mayHaveAny([key], indexKeys)).length).toBeLessThan(5);
  expect(bloom.mayHaveAny([...others.slice(0, 20), given[0]], indexKeys)).toBe(true);
});
