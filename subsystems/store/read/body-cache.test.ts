import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BodyCache } from './body-cache.ts';

const MIB = 2 ** 20;

const entry = fc.record({
  community: fc.integer({ min: 1, max: 2 }),
  // Caches of one, two and three chunks have this many slots, so these numbers share slots.
  seq: fc.tuple(fc.integer({ min: 1, max: 6 }), fc.constantFrom(0, 0, 10_923, 21_846, 32_768)).map(([a, b]) => a + b),
  sortKey: fc.integer({ min: 1, max: 2 }),
  size: fc.oneof(
    fc.integer({ min: 1, max: 500 }),
    fc.constantFrom(MIB, MIB + 1, 2 * MIB, 4 * MIB - 1, 4 * MIB, 4 * MIB + 1),
  ),
});
const entries = fc.uniqueArray(entry, {
  selector: ({ community, seq, sortKey }) => `${community} ${seq} ${sortKey}`,
  minLength: 5,
  maxLength: 25,
  size: 'max',
});

test('through wrap-around and eviction, a body is the right one or is missing, and stays whole once handed out', () => {
  const seen = { hits: 0, misses: 0 };
  const property = fc.property(fc.constantFrom(0, 8 * MIB, 12 * MIB), entries, (bytes, list) => {
    const cache = new BodyCache(bytes);
    const handedOut: [Uint8Array, number][] = [];
    const ends = (body: Uint8Array) => [body.length, body[0], body[body.length >> 1], body.at(-1)];
    const expectBody = (body: Uint8Array, n: number) => expect(ends(body)).toEqual([list[n].size, n + 1, n + 1, n + 1]);
    for (const [i, added] of list.entries()) {
      handedOut.push([cache.reserve(added.community, added.seq, added.sortKey, added.size).fill(i + 1), i]);
      for (const [n, { community, seq, sortKey, size }] of list.entries()) {
        const body = cache.get(community, { seq, sortKey, size });
        if (n === i) expect(body !== undefined).toBe(size <= 4 * MIB);
        if (n < i) seen[body ? 'hits' : 'misses']++;
        if (body) expectBody(body, n);
        if (body && n === i) handedOut.push([body, n]);
      }
    }
    for (const [body, n] of handedOut) expectBody(body, n);
  });
  fc.assert(property, { seed: 1, numRuns: 60, endOnFailure: true });
  expect(Math.min(seen.hits, seen.misses)).toBeGreaterThan(500);
});
