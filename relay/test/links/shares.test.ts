import { afterAll, beforeAll, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { newFile, PASSPHRASE, run, visit } from '../backup/support.ts';
import { forge, reason, refused, useDeployment } from '../support/acceptance.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { createDatabase } from '../support/postgres.ts';
import { joinShard, move } from '../support/shards.ts';
import { SEALED } from '../workspace/team.ts';
import {
  ALLOW,
  makeChannel,
  mockPeer,
  peerKeyOf,
  reaches,
  type Site,
  share,
  shareAt,
  shows,
  site,
  soon,
} from './support.ts';

const deployment = useDeployment('auto', {
  ...ALLOW,
  MERIDIAN_CONSUMERS: 'audit',
  MERIDIAN_BACKUP_PASSPHRASE: PASSPHRASE,
});
let abroad: Deployment;
beforeAll(async () => {
  abroad = await deploy({ ...ALLOW, MERIDIAN_CONSUMERS: 'none' });
});
afterAll(() => abroad.stop());

const h = ['h', 'joint'];

// The first tests run together, since they mostly wait. Those with a mock peer cannot, as it ends with the test.

/** Two members communities, on two deployments, that share a private channel. */
async function partners() {
  const [a, b] = await Promise.all([site(deployment), site(abroad)]);
  await makeChannel(a, 'joint');
  const history = await a.ann.postIn('joint', 9);
  return { a, b, history, ...(await share(a, b, 'joint')) };
}

test.concurrent('messages, edits, reactions and deletions cross, and each side sees who is from the other', async () => {
  const { a, b, history } = await partners();
  await shows(b.bob, 'joint', history);
  await b.ann.post(0, [], JSON.stringify({ name: 'Ann of B' }));
  await a.bob.client.subscribe('live', { '#h': ['joint'], kinds: [5, 7, 9, 40_003], limit: 0 });
  const message = await b.ann.postIn('joint', 9);
  const e = ['e', message.id];
  expect(await a.bob.client.next('live')).toEqual(message);
  for (const [kind, tags] of [
    [40_003, [h, e]],
    [7, [e]],
    [5, [e]],
  ] as const) {
    const event = await b.ann.post(kind, tags as never);
    expect(await a.bob.client.next('live')).toEqual(event);
  }
  await shows(a.bob, 'joint', history);
  await a.ann.postIn('joint', 9005, ['e', history.id]);
  await shows(b.bob, 'joint');

  await soon(async () =>
    expect(await a.bob.call('getsharedchannel', 'joint')).toEqual({
      peers: [{ host: b.address, pubkey: expect.any(String), ended: false }],
      authors: [{ pubkey: b.ann.pubkey, peer: b.address, name: 'Ann of B' }],
    }),
  );
  expect((await a.cat.rpc('getsharedchannel', 'joint')).error).toEqual(reason('invalid', 'no such channel'));
  expect(await a.bob.client.query({ kinds: [0], authors: [b.ann.pubkey] })).toEqual([]);
  await expect(b.cat.messages('joint')).rejects.toThrow('restricted');
});

test.concurrent("a partition heals with nothing missing, and undoes no moderator's removal and no ban", async () => {
  const { a, b, history } = await partners();
  const [rude, kept] = [await b.ann.postIn('joint', 9), await b.ann.postIn('joint', 9)];
  await shows(a.ann, 'joint', history, rude, kept);
  await a.owner.postIn('joint', 9005, ['e', rude.id]);
  await a.owner.call('banpubkey', b.bob.pubkey);

  for (const side of [a, b]) side.cut();
  const late = b.ann.sign(9, [h], 'late', nowSeconds() - 3600);
  await abroad.meridian(['import', '--host', b.community.host, '-'], JSON.stringify(late));
  const [banned, ours] = [await b.bob.postIn('joint', 9), await a.ann.postIn('joint', 9)];
  await b.ann.post(5, [['e', kept.id]]);
  for (const side of [a, b]) side.heal();
  await shows(a.ann, 'joint', history, late, ours);
  await shows(b.ann, 'joint', history, rude, late, banned, ours);
});

test.concurrent("a moderator's removal crosses for their own people's messages, also to a third community", async () => {
  const [a, b, c] = await Promise.all([site(deployment), site(abroad), site(deployment)]);
  await makeChannel(a, 'joint');
  await share(a, b, 'joint', { onward: true });
  await share(b, c, 'joint');
  const [leak, regretted, theirs] = await Promise.all([a.ann, a.bob, b.ann].map((each) => each.postIn('joint', 9)));
  for (const { bob } of [a, c]) await shows(bob, 'joint', leak, regretted, theirs);
  await a.owner.postIn('joint', 9005, ['e', theirs.id]);
  await a.owner.postIn('joint', 9005, ['e', leak.id]);
  await a.bob.postIn('joint', 9005, ['e', regretted.id]);
  for (const { bob } of [b, c]) await shows(bob, 'joint', theirs);
  await shows(a.bob, 'joint');
  // Clients hide whatever a 9005 names.
  expect(await b.bob.client.query({ kinds: [9005], '#e': [theirs.id] })).toEqual([]);
});

test.concurrent('the name of an author from the other side goes when the author or the channel is erased', async () => {
  const { a, b } = await partners();
  await Promise.all([b.ann, b.bob].map((each) => each.postIn('joint', 9)));
  const noted = async () =>
    (await deployment.database.admin`select pubkey from shared_authors where community = ${a.community.id}`).map(
      ({ pubkey }) => pubkey,
    );
  await soon(async () => expect(await noted()).toHaveLength(2));
  const vanish = b.ann.sign(62, [['relay', 'ALL_RELAYS']]);
  await deployment.meridian(['import', '--host', a.community.host, '-'], JSON.stringify(vanish));
  await soon(async () => expect(await noted()).toEqual([b.bob.pubkey]));
  await a.owner.postIn('joint', 9008);
  await soon(async () => expect(await noted()).toEqual([]));
  await soon(async () => expect(await b.owner.call('listshares')).toMatchObject([{ state: 'ended' }]));
});

test.concurrent('the peer holds a listed grant that reads one channel, and writes nothing', async () => {
  const { a, b, id, history } = await partners();
  await a.ann.create('square');
  await Promise.all([a.ann.postIn('square', 9), a.ann.post(1)]);
  const peer = await a.person(await peerKeyOf(abroad, b.community, id));
  const grants = (await a.owner.call('listgrants')).filter((grant) => JSON.stringify(grant).includes(peer.pubkey));
  expect(grants).toMatchObject([{ role: 'guest', channel: 'joint', granter: a.owner.pubkey }]);
  expect(await peer.client.query({ kinds: [1, 9] })).toEqual([history]);
  for (const [kind, tags] of [
    [9, [h]],
    [0, []],
    [10_002, []],
    [9021, [['h', 'square']]],
  ] as const)
    expect(await peer.try(kind, tags as never)).toEqual(refused('restricted'));
});

test.concurrent.each(['the origin', 'the other side', "a removal of the peer's grant"])(
  '%s ends a share for good',
  async (how) => {
    const { a, b, id, offer, history } = await partners();
    await shows(b.ann, 'joint', history);
    const keys = [await peerKeyOf(abroad, b.community, id), await peerKeyOf(deployment, a.community, id)];
    if (how.includes('grant')) await a.owner.postIn('joint', 9001, ['p', keys[0].pubkey]);
    else await (how === 'the origin' ? a : b).owner.call('endshare', id);
    await Promise.all([reaches(a, id, 'ended'), reaches(b, id, 'ended')]);
    for (const [i, side] of [a, b].entries())
      await expect(side.person(keys[i]).then((peer) => peer.messages('joint'))).rejects.toThrow('restricted');
    expect((await b.owner.rpc('acceptshare', offer, { merge: true })).error).toEqual(
      reason('duplicate', 'has been used'),
    );

    const between = await b.ann.postIn('joint', 9);
    await share(a, b, 'joint', { merge: true });
    await shows(a.ann, 'joint', history, between);
  },
);

test.concurrent('an offer works only for its host, only while it stands, and takes no channel that is there unasked', async () => {
  const [a, b, c] = await Promise.all([site(deployment), site(deployment), site(deployment)]);
  await Promise.all([makeChannel(a, 'joint'), makeChannel(b, 'joint'), a.ann.create('others', SEALED)]);
  expect((await a.ann.rpc('offershare', 'joint', b.url)).error).toEqual(reason('restricted'));
  expect((await a.owner.rpc('offershare', 'others', b.url)).error).toEqual(reason('restricted', 'must be in'));
  await reaches(a, (await a.owner.call('offershare', 'joint', a.url)).id, 'ended');
  const { id, offer } = await a.owner.call('offershare', 'joint', b.url, { url: a.url });
  await c.owner.call('acceptshare', offer);
  await reaches(c, id, 'ended');
  expect(await shareAt(a, id)).toMatchObject({ state: 'offered', pubkey: null });
  expect((await b.owner.rpc('acceptshare', offer)).error).toEqual(reason('duplicate', 'merge'));
  await a.owner.call('endshare', id);
  await b.owner.call('acceptshare', offer, { merge: true });
  await reaches(b, id, 'ended');
  expect(await shareAt(b, id)).toMatchObject({ pubkey: null });
});

test.concurrent('a channel goes on to a third community only if its origin allows that', async () => {
  const { a, b, id } = await partners();
  const c = await site(abroad);
  const barred = reason('restricted', `${a.address}, which has not allowed`);
  expect((await b.owner.rpc('offershare', 'joint', c.url)).error).toEqual(barred);
  expect((await b.owner.rpc('addlink', c.url, { direction: 'push', gated: ['channel:joint'] })).error).toEqual(barred);
  await makeChannel(c, 'joint');
  const { offer } = await c.owner.call('offershare', 'joint', b.url, { url: c.url, onward: true });
  expect((await b.owner.rpc('acceptshare', offer, { merge: true })).error).toEqual(barred);

  await a.owner.call('endshare', id);
  await reaches(b, id, 'ended');
  expect((await b.owner.rpc('offershare', 'joint', c.url)).error).toEqual(barred);
  await share(a, b, 'joint', { merge: true, onward: true });
  await b.owner.call('offershare', 'joint', c.url);
});

test.concurrent('a ring of three shows each message once, and goes on when one side of it ends', async () => {
  const ring: Site[] = await Promise.all([site(deployment), site(abroad), site(deployment)]);
  const [a, b, c] = ring;
  await makeChannel(a, 'joint');
  const { id } = await share(a, b, 'joint', { onward: true });
  await share(b, c, 'joint', { onward: true });
  await share(c, a, 'joint', { onward: true, merge: true });
  for (const { bob } of ring) await bob.client.subscribe('live', { kinds: [9] });
  const posted = await Promise.all(ring.map(({ ann }) => ann.postIn('joint', 9)));
  for (const { bob } of ring) await shows(bob, 'joint', ...posted);
  await a.owner.call('endshare', id);
  posted.push(await a.ann.postIn('joint', 9));
  for (const { bob } of ring) {
    await shows(bob, 'joint', ...posted);
    await bob.client.settle();
    expect(idsOf(bob.client.events('live')).sort()).toEqual(idsOf(posted).sort());
  }
});

async function withMock(key?: (a: Site) => ReturnType<typeof newKey>, mode?: 'open') {
  const a = await site(deployment, mode);
  await makeChannel(a, 'joint');
  const peer = await mockPeer(a.community.host, key?.(a));
  const { id } = await a.owner.call('offershare', 'joint', peer.url);
  return { a, peer, id };
}

test('a peer that misbehaves reaches nothing but its own words in the channel', async () => {
  const { a, peer, id } = await withMock();
  await a.ann.create('other', SEALED);
  await a.ann.create('square');
  const own = await a.ann.postIn('joint', 9);
  const outside = [await a.ann.postIn('other', 9), await a.ann.postIn('square', 9), await a.ann.post(1)];
  outside.push(await a.ann.post(30_023, [['d', 'essay']]));
  const doomed = await a.ann.postIn('joint', 9);
  await reaches(a, id, 'live');
  const before = await a.owner.call('listgrants');
  const eve = newKey();
  const sign = (kind: number, ...tags: string[][]) => eve.sign({ kind, tags });
  const named = outside.map((event) => ['e', event.id]);
  const bad = [
    forge(a.ann.sign(9, [h])),
    // Signed by people of this community, for some other relay.
    a.cat.sign(9, [h]),
    a.ann.sign(9, [h], 'long ago', nowSeconds() - 3600),
    a.ann.sign(30_023, [h, ['d', 'essay']], '', nowSeconds() + 5),
    a.ann.sign(0, [h]),
    a.owner.sign(9000, [h, ['p', eve.pubkey, 'admin']]),
    a.owner.sign(9005, [h, ['e', own.id]]),
    a.ann.sign(9005, [h, ...named]),
    a.ann.sign(62, [h, ['relay', 'ALL_RELAYS']]),
    ...named.flatMap((tag) => [a.ann.sign(5, [tag]), a.ann.sign(5, [h, tag])]),
    a.ann.sign(5, [h, ['a', `30023:${a.ann.pubkey}:essay`]]),
    a.ann.sign(5, [h, ['e', doomed.id], named[1], named[2]]),
    sign(40_003, h, ['e', own.id]),
    sign(7, named[0]),
    sign(9, ['h', 'other']),
    sign(9, ['h', 'square']),
    sign(9, ['h', 'unmade']),
    sign(1),
    sign(0),
    sign(1984, h, ['p', a.ann.pubkey]),
    sign(39_002, ['d', 'joint'], ['p', eve.pubkey]),
    sign(4, h, ['p', a.ann.pubkey]),
  ];
  const good = [sign(9, h), a.bob.sign(9, [h])];
  peer.send(...bad, 'junk', { id: 7 }, ...good);
  await shows(a.ann, 'joint', own, ...good);
  for (const reader of [a.ann, a.owner]) expect(await reader.client.query({ ids: idsOf(bad) })).toEqual([]);
  expect(await a.ann.client.count({ ids: idsOf(outside) })).toBe(outside.length);
  expect(await a.owner.call('listgrants')).toEqual(before);
  expect(await a.ann.state('unmade').catch(() => undefined)).toBeUndefined();
});

test("a peer that names a member's key gets no grant", async () => {
  const { a, id } = await withMock(({ bob }) => bob.key);
  await reaches(a, id, 'ended');
  expect(await a.ann.roles('joint')).toMatchObject({ [a.bob.pubkey]: 'member' });
});

test("a peer that names a visitor's key gets no grant, which would silence them", async () => {
  const { a, id } = await withMock(({ stranger }) => ({ ...newKey(), pubkey: stranger.pubkey }), 'open');
  const error = expect.stringContaining('a key that it does not hold');
  await soon(async () => expect(await shareAt(a, id)).toMatchObject({ state: 'offered', pubkey: null, error }));
  await a.stranger.post(1);
});

test("a peer removes nothing that someone wrote before they were its own, and stores no banned key's removal", async () => {
  const { a, peer, id } = await withMock();
  const before = await a.bob.postIn('joint', 9);
  await a.owner.post(9031, [['p', a.bob.pubkey]]);
  const [moderator, banned] = [newKey(), newKey()];
  await a.owner.call('banpubkey', banned.pubkey);
  await reaches(a, id, 'live');
  const since = [a.bob.sign(9, [h]), a.bob.sign(9, [h])];
  peer.send(...since);
  await shows(a.ann, 'joint', before, ...since);
  const removal = (by: typeof banned, { id }: { id: string }) => by.sign({ kind: 9005, tags: [h, ['e', id]] });
  const [kept, last] = [removal(moderator, since[0]), moderator.sign({ kind: 9, tags: [h] })];
  peer.send(removal(moderator, before), kept, removal(banned, since[1]), last);
  await shows(a.ann, 'joint', before, last);
  expect(await a.ann.client.query({ kinds: [9005] })).toEqual([kept]);
});

test('what a peer held back until the share had ended is not stored', async () => {
  const a = await site(deployment);
  await makeChannel(a, 'joint');
  const [peer, eve] = [await mockPeer(a.community.host), newKey()];
  let finish: (value?: unknown) => void;
  const message = eve.sign({ kind: 9, tags: [h] });
  // It comes before its target, so it waits for the end of the download.
  const edit = eve.sign({ kind: 40_003, tags: [h, ['e', message.id]] });
  peer.hooks.request = ({ limit }, send) => {
    if (limit === 1) return;
    for (const event of [edit, message]) send(event);
    return new Promise((resolve) => (finish = resolve));
  };
  const { id } = await a.owner.call('offershare', 'joint', peer.url);
  await shows(a.ann, 'joint', message);
  await a.owner.call('endshare', id);
  finish();
  await soon(async () => expect(await deployment.database.admin`select from jobs where key = ${id}`).toHaveLength(0));
  expect(await a.ann.client.query({ kinds: [edit.kind] })).toEqual([]);
});

test("an offer's channel may have any id", async () => {
  const [a, b] = await Promise.all([site(deployment), site(deployment)]);
  const name = "a&b #1 é\0'";
  await makeChannel(a, name);
  await share(a, b, name);
  await shows(b.ann, name, await a.ann.postIn(name, 9));
});

test('a restored backup has no running link, and gives a former peer nothing', async () => {
  const { a, b, id } = await partners();
  await a.owner.call('addlink', b.url);
  const file = newFile();
  await run(deployment.env, 'backup', '--host', a.community.host, file);
  await a.owner.call('endshare', id);
  const host = `copy.${a.community.host}`;
  expect(await run(deployment.env, 'restore', file, '--host', host)).toMatchObject({ pausedLinks: 1, endedShares: 1 });
  const owner = await visit(deployment.relay.port, host, a.owner.key);
  expect(await owner.rpc('listlinks')).toMatchObject([{ state: 'paused' }]);
  expect(await owner.rpc('listshares')).toMatchObject([{ state: 'ended', error: expect.stringContaining('restored') }]);
  const peer = await visit(deployment.relay.port, host, await peerKeyOf(abroad, b.community, id));
  await expect(peer.client.query({ '#h': ['joint'] })).rejects.toThrow('restricted');
  await run(deployment.env, 'audit', 'verify', '--host', host);
});

test('a share and a link go on when their community moves to another shard', async () => {
  const { a, b, history } = await partners();
  const [author, peer] = [await b.ann.postIn('joint', 9), await mockPeer(a.community.host)];
  await a.owner.call('addlink', peer.url, { direction: 'push', gated: ['community'], filter: { kinds: [1] } });
  await shows(a.ann, 'joint', history, author);
  await joinShard(deployment, 'second', await createDatabase());
  await move(deployment.store, a.community.id, 'second');
  const [ours, theirs, note] = [await a.ann.postIn('joint', 9), await b.bob.postIn('joint', 9), await a.ann.post(1)];
  for (const { bob } of [a, b]) await shows(bob, 'joint', history, author, ours, theirs);
  await soon(() => expect(peer.taken).toContainEqual(note));
  expect((await a.ann.call('getsharedchannel', 'joint')).authors).toHaveLength(2);
});
