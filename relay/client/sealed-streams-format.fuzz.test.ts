import fc from 'fast-check';
import { expect } from 'vitest';
import { damage, fuzz } from '../test/properties/fuzz.ts';
import { importKey, readHeader, seal, unseal } from './sealed-streams-format.ts';

const [sealing, opening] = await Promise.all(['encrypt', 'decrypt'].map((use) => importKey('7'.repeat(64), use)));
const binding = { channel: 'c', name: 'n', sender: 's' };

fuzz(
  'a frame opens as it was sealed, and not once it is damaged',
  { runs: 200, outcomes: ['no header', 'refused'] },
  fc.tuple(fc.uint8Array(), fc.nat(2 ** 32 - 1), damage()),
  async ([payload, counter, spoil]) => {
    const header = { contract: 'volatile', generation: 'a'.repeat(32), counter } as const;
    const frame = Buffer.from(await seal(sealing, header, binding, payload));
    expect([readHeader(frame), await unseal(opening, binding, frame)]).toEqual([header, payload]);
    const spoilt = spoil(Buffer.from(frame));
    if (spoilt.equals(frame)) return 'whole';
    if (!readHeader(spoilt)) return 'no header';
    expect(await unseal(opening, binding, spoilt)).toBeUndefined();
    return 'refused';
  },
);
