import { expect, test } from 'vitest';
import { Values } from './output.ts';

test.each([
  ['{"count":3}', '{"count":3}', true],
  ['{"count":3}', '{"count":4}', false],
  ['', 'a warning', false],
  ['ok', 'ok\nmore', false],
  ['a.c', 'abc', false],
  ['a … d', 'a b c d', true],
  ['a … d', 'a b\nc d', false],
  ['…\nb\n…', 'a\nb', true],
  ['…\nb\n…', 'a\nnot b', false],
  ['9f3c… 9f3c…', 'abcdef abcdef', true],
  ['9f3c… 9f3c…', 'abcdef 123456', false],
  ['npub1q8zk…', 'abcdef', false],
  ['At 2027-01-04 09:12  x', 'At 2031-05-06 23:59      x', true],
])('a page that shows %j, for the output %j, matches: %s', (shown, printed, matches) => {
  expect(new Values().match(shown, printed)).toBe(matches);
});

test('a value holds for the rest of the page, and is put into its commands', () => {
  const values = new Values();
  expect(() => values.fill('meridian ban 9f3c…')).toThrow('Nothing has printed 9f3c… yet.');
  expect(values.match('31  2027-01-04 09:12  9f3c…', '7  2030-01-01 00:00  abcdef')).toBe(true);
  expect(values.fill('meridian chat reply 31 9f3c…')).toBe('meridian chat reply 7 abcdef');
  expect(values.match('9f3c…', '123456')).toBe(false);
});
