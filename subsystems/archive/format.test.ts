import { hash } from 'node:crypto';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seal, unseal } from '../../relay/runtime/seal.ts';
import { DamagedSegment, type SegmentEntry } from '../../schema/archive.ts';
import type { Bucket } from '../../schema/blobs.ts';
import { decode, decodeContents, encode, type SegmentCipher } from './format.ts';
import { Segments } from './index.ts';

const SEED = { seed: 16, numRuns: 100 * Number(process.env.FUZZ_TIMES ?? 1) };
const keyed = (name: string): SegmentCipher => {
  const key = hash('sha256', name, 'buffer');
  return {
    seal: (plain, purpose) => seal(key, plain, purpose),
    unseal: (sealed, purpose) => unseal(key, sealed, purpose),
  };
};
const CIPHER = keyed('one');
const IDENTITY = {
  community: 1,
  self: 'a',
  generation: 1,
  number: 1,
  object: 'x',
  sealedKey: Buffer.alloc(0),
  sealedBucket: null,
};

/** Pairs of them begin alike. */
const KEYS = Array.from({ length: 8 }, (_, i) => hash('sha256', `${i >> 1}`).slice(0, 31) + (i & 1)).sort();
const sortKey = fc.integer({ min: 0, max: 20 }).map((n) => n + 2 ** 52);
/** Hex as ids and signatures have it, and nearly so. Some values come again. */
const hex = fc
  .tuple(fc.nat(60), fc.constantFrom(63, 64, 64, 65, 127, 128), fc.constantFrom('', '', 'A', 'é'))
  .map(([n, length, end]) => `"${hash('sha512', `${n}`).slice(0, length)}${end}`);
const text = fc
  .tuple(fc.array(fc.oneof(fc.string(), hex), { maxLength: 3 }), fc.constantFrom(1, 1, 1, 300))
  .map(([pieces, times]) => Buffer.from(pieces.join('').repeat(times)));
const entries = fc
  .array(fc.record({ sortKey, keys: fc.subarray(KEYS), text }), { minLength: 1, maxLength: 40, size: 'max' })
  .map((all): SegmentEntry[] => all.map((entry, seq) => ({ ...entry, seq })).sort((a, b) => b.sortKey - a.sortKey));
const [SAMPLE] = fc.sample(
  entries.filter(({ length }) => length > 30),
  { seed: 1, numRuns: 1 },
);

const plain = (all: SegmentEntry[]) => all.map((entry) => ({ ...entry, text: entry.text.toString() }));
const edits = fc.array(fc.tuple(fc.nat(), fc.integer({ min: 1, max: 255 })), { minLength: 1, maxLength: 4 });

function edited(bytes: Buffer, changes: [number, number][]) {
  const copy = Buffer.from(bytes);
  for (const [at, bits] of changes) copy[at % copy.length] ^= bits;
  return copy;
}

test('a segment gives back its entries, and finds what a plain scan finds', async () => {
  const range = fc.record({ keys: fc.subarray(KEYS), top: sortKey, bottom: sortKey });
  const property = fc.asyncProperty(
    entries,
    range,
    fc.integer({ min: 1, max: 9 }),
    async (all, { keys, top, bottom }, take) => {
      const { segment, bytes } = await encode(CIPHER, IDENTITY, all);
      expect(plain(decode(CIPHER, segment, bytes))).toEqual(plain(all));
      const within = all.filter(
        (e) => e.sortKey <= top && e.sortKey >= bottom && e.keys.some((key) => keys.includes(key)),
      );
      const expected = within.filter(({ sortKey }, i) => i < take || sortKey === within[take - 1].sortKey);
      const contents = decodeContents(CIPHER, segment, bytes.subarray(-segment.indexSize));
      expect(contents.find({ keys, top, bottom }, take)).toEqual(
        expected.map(({ sortKey, seq }) => ({ sortKey, seq })),
      );
    },
  );
  await fc.assert(property, SEED);
});

test('any change of its bytes is detected', async () => {
  const { segment, bytes } = await encode(CIPHER, IDENTITY, SAMPLE);
  const changed = fc.oneof(
    edits.map((changes) => edited(bytes, changes)),
    fc.nat(bytes.length - 1).map((end) => bytes.subarray(0, end)),
  );
  const property = fc.property(changed, (other) => {
    fc.pre(!other.equals(bytes));
    expect(() => decode(CIPHER, segment, other)).toThrow(DamagedSegment);
  });
  fc.assert(property, SEED);
});

test('it does not pass for that of another community, generation, number or version, nor a block for another', async () => {
  const twin = { sortKey: 1, keys: [], text: Buffer.alloc(40_000, 'a') };
  const { segment, bytes } = await encode(CIPHER, IDENTITY, [
    { ...twin, seq: 1 },
    { ...twin, seq: 2 },
  ]);
  for (const other of [{ self: 'b' }, { generation: 2 }, { number: 2 }, { object: 'y' }]) {
    expect(() => decode(CIPHER, { ...segment, ...other }, bytes)).toThrow(DamagedSegment);
  }
  expect(() => decode(keyed('two'), segment, bytes)).toThrow(DamagedSegment);
  const half = (segment.size - segment.indexSize) / 2;
  const swapped = Buffer.concat([bytes.subarray(half, 2 * half), bytes.subarray(0, half), bytes.subarray(2 * half)]);
  expect(() => decode(CIPHER, segment, swapped)).toThrow(DamagedSegment);
});

test('a segment counts as written only once its bucket has given it back whole', async () => {
  const writeTo = (keep: (bytes: Buffer) => Buffer | undefined) => {
    let kept: Buffer | undefined;
    const bucket = {
      async put(_name: string, bytes: Buffer) {
        kept = keep(bytes);
      },
      get: async () => kept && Readable.from([kept]),
    } as unknown as Bucket;
    return new Segments(async () => ({ ...CIPHER, bucket }), 2 ** 20).write(IDENTITY, SAMPLE);
  };
  expect(await writeTo((bytes) => bytes)).toMatchObject(IDENTITY);
  await expect(writeTo(() => undefined)).rejects.toThrow('is missing from its bucket');
  await expect(writeTo((bytes) => bytes.subarray(1))).rejects.toThrow('has another length');
  await expect(writeTo((bytes) => Buffer.from(bytes).fill(0, 20, 40))).rejects.toThrow('was altered');
});
