import fc from 'fast-check';
import { expect } from 'vitest';
import { damage, event, fuzz } from '../../relay/test/properties/fuzz.ts';
import { DamagedSegment, type SegmentEntry } from '../../schema/archive.ts';
import { serializeEvent } from '../../schema/event.ts';
import { decode, decodeContents, encode, type SegmentCipher } from './format.ts';

const IDENTITY = {
  ...{ community: 1, self: 'a', generation: 1, number: 1, object: 'x' },
  ...{ sealedKey: Buffer.alloc(0), sealedBucket: null },
};
const KEYS = ['0', '7', 'f'].map((digit) => digit.repeat(32));
/** The last fills a block by itself. */
const TEXTS = fc
  .sample(event, { seed: 1, numRuns: 6 })
  .map((each, i) => Buffer.from(serializeEvent(i < 5 ? each : { ...each, content: 'long '.repeat(7000) })));
const entries = fc
  .array(fc.record({ sortKey: fc.maxSafeNat(), keys: fc.subarray(KEYS), text: fc.constantFrom(...TEXTS) }), {
    minLength: 1,
    maxLength: 5,
  })
  .map((all): SegmentEntry[] => all.map((entry, seq) => ({ ...entry, seq })).sort((a, b) => b.sortKey - a.sortKey));

/** Seals nothing, as if whoever made the segment had the key, and spoils the parts that `where` names. */
function spoiling(where: string, spoil: (plain: Buffer) => Buffer): SegmentCipher {
  const partOf = (purpose: string) => (purpose.includes('contents') ? 'contents' : 'blocks');
  return {
    seal: (plain, purpose) => (partOf(purpose) === where ? spoil(Buffer.from(plain)) : Buffer.from(plain)),
    unseal: (sealed) => Buffer.from(sealed),
  };
}

const shown = (all: SegmentEntry[]) => all.map(({ sortKey, seq, keys, text }) => `${sortKey} ${seq} ${keys} ${text}`);

fuzz(
  'beneath its seal, a segment is called damaged, or has an event for each place that its contents give',
  { runs: 200, outcomes: ['same', 'read', 'damaged'] },
  // Spoiling the texts reaches beneath the compression too.
  fc.tuple(entries, fc.constantFrom('contents', 'contents', 'blocks', 'texts', 'nothing'), damage()),
  async ([all, where, spoil]) => {
    const cipher = spoiling(where, spoil);
    const given = where === 'texts' ? all.map((entry) => ({ ...entry, text: spoil(entry.text) })) : all;
    const { segment, bytes } = await encode(cipher, IDENTITY, given);
    if (where === 'nothing') {
      expect(shown(decode(cipher, segment, bytes))).toEqual(shown(all));
      return 'same';
    }
    try {
      const contents = decodeContents(cipher, segment, bytes.subarray(segment.size - segment.indexSize));
      expect(contents.count).toBeLessThanOrEqual(bytes.length);
      for (const place of contents.find({ keys: KEYS, top: 2 ** 53, bottom: 0 }, 9)) {
        expect(contents.blockOf(contents.positionOf(place) ?? 0)).toBeLessThan(contents.blocks);
      }
      expect(decode(cipher, segment, bytes)).toHaveLength(contents.count);
      return 'read';
    } catch (error) {
      if (error instanceof DamagedSegment) return 'damaged';
      throw error;
    }
  },
);
