import { hash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bodyAt } from '../../../schema/body-list.ts';
import { type NostrEvent, serializeEvent } from '../../../schema/event.ts';
import { type Filter, makeFilter, matches } from '../../../schema/filter.ts';
import { IndexEntry, sortKeysOf } from '../../../schema/index-entry.ts';
import { toBody } from '../../../schema/messages.ts';
import { MemoryBodies, MemoryIndex } from './memory-index.ts';

const SEED = 20_270_104;
const hexOf = (text: string) => hash('sha256', text);
/** Authors and ids share their first digits, so that only whole values tell them apart, and many sort keys tie. */
const AUTHORS = Array.from({ length: 30 }, (_, i) => `00000000${hexOf(`author ${i}`).slice(8)}`);
const idOf = (n: number) => `0000${hexOf(`event ${n}`).slice(4)}`;
const VALUES = ['', 'a', 'a\0', 'abcd', 'é', '"', '\\', '"],["t","a', '\ud800', '\udc00', '😀', 'x'.repeat(252)];
const TOO_LONG = ['x'.repeat(253), 'é'.repeat(200)];
const DATES = [0, 9, 2 ** 31, 2 ** 33 - 2, 2 ** 33 - 1, 2 ** 33 - 1];
const KINDS = [1, 1, 1, 7, 30_023, 9];

function eventOf(n: number): NostrEvent {
  const [a, b, c, d, e, f] = hash('sha256', `dice ${n}`, 'buffer');
  const value = [...VALUES, ...TOO_LONG][c % 14];
  const tags = [
    ['t', value],
    ['e', idOf(e), '', 'root'],
    ['t'],
    ['tt', 'a'],
    ['T', 'a', 'abcd'],
    ['t', value],
    ['', 'a'],
    ['t', 'abcd'],
  ].filter((_, i) => f & (1 << i));
  const [pubkey, sig, content] = [AUTHORS[b % 30], hexOf(`${n}`).repeat(2), `"],"content":${'é'.repeat(a)}`];
  return {
    id: idOf(n),
    pubkey,
    sig,
    created_at: d < 250 ? 1000 + d : DATES[d - 250],
    kind: KINDS[a % 6],
    tags,
    content,
  };
}

function stored(n: number) {
  const event = eventOf(n);
  const body = toBody(serializeEvent(event));
  const implied =
    event.kind === 9
      ? [
          ['t', 'a'],
          ['root', `c:${n % 3}`],
        ]
      : [];
  const entry = IndexEntry.of(2 ** 40 + n, event, n % 7, body.length);
  return { entry, body, implied, event: { ...event, tags: [...event.tags, ...implied] } };
}

type Stored = ReturnType<typeof stored>;

const setOf = <T>(item: fc.Arbitrary<T>, maxLength = 4) => fc.array(item, { maxLength }).map((all) => new Set(all));
const tagOf = (name: string, value: fc.Arbitrary<string>) => setOf(value).map((values) => ({ name, values }));
const maybe = <T>(item: fc.Arbitrary<T>) => fc.oneof(fc.constant(undefined), fc.constant(undefined), item);
const second = maybe(fc.integer({ min: 990, max: 1260 }));
const anyFilter = fc
  .record({
    ids: maybe(maybe(setOf(fc.nat(3000).map(idOf), 60))),
    authors: maybe(setOf(fc.constantFrom(...AUTHORS, hexOf('nobody')), 25)),
    kinds: maybe(setOf(fc.constantFrom(...KINDS, 5), 2)),
    tags: fc.array(
      fc.oneof(
        tagOf('t', fc.constantFrom(...VALUES)),
        tagOf('T', fc.constantFrom('a', 'abcd')),
        tagOf('e', fc.nat(255).map(idOf)),
        tagOf('root', fc.constantFrom('c:0', 'c:1')),
      ),
      { maxLength: 2 },
    ),
    since: second,
    until: second,
    limit: fc.constantFrom(1, 50, 5000),
  })
  .map(makeFilter);

/** In slices that each begin afresh, as a long scan does. It checks the conditions that the index leaves to its caller. */
function select(index: MemoryIndex, model: Map<number, Stored>, filter: Filter, slice: number) {
  const seqs: number[] = [];
  let { top, bottom } = sortKeysOf(filter);
  while (top > index.floor && top >= bottom) {
    const cursor = index.cursor(filter, top, filter.limit);
    const most = cursor.work + slice;
    for (let event = cursor.next(most); event !== 0; event = cursor.next(most)) {
      const { seq } = index.events.entry(event);
      const unsettled = { ...cursor.unsettled, since: 0, until: Number.POSITIVE_INFINITY };
      if (matches(unsettled, (model.get(seq) as Stored).event)) seqs.push(seq);
    }
    top = cursor.top;
  }
  return seqs;
}

test('it offers what a plain scan finds, in order, while events are added, removed and evicted', () => {
  const index = new MemoryIndex();
  index.floor = -1;
  const model = new Map<number, Stored>();
  let next = 0;
  for (let round = 0; round < 8; round++) {
    const fresh = Array.from({ length: 900 }, () => stored(next++));
    if (round % 3 < 2) fresh.sort((a, b) => (round % 3 ? 1 : -1) * (a.entry.sortKey - b.entry.sortKey));
    for (const each of [...fresh, ...fresh.slice(0, 50)]) {
      index.add(each.entry, each.body, each.implied);
      model.set(each.entry.seq, each);
    }
    for (const seq of model.keys()) {
      if (hash('sha256', `${round} ${seq}`, 'buffer')[0] >= (round === 4 ? 240 : 50)) continue;
      index.remove(seq);
      model.delete(seq);
    }
    if (round > 4) for (let i = 0; i < 100; i++) index.evict();
    while (index.compact());
    const held = [...model.values()].filter(({ entry }) => entry.sortKey > index.floor);
    held.sort((a, b) => b.event.created_at - a.event.created_at || (a.event.id < b.event.id ? -1 : 1));
    expect(index.size).toBe(held.length);
    const intact = ({ entry, body }: Stored) => body.equals(index.body(index.events.withSeq(entry.seq)));
    expect(held.filter((each) => !intact(each))).toEqual([]);
    expect(index.events.entry(index.events.withSeq(held[0].entry.seq))).toEqual(held[0].entry);
    for (const [i, filter] of fc.sample(anyFilter, { seed: SEED + round, numRuns: 150, unbiased: true }).entries()) {
      const expected = held.filter(({ event }) => matches(filter, event)).map(({ entry }) => entry.seq);
      expect(select(index, model, filter, i % 2 ? 200 : 1e9).join()).toBe(expected.join());
    }
  }
});

test('it leaves to Postgres the values and tags that it has no keys of', () => {
  const index = new MemoryIndex();
  index.floor = -1;
  for (const { entry, body } of Array.from({ length: 200 }, (_, n) => stored(n))) index.add(entry, body, []);
  for (const [name, value] of [...TOO_LONG.map((long) => ['t', long]), ['tt', 'a']]) {
    const cursor = index.cursor(makeFilter({ tags: [{ name, values: new Set(['a', value]) }], limit: 9 }), 2 ** 50, 9);
    expect([cursor.next(1e9), cursor.top]).toEqual([0, 2 ** 50]);
  }
});

test('removals give the memory back, and later events use the same tables', () => {
  const index = new MemoryIndex();
  index.floor = -1;
  const sizes = [0, 1, 2].map((round) => {
    const events = Array.from({ length: 4000 }, (_, n) => stored(4000 * round + n));
    for (const { entry, body, implied } of events) index.add(entry, body, implied);
    const full = index.events.slabs.bytes;
    expect(full).toBeLessThan(0.8 * events.reduce((sum, { body }) => sum + body.length, 0));
    for (const { entry } of events) if (entry.seq % 10 > 0) index.remove(entry.seq);
    while (index.compact());
    expect(index.events.slabs.bytes).toBeLessThan(0.15 * full);
    for (const { entry } of events) index.remove(entry.seq);
    expect([index.size, index.events.slabs.bytes, index.postings.heapBytes]).toEqual([0, 0, 0]);
    return index.idleBytes;
  });
  // Whole pages, so no block is left.
  expect(sizes.map((idle) => idle % 2 ** 18)).toEqual([0, 0, 0]);
  expect(sizes[2]).toBe(sizes[0]);
});

test('an event that takes the row of a much-read one is sent with its own body', () => {
  const index = new MemoryIndex();
  index.floor = -1;
  for (const round of [0, 1]) {
    const events = Array.from({ length: 500 }, (_, n) => stored(500 * round + n));
    for (const { entry, body, implied } of events) index.add(entry, body, implied);
    const rows = events.map(({ entry }) => index.events.withSeq(entry.seq));
    for (let read = 0; read < 6; read++) {
      const bodies = new MemoryBodies(index, rows);
      expect(events.filter(({ body }, i) => !body.equals(bodyAt(bodies, i)))).toEqual([]);
    }
    expect(index.hot.bytes).toBeGreaterThan(0);
    for (const { entry } of events) index.remove(entry.seq);
    expect(index.hot.bytes).toBe(0);
  }
});
