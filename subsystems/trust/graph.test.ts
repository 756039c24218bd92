import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FollowGraph } from './graph.ts';

const KEYS = Array.from({ length: 9 }, (_, i) => `f${i}`.repeat(32));
const key = fc.constantFrom(...KEYS);
const list = fc.record({
  author: key,
  kind: fc.constantFrom(3, 3, 10_000, 1984),
  keys: fc.uniqueArray(key, { maxLength: 4 }),
  removed: fc.constantFrom(false, false, false, true),
});
const lists = fc.uniqueArray(list, {
  maxLength: 25,
  size: 'max',
  selector: (each) => (each.kind === 1984 ? each : `${each.author} ${each.kind}`),
});

test('a walk admits whom the rule admits, by a shortest path of follows', () => {
  const people = fc.uniqueArray(key, { minLength: 2, maxLength: 4 });
  const property = fc.property(lists, people, fc.integer({ min: 1, max: 4 }), (all, [banned, ...roots], depth) => {
    const names = (author, other, follows) =>
      all.some((l) => !l.removed && l.author === author && (l.kind === 3) === follows && l.keys.includes(other));
    const follows = (author, other) => names(author, other, true) && !names(author, other, false);
    const count = (holds) => roots.filter(holds).length;
    const eligible = (other) =>
      other !== banned && count((root) => names(root, other, false)) <= count((root) => follows(root, other));
    const distances = new Map(roots.map((root) => [root, 0]));
    for (let d = 1; d <= depth; d++)
      for (const other of KEYS.filter((each) => !distances.has(each) && eligible(each)))
        if (KEYS.some((author) => distances.get(author) === d - 1 && follows(author, other))) distances.set(other, d);

    const graph = new FollowGraph();
    graph.markLoaded(KEYS);
    for (const [seq, each] of all.entries()) graph.add({ ...each, seq, keys: Buffer.from(each.keys.join(''), 'hex') });
    for (const [seq, { removed }] of all.entries()) if (removed) graph.remove(seq);
    const reach = graph.walk(roots, [banned], depth);
    for (const other of KEYS) {
      const path = reach.pathTo(other) ?? [];
      expect(path.length).toBe(distances.get(other) ?? 0);
      expect(path.every((each, i) => distances.get(each) === i && follows(each, path[i + 1] ?? other))).toBe(true);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
