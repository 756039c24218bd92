import { expect, test } from 'vitest';
import { audienceIn, Visibility } from '../../../schema/audience.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { newestFirst, publishAll, refused, useDeployment } from '../support/acceptance.ts';
import { idsOf } from '../support/keys.ts';
import { storeUnsigned } from '../support/unsigned.ts';
import { anyId, SEALED, team, valuesOf } from './team.ts';

const deployment = useDeployment('auto');

const marker = (event, name) => ['e', event.id, '', name];
const page = async (person, more = {}) =>
  (await person.http('/query', [{ '#h': ['g'], top_level: true, ...more }])).json;

async function summary(person, root) {
  const events = await page(person, { include_summaries: true });
  const event = events.find((each) => each.kind === 39_005 && valuesOf(each, 'e')[0] === root.id);
  return event && { ...JSON.parse(event.content), event };
}

test('pages of top-level messages add up to each once, and end with a signed cursor', async () => {
  const { community, ann, bob, cat } = await team(deployment);
  await ann.create('g', SEALED, bob);
  const now = nowSeconds();
  const say = (...tags) => ann.sign(9, [['h', 'g'], ...tags], '', now);
  const roots = Array.from({ length: 7 }, () => say());
  const broadcast = say(marker(roots[0], 'reply'), ['broadcast', '1']);
  const replies = roots.flatMap((root) => [say(marker(root, 'root')), say(marker(root, 'reply'))]);
  await publishAll(ann.client, ...roots, broadcast, ...replies);
  const read = [];
  for (let cursor = {}, more = true; more; ) {
    const events = await page(bob, { limit: 4, ...cursor });
    const end = events.pop();
    expect(end).toMatchObject({ kind: 39_006, pubkey: community.self });
    const { has_more, next_cursor } = JSON.parse(end.content);
    expect(events).toHaveLength(4);
    read.push(...events);
    [more, cursor] = [has_more, { until: next_cursor?.created_at, before_id: next_cursor?.id }];
  }
  expect(idsOf(read)).toEqual(idsOf(newestFirst([...roots, broadcast])));
  expect((await bob.http('/query', [{ '#h': ['g'], top_level: true, until: now }])).status).toBe(400);
  expect((await cat.http('/query', [{ '#h': ['g'], top_level: true }])).status).toBe(403);
});

test('include_aux adds the reactions and edits of the rows, and no others', async () => {
  const { ann } = await team(deployment);
  await ann.create('g');
  const older = await ann.post(9, [['h', 'g']], '', nowSeconds() - 5);
  const row = await ann.postIn('g', 9);
  await ann.post(7, [['e', older.id]]);
  const aux = [await ann.post(7, [['e', row.id]]), await ann.postIn('g', 40_003, ['e', row.id])];
  expect((await page(ann, { limit: 1, include_aux: true })).slice(0, -1)).toEqual([row, ...newestFirst(aux)]);
});

test('reactions beyond the bound crowd out no edit, and the page says that it lacks some', async () => {
  const { community, ann } = await team(deployment);
  await ann.create('g');
  const row = await ann.postIn('g', 9);
  const edit = await ann.post(
    40_003,
    [
      ['h', 'g'],
      ['e', row.id],
    ],
    '',
    nowSeconds() - 5,
  );
  const endOf = (events) => JSON.parse(events.at(-1).content);
  expect(endOf(await page(ann, { include_aux: true }))).toEqual({ has_more: false, next_cursor: null });
  const reaction = ann.sign(7, edit.tags);
  await storeUnsigned(
    deployment,
    community,
    audienceIn(1, Visibility.contents),
    Array.from({ length: 5001 }, () => ({ ...reaction, id: anyId() })),
  );
  await expect.poll(async () => endOf(await page(ann, { include_aux: true })).aux_partial).toBe(true);
  expect(idsOf(await page(ann, { include_aux: true }))).toContain(edit.id);
});

test('a long list of a method comes in pages, and none of it is lost', async () => {
  const { community, owner, ann } = await team(deployment);
  await ann.create('g', [['closed']]);
  const keys = Array.from({ length: 4001 }, anyId);
  const marks = keys.map((pubkey) => ({
    type: 'join-request',
    key: `1-${pubkey}`,
    detail: { channel: 1, pubkey, event: anyId() },
  }));
  const { epoch, community: found } = await deployment.store.directory.access(community.id, 0);
  await deployment.store.of(found).change(epoch, { actor: 'operator', marks, quiet: true }, []);
  const pages = await ann.pages('listjoinrequests', 'g');
  expect(pages.map(({ length }) => length)).toEqual([2000, 2000, 1]);
  expect(pages.flat().map(({ pubkey }) => pubkey)).toEqual(keys);
  expect((await owner.http('/', { method: 'listinvites', after: 'x' })).json.error).toMatch(/^invalid: after/);
  expect((await owner.http('/', { method: 'listinvites', after: 1 })).status).toBe(400);
});

test('reply counts stay right under concurrent replies and deletes, in both marker styles', async () => {
  const { ann, bob, cat } = await team(deployment);
  await ann.create('g');
  const root = await ann.postIn('g', 9);
  expect(await summary(ann, root)).toBeUndefined();
  const people = [ann, bob, cat];
  const reply = (_, i) => people[i % 3].postIn('g', 9, marker(root, i % 2 ? 'root' : 'reply'));
  const direct = await Promise.all(Array.from({ length: 18 }, reply));
  const nested = await bob.postIn('g', 9, marker(root, 'root'), marker(direct[17], 'reply'));
  expect(await summary(cat, root)).toMatchObject({ reply_count: 18, descendant_count: 19 });
  await Promise.all([
    ...direct.slice(0, 6).map(({ id }, i) => people[i % 3].post(5, [['e', id]])),
    ...direct.slice(3, 9).map(({ id }, i) => people[i % 3].post(5, [['e', id]])),
    ann.postIn('g', 9005, ['e', direct[10].id]),
    ...Array.from({ length: 4 }, reply),
    cat.client.publish(direct[14]),
  ]);
  const before = await summary(cat, root);
  expect(before).toMatchObject({ reply_count: 12, descendant_count: 13 });
  expect(before.participants.toSorted()).toEqual(people.map(({ pubkey }) => pubkey).toSorted());
  expect(before.event.tags).toEqual([
    ['e', root.id],
    ['d', root.id],
    ['h', 'g'],
  ]);

  // A client keeps the newest version of an address, so a lower count must have a later date.
  await bob.post(5, [['e', nested.id]]);
  const after = await summary(cat, root);
  expect(after).toMatchObject({ reply_count: 12, descendant_count: 12 });
  expect(after.event.created_at).toBeGreaterThan(before.event.created_at);
  expect((await ann.state('g', 39_005)).tags).toEqual([['d', 'g']]);
});

test("a reply must be in its parent's channel and thread", async () => {
  const { ann } = await team(deployment);
  for (const id of ['g', 'other']) await ann.create(id);
  const [root, another] = [await ann.postIn('g', 9), await ann.postIn('g', 9)];
  const reply = await ann.postIn('g', 9, marker(root, 'reply'));
  expect(await ann.tryIn('other', 9, marker(root, 'reply'))).toEqual(refused('invalid', 'another channel'));
  expect(await ann.tryIn('g', 9, marker(another, 'root'), marker(reply, 'reply'))).toEqual(refused('invalid', 'root'));
});

test("the mentions feed leaves out unreadable channels, blocked keys and one's own messages", async () => {
  const { community, ann, bob, cat } = await team(deployment, 'open');
  await ann.create('g');
  await ann.create('secret', SEALED);
  const me = ['p', bob.pubkey];
  const wanted = await ann.post(9, [['h', 'g'], me], '', nowSeconds() - 5);
  await bob.post(10_000, [['p', cat.pubkey]]);
  await Promise.all([ann.postIn('secret', 9, me), ann.postIn('g', 9), bob.postIn('g', 9, me)]);
  for (let i = 0; i < 4; i++) await cat.postIn('g', 9, me);
  const body = [{ feed_types: ['mentions'], limit: 1 }];
  expect((await bob.http('/query', body)).json).toEqual([wanted]);
  expect((await community.call('/query', { body })).status).toBe(401);
});
