import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isRecord } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { fuzz, mutatedJson, plainJson, text } from '../../test/properties/fuzz.ts';
import { readInput } from './input.ts';

test('numbers keep their digits', () => {
  const body = '\ufeff{"id": 1234567890123456789, "version": 1.10,\r\n "more": {"ids": [9007199254740993, "\\u00e9"]}}';
  expect(readInput(Buffer.from(body))).toEqual({
    '.json': '["id","version","more"]',
    id: '1234567890123456789',
    version: '1.10',
    more: '{"ids":[9007199254740993,"é"]}',
  });
});

fuzz(
  "a hook's input is refused, or gives the texts of its object as they are, and its other values as JSON",
  { runs: 400, outcomes: ['read', 'refused'] },
  mutatedJson(fc.dictionary(text, fc.oneof(text, fc.jsonValue({ maxDepth: 2 })), { maxKeys: 4 })),
  (bytes) => {
    const read = readInput(bytes);
    const unmarked = bytes.subarray(bytes.toString('hex', 0, 3) === 'efbbbf' ? 3 : 0);
    const plain = unmarked.length === 0 ? {} : plainJson(unmarked);
    expect(read instanceof Refusal).toBe(!isRecord(plain));
    if (read instanceof Refusal) return 'refused';
    expect(Object.keys(read)).toEqual([...Object.keys(plain), '.json']);
    for (const [name, value] of Object.entries(plain)) {
      expect(typeof value === 'string' ? read[name] : JSON.parse(read[name])).toEqual(value);
    }
    return 'read';
  },
);

test('Latin-1 is refused, and not read with its letters lost', () => {
  expect(readInput(Buffer.from('{"a":"é"}', 'latin1'))).toMatchObject({ message: 'invalid: the input must be UTF-8' });
});
