import { expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { IndexKeys, remask } from '../../../schema/index-keys.ts';
import { ArchiveBloomCache } from '../../../subsystems/store/read/bloom-cache.ts';
import {
  DUPLICATE,
  expectStored,
  newestFirst,
  openCommunity,
  publishAll,
  refused,
  tablesHolding,
  useDeployment,
} from '../support/acceptance.ts';
import { archive, archiveBefore, archivedTexts, consumed, countArchived, DAY, settled } from '../support/archive.ts';
import { caughtUp, eventually, manage } from '../support/consumers.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { SEALED, team } from '../workspace/team.ts';

const d = useDeployment('auto');
const ago = (days: number) => nowSeconds() - Math.round(days * DAY);

test.concurrent('old regular events leave Postgres, and are still duplicates, found, fed, exported and verified', async () => {
  const { community: c, client, key } = await openCommunity(d);
  const app = newKey();
  await manage(c, 'installapp', [app.pubkey, { interest: { kinds: [1] } }]);
  const notes = ['walrus', 'narwhal', 'x'.repeat(200_000)].map((content, i) =>
    key.sign({ content, created_at: ago(40 + i) }),
  );
  const staying = [0, 30_023, 5].map((kind) => key.sign({ kind, created_at: ago(50) }));
  const recent = key.sign({ content: 'a young walrus' });
  await publishAll(client, ...notes, ...staying, recent);
  expect(await archive(d, c, 'show')).toMatchObject({ hotDays: 'forever', keepDays: 'forever', generations: [] });
  await archiveBefore(d, c, ago(30));
  expect(await archive(d, c, 'show')).toMatchObject({ events: 3, segments: 1, toRewrite: 0, error: null });
  expect(await tablesHolding(d, notes[0].sig)).toEqual([]);

  expect(await client.publish(notes[0])).toEqual(DUPLICATE);
  await expectStored(c, [{ authors: [key.pubkey] }], [...notes, ...staying, recent]);
  const exported = (await d.meridian(['export', '--host', c.host])).stdout.trim().split('\n');
  expect(exported.map((line) => JSON.parse(line)).filter(({ pubkey }) => pubkey === key.pubkey)).toEqual([
    ...notes,
    ...staying,
    recent,
  ]);
  const { items } = (await c.call('/feed', { as: app, body: {} })).json;
  expect(items.map(({ event }) => event)).toEqual([...notes, recent]);

  await d.store.cursors.rewind('search', c.id);
  await Promise.all([caughtUp(d, 'search', c.id), caughtUp(d, 'audit', c.id)]);
  expect(newestFirst(await client.query({ search: 'walrus' }))).toEqual([recent, notes[0]]);
  expect(await client.count({ search: 'narwhal' })).toBe(1);
  expect(await d.meridian(['audit', 'verify', '--host', c.host])).toMatchObject({ status: 0 });
});

test.concurrent('a tag is ruled out of the archive only until a segment has it', async () => {
  const { community: c, client, key } = await openCommunity(d);
  const [first, second] = ['seal', 'orca'].map((tag) => key.sign({ tags: [['t', tag]], created_at: ago(9) }));
  // With a mask, as a restored community has, where segments hold keys without it.
  const terms = new IndexKeys(remask((await d.store.directory.get(c.id)).salt).salt);
  const blooms = new ArchiveBloomCache(d.database.admin);
  const lacks = async (tag) => {
    const [{ xmin }] = await d.database.admin`select xmin::text from archives where community = ${c.id}`;
    return blooms.lacks({ community: c.id, indexKeys: terms, keys: [terms.tag('t', tag)] }, xmin);
  };
  const loaded = () => expect.poll(() => lacks('absent'), { timeout: 30_000 }).toBe(true);
  await publishAll(client, first);
  // A pass may leave a new community's event for the next one, and there is no filter without a segment.
  const archived = () => archiveBefore(d, c, ago(1)).then(() => countArchived(d, c));
  await expect.poll(archived, { timeout: 30_000 }).toBe(1);
  await loaded();
  expect(await lacks('seal')).toBe(false);
  expect(await client.query({ '#t': ['orca'] })).toEqual([]);

  await publishAll(client, second);
  await archiveBefore(d, c, ago(1));
  expect([await countArchived(d, c), await lacks('orca')]).toEqual([2, false]);
  expect(await client.query({ '#t': ['orca'] })).toEqual([second]);
  await loaded();
  expect([await lacks('seal'), await lacks('orca')]).toEqual([false, false]);
});

test.concurrent('deletion, expiry, moderation and a request to vanish hide at once, and then erase', async () => {
  const { community: c, client, key } = await openCommunity(d);
  const [leaver, other] = [newKey(), newKey()];
  const old = (by, more = {}) => by.sign({ created_at: ago(9), ...more });
  const wrap = (to) => old(newKey(), { kind: 1059, tags: [['p', to.pubkey]] });
  const [kept, deleted, banned, left] = [old(key), old(key), old(key), old(leaver)];
  const [toLeaver, toKey, unwrapped] = [wrap(leaver), wrap(key), wrap(key)];
  const expiring = old(key, { tags: [['expiration', `${nowSeconds() + 3600}`]] });
  await publishAll(client, kept, deleted, banned, left, toLeaver, toKey, unwrapped, expiring);
  await archiveBefore(d, c, ago(1));
  expect(await countArchived(d, c)).toBe(8);
  await expectStored(c, [{ authors: [key.pubkey] }], [kept, deleted, banned, expiring], key);

  const erase = (by, ...targets) => by.sign({ kind: 5, tags: targets.map(({ id }) => ['e', id]) });
  await publishAll(client, erase(other, kept, toKey), erase(key, deleted, unwrapped));
  await publishAll(client, leaver.sign({ kind: 62, tags: [['relay', 'ALL_RELAYS']] }));
  await manage(c, 'banevent', [banned.id]);
  await expectStored(c, [{ kinds: [1] }, { kinds: [1059] }], [kept, toKey, expiring], key);
  await expectStored(c, [{ ids: idsOf([deleted, banned, left, toLeaver]) }], [], leaver);
  expect(await client.publish(deleted)).toMatchObject({ ok: false });

  await d.database.admin`update archived set expires_at = 1 where community = ${c.id} and expires_at is not null`;
  await eventually(async () => expect(await countArchived(d, c)).toBe(2));
  await settled(d, c);
  expect(idsOf(await archivedTexts(d, c))).toEqual(idsOf(newestFirst([kept, toKey])));
  await caughtUp(d, 'audit', c.id);
  expect(await d.meridian(['audit', 'verify', '--host', c.host])).toMatchObject({ status: 0 });
});

test.concurrent('an archived message is private, a target and counted in its thread, until its channel is deleted', async () => {
  const { community: c, ann, bob, cat } = await team(d);
  await ann.create('g', SEALED, bob);
  const earlier = nowSeconds() - 600;
  const root = await ann.post(9, [['h', 'g']], '', earlier);
  const inThread = [
    ['h', 'g'],
    ['e', root.id, '', 'root'],
  ];
  await bob.post(9, inThread, '', earlier + 1);
  const outside = await ann.post(1, [], '', earlier);
  await archiveBefore(d, c, earlier + 10);
  expect(await countArchived(d, c)).toBe(3);

  await bob.post(9, [...inThread, ['previous', root.id.slice(0, 8)]]);
  const reaction = await bob.post(7, [['e', root.id]]);
  expect(await cat.client.query({ kinds: [1, 7, 9] }, { ids: [root.id] })).toEqual([outside]);
  const page = (
    await bob.http('/query', [{ '#h': ['g'], top_level: true, include_summaries: true, include_aux: true }])
  ).json;
  expect(page.slice(0, 2)).toEqual([root, reaction]);
  expect(JSON.parse(page[2].content)).toMatchObject({ reply_count: 2 });

  await ann.postIn('g', 9008);
  expect(await bob.client.query({ kinds: [9] })).toEqual([]);
  await eventually(async () => expect(await countArchived(d, c)).toBe(1));
  await settled(d, c);
  expect(await archivedTexts(d, c)).toEqual([outside]);
});

test.concurrent('events are erased for their age, hot or archived, and current state is not', async () => {
  const { community: c, client, key } = await openCommunity(d);
  const [oldest, old, young] = [400, 100, 1].map((days) => key.sign({ created_at: ago(days) }));
  await publishAll(client, oldest, old, young);
  await archiveBefore(d, c, ago(30));
  const [late, profile] = [1, 0].map((kind) => key.sign({ kind, created_at: ago(500) }));
  await publishAll(client, late, profile);
  expect(await archive(d, c, 'set', '--keep', '1y')).toMatchObject({ keepDays: 365 });
  await archive(d, c, 'run');
  await expectStored(c, [{ authors: [key.pubkey] }], [old, young, profile]);
  await settled(d, c);
  expect(await archivedTexts(d, c)).toEqual([old]);
  expect(await client.publish(oldest)).toEqual(refused('invalid', '365 days'));
});

test.concurrent('an owner sets retention over NIP-86, and an admin or an owner for a while cannot', async () => {
  const { community: c, client, key } = await openCommunity(d);
  const [admin, standIn] = [newKey(), newKey()];
  await manage(c, 'addgrant', [admin.pubkey, 'admin']);
  await manage(c, 'addgrant', [standIn.pubkey, 'owner', { until: nowSeconds() + DAY }]);
  const [oldest, old] = [400, 100].map((days) => key.sign({ created_at: ago(days) }));
  await publishAll(client, oldest, old);
  const set = (as, retention) => manage(c, 'setretention', [retention], as);
  for (const as of [admin, standIn]) expect((await set(as, { keepDays: 1 })).error).toMatch(/^restricted: /);
  expect((await set(c.owner, { keepDays: 0 })).error).toMatch(/^invalid: keepDays/);

  await consumed(d, c);
  expect(await set(c.owner, { hotDays: 30, keepDays: 365 })).toEqual({ result: true });
  await settled(d, c);
  expect(await archivedTexts(d, c)).toEqual([old]);
  await expectStored(c, [{ authors: [key.pubkey] }], [old]);
  await set(c.owner, { keepDays: 'forever' });
  expect(await manage(c, 'getretention', [])).toEqual({ result: { hotDays: 30, keepDays: 'forever' } });
});

test.concurrent('the operator calls the same method from the command line', async () => {
  const c = await d.community();
  expect(await d.meridian(['manage', 'setretention', '{"hotDays":9}', '--host', c.host])).toMatchObject({ status: 0 });
  expect(await archive(d, c, 'show')).toMatchObject({ hotDays: 9, generations: [1] });
});

test.concurrent('settings that cannot be meant are refused, and change nothing', async () => {
  const c = await d.community();
  const bad = [
    ['--keep', '30'],
    ['--keep', '0d'],
    ['--hot', '1m'],
    ['--endpoint', 'http://127.0.0.1'],
  ];
  for (const args of bad) expect((await d.meridian(['archive', 'set', '--host', c.host, ...args])).status).toBe(2);
  expect((await d.meridian(['key', 'rotate', '--host', c.host])).stderr).toMatch(/has no archive/);
  expect(await d.database.admin`select from archives where community = ${c.id}`).toHaveLength(0);
});
