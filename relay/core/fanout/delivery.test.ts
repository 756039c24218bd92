import { setImmediate as tick } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { makeFilter } from '../../../schema/filter.ts';
import { Budget } from '../../runtime/budget/budget.ts';
import { removes, replaces } from '../../test/properties/model.ts';
import { SEED } from '../../test/properties/pool.ts';
import { Delivery, MOST_AHEAD } from './delivery.ts';

// Its clock stands still, so that every event is delivered at once.
const newHolder = () => new Budget({ memoryBytes: 2 ** 30, gitProcesses: 1 }, () => 0).open('');
const KEYS = ['a', 'b'].map((digit) => digit.repeat(64));
const idOf = (seq: number) => seq.toString(16).padStart(64, '0');
const ends = (later, event) => replaces(later, event) || removes(later, event, '');

const TEMPLATES = {
  note: () => ({ kind: 1, tags: [] }),
  profile: () => ({ kind: 0, tags: [] }),
  wrap: () => ({ kind: 1059, pubkey: 'c'.repeat(64), tags: [['p', KEYS[0]]] }),
  deleteId: (_key, earlier) => ({ kind: 5, tags: [['e', earlier]] }),
  deleteAddress: (key) => ({ kind: 5, tags: [['a', `0:${key}:`]] }),
  vanish: () => ({ kind: 62, tags: [['relay', 'ALL_RELAYS']] }),
};

/** A community's log and a delivery on it. The log's reads end when the test says so, which Postgres cannot offer. */
function world() {
  const log = [];
  const commits = [];
  const reads: (() => void)[] = [];
  const delivered = [];
  let watermark = 0;
  const pause = () => new Promise<void>((resolve) => reads.push(resolve));
  const store = {
    async readLog(after, through, limit) {
      const rows = log.filter(({ seq, erased }) => !erased && seq > after && seq <= through).slice(0, limit);
      await pause();
      return rows.map(({ seq }) => ({ seq, audience: 0, expiry: Number.POSITIVE_INFINITY }));
    },
    // As from the cache, which still has the bodies of erased events.
    async *open(entries) {
      for (let at = 0; at < entries.length; at += 3) {
        await pause();
        yield entries.slice(at, at + 3).map((entry) => ({ ...log.find(({ seq }) => seq === entry.seq).event, entry }));
      }
    },
  };
  const delivery = new Delivery(store, 0, newHolder());
  delivery.index.add({ filters: [makeFilter({ limit: 0 })], receive: (live) => delivered.push(live) });

  function commit(drafts) {
    const previous = watermark;
    for (const { type, by, back, gap } of drafts) {
      watermark += 1 + gap;
      const template = TEMPLATES[type](KEYS[by], log.at(-back)?.event.id ?? idOf(0));
      const event = { id: idOf(watermark), pubkey: KEYS[by], created_at: watermark, ...template };
      for (const row of log) row.erased ||= ends(event, row.event);
      log.push({ seq: watermark, event, audience: 0, erased: false });
    }
    const events = log.filter(({ seq, erased }) => seq > previous && !erased);
    commits.push({ events, span: { previous, head: watermark } });
  }

  async function resume() {
    reads.shift()?.();
    await tick();
  }

  async function catchUp() {
    while (reads.length > 0) await resume();
    const repair = delivery.repair(watermark);
    while (reads.length > 0) await resume();
    await repair;
    expect(delivery.head).toBe(watermark);
    const seqs = delivered.map(({ seq }) => seq);
    expect(seqs.length, 'repeated').toBe(new Set(seqs).size);
    expect(
      log.filter(({ seq, erased }) => !erased && !seqs.includes(seq)),
      'missing',
    ).toEqual([]);
    const late = delivered.filter(({ seq, event }, i) =>
      delivered.slice(0, i).some((earlier) => earlier.seq > seq && ends(earlier.event, event)),
    );
    expect(late, 'after its successor').toEqual([]);
  }

  return { delivery, commits, delivered, commit, resume, catchUp };
}

test.each([
  ['replaced, or deleted by id', ['note', 'profile', 'deleteId']],
  ['deleted by address, by its recipient or by vanishing', Object.keys(TEMPLATES)],
])('spans that are late, lost or repeated bring each event once, and none once it is %s', async (_, types) => {
  const draft = fc.record({
    type: fc.constantFrom(...types),
    by: fc.nat(1),
    back: fc.integer({ min: 1, max: 4 }),
    gap: fc.nat(2),
  });
  const step = fc.oneof(
    { weight: 3, arbitrary: fc.record({ commit: fc.array(draft, { maxLength: 3 }) }) },
    { weight: 3, arbitrary: fc.record({ announce: fc.nat(3) }) },
    fc.record({ repair: fc.nat(2) }),
    fc.constant({ resume: true }),
  );
  const property = fc.asyncProperty(fc.array(step, { maxLength: 40, size: 'max' }), async (steps) => {
    const { delivery, commits, commit, resume, catchUp } = world();
    for (const each of steps) {
      const recent = commits.at(-1 - (each.announce ?? each.repair ?? 0));
      if (each.commit) commit(each.commit);
      else if (each.resume) await resume();
      else if (recent && 'announce' in each) delivery.publish(recent.events, recent.span);
      else if (recent) void delivery.repair(recent.span.head);
    }
    await catchUp();
  });
  await fc.assert(property, { seed: SEED, numRuns: 500 });
});

test('announcements alone, in any order, bring the delivery to the watermark', () => {
  const property = fc.property(fc.shuffledSubarray([0, 1, 2, 3, 4, 5], { minLength: 6 }), (order) => {
    const { delivery, commits, commit, delivered } = world();
    for (const gap of order) commit([{ type: 'note', by: 0, back: 1, gap }]);
    for (const n of order) delivery.publish(commits[n].events, commits[n].span);
    expect(delivery.head).toBe(commits[5].span.head);
    expect(delivered.map(({ resume: _, ...live }) => live)).toEqual(order.map((n) => commits[n].events[0]));
    // A reader who resumes from where an event says to misses none that came after it.
    for (const [i, { seq, resume = seq }] of delivered.entries())
      expect(delivered.slice(i + 1).filter((later) => later.seq <= resume)).toEqual([]);
  });
  fc.assert(property, { seed: SEED });
});

test('a repair reads a gap of several pages to its end', async () => {
  const { commit, catchUp, delivered } = world();
  commit(Array.from({ length: 1001 }, () => ({ type: 'note', by: 0, back: 1, gap: 1 })));
  await catchUp();
  expect(delivered).toHaveLength(1001);
});

/** A delivery that hears only the even numbers, as on a pod that holds one channel of several. */
function partialDelivery() {
  const delivery = new Delivery({ readLog: async () => [], async *open() {} }, 0, newHolder());
  const delivered = [];
  delivery.index.add({ filters: [makeFilter({ limit: 0 })], receive: ({ seq }) => delivered.push(seq) });
  const event = { id: idOf(1), pubkey: KEYS[0], created_at: 1, kind: 1, tags: [] };
  const hear = (seq) => delivery.publish([{ seq, event, audience: 0 }], { previous: seq - 1, head: seq });
  return { delivery, delivered, hear };
}

test('what the watermark has passed is forgotten, though something is always ahead of it', async () => {
  const { delivery, hear } = partialDelivery();
  for (let seq = 4; seq < 1000; seq += 2) {
    hear(seq);
    await delivery.repair(seq - 2);
  }
  expect(delivery.ahead).toBe(2);
});

test('while no repair can run, what is noted has a bound, and the rest is left to the log', async () => {
  const { delivery, delivered, hear } = partialDelivery();
  for (let seq = 2; seq <= 2 * MOST_AHEAD; seq += 2) hear(seq);
  expect(delivery.ahead).toBe(MOST_AHEAD);
  const last = delivered.at(-1);
  await delivery.repair(last + 1);
  expect(delivery.head).toBe(last + 1);
});
