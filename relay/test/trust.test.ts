import { expect, test } from 'vitest';
import { nowSeconds } from '../../schema/event.ts';
import { npubOf } from '../../schema/keys.ts';
import { send, useTwoPods } from './cluster/helpers.ts';
import { ACCEPTED, refused } from './support/acceptance.ts';
import { caughtUp, eventually } from './support/consumers.ts';
import { type Key, newKey } from './support/keys.ts';
import { meridian } from './support/relay-process.ts';

const pair = useTwoPods({ direct: true });
const OUTSIDE = refused('restricted', 'only members');

/** Lists go to one pod, and the keys that they admit write to the other. */
async function curated(depth: number) {
  const community = await pair.cluster.community('curated');
  const { owner } = community;
  const [onA, onB] = await Promise.all([community.connect(pair.a, owner), community.connect(pair.b)]);
  const rpc = async (method: string, params: unknown[] = [], as = owner) =>
    (await community.call(pair.a, '/', { body: { method, params }, as })).json;
  await rpc('settrustdepth', [depth]);
  let created_at = nowSeconds() - 1000;
  async function list(kind: number, author: Key, ...keys: Key[]) {
    const event = author.sign({ kind, created_at: created_at++, tags: keys.map(({ pubkey }) => ['p', pubkey]) });
    await eventually(async () => expect(await onA.publish(event)).toEqual(ACCEPTED));
    return event;
  }
  const writes = (key: Key, answer: object = ACCEPTED) =>
    eventually(async () => expect(await onB.publish(key.sign())).toEqual(answer));
  async function member(terms = {}) {
    const key = newKey();
    await rpc('addgrant', [key.pubkey, 'member', terms]);
    return key;
  }
  return { community, owner, onA, onB, rpc, list, writes, member };
}

test('keys within the depth write on every pod, and `why` shows the path', async () => {
  const { community, owner, onB, rpc, list, writes } = await curated(0);
  const cli = async (...args: string[]) => (await meridian(args, pair.cluster.env)).stdout;
  const [ann, bob, cat] = [newKey(), newKey(), newKey()];
  await list(3, owner, ann);
  await caughtUp(pair.cluster, 'trust', community.id);
  expect(await onB.publish(ann.sign())).toEqual(OUTSIDE);
  await cli('community', 'set', community.host, '--trust-depth', '2');
  // The first event waits for the graph.
  expect(await onB.publish(ann.sign())).toEqual(ACCEPTED);
  await list(3, ann, bob, owner);
  await list(3, bob, cat);
  await writes(bob);
  await caughtUp(pair.cluster, 'trust', community.id);
  expect((await community.call(pair.b, '/events', { body: bob.sign() })).status).toBe(200);
  expect(await cli('why', '--host', community.host, bob.pubkey, 'write')).toBe(
    `Yes: the member ${npubOf(owner.pubkey)} follows ${npubOf(ann.pubkey)}, who follows it.\n`,
  );
  expect((await rpc('why', [bob.pubkey, 'write'], bob)).result.path).toEqual([owner.pubkey, ann.pubkey]);
  expect((await rpc('why', [bob.pubkey, 'write'], cat)).error).toMatch(/^restricted/);
  expect((await rpc('can', [cat.pubkey, 'write'])).result).toMatchObject({
    allowed: false,
    reason: 'it has no grant, and it is not within 2 follows of a member',
  });
  expect(await onB.publish(cat.sign())).toEqual(OUTSIDE);
  expect((await rpc('gettrust')).result).toEqual({ depth: 2, mode: 'curated', admitted: [1, 1] });
  await rpc('settrustdepth', [1]);
  expect(await onB.publish(bob.sign())).toEqual(OUTSIDE);
  await rpc('changesettings', [{ mode: 'members' }]);
  expect(await (await community.connect(pair.b, ann)).publish(ann.sign())).toEqual(refused('restricted'));
}, 60_000);

test('a replaced list, a deleted list, a ban and a lapsed member each end what rested on them', async () => {
  const { community, owner, onA, onB, rpc, list, writes, member } = await curated(2);
  const [ann, bob, cat, dan] = [newKey(), newKey(), newKey(), newKey()];
  await list(3, owner, ann, cat);
  await list(3, ann, bob);
  await writes(bob);
  await rpc('banpubkey', [ann.pubkey]);
  expect(await onB.publish(bob.sign())).toEqual(OUTSIDE);
  expect(await onB.publish(ann.sign())).toEqual(refused('blocked', 'banned'));

  const cats = await list(3, cat, bob);
  await writes(bob);
  await send(onA, cat, 5, ['e', cats.id]);
  const { admin } = pair.cluster.database;
  expect(await admin`select from trust_lists where community = ${community.id} and author = ${cat.pubkey}`).toEqual([]);
  await writes(bob, OUTSIDE);
  await list(3, owner, ann);
  await writes(cat, OUTSIDE);

  const passing = await member();
  await list(3, passing, dan);
  await writes(dan);
  await rpc('addgrant', [passing.pubkey, 'member', { until: Date.now() / 1000 + 2 }]);
  await writes(dan, OUTSIDE);
}, 60_000);

test("members' mutes and public reports outweigh follows, and nobody else's do", async () => {
  const { community, owner, onA, rpc, list, writes, member } = await curated(2);
  const [ann, bob, cat] = [newKey(), newKey(), newKey()];
  const [first, second] = [await member(), await member()];
  await list(3, owner, ann, cat);
  await list(3, ann, bob);
  await list(10_000, first, ann);
  await list(10_000, cat, ann, bob);
  await list(1984, first, ann);
  await list(1984, cat, ann);
  await send(onA, owner, 9007, ['h', 'inner'], ['private']);
  await rpc('addgrant', [second.pubkey, 'member', { channel: 'inner' }]);
  await send(onA, second, 1984, ['p', ann.pubkey], ['h', 'inner']);
  await caughtUp(pair.cluster, 'trust', community.id);
  expect((await rpc('can', [bob.pubkey, 'write'])).result.allowed).toBe(true);

  const report = await list(1984, second, ann);
  await writes(ann, OUTSIDE);
  await writes(bob, OUTSIDE);
  expect((await rpc('why', [ann.pubkey, 'write'], ann)).result.reason).toMatch(/more members mute or report it/);
  await send(onA, second, 5, ['e', report.id]);
  await writes(bob);
}, 60_000);

test('trust gives posting and nothing else, and every rule still applies', async () => {
  const { community, owner, onA, onB, rpc, list, writes } = await curated(1);
  const ann = newKey();
  await list(3, owner, ann);
  await writes(ann);
  for (const [id, ...flags] of [['public'], ['private', 'private'], ['restricted', 'restricted']])
    await send(onA, owner, 9007, ['h', id], ['open'], ...flags.map((f) => [f]));
  await send(onA, owner, 9, ['h', 'private']);
  const asAnn = await community.connect(pair.b, ann);
  const post = (kind: number, ...tags: string[][]) => asAnn.publish(ann.sign({ kind, tags }));
  expect(await post(9, ['h', 'public'])).toEqual(ACCEPTED);
  expect(await asAnn.publish(newKey().sign({ kind: 1059, tags: [['p', newKey().pubkey]] }))).toEqual(ACCEPTED);
  for (const id of ['private', 'restricted']) {
    expect(await post(9, ['h', id])).toEqual(refused('restricted'));
    expect((await rpc('can', [ann.pubkey, 'write', id])).result.allowed).toBe(false);
  }
  expect((await asAnn.subscribe('s', { '#h': ['private'], kinds: [9] })).closed).toMatch(/^restricted/);
  expect(await post(9007, ['h', 'hers'])).toEqual(refused('restricted'));
  expect(await onB.publish(newKey().sign({ tags: [['p', ann.pubkey]] }))).toEqual(OUTSIDE);
  await rpc('disallowkind', [7]);
  expect(await post(7)).toEqual(refused('blocked', 'kind 7'));
  await rpc('changesettings', [{ minPow: 60 }]);
  expect(await post(1)).toEqual(refused('pow'));
}, 60_000);

test('an event that is under way as an open community turns curated waits for the graph', async () => {
  const { community, owner, onB, rpc, list } = await curated(1);
  const ann = newKey();
  await list(3, owner, ann);
  await caughtUp(pair.cluster, 'trust', community.id);
  await rpc('changesettings', [{ mode: 'open' }]);
  await eventually(async () => expect(await onB.publish(newKey().sign())).toEqual(ACCEPTED));
  // A pod lets go of a graph at its next refresh.
  await community.call(pair.b, '/', { body: { method: 'gettrust' }, as: owner });
  const event = ann.sign();
  await pair.cluster.store.directory.change(community.id, () => ({ mode: 'curated' }));
  expect(await onB.publish(event)).toEqual(ACCEPTED);
});

test('a pod that has just started admits a trusted key at the first try, and a rebuild changes nothing', async () => {
  const { community, owner, list, writes } = await curated(1);
  const [ann, bob] = [newKey(), newKey()];
  await list(3, owner, ann);
  await writes(ann);
  await pair.b.process.kill();
  await pair.b.start();
  const client = await community.connect(pair.b);
  expect(await client.publish(ann.sign())).toEqual(ACCEPTED);
  expect((await meridian(['consumer', 'rebuild', 'trust'], pair.cluster.env)).status).toBe(0);
  expect(await client.publish(ann.sign())).toEqual(ACCEPTED);
  await list(3, owner, bob);
  await eventually(async () => expect(await client.publish(bob.sign())).toEqual(ACCEPTED));
  expect(await client.publish(ann.sign())).toEqual(OUTSIDE);
}, 60_000);
