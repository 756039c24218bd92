import fc from 'fast-check';
import { expect, test } from 'vitest';
import { viewOf } from '../../../../schema/index-entry.ts';
import { KeyTable } from './key-table.ts';

/** So few words that keys share buckets, last words and all but one word. */
const word = fc.constantFrom('00000000', '00000008', '80000000', 'ffffffff');
const keys = fc.array(
  fc.tuple(word, word, word, word).map((words) => words.join('')),
  { maxLength: 100, size: 'max' },
);
const bytesOf = (key: string) => viewOf(Buffer.from(key, 'hex'));

test('a table gives what a Map gives, by bytes and by hex', () => {
  const property = fc.property(keys, keys, (given, asked) => {
    const table = new KeyTable();
    for (const [i, key] of given.entries()) table.set(bytesOf(key), 0, i + 1);
    const expected = asked.map((key) => given.lastIndexOf(key) + 1);
    expect(asked.map((key) => table.get(bytesOf(key), 0))).toEqual(expected);
    expect(table.getAll(asked)).toEqual(expected);
  });
  fc.assert(property, { seed: 1 });
});
