import { describe, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { ACCEPTED, delivered, EVENTUALLY, expectStored, refused, useDeployment } from '../support/acceptance.ts';
import { newKey } from '../support/keys.ts';
import { anyId, SEALED, team, valuesOf } from './team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

describe('workspace channels', () => {
  test('type, visibility and role tags are read, and an edit changes only what it names', async () => {
    const { ann, bob, cat } = await team(deployment);
    await ann.create('g', [
      ['name', 'Plans'],
      ['visibility', 'private'],
      ['channel_type', 'forum'],
    ]);
    await ann.postIn('g', 9000, ['p', bob.pubkey], ['role', 'bot']);
    await bob.postIn('g', 9002, ['topic', 'Q3']);
    await ann.postIn('g', 9002, ['name', 'Roadmap'], ['picture', 'https://example.com/p.png']);
    expect(await bob.tryIn('g', 9002, ['topic', 'Q4'], ['visibility', 'open'])).toEqual(refused('restricted'));
    expect(await cat.tryIn('g', 9002, ['topic', 'Q4'])).toEqual(refused('restricted'));
    expect((await bob.state('g')).tags).toEqual(
      expect.arrayContaining([
        ['name', 'Roadmap'],
        ['topic', 'Q3'],
        ['t', 'forum'],
        ['picture', 'https://example.com/p.png'],
        ...SEALED,
      ]),
    );
    const [list] = await bob.client.query({ kinds: [39_002], '#p': [bob.pubkey] });
    expect(list.tags).toContainEqual(['p', bob.pubkey, '', 'bot']);
    expect(await cat.client.query({ kinds: [39_000, 39_001, 39_002] })).toEqual([]);
  });

  test.each([
    ['topic', 'Q3'],
    ['ttl', '3600'],
    ['channel_type', 'forum'],
    ['l', 'team', 'category'],
  ])('an edit of only %s keeps the flags of a NIP-29 group', async (...tag) => {
    const { ann } = await team(deployment);
    await ann.create('g', [['name', 'Kept'], ...SEALED]);
    await ann.postIn('g', 9002, tag);
    expect((await ann.state('g')).tags).toEqual(expect.arrayContaining([['name', 'Kept'], ...SEALED]));
  });

  test('an archived channel is read and not written, and an idle one archives itself', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('g', [], bob);
    const message = await bob.postIn('g', 9);
    expect(await bob.tryIn('g', 9002, ['archived', 'true'])).toEqual(refused('restricted'));
    await ann.postIn('g', 9002, ['ttl', '1']);
    await expect.poll(async () => valuesOf(await bob.state('g'), 'archived'), EVENTUALLY).toEqual(['true']);
    expect(await bob.tryIn('g', 9)).toEqual({ ok: false, message: 'invalid: channel is archived' });
    expect(await bob.messages('g')).toEqual([message]);
    await ann.postIn('g', 9002, ['archived', 'false'], ['ttl', '']);
    await bob.postIn('g', 9);
    await ann.postIn('g', 9002, ['archived', 'true']);
    expect(await ann.tryIn('g', 9)).toEqual(refused('invalid', 'archived'));
  });

  test('labels come from closed lists, need a justification only to restrict, and never grant', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('g');
    const label = (value, why = '') =>
      ann.try(
        9002,
        [
          ['h', 'g'],
          ['l', value, 'sensitivity'],
        ],
        why,
      );
    expect(await label('spicy')).toEqual(refused('invalid', 'one of'));
    expect(await label('restricted')).toEqual(refused('invalid', 'justification'));
    expect(await label('restricted', 'salaries')).toEqual(ACCEPTED);
    await bob.postIn('g', 9);
    expect(await label('public')).toEqual(ACCEPTED);
    await ann.postIn('g', 9002, ['private']);
    expect((await bob.state('g')).tags).toContainEqual(['l', 'public', 'sensitivity']);
    await expect(bob.messages('g')).rejects.toThrow(/^restricted/);
  });

  test('only the author edits, the original stays, and a deletion takes the edits too', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('g', SEALED, bob);
    const message = await bob.postIn('g', 9);
    expect(await ann.tryIn('g', 40_003, ['e', message.id])).toEqual(refused('restricted', 'author'));
    expect(await bob.tryIn('g', 40_003, ['e', anyId()])).toEqual(refused('invalid'));
    // With no channel, its text would be for the whole community.
    expect(await bob.try(40_003, [['e', message.id]], 'new text')).toEqual(refused('invalid', 'h tag'));
    await bob.postIn('g', 40_003, ['e', message.id]);
    expect(await ann.client.count({ kinds: [9, 40_003] })).toBe(2);
    await bob.post(5, [['e', message.id]]);
    expect(await ann.client.count({ kinds: [9, 40_003] })).toBe(0);
  });

  test('a person has one vote on a post, and can take it back', async () => {
    const { community, ann, bob } = await team(deployment);
    await ann.create('g', [['channel_type', 'forum']]);
    const post = await ann.postIn('g', 45_001);
    const tags = [
      ['h', 'g'],
      ['e', post.id],
    ];
    const now = nowSeconds();
    const votes = [{ kinds: [45_002], '#e': [post.id] }];
    await bob.post(45_002, tags, '+', now - 2);
    const [changed, other] = [await bob.post(45_002, tags, '-', now - 1), await ann.post(45_002, tags, '+')];
    expect(await bob.try(45_002, tags, '++')).toEqual(refused('invalid'));
    await expectStored(community, votes, [changed, other], ann.key);
    await bob.post(5, [['e', changed.id]]);
    await expectStored(community, votes, [other], ann.key);
    await expectStored(community, votes, [other, await bob.post(45_002, tags, '+')], ann.key);
  });

  test("reactions and deletions take their target's channel and its access", async () => {
    const { community, ann, bob, cat } = await team(deployment, 'open');
    await ann.create('g', SEALED, bob);
    await cat.create('other');
    await bob.client.subscribe('g', { kinds: [5, 7], '#h': ['g'] });
    await cat.client.subscribe('all', { kinds: [5, 7] });
    const [message, mistake] = [await ann.postIn('g', 9), await ann.postIn('g', 9)];
    const aimed = [await ann.post(7, [['e', message.id]], '+'), await ann.post(5, [['e', mistake.id]])];
    aimed.push(await ann.post(7, [['e', mistake.id]], 'too late'));
    expect(await cat.try(7, [['e', message.id]], '+')).toEqual(refused('restricted'));
    expect(await cat.tryIn('other', 7, ['e', message.id])).toEqual(refused('invalid'));
    expect(await delivered(bob.client, 'g')).toEqual(aimed);
    expect(await delivered(cat.client, 'all')).toEqual([]);
    await expectStored(community, [{ kinds: [5, 7], '#h': ['g'] }], aimed, bob.key);
    await expectStored(community, [{ kinds: [5, 7] }], [], cat.key);
  });

  test.each([
    [1059, 'p'],
    [44_200, 'p'],
    [30_174, 'author p'],
    [30_175, 'author'],
    [30_178, 'author'],
    [30_179, 'author'],
    [30_300, 'author'],
  ])('kind %i is read, even by id, only by: %s', async (kind, expected) => {
    const { ann, bob, owner } = await team(deployment);
    const { id } = await ann.post(kind, [['p', bob.pubkey]]);
    const readers = [];
    for (const [name, { client }] of Object.entries({ author: ann, p: bob, owner }))
      if ((await client.query({ ids: [id] })).length > 0) readers.push(name);
    expect(readers.join(' ')).toBe(expected);
  });
});

describe('direct channels', () => {
  const response = ({ message }) => JSON.parse(message.replace(/^response:/, ''));

  test('one set of people has one channel, which nobody else reads or enters', async () => {
    const { ann, bob, cat, owner, stranger } = await team(deployment);
    const { channel_id: id, created } = response(await ann.try(41_010, [['p', bob.pubkey]]));
    expect(created).toBe(true);
    expect(response(await bob.try(41_010, [['p', ann.pubkey]]))).toEqual({ channel_id: id, created: false });
    const message = await ann.postIn(id, 9);
    expect(await bob.messages(id)).toEqual([message]);
    expect((await bob.state(id)).tags).toEqual(expect.arrayContaining([['t', 'dm'], ['hidden']]));
    await expect(owner.messages(id)).rejects.toThrow(/^restricted/);
    for (const person of [owner, ann])
      expect(await person.tryIn(id, 9000, ['p', owner.pubkey])).toEqual(refused('restricted'));
    expect(await ann.try(41_010, [['p', stranger.pubkey]])).toEqual(refused('restricted'));

    const wider = response(await ann.tryIn(id, 41_011, ['p', cat.pubkey])).channel_id;
    expect(Object.keys(await cat.roles(wider))).toHaveLength(3);
    expect(await cat.client.query({ kinds: [9] })).toEqual([]);
  });

  test('41012 hides one for its sender, and 41010 shows it again', async () => {
    const { ann, bob } = await team(deployment);
    const id = response(await ann.try(41_010, [['p', bob.pubkey]])).channel_id;
    const hidden = async ({ client }) =>
      (await client.query({ kinds: [30_622] })).flatMap((list) => valuesOf(list, 'h'));
    await ann.postIn(id, 41_012);
    expect([await hidden(ann), await hidden(bob)]).toEqual([[id], []]);
    await ann.post(41_010, [['p', bob.pubkey]]);
    expect(await hidden(ann)).toEqual([]);
  });

  test('a blocked key cannot open one, write in one, or notify by adding to a channel', async () => {
    const { ann, bob, cat } = await team(deployment);
    const id = response(await bob.try(41_010, [['p', ann.pubkey]])).channel_id;
    await ann.post(10_000, [['p', bob.pubkey]], '', nowSeconds() - 1);
    await bob.create('g');
    expect(
      await bob.try(41_010, [
        ['p', ann.pubkey],
        ['p', cat.pubkey],
      ]),
    ).toEqual(refused('blocked'));
    expect(await bob.tryIn(id, 9)).toEqual(refused('blocked'));
    expect(await bob.tryIn('g', 9000, ['p', ann.pubkey])).toEqual(refused('blocked'));
    expect((await bob.rpc('addgrant', ann.pubkey, 'member', { channel: 'g' })).error).toMatch(/^blocked/);
    await ann.post(10_000);
    await bob.postIn(id, 9);
  });
});

describe('what breaks ordinary clients elsewhere', () => {
  test('a filter with no kinds and no #h gets live events of every readable channel, state included', async () => {
    const { ann, bob } = await team(deployment);
    await bob.client.subscribe('all', { limit: 0 });
    await ann.create('open');
    await ann.create('secret', SEALED);
    const message = await ann.postIn('open', 9);
    await ann.postIn('secret', 9);
    const live = await delivered(bob.client, 'all');
    expect(live).toContainEqual(message);
    expect(live.map(({ kind }) => kind)).toContain(39_000);
    expect(JSON.stringify(live)).not.toContain('secret');
  });

  test('joins and leaves are announced both ways, and a repeated 9021 is a duplicate', async () => {
    const { community, ann, bob } = await team(deployment);
    await ann.create('g');
    const mine = { authors: [community.self], '#p': [bob.pubkey], limit: 0 };
    await bob.client.subscribe('mine', { kinds: [9000, 9001, 44_100, 44_101], ...mine });
    await ann.client.subscribe('theirs', mine);
    await bob.postIn('g', 9021);
    expect(await bob.tryIn('g', 9021)).toEqual(refused('duplicate'));
    await bob.postIn('g', 9022);
    const notices = await delivered(bob.client, 'mine');
    expect(notices.map(({ kind }) => kind)).toEqual([9000, 44_100, 9001, 44_101]);
    expect(notices[2].created_at).toBeGreaterThan(notices[0].created_at);
    expect(JSON.parse(notices[3].content)).toEqual({ type: 'member_removed', channel_id: 'g', actor: bob.pubkey });
    expect((await delivered(ann.client, 'theirs')).filter(({ kind }) => kind > 44_000)).toEqual([]);
  });

  test('unknown kinds, unknown targets, outside media, many deletions, zap goals and old wraps are taken', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('g');
    const posts = [];
    for (const kind of [11, 1111, 54_321]) posts.push(await ann.postIn('g', kind));
    posts.push(await ann.postIn('g', 9, ['e', anyId(), '', 'reply'], ['imeta', 'url https://example.com/a.png']));
    posts.push(await ann.postIn('g', 7, ['e', anyId()]));
    for (const kind of [10_009, 10_050, 9041]) posts.push(await ann.post(kind, [['amount', '1']]));
    const ids = posts.map(({ id }) => id);
    expect(await bob.client.count({ ids }, { ids: ids.slice(1) })).toBe(8);
    await ann.post(
      5,
      ids.map((id) => ['e', id]),
    );
    expect(await bob.client.count({ ids })).toBe(0);
    const wrap = newKey().sign({ kind: 1059, tags: [['p', bob.pubkey]], created_at: nowSeconds() - 2 * 86_400 });
    expect(await ann.client.publish(wrap)).toEqual(ACCEPTED);
  });

  test("one connection has the channels of all its keys, and refusals use NIP-01's prefixes", async () => {
    const { community, ann, bob } = await team(deployment);
    await ann.create('a', SEALED);
    await bob.create('b', SEALED);
    const client = await community.connect([ann.key, bob.key]);
    expect(await client.publish(ann.sign(9, [['h', 'a']]))).toEqual(ACCEPTED);
    expect(await client.publish(bob.sign(9, [['h', 'b']]))).toEqual(ACCEPTED);
    expect(await client.publish(bob.sign(9, [['h', 'a']]))).toEqual(refused('restricted'));
    expect(await client.count({ kinds: [9], '#h': ['a', 'b'] })).toBe(2);
    expect(await ann.tryIn('a', 9002, ['visibility', 'purple'])).toEqual(refused('invalid'));
  });
});
