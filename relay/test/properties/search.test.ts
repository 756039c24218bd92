import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { archiveTurn } from '../../features/archive/archiver.ts';
import { archiveOf, countArchived, DAY, keyringOf } from '../support/archive.ts';
import { caughtUp, startOnly } from '../support/consumers.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { makeChannel, publishAll } from '../support/search.ts';

let d: Deployment;
beforeAll(async () => {
  d = await deploy({ MERIDIAN_CONSUMERS: 'none' });
});
afterAll(() => d.stop());

/** In a process of its own, which can read what was archived before it was indexed. */
async function indexed(id: number) {
  const indexer = await startOnly('search', d.env);
  await caughtUp(d, 'search', id).finally(indexer.stop);
}

/** Each word with the ways to write it, so that the model needs no tokeniser. */
const SPELLINGS: Record<string, string[]> = {
  cafe: ['cafe', 'Café', 'CAFE\u0301'],
  caf: ['caf', 'ＣＡＦ'],
  uber: ['Über', 'uber'],
  测: ['测'],
  试: ['试'],
  학: ['학', '학'.normalize('NFD')],
};
/** The seconds between two ages. A channel takes nothing that is over 900 seconds old. */
const AGE = 150;
const CHANNELS = ['a', 'b', 'c'];
const writers = [newKey(), newKey()];

const word = fc
  .constantFrom(...Object.keys(SPELLINGS))
  .chain((plain) => fc.constantFrom(...SPELLINGS[plain]).map((spelt) => ({ plain, spelt })));
const words = (maxLength: number) => fc.array(word, { minLength: 1, maxLength });
const maybe = <T>(value: fc.Arbitrary<T>) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, value);
const step = fc.record({
  act: fc.constantFrom('post', 'post', 'post', 'post', 'edit', 'edit', 'delete'),
  words: words(6),
  joint: fc.constantFrom(' ', ', ', '\n', '\u0000'),
  writer: fc.constantFrom(...writers),
  channel: fc.constantFrom(undefined, ...CHANNELS),
  kind: fc.constantFrom(1, 9, 9, 1311),
  topic: fc.constantFrom('x', 'y'),
  age: fc.nat(5),
  target: fc.nat(),
});
const question = fc.record({
  terms: fc.array(fc.record({ words: words(2), not: fc.constantFrom(false, false, true) }), {
    minLength: 1,
    maxLength: 2,
  }),
  prefix: fc.boolean(),
  kinds: maybe(fc.subarray([1, 9, 40003, 1311])),
  author: maybe(fc.constantFrom(...writers)),
  topic: maybe(fc.constantFrom('x', 'y')),
  since: maybe(fc.nat(5)),
  until: maybe(fc.nat(5)),
  someIds: maybe(fc.constant(true)),
});
const world = fc.record({
  steps: fc.array(step, { minLength: 50, maxLength: 50 }),
  questions: fc.array(question, { minLength: 20, maxLength: 20 }),
  readers: fc.tuple(fc.subarray(CHANNELS), fc.subarray(CHANNELS)),
  indexedAt: fc.integer({ min: 10, max: 45 }),
});

interface Post {
  event: NostrEvent;
  words: string[];
  channel: string | undefined;
  edits?: Post;
  gone?: boolean;
}

test.each(['members', 'open'] as const)(
  'stored search, live search and a naive matcher agree, whatever is indexed or archived: %s',
  async (mode) => {
    const [{ steps, questions, readers, indexedAt }] = fc.sample(world, { seed: mode.length, numRuns: 1 });
    const c = await d.community(mode);
    const { id, owner, connect } = c;
    const [admin, keys, now] = [await connect(owner), readers.map(() => newKey()), nowSeconds()];
    // The second reader is let in only by channels, which in a members' community makes a guest.
    const admit = ({ pubkey }: { pubkey: string }) => owner.sign({ kind: 9030, tags: [['p', pubkey]], content: '' });
    await publishAll(admin, [...writers, keys[0]].map(admit));
    readers[1] = [...new Set([...readers[1], 'a'])];
    for (const channel of CHANNELS) {
      await makeChannel(admin, owner, channel, [...writers, ...keys.filter((_, i) => readers[i].includes(channel))]);
    }

    const posts: Post[] = [];
    const events = steps.map(({ act, words, joint, writer, channel, kind, topic, age, target }, serial) => {
      const own = posts.filter((post) => post.event.pubkey === writer.pubkey && !post.gone && post.event.kind !== 1311);
      const aims = act === 'edit' ? own.filter((post) => post.channel && !post.edits) : own;
      const aim = act === 'post' ? undefined : aims[target % aims.length];
      if (aim && act === 'delete') {
        for (const post of posts) post.gone ||= post === aim || post.edits === aim;
        return writer.sign({ kind: 5, tags: [['e', aim.event.id]] });
      }
      const place = aim ? aim.channel : channel;
      const event = writer.sign({
        kind: aim ? 40003 : kind,
        tags: [
          ['t', topic],
          ['serial', `${serial}`],
          ...(place ? [['h', place]] : []),
          ...(aim ? [['e', aim.event.id]] : []),
        ],
        content: words.map(({ spelt }) => spelt).join(joint),
        created_at: now - AGE * age,
      });
      posts.push({ event, words: words.map(({ plain }) => plain), channel: place, edits: aim });
      return event;
    });

    const asked = questions.map(({ terms, prefix, kinds, author, topic, since, until, someIds }) => {
      const quoted = terms.map(({ words, not }) => `${not ? '-' : ''}"${words.map(({ spelt }) => spelt).join(' ')}"`);
      const filter = {
        search: quoted.join(' ').slice(0, prefix ? -1 : undefined),
        search_mode: prefix ? 'prefix' : undefined,
        kinds,
        authors: author && [author.pubkey],
        '#t': topic && [topic],
        since: since === undefined ? undefined : now - AGE * since,
        until: until === undefined ? undefined : now - AGE * until,
        ids: someIds && idsOf(events.filter((_, i) => i % 2 === 0)),
      };
      const has = (text: string[], at: number) => {
        const phrase = terms[at].words.map(({ plain }) => plain);
        const open = (i: number) => prefix && !terms[at].not && at === terms.length - 1 && i === phrase.length - 1;
        return text.some((_, from) =>
          phrase.every((w, i) => (open(i) ? text[from + i]?.startsWith(w) : text[from + i] === w)),
        );
      };
      const matches = ({ event }: Post, words: string[]) =>
        event.kind !== 1311 &&
        terms.every(({ not }, at) => has(words, at) !== not) &&
        (kinds?.includes(event.kind) ?? true) &&
        (filter.authors?.includes(event.pubkey) ?? true) &&
        (filter.ids?.includes(event.id) ?? true) &&
        (topic ?? event.tags[0][1]) === event.tags[0][1] &&
        event.created_at >= (filter.since ?? 0) &&
        event.created_at <= (filter.until ?? now);
      return { filter, matches };
    });

    const clients = await Promise.all(keys.map((key) => connect(key)));
    for (const client of clients) for (const [i, { filter }] of asked.entries()) await client.subscribe(`${i}`, filter);
    const archive = await archiveOf(d, c);
    await archive.addGeneration(keyringOf(d).mint(c, 1, undefined));
    const archiveFrom = async (age: number) => {
      const community = { ...(await d.store.directory.get(id)), settings: { hotDays: (AGE * (age - 0.5)) / DAY } };
      const before = await countArchived(d, c);
      await archive.restart();
      while ((await archiveTurn(d.store, keyringOf(d).segments, community)) !== 'done');
      expect(await countArchived(d, c)).toBeGreaterThan(before);
    };
    const writing = await connect(writers);
    for (const [i, event] of events.entries()) {
      await publishAll(writing, [event]);
      if (i === indexedAt) await indexed(id);
      // Later steps edit and delete what is archived.
      if (i === 25) await archiveFrom(4);
    }

    const isCurrent = (post: Post) => {
      const edits = posts.filter(({ edits, gone }) => !gone && edits === (post.edits ?? post));
      return !post.gone && (edits.sort((a, b) => a.event.created_at - b.event.created_at).at(-1) ?? post) === post;
    };
    const sorted = (found: NostrEvent[]) => idsOf(found).sort();
    let total = 0;
    const orders = new Map<string, string[]>();
    for (const phase of ['live', 'lagging', 'indexed', 'archived', 'rebuilt']) {
      if (phase === 'archived') await archiveFrom(2);
      if (phase === 'rebuilt') await d.store.cursors.rewind('search', id);
      if (phase === 'indexed' || phase === 'rebuilt') await indexed(id);
      for (const [r, client] of clients.entries()) {
        await client.settle();
        const readable = ({ channel }: Post) => (channel ? readers[r].includes(channel) : r === 0 || mode === 'open');
        for (const [i, { filter, matches }] of asked.entries()) {
          // Stored search finds a message by its latest edit's words, as that edit if it meets the filter, or as itself.
          const due = posts.filter(readable).flatMap((post) => {
            const forms = phase === 'live' ? [post] : isCurrent(post) ? [post, post.edits ?? post] : [];
            return forms.find((form) => matches(form, post.words)) ?? [];
          });
          const found = phase === 'live' ? client.events(`${i}`) : await client.query(filter);
          expect(sorted(found), `${phase} ${JSON.stringify(filter)}`).toEqual(sorted(due.map(({ event }) => event)));
          total += due.length;
          if (phase === 'live') continue;
          expect(await client.count(filter)).toBe(due.length);
          expect(idsOf(found), `order when ${phase}`).toEqual(orders.get(`${r} ${i}`) ?? idsOf(found));
          orders.set(`${r} ${i}`, idsOf(found));
        }
      }
    }
    expect(total).toBeGreaterThan(100);
  },
  90_000,
);
