import { hash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { serializeEvent } from '../event.ts';
import { readClaim } from './claim.ts';

const pubkey = 'a48380f4cfcc1ad5378294fcac36439770f9c878dd880ffa94bb74ea54a6f243';
const sig = '5f'.repeat(64);

const pieces = [
  '],"content":',
  ',"tags":',
  ',"kind":',
  '"',
  '\\',
  '\\u0001',
  'u001f',
  '],',
  'content',
  'é',
  '🙂',
  '\u2028',
];
const control = fc.nat(31).map((code) => String.fromCharCode(code));
const text = fc.string({ unit: fc.oneof(fc.constantFrom(...pieces), control), maxLength: 6 });
const template = fc.record({
  created_at: fc.maxSafeNat(),
  kind: fc.nat(65_535),
  tags: fc.array(fc.array(text, { minLength: 1, maxLength: 3 }), { maxLength: 3 }),
  content: text,
});

/** NIP-01 to the letter: seven characters are escaped, and no others. */
function literal(value) {
  if (Array.isArray(value)) return `[${value.map(literal)}]`;
  if (typeof value === 'number') return String(value);
  return `"${[...value].map((char) => ('\n"\\\r\t\b\f'.includes(char) ? JSON.stringify(char).slice(1, -1) : char)).join('')}"`;
}

test.each([
  ['JSON.stringify', JSON.stringify],
  ['literal', literal],
])('takes the id of the %s form, and of no other event', (_, write) => {
  const property = fc.property(template, (fields) => {
    const id = hash('sha256', write([0, pubkey, fields.created_at, fields.kind, fields.tags, fields.content]));
    const event = { ...fields, id, pubkey, sig };
    expect(readClaim(serializeEvent(event))).toEqual({ id, pubkey, sig });
    expect(readClaim(serializeEvent({ ...event, content: `${event.content}\x01` }))).toBeUndefined();
    expect(readClaim(serializeEvent({ ...event, tags: [...event.tags, ['']] }))).toBeUndefined();
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('takes the id of a published event', () => {
  const id = '000006d8c378af1779d2feebc7603a125d99eca0ccf1085959b307f64e5dd358';
  const tags = [['nonce', '776797', '20']];
  const event = {
    id,
    pubkey,
    sig,
    created_at: 1651794653,
    kind: 1,
    tags,
    content: "It's just me mining my own business",
  };
  expect(readClaim(serializeEvent(event))?.id).toBe(id);
});

test('a lone surrogate does not pass for the replacement character', () => {
  const eventOf = (content, hashed) => {
    const id = hash('sha256', JSON.stringify([0, pubkey, 1, 1, [], hashed]));
    return serializeEvent({ id, pubkey, sig, created_at: 1, kind: 1, tags: [], content });
  };
  expect(readClaim(eventOf('\ud800', '\ud800'))).toBeDefined();
  expect(readClaim(eventOf('\ud800', '\ufffd'))).toBeUndefined();
});
