import { expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { publishAll, useDeployment } from '../support/acceptance.ts';
import { caughtUp, eventually } from '../support/consumers.ts';
import { SEALED, team, valuesOf } from './team.ts';

const deployment = useDeployment('auto');
const order = 'accepted';
let serial = 0;

/** An ordered request's history, as contents and numbers. It stays open. */
async function ask({ client }, ...filters) {
  const id = `ordered-${serial++}`;
  client.send('REQ', id, ...filters.map((filter) => ({ order, ...filter })));
  const frames = [];
  for (;;) {
    const frame = await client.take(([, subscription]) => subscription === id);
    if (frame[0] === 'EVENT') frames.push(frame);
    else
      return {
        id,
        end: frame[2],
        said: frames.map((each) => each[2].content),
        seqs: frames.map((each) => each[3].seq),
      };
  }
}

const feedOf = async (person) => JSON.parse((await person.client.query({ kinds: [39_007] }))[0].content);
const say = (person, channel, text, ...tags) => person.post(9, [['h', channel], ...tags], text);
const inThread = ({ id }) => ['e', id, '', 'root'];

test('pages in the order of acceptance add up, whatever the clocks say and however far the consumer is', async () => {
  const { community, ann, bob } = await team(deployment);
  await ann.create('g', SEALED, bob);
  await ann.create('other');
  const texts = Array.from({ length: 40 }, (_, i) => `${i}`);
  const post = (some) =>
    publishAll(
      ann.client,
      ...some.flatMap((text) => [
        ann.sign(9, [['h', 'g']], text, nowSeconds() + ((Number(text) * 7) % 30)),
        ann.sign(9, [['h', 'other']], 'elsewhere'),
      ]),
    );
  await post(texts.slice(0, 25));
  await caughtUp(deployment, 'feed', community.id);
  // While the cursor's row is locked, the rest stays in the log alone.
  await deployment.store.router(community.id).writes.run((pool) =>
    pool.begin(async (sql) => {
      await sql`select from cursors where community = ${community.id} and consumer = 'feed' for update`;
      await post(texts.slice(25));
      const channel = { kinds: [9], '#h': ['g'], limit: 7 };
      for (const [filter, key] of [
        [channel, 'before'],
        [{ ...channel, top_level: true }, 'after'],
        [{ ...channel, '#h': null }, 'after'],
        [{ ...channel, '#h': null, authors: [ann.pubkey] }, 'before'],
      ]) {
        const read = [];
        for (let from = key === 'after' ? 0 : null, more = true; more; ) {
          const { said, seqs, end } = await ask(bob, { ...filter, [key]: from });
          read.push(...said.filter((text) => text !== 'elsewhere'));
          [from, more] = [seqs.at(-1), end[0] === 'more'];
        }
        expect(read).toEqual(key === 'after' ? texts : texts.toReversed());
      }
    }),
  );
});

test('live events carry the numbers that history gives them, and keep to the range and the level', async () => {
  const { ann, bob } = await team(deployment);
  await ann.create('g', SEALED, bob);
  const root = await say(ann, 'g', 'root');
  const top = await ask(bob, { kinds: [9], '#h': ['g'], top_level: true });
  const past = await ask(bob, { kinds: [9], '#h': ['g'], before: top.seqs[0] });
  await bob.client.subscribe('plain', { kinds: [9], limit: 0 });
  await say(ann, 'g', 'reply', inThread(root));
  await say(ann, 'g', 'next');
  const [, , event, position] = await bob.client.take(([, id]) => id === top.id);
  expect(await bob.client.take(([, id]) => id === 'plain')).toHaveLength(3);
  expect(await ask(bob, { ids: [event.id] })).toMatchObject({ said: ['next'], seqs: [position.seq] });
  expect((await ask(bob, { '#e': [root.id], '#h': ['g'] })).said).toEqual(['reply']);
  expect((await ask(bob, { kinds: [9], '#h': ['g'], top_level: true })).said).toEqual(['next', 'root']);
  expect(bob.client.events(past.id)).toEqual([]);
});

test('an ordered request shows only what may be read, and says what is wrong with it', async () => {
  const { community, ann, cat } = await team(deployment);
  await ann.create('g', SEALED);
  await ann.create('open');
  const secret = await say(ann, 'g', 'secret');
  await say(ann, 'open', 'plain');
  await caughtUp(deployment, 'feed', community.id);
  for (const filter of [
    {},
    { '#h': ['g', 'open'] },
    { authors: [ann.pubkey] },
    { '#h': ['g', 'open'], top_level: true },
  ])
    expect((await ask(cat, { kinds: [9], ...filter })).said).toEqual(['plain']);
  expect((await ask(cat, { ids: [secret.id] })).said).toEqual([]);
  expect((await ask(cat, { '#h': ['g'] })).end).toMatch(/^restricted: /);
  for (const filter of [{ order: 'random' }, { after: -1 }, { before: '1' }, { top_level: true }, { search: 'a' }])
    expect((await ask(cat, filter)).end).toMatch(/^invalid: /);
  expect((await ask(cat, {}, { order: null })).end).toMatch(/^invalid: /);
  await expect(cat.client.count({ order })).rejects.toThrow('unsupported: ');
});

test('one request counts what is unread in each channel, and marks reach the other devices', async () => {
  const { community, person, ann, bob, cat } = await team(deployment);
  await ann.create('g', SEALED);
  await say(ann, 'g', 'before bob came');
  await ann.postIn('g', 9000, ['p', bob.pubkey]);
  await ann.create('busy');
  const mine = await say(bob, 'g', 'mine');
  const [mention, gone] = [
    await say(ann, 'g', '', ['p', bob.pubkey], ['p', cat.pubkey]),
    await say(ann, 'g', '', ['p', bob.pubkey]),
  ];
  const reply = await say(ann, 'g', 'reply', inThread(mine));
  await publishAll(ann.client, ...Array.from({ length: 120 }, () => ann.sign(9, [['h', 'busy']])));
  await caughtUp(deployment, 'feed', community.id);
  await ann.postIn('g', 5, ['e', gone.id]);
  await caughtUp(deployment, 'feed', community.id);
  const counts = ({ channels }) => Object.fromEntries(channels.map(({ id, unread }) => [id, unread]));
  const feed = await feedOf(bob);
  expect(counts(feed)).toEqual({ g: 1, busy: 100 });
  expect(feed.inbox).toMatchObject([
    { id: reply.id, channel: 'g', root: mine.id, unread: true },
    { id: mention.id, unread: true },
  ]);
  expect(await feedOf(cat)).toMatchObject({ channels: [{ id: 'busy' }], inbox: [] });

  const phone = await person(bob.key);
  for (const each of [phone, cat]) await each.client.subscribe('marks', { kinds: [20_003, 1], limit: 0 });
  const last = `${feed.channels.find(({ id }) => id === 'g').last}`;
  const marks = await bob.post(20_003, [['read', 'g', last]]);
  await bob.post(20_003, [['read', 'g', '1']]);
  expect(await phone.client.next('marks')).toEqual(marks);
  const after = await feedOf(phone);
  expect([counts(after), after.inbox.map(({ unread }) => unread)]).toEqual([{ g: 0, busy: 100 }, [true, false]]);
  await bob.post(20_003, [
    ['read', 'g', `${feed.inbox[0].seq}`, mine.id],
    ['read', 'busy', '9000000000000000'],
  ]);
  expect((await feedOf(phone)).inbox[0].unread).toBe(false);
  await say(ann, 'busy', 'a mark cannot cover what is still to come');
  await eventually(async () => expect(counts(await feedOf(phone)).busy).toBe(1));
  expect(cat.client.events('marks')).toEqual([]);
  expect((await bob.try(20_003, [['read', 'g', 'soon']])).message).toMatch(/^invalid: /);

  await bob.post(10_000, [['p', ann.pubkey]]);
  expect((await feedOf(bob)).inbox).toEqual([]);
  await bob.post(62, [['relay', 'ALL_RELAYS']]);
  const { reads } = deployment.store.router(community.id);
  await eventually(async () =>
    expect(await reads`select from read_marks where pubkey = ${bob.pubkey}`).toHaveLength(0),
  );
});

test("an erasure that no event tells of is announced to the channel's readers who ask", async () => {
  const { community, owner, ann, bob, cat } = await team(deployment);
  await ann.create('g', SEALED, bob, owner);
  const message = await say(ann, 'g', 'rude');
  const { id } = await ask(bob, { kinds: [20_005], '#h': ['g'], limit: 0 });
  await cat.client.subscribe('notices', { kinds: [20_005] });
  await owner.call('banevent', message.id);
  const notice = await bob.client.next(id);
  expect([notice.pubkey, valuesOf(notice, 'h'), valuesOf(notice, 'e')]).toEqual([community.self, ['g'], [message.id]]);
  await cat.client.settle();
  expect(cat.client.events('notices')).toEqual([]);
  expect((await bob.tryIn('g', 20_005, ['e', message.id])).message).toBe('restricted: relay-only kind');
});
