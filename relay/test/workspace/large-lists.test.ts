import { expect, test } from 'vitest';
import { audienceIn, Visibility } from '../../../schema/audience.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { EVENTUALLY, useDeployment } from '../support/acceptance.ts';
import { storeUnsigned } from '../support/unsigned.ts';
import { anyId, SEALED, team, valuesOf } from './team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

const isPartial = ({ tags }) => tags.some(([name]) => name === 'partial');

/** Resolves once all of the community's state is signed. */
function published({ id }) {
  const due = () => deployment.database.admin`select from publications where community = ${id} and wanted > done`;
  return expect.poll(async () => (await due()).length, EVENTUALLY).toBe(0);
}

/** Gives many new keys a role in some scopes, in one act. */
async function fill(community, count: number, scopes: number[], role = 'member') {
  const keys = Array.from({ length: count }, anyId);
  const { directory } = deployment.store;
  const { epoch, community: found } = await directory.access(community.id, 0);
  const grants = scopes.flatMap((scope) => keys.map((subject) => ({ subject, scope, role, justification: '' })));
  await deployment.store.of(found).change(epoch, { actor: 'operator', grants }, []);
  await published(community);
  return keys;
}

/** Ann owns the channel `g`. It and the community have so many further members. */
async function hall(size: number, mode: 'open' | 'members', flags = []) {
  const people = await team(deployment, mode);
  await people.ann.create('g', flags);
  return { ...people, keys: await fill(people.community, size, [0, 1]) };
}

/** The kinds of the relay's records about a key in `g`, oldest first. */
async function recordsOf({ client, pubkey }, { self }, about = pubkey) {
  const events = await client.query({ kinds: [9000, 9001], authors: [self], '#h': ['g'], '#p': [about] });
  expect(new Set(events.map(({ created_at }) => created_at)).size).toBe(events.length);
  return events.map(({ kind }) => kind).reverse();
}

test('a join, a leave and a removal store as much in a channel of 6,000 as in one of 2,100, and less than in one of 100', async () => {
  const sql = deployment.database.admin;
  const costs = [];
  for (const size of [100, 2100, 6000]) {
    const { community, ann, bob, cat } = await hall(size, 'open');
    const [{ seq }] = await sql`select seq from heads where community = ${community.id}`;
    const cost = { bytes: 0, keys: 0 };
    let after = seq;
    for (const act of [
      () => bob.postIn('g', 9021),
      () => cat.postIn('g', 9021),
      () => bob.postIn('g', 9022),
      () => ann.postIn('g', 9001, ['p', cat.pubkey]),
    ]) {
      await act();
      await published(community);
      for (const row of await sql`select seq, length(body), cardinality(terms) from events where community = ${community.id} and seq > ${after}`) {
        [cost.bytes, cost.keys, after] = [
          cost.bytes + row.length,
          cost.keys + row.cardinality,
          Math.max(after, row.seq),
        ];
      }
    }
    costs.push(cost);
  }
  const [small, large, huge] = costs;
  expect(huge).toEqual(large);
  expect(huge.bytes).toBeGreaterThan(0);
  expect(huge.bytes).toBeLessThan(small.bytes);
  expect(huge.keys).toBeLessThan(small.keys);
});

test('recording a join reads no more rows in a channel of 2,100 than in one of 100', async () => {
  const { admin } = deployment.database;
  const reads = [];
  for (const size of [100, 2100]) {
    const { id } = (await hall(size, 'open')).community;
    await admin`analyze grants`;
    const what = JSON.stringify({ grants: [{ subject: anyId(), scope: 1, role: 'member', justification: '' }] });
    const rowsRead = (sql) =>
      sql`select sum(pg_stat_get_xact_tuples_returned(oid))::integer as rows from pg_class where relname like 'grants%'`;
    const [[before], , [after]] = await admin.begin((sql) => [
      rowsRead(sql),
      sql`select put_change(${id}, (select epoch from heads where community = ${id}), 'operator', null, ${what}::text::jsonb, false)`,
      rowsRead(sql),
    ]);
    reads.push(after.rows - before.rows);
  }
  expect(reads[0]).toBeGreaterThan(0);
  expect(reads[1]).toBeLessThanOrEqual(reads[0]);
});

test('a list is whole up to 2,000 members and partial beyond, and each move is told once across that line', async () => {
  const { community, ann, bob, cat } = await hall(1998, 'open');
  const listed = async () => {
    await published(community);
    const list = await ann.state('g', 39_002);
    return [isPartial(list), valuesOf(list, 'p').length];
  };
  await bob.postIn('g', 9021);
  expect(await listed()).toEqual([false, 2000]);
  await cat.postIn('g', 9021);
  expect(await listed()).toEqual([true, 1]);
  await bob.postIn('g', 9022);
  expect(await listed()).toEqual([false, 2000]);
  expect([await recordsOf(bob, community), await recordsOf(cat, community)]).toEqual([[9000, 9001], [9000]]);
});

test('in a large channel, members learn of each arrival, role, ban, expiry and departure, and of nothing else', async () => {
  const { community, owner, ann, bob, cat } = await hall(2100, 'members', SEALED);
  const notices = async ({ client, pubkey }) =>
    (await client.query({ kinds: [44_100, 44_101], '#p': [pubkey] })).map(({ kind }) => kind).reverse();
  await ann.postIn('g', 9000, ['p', bob.pubkey]);
  expect(await recordsOf(bob, community)).toEqual([9000]);
  await owner.call('timeoutpubkey', bob.pubkey, nowSeconds() + 100);
  await owner.call('untimeoutpubkey', bob.pubkey);
  expect(await recordsOf(bob, community)).toEqual([9000]);
  await ann.postIn('g', 9000, ['p', bob.pubkey, 'moderator']);
  expect(await ann.roles('g')).toEqual({ [ann.pubkey]: 'owner', [bob.pubkey]: 'moderator' });
  expect(isPartial(await ann.state('g', 39_001))).toBe(false);
  await owner.call('banpubkey', bob.pubkey);
  await owner.call('unbanpubkey', bob.pubkey);
  await bob.postIn('g', 9022);
  expect(await recordsOf(ann, community, bob.pubkey)).toEqual([9000, 9000, 9001, 9000, 9001]);
  expect(await notices(bob)).toEqual([44_100, 44_101, 44_100, 44_101]);

  await ann.call('addgrant', cat.pubkey, 'member', { channel: 'g', until: nowSeconds() + 2 });
  await expect.poll(() => recordsOf(ann, community, cat.pubkey), EVENTUALLY).toEqual([9000, 9001]);
  await published(community);
  expect(
    await deployment.database.admin`select from publications where community = ${community.id} and moved <> '{}'`,
  ).toHaveLength(0);
});

test('of many joins at once, each is told once', async () => {
  const { community, ann, person } = await hall(2100, 'open');
  const joiners = await Promise.all(Array.from({ length: 20 }, () => person()));
  await Promise.all(joiners.map((each) => each.postIn('g', 9021)));
  for (const { pubkey } of joiners) expect(await recordsOf(ann, community, pubkey)).toEqual([9000]);
});

test('a member still finds a large channel by the kind 39002 with their key, and an outsider learns nothing by it', async () => {
  const { community, ann, bob, cat, keys } = await hall(2100, 'members', SEALED);
  await ann.create('small', SEALED, bob);
  await ann.postIn('g', 9000, ['p', bob.pubkey]);
  const mine = { kinds: [39_002], '#p': [bob.pubkey] };
  const [small, large] = await bob.client.query(mine);
  expect(valuesOf(small, 'd')).toEqual(['small']);
  expect(large).toMatchObject({
    pubkey: community.self,
    tags: [['d', 'g'], ['partial'], ['p', bob.pubkey, '', 'member']],
  });
  expect((await bob.http('/query', [mine])).json).toEqual([small, large]);
  expect(await bob.client.count(mine)).toBe(2);
  expect(await bob.client.query({ ...mine, '#d': ['small'] })).toEqual([small]);
  expect(await bob.client.query({ ...mine, limit: 0 })).toEqual([]);
  expect(await bob.client.count({ ...mine, '#p': [ann.pubkey, keys[0]], '#d': ['g'] })).toBe(1);
  expect(await bob.client.query({ ...mine, '#p': [cat.pubkey] })).toEqual([]);
  expect([await cat.client.query(mine), await cat.client.count(mine)]).toEqual([[], 0]);
  await bob.postIn('g', 9022);
  expect(await ann.client.query(mine)).toEqual([small]);
});

test('whoever may read a list can have every member, in pages', async () => {
  const { community, owner, ann, bob, cat, stranger, keys } = await hall(2300, 'members', SEALED);
  const pubkeys = (pages) => pages.flat().map(({ pubkey }) => pubkey);
  const pages = await ann.pages('listmembers', 'g');
  expect(pages.map(({ length }) => length)).toEqual([2000, 301]);
  expect(pubkeys(pages)).toEqual([ann.pubkey, ...keys].sort());
  expect(pages.flat()).toContainEqual({ pubkey: ann.pubkey, role: 'owner' });
  expect(pubkeys(await bob.pages('listmembers'))).toEqual([...pubkeys([owner, ann, bob, cat]), ...keys].sort());
  for (const outsider of [bob, owner])
    expect(await outsider.rpc('listmembers', 'g')).toEqual(await outsider.rpc('listmembers', 'none'));
  await ann.create('findable', [['private']]);
  expect((await bob.rpc('listmembers', 'findable')).error).toMatch(/^restricted:/);
  expect((await stranger.rpc('listmembers')).result ?? null).toBeNull();
  const { stdout } = await deployment.meridian(['manage', 'listmembers', 'g', '--host', community.host, '--json']);
  expect(JSON.parse(stdout)).toEqual(pages.flat());
});

test("a large community's list has its staff, and its notices go on", async () => {
  const { owner, ann, stranger } = await hall(2100, 'members');
  const [list] = await ann.client.query({ kinds: [13_534] });
  expect(list.tags).toEqual([['-'], ['partial'], ['member', owner.pubkey, 'owner']]);
  await owner.post(9030, [['p', stranger.pubkey]]);
  await owner.post(9031, [['p', stranger.pubkey]]);
  const told = await ann.client.query({ kinds: [8000, 8001], '#p': [stranger.pubkey] });
  expect(told.map(({ kind }) => kind)).toEqual([8001, 8000]);
  expect(await ann.client.query({ kinds: [13_534] })).toEqual([list]);
});

test('the staff and the owners are bounded too, and the highest come first', async () => {
  const { community, ann } = await hall(0, 'open');
  await fill(community, 2100, [1], 'moderator');
  await fill(community, 2100, [1], 'owner');
  const [metadata, admins] = [await ann.state('g'), await ann.state('g', 39_001)];
  expect(valuesOf(metadata, 'owner')).toHaveLength(2000);
  expect(isPartial(admins)).toBe(true);
  expect(admins.tags.slice(2).map((tag) => tag[2])).toEqual(Array(2000).fill('owner'));
});

test('a stored list of every member is replaced by the next change, which alone is announced', async () => {
  const { community, ann, bob, keys } = await hall(2100, 'open');
  const tags = [['d', 'g'], ['p', ann.pubkey, '', 'owner'], ...keys.map((key) => ['p', key, '', 'member'])];
  const event = { ...(await ann.state('g', 39_002)), id: anyId(), tags, created_at: nowSeconds() + 10 };
  await storeUnsigned(deployment, community, audienceIn(1, Visibility.roster), [event]);
  await expect.poll(async () => (await ann.state('g', 39_002)).id, EVENTUALLY).toBe(event.id);
  await bob.postIn('g', 9021);
  expect((await ann.state('g', 39_002)).tags).toEqual([['d', 'g'], ['partial'], ['p', ann.pubkey, '', 'owner']]);
  const told = await ann.client.query({ kinds: [9000, 9001], authors: [community.self] });
  expect(told.flatMap((each) => valuesOf(each, 'p'))).toEqual([bob.pubkey, ann.pubkey]);
  expect(await ann.client.count({ kinds: [39_002], '#p': [keys[5]] })).toBe(1);
});
