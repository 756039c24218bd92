import { hash } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { seededRandom } from '../../perf/load/random.ts';
import { audienceIn, Visibility } from '../../schema/audience.ts';
import { type NostrEvent, nowSeconds } from '../../schema/event.ts';
import { makeFilter, matches } from '../../schema/filter.ts';
import { readSearch, type Search } from '../../schema/search.ts';
import { SearchIndex } from '../../subsystems/search/index.ts';
import { type Deployment, deploy } from './support/deployment.ts';
import { idsOf, newKey } from './support/keys.ts';
import { indexed, makeChannel } from './support/search.ts';
import { storeUnsigned } from './support/unsigned.ts';

let d: Deployment;
beforeAll(async () => {
  d = await deploy({ MERIDIAN_CONSUMERS: 'none' });
});
afterAll(() => d.stop());

async function store(id: number, audience: number, notes: Pick<NostrEvent, 'content' | 'created_at'>[]) {
  const events = notes.map((note, i) => {
    const id = hash('sha256', `${audience} ${i} ${JSON.stringify(note)}`);
    return { id, pubkey: id, sig: id + id, kind: 9, tags: [], ...note };
  });
  await storeUnsigned(d, { id }, audience, events);
  return events;
}

test('a reader of one small channel gets a full page, and a search far ahead of the index is refused', async () => {
  const { id, owner, connect, call } = await d.community();
  const [admin, member] = [await connect(owner), newKey()];
  await makeChannel(admin, owner, 'small', [member]);
  await makeChannel(admin, owner, 'large');
  const notes = (count: number, from: number) =>
    Array.from({ length: count }, (_, i) => ({ content: 'word', created_at: from - i }));
  const small = await store(id, audienceIn(1, Visibility.contents), notes(30, 100_000));
  const large = await store(id, audienceIn(2, Visibility.contents), notes(10_001, nowSeconds()));
  const reader = await connect(member);
  const behind = expect.stringContaining('error: the search index is catching up');
  expect(await reader.subscribe('gap', { search: 'word' })).toEqual({ events: [], closed: behind });
  await expect(reader.count({ search: 'word' })).rejects.toThrow('error: the search index is catching up');
  for (const path of ['/query', '/count']) {
    expect(await call(path, { as: member, body: [{ search: 'word' }] })).toMatchObject({
      status: 503,
      json: { error: behind },
    });
  }
  expect(await admin.query({ search: 'word', ids: [large[0].id] })).toEqual([large[0]]);
  await indexed(d, id);

  expect(await reader.query({ search: 'word', limit: 20 })).toEqual(small.slice(0, 20));
  expect(await reader.subscribe('whole', { search: 'word' })).toEqual({ events: small, hint: 'finish' });
  expect(await reader.count({ search: 'word' })).toBe(30);
  expect(await admin.count({ search: 'word' })).toBe(10_031);
  await expect(reader.query({ search: 'word', '#h': ['large'] })).rejects.toThrow('restricted');
  await expect(admin.count(...Array(32).fill({ search: 'word' }))).rejects.toThrow(
    'blocked: the search reads too many',
  );
}, 90_000);

test('ranks matches in runs of 2,000 and pages to the last, in whatever order and parts they were stored', async () => {
  const { id, connect } = await d.community();
  const order = Array.from({ length: 2400 }, (_, i) => (i * 997) % 2400);
  const content = (age: number) => (age === 1999 || age === 2000 ? 'word word' : 'word filler');
  const events = [];
  for (let part = 0; part < 3; part++) {
    const notes = order
      .slice(part * 800, (part + 1) * 800)
      .map((age) => ({ content: content(age), created_at: 9000 - age }));
    events.push(...(await store(id, 0, notes)));
    await indexed(d, id);
    await d.database.admin`update search_parts set weight = 1e6 where community = ${id}`;
  }
  expect(await d.database.admin`select from search_parts where community = ${id}`).toHaveLength(3);
  events.sort((a, b) => b.created_at - a.created_at);
  const client = await connect();
  const expected = idsOf([events[1999], ...events.slice(0, 1999), ...events.slice(2000)]);
  const { events: found, hint } = await client.subscribe('all', { search: 'word', limit: 2000 });
  expect(idsOf(found)).toEqual(expected.slice(0, 2000));
  expect(hint).toBe('more');
  expect(idsOf(await client.query({ search: 'word', limit: 100, page: 22 }))).toEqual(expected.slice(2100, 2200));
  expect(idsOf(await client.query({ search: 'word', limit: 1500, page: 2 }))).toEqual(expected.slice(1500));
  expect(await client.count({ search: 'word' })).toBe(2400);

  await d.store.cursors.rewind('search', id);
  expect(idsOf(await client.query({ search: 'word', limit: 5 }))).toEqual(expected.slice(0, 5));
  await indexed(d, id);
  expect(idsOf(await client.query({ search: 'word', limit: 5 }))).toEqual(expected.slice(0, 5));
}, 90_000);

test('the index finds and scores what a plain scan does, also when its parts are merged during a search', async () => {
  const { id } = await d.community();
  const random = seededRandom('parts');
  // From words in most notes to words in one, which fill many pages. Some sort otherwise in UTF-16 than in UTF-8.
  const word = () =>
    ['a', 'b', 'я', '\ufa0e', '\u{20000}'][random(5)] + Math.floor(3000 ** (random(1000) / 1000)).toString(7);
  const text = (most: number) => Array.from({ length: 1 + random(most) }, word).join(' ');
  const own = d.store.of((await d.store.directory.get(id)) as never);
  const add = async (count: number) => {
    await store(
      id,
      0,
      Array.from({ length: count }, () => ({ content: text(30), created_at: random(1e6) })),
    );
    await indexed(d, id);
  };
  for (const count of [1500, 300, 40]) await add(count);
  const index = new SearchIndex(d.store.searches);
  const snapshot = await index.snapshot(id);
  expect(snapshot.parts).toHaveLength(3);
  const events = [];
  for await (const page of own.open(await own.readLog(0, snapshot.through, 2000))) events.push(...page);

  let total = 0;
  for (const merged of [false, true]) {
    if (merged) await add(1000);
    for (let round = 0; round < 25; round++) {
      const terms = Array.from({ length: 1 + random(2) }, () => `${random(4) ? '' : '-'}"${text(2)}"`);
      const search = readSearch(terms.join(' ').slice(0, -1), random(2) ? 'prefix' : undefined, 1) as Search;
      const authors = random(4) ? undefined : new Set(events.filter(() => random(2)).map(({ pubkey }) => pubkey));
      const filter = { ...makeFilter({ authors, limit: 1 }), search };
      const candidates = index.candidates(snapshot, filter, { except: [] }, { bottom: 0, top: 2 ** 53 });
      const found = [];
      do while (!candidates.holds(200)) expect(await candidates.advance(200)).toBe(true);
      while (found.length < found.push(...candidates.take(200)));
      const due = events.filter((event) => matches(filter, event)).sort((a, b) => b.entry.sortKey - a.entry.sortKey);
      expect(found, terms.join(' ')).toEqual(index.score(search, due));
      total += due.length;
    }
  }
  expect((await index.snapshot(id)).parts).toHaveLength(2);
  expect(total).toBeGreaterThan(5000);
}, 90_000);

test('a batch with a huge vocabulary makes one part', async () => {
  const { id, connect } = await d.community();
  const content = (n: number) => `shared ${Array.from({ length: 9000 }, (_, i) => `w${i}x${n}`).join(' ')}`;
  const notes = Array.from({ length: 7 }, (_, n) => ({ content: content(n), created_at: 100 - n }));
  const events = await store(id, 0, notes);
  await indexed(d, id);
  expect(await d.database.admin`select from search_parts where community = ${id}`).toHaveLength(1);
  const client = await connect();
  expect(idsOf(await client.query({ search: 'shared' }))).toEqual(idsOf(events));
  for (const [n, event] of events.entries()) {
    expect(idsOf(await client.query({ search: `"w8998x${n} w8999x${n}"` }))).toEqual([event.id]);
  }
});
