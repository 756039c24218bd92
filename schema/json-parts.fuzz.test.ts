import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fuzz, mutatedJson } from '../relay/test/properties/fuzz.ts';
import { readJson } from './json.ts';
import { readJsonInParts, writeJsonInParts } from './json-parts.ts';
import { Refusal } from './reasons.ts';

function read(bytes: Buffer, partBytes?: number, containers = Infinity) {
  const parts = readJsonInParts(bytes, containers, partBytes);
  for (let steps = 1; ; steps++) {
    const { done, value } = parts.next();
    if (done) return { value, steps };
  }
}

fuzz(
  'JSON that is read in parts is what it is when read whole',
  { runs: 3000, outcomes: ['read', 'refused'] },
  fc.tuple(mutatedJson(fc.jsonValue({ maxDepth: 4, depthSize: 'large' })), fc.constantFrom(1, 5, 30)),
  ([bytes, partBytes]) => {
    const [whole, { value }] = [readJson(bytes, 0), read(bytes, partBytes)];
    if (whole instanceof Refusal) expect(value).toBeInstanceOf(Refusal);
    else expect(JSON.stringify(value)).toBe(JSON.stringify(whole));
    return whole instanceof Refusal ? 'refused' : 'read';
  },
);

test.each(['[1,,2]', '[1,2,]', '[,1]', '[1],[2]', '["a]', '{"a":1,"b"}', '{"a" 1}', '{1:2}', '[[1}]', '[1 2]', ''])(
  '%s is refused wherever it is cut',
  (text) => {
    for (const partBytes of [1, 2, 4]) expect(read(Buffer.from(text), partBytes).value).toBeInstanceOf(Refusal);
  },
);

test('a long message takes many steps, and the key __proto__ stays a key', () => {
  const text = `["REQ",{"__proto__":${JSON.stringify(Array(100_000).fill({}))}}]`;
  const { value, steps } = read(Buffer.from(text));
  expect(JSON.stringify(value)).toBe(text);
  expect(steps).toBeGreaterThan(15);
  expect(read(Buffer.from('['.repeat(50_000) + ']'.repeat(50_000))).value.cause).toMatch(/too deep/);
});

test('too many arrays and objects are refused in the first step, and brackets in strings do not count', () => {
  const message = (count) => Buffer.from(JSON.stringify(['[{', ...Array(count).fill([{}])]));
  expect(read(message(50), undefined, 100).value).toHaveLength(51);
  const { value, steps } = read(message(200_000), undefined, 100);
  expect([value.cause, steps]).toEqual(['the JSON may hold 100 arrays and objects', 1]);
});

test('JSON that is written in parts is what it is when written whole', () => {
  const long = Array.from({ length: 1001 }, (_, i) => ({ i, gone: undefined }));
  const value = { gone: undefined, result: { anyone: false, at: new Date(0), keys: long, none: [] }, next: null };
  const parts = [...writeJsonInParts(value)];
  expect(parts.join('')).toBe(JSON.stringify(value));
  expect(Math.max(...parts.map(({ length }) => length))).toBeLessThan(3000);
});
