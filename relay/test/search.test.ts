import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { nowSeconds } from '../../schema/event.ts';
import type { Client } from './support/client.ts';
import { type Deployment, deploy } from './support/deployment.ts';
import { idsOf, newKey } from './support/keys.ts';
import { indexed, indexHolds, makeChannel, publishAll, withIndexer } from './support/search.ts';

/** Nothing is indexed unless a test says so, which puts the lag in its hands. */
let d: Deployment;
beforeAll(async () => {
  d = await deploy({ MERIDIAN_CONSUMERS: 'none' });
});
afterAll(() => d.stop());

const alice = newKey();
const contents = async (client: Client, filter: object) => (await client.query(filter)).map(({ content }) => content);

async function filled(texts: string[]) {
  const community = await d.community();
  const client = await community.connect(alice);
  const events = texts.map((content, i) => alice.sign({ content, created_at: nowSeconds() - i }));
  await publishAll(client, events);
  return { ...community, client, events };
}

/** Runs a check on the log's tail, and again on the index. */
async function beforeAndAfterIndexing(id: number, check: () => Promise<void>) {
  await check();
  await indexed(d, id);
  await check();
}

describe('text', () => {
  const long = `${'the and '.repeat(9000)}the very end`;
  const cases: [search: string, ...found: string[]][] = [
    ['测试', '这是一个测试'],
    ['试', '这是一个测试', '试测'],
    ['テスト', '日本語のテスト', 'ﾃｽﾄ'],
    ['デスト', 'デスト'],
    ['학교', '학교에서 만나요'],
    ['cafe', 'Café', 'CAFE\u0301 noir'],
    ['STRASSE', 'Straße'],
    ['οδος', 'ΟΔΌΣ'],
    ['quick fox', 'the quick brown fox', 'fox, quick!'],
    ['"quick brown"', 'the quick brown fox'],
    ['fox -brown', 'fox, quick!'],
    ['fox -"brown fox" language:en', 'fox, quick!'],
    ['fox -"quick fox"', 'the quick brown fox', 'fox, quick!'],
    ['"the very end"', long],
    ['"the end"'],
    ['very -"the end"', long],
    ['nul\u0000byte', 'nul\u0000byte \ud800'],
    ["o'brien's \\ & | ! <-> :* ~", "O'Brien's"],
    ['🎉', 'done🎉'],
    ['\u0000'],
    ['qui'],
  ];

  test('finds the same live, in the tail and in the index', async () => {
    const { id, client } = await filled([]);
    for (const [i, [search]] of cases.entries()) await client.subscribe(`s${i}`, { search });
    const texts = [...new Set(cases.flatMap(([, ...found]) => found))];
    await publishAll(
      client,
      texts.map((content) => alice.sign({ content })),
    );
    await client.settle();
    const sorted = (list: string[]) => list.map((text) => text.slice(-40)).sort();
    for (const [i, [search, ...found]] of cases.entries()) {
      expect(sorted(client.events(`s${i}`).map(({ content }) => content)), search).toEqual(sorted(found));
    }
    await beforeAndAfterIndexing(id, async () => {
      for (const [search, ...found] of cases)
        expect(sorted(await contents(client, { search })), search).toEqual(sorted(found));
      const typing = (search: string) => client.count({ search, search_mode: 'prefix' });
      expect(await Promise.all(['qui', 'fox QUI', '"quick br', 'qui ', 'qui fox'].map(typing))).toEqual([
        2, 2, 1, 0, 0,
      ]);
    });
  });

  test('covers profiles, articles and issues, and no private kind', async () => {
    const { id, client } = await filled([]);
    const to = [['p', alice.pubkey]];
    const found = [
      alice.sign({ kind: 0, content: JSON.stringify({ name: 'Zebra', picture: 'hidden' }) }),
      alice.sign({
        kind: 30023,
        tags: [
          ['d', 'a'],
          ['title', 'A zebra'],
        ],
        content: 'crossing',
      }),
      alice.sign({ kind: 1621, tags: [['subject', 'zebra bug']] }),
    ];
    const others = [4, 1059, 445, 30024, 30300, 30078].map((kind) => alice.sign({ kind, tags: to, content: 'zebra' }));
    await client.subscribe('live', { search: 'zebra' });
    await publishAll(client, [...others, ...found]);
    await client.settle();
    expect(client.events('live')).toEqual(found);
    await beforeAndAfterIndexing(id, async () => {
      expect(idsOf(await client.query({ search: 'zebra' })).sort()).toEqual(idsOf(found).sort());
      const absent = ['hidden', 'name', '"zebra crossing"'].map((search) => ({ search }));
      expect(
        await client.query(...absent, { search: 'zebra', kinds: [4, 1059] }, { search: 'zebra', ids: idsOf(others) }),
      ).toEqual([]);
    });
    expect((await indexHolds(d, id)).documents).toBe(3);
  });

  test('finds the last words of the longest content', async () => {
    const end = ' at last';
    const texts = ['a '.repeat(131_068), '\u{20000}'.repeat(262_136)].map((text) => text + end);
    const { id, client } = await filled([texts[0], texts[1].slice(4000)]);
    await beforeAndAfterIndexing(id, async () => {
      expect(await client.count({ search: '"at last"' })).toBe(2);
      expect(await client.count({ search: '"a at"' })).toBe(1);
      expect(await client.count({ search: '"last a"' })).toBe(0);
    });
  });

  test('indexes the largest and oddest events', async () => {
    const han = Array.from({ length: 60_000 }, (_, i) => String.fromCodePoint(0x20000 + (i % 42_000))).join('');
    const { id, client } = await filled([
      `one ${han}`,
      `two ${'\ufdfa'.repeat(80_000)}`,
      `three ${'x'.repeat(250_000)}`,
    ]);
    const tags = Array.from({ length: 2000 }, (_, i) => ['t', `${i}`]);
    await publishAll(client, [alice.sign({ content: 'four', tags }), alice.sign({ kind: 0, content: 'five {' })]);
    await indexed(d, id);
    for (const search of ['one', 'two', 'three', 'five']) expect(await client.count({ search })).toBe(1);
    expect(await client.count({ search: 'four', '#t': ['1999'] })).toBe(1);
    expect(await client.count({ search: 'four', '#t': ['2000'] })).toBe(0);
  });
});

describe('requests', () => {
  test('ranks before the limit, pages, and shares a request with plain filters', async () => {
    const texts = [`pear ${'and other fruit '.repeat(9)}`, 'one pear', 'pear pear pear', 'plum'];
    const { id, client, events, call } = await filled(texts);
    const [weak, fair, best, plum] = events;
    await beforeAndAfterIndexing(id, async () => {
      expect(await client.subscribe('a', { search: 'pear', limit: 1 })).toEqual({ events: [best], hint: 'more' });
      expect(await client.subscribe('a', { search: 'pear' })).toEqual({ events: [best, fair, weak], hint: 'finish' });
      const mixed = [{ ids: [plum.id, fair.id] }, { search: 'pear', limit: 2 }];
      expect(await client.query(...mixed)).toEqual([best, fair, plum]);
      expect((await call('/query', { body: mixed })).json).toEqual([best, fair, plum]);
      expect((await call('/count', { body: mixed })).json).toEqual({ count: 4 });
      const page = async (page: number) =>
        (await call('/query', { body: [{ search: 'pea', search_mode: 'prefix', limit: 2, page }] })).json;
      expect([await page(1), await page(2), await page(3)]).toEqual([[best, fair], [weak], []]);
      expect(await client.query({ search: ' ' })).toEqual(events);
    });
    expect((await call('/', { headers: { accept: 'application/nostr+json' } })).json.supported_nips).toContain(50);
  });

  test('refuses what it cannot answer, by name', async () => {
    const { client, call } = await filled([]);
    const refusals: [object, string][] = [
      [{ search: 1 }, 'invalid: search must be a string'],
      [{ search: 'x'.repeat(1025) }, '1024 characters'],
      [{ search: 'a '.repeat(65) }, '64 words'],
      [{ search: 'a', search_mode: 'fuzzy' }, 'unsupported'],
      [{ search: 'a', page: 0 }, 'page must be'],
      [{ page: 2 }, 'page needs search'],
    ];
    for (const [filter, reason] of refusals) await expect(client.query(filter)).rejects.toThrow(reason);
    expect((await call('/query', { body: [{ search: 'a', top_level: true, '#h': ['a'] }] })).status).toBe(400);
    await expect(client.count(...Array(33).fill({ search: 'a' }))).rejects.toThrow('32 searches');
    await client.subscribe('many', ...Array(32).fill({ search: 'a' }));
    await expect(client.query({ search: 'a' })).rejects.toThrow('32 open searches');
  });

  test('keeps communities apart', async () => {
    const [one, two] = [await filled(['same one']), await filled(['same two'])];
    await indexed(d, one.id, two.id);
    expect(await contents(one.client, { search: 'same' })).toEqual(['same one']);
    expect(await contents(two.client, { search: 'same' })).toEqual(['same two']);
  });
});

describe('change', () => {
  test('follows edits and their deletion, whether or not the index has', async () => {
    const { id, connect, owner } = await d.community('members');
    const client = await connect(owner);
    await makeChannel(client, owner, 'room');
    const message = owner.sign({ kind: 9, tags: [['h', 'room']], content: 'note first' });
    const edit = (content: string) =>
      owner.sign({
        kind: 40003,
        tags: [
          ['h', 'room'],
          ['e', message.id],
        ],
        content,
      });
    const [second, third] = [edit('note second'), edit('note third')];
    const remove = ({ id }: { id: string }) => owner.sign({ kind: 5, tags: [['e', id]] });
    const steps = [
      [message, 'first'],
      [second, 'second'],
      [third, 'third'],
      [remove(third), 'second'],
      [remove(second), 'first'],
      [edit('note fourth'), 'fourth'],
      [remove(message), undefined],
    ] as const;
    for (const [event, word] of steps) {
      await publishAll(client, [event]);
      await beforeAndAfterIndexing(id, async () => {
        expect(await contents(client, { search: 'note' })).toEqual(word ? [`note ${word}`] : []);
        expect(await client.count({ search: 'first' })).toBe(word === 'first' ? 1 : 0);
        expect(await client.query({ search: word ?? 'note', kinds: [9] })).toEqual(word ? [message] : []);
        expect(await client.count({ search: 'second', kinds: [9] })).toBe(word === 'second' ? 1 : 0);
      });
    }
  });

  test('finds an edited message by its current text, under any condition that the message meets', async () => {
    const { id, connect, owner, call } = await d.community();
    const client = await connect(owner);
    await makeChannel(client, owner, 'room');
    const [h, at] = [['h', 'room'], nowSeconds() - 100];
    const tags = [h, ['t', 'plans'], ['p', alice.pubkey]];
    const message = owner.sign({ kind: 9, tags, content: 'on monday', created_at: at });
    const edit = owner.sign({ kind: 40003, tags: [h, ['e', message.id]], content: 'on friday', created_at: at - 50 });
    const last = owner.sign({ kind: 40003, tags: edit.tags, content: 'on sunday', created_at: at + 50 });
    const met = [
      { kinds: [9] },
      { ids: [message.id] },
      { '#t': ['plans'] },
      { '#p': [alice.pubkey] },
      { since: at, until: at },
    ];
    const unmet = [{ kinds: [1] }, { '#t': ['other'] }, { authors: [alice.pubkey] }, { since: at + 1, kinds: [9] }];
    await publishAll(client, [message]);
    for (const [event, search] of [
      [edit, 'friday'],
      [last, 'sunday'],
    ] as const) {
      await publishAll(client, [event]);
      await beforeAndAfterIndexing(id, async () => {
        for (const condition of met) {
          expect(await client.query({ search, ...condition })).toEqual([message]);
          expect(await client.count({ search, ...condition })).toBe(1);
          expect(await client.query({ search: 'monday', ...condition })).toEqual([]);
        }
        for (const condition of unmet) expect(await client.query({ search, ...condition })).toEqual([]);
        expect(await client.query({ search, kinds: [9, 40003] })).toEqual([event]);
        expect(await (await connect()).query({ search, kinds: [9] })).toEqual([]);
      });
    }
    expect((await call('/query', { as: owner, body: [{ search: 'sunday', kinds: [9] }] })).json).toEqual([message]);
  });

  test('never shows what was deleted, replaced or has vanished, and then erases its words', async () => {
    const { id, host, client, events } = await filled(['secret deleted']);
    const bob = newKey();
    const profile = (name: string, age: number) =>
      alice.sign({ kind: 0, content: JSON.stringify({ name }), created_at: nowSeconds() - age });
    await publishAll(client, [profile('secret name', 9), bob.sign({ content: 'secret vanished' })]);
    await indexed(d, id);
    expect(await client.query({ search: 'secret' })).toHaveLength(3);
    const vanish = bob.sign({ kind: 62, tags: [['relay', `ws://${host}`]] });
    await publishAll(client, [alice.sign({ kind: 5, tags: [['e', events[0].id]] }), profile('plain', 0), vanish]);
    await beforeAndAfterIndexing(id, async () => {
      expect(await client.query({ search: 'secret' })).toEqual([]);
      expect(await client.count({ search: 'secret' })).toBe(0);
    });
    const words = async () => (await indexHolds(d, id)).terms.filter((term) => /^[a-z]/.test(term));
    await withIndexer(d, () => expect.poll(words, { timeout: 15_000 }).toEqual(['plain']));
  });

  test('a part that cannot be written again does not keep the erased words of another community', async () => {
    const [damaged, sound] = [await filled(['secret', 'plain']), await filled(['secret', 'plain'])];
    await indexed(d, damaged.id, sound.id);
    await d.database.admin`update search_pages set terms = 'no page' where community = ${damaged.id}`;
    for (const { id, client, events } of [damaged, sound]) {
      await publishAll(client, [alice.sign({ kind: 5, tags: [['e', events[0].id]] })]);
      await indexed(d, id);
    }
    const terms = async () => (await indexHolds(d, sound.id)).terms;
    await withIndexer(d, () => expect.poll(terms, { timeout: 15_000 }).not.toContain('secret'));
    await d.store.cursors.rewind('search', damaged.id);
  });

  test('loses and repeats nothing at the seam while the indexer runs', async () => {
    const { client, connect } = await filled([]);
    const reader = await connect();
    const events = Array.from({ length: 96 }, (_, i) => alice.sign({ content: `seam ${i}` }));
    const histories = await withIndexer(d, async () => {
      const opened = [];
      for (let i = 0; i < 24; i++) {
        const published = publishAll(client, events.slice(4 * i, 4 * i + 4));
        opened.push((await reader.subscribe(`s${i}`, { search: 'seam' })).events);
        await published;
      }
      return opened;
    });
    await reader.settle();
    for (const [i, history] of histories.entries()) {
      expect(idsOf([...history, ...reader.events(`s${i}`)]).sort()).toEqual(idsOf(events).sort());
    }
  });

  test('a relay indexes by default', async () => {
    const running = await deploy();
    try {
      const { id, connect } = await running.community();
      await publishAll(await connect(), [alice.sign()]);
      await vi.waitFor(async () => expect((await indexHolds(running, id)).documents).toBe(1), { timeout: 15_000 });
    } finally {
      await running.stop();
    }
  });
});
