import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fuzz, mutatedJson, spoilt } from '../../test/properties/fuzz.ts';
import { proveKey, readGreeting } from './greeting.ts';

const [ID, SECRET] = ['1'.repeat(32), Buffer.alloc(32, 7)];
const PROVED = { side: 'accepted', ...proveKey(SECRET, ID, 'accepted') };
const GREETING = { state: 'agreed', peer: 'a.test', onward: false, ...PROVED };
const answers = fc.constantFrom({ result: GREETING }, { result: { state: 'ended' } }, { error: 'invalid: no' });

fuzz(
  "a peer's damaged greeting names no key but the one that it has proved",
  { runs: 600, outcomes: ['agreed', 'ended', 'unproved', 'unknown'] },
  mutatedJson(spoilt(answers, ['result', '__proto__'])),
  (bytes) => {
    const greeting = readGreeting(bytes, ID) ?? 'unknown';
    if (typeof greeting === 'string') return greeting;
    if (greeting.state !== 'ended') expect(greeting).toMatchObject({ ...PROVED, onward: expect.any(Boolean) });
    return greeting.state;
  },
);

test.each([
  ['another share', proveKey(SECRET, '2'.repeat(32), 'accepted')],
  ['the other side', proveKey(SECRET, ID, 'offered')],
  ['a key that is not on the curve', { key: 'f'.repeat(64) }],
])('a proof does not hold for %s', (_, other) => {
  expect(readGreeting(Buffer.from(JSON.stringify({ result: { ...GREETING, ...other } })), ID)).toBe('unproved');
});
