import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { forge } from '../git/forge.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { nip98 } from '../support/http.ts';
import { startRedis } from '../support/redis.ts';
import { startRelay } from '../support/relay-process.ts';
import { CLOSED_TO_OTHERS, team } from '../workspace/team.ts';
import { repository, SOON } from './support.ts';

let deployment: Deployment;
beforeAll(async () => {
  deployment = await deploy({ MERIDIAN_CONSUMERS: 'none' });
});
afterAll(() => deployment.stop());

const sum = (values: number[]) => values.reduce((a, b) => a + b);

test("getstats adds up the pods, and leaves out another community's traffic", async () => {
  const redis = await startRedis();
  const first = await deploy({ REDIS_URL: redis.url, MERIDIAN_DRAIN_SECONDS: '0', MERIDIAN_CONSUMERS: 'none' });
  const second = await startRelay(first.env);
  onTestFinished(async () => {
    await second.stop();
    await first.stop();
    await redis.kill();
  });
  const [{ community, owner, ann, stranger }, other] = await Promise.all([team(first, 'curated'), team(first)]);
  const far = await community.connect(ann.key, { port: second.port });
  for (let i = 0; i < 40; i++) await far.publish(ann.sign(1));
  await Promise.all([far.publish(stranger.sign(1)), stranger.try(1), other.stranger.try(1)]);
  const summary = async () => {
    const { pods, connections, events, refusals, causes } = await owner.call('getstats');
    return [
      pods,
      connections.at(-1),
      sum(events) >= 40,
      sum(refusals),
      sum(Object.values(causes).concat(0) as number[]),
    ];
  };
  await expect.poll(summary, { ...SOON, interval: 500 }).toEqual([2, 6, true, 2, 2]);
  expect((await ann.rpc('getstats')).error).toMatch(/^restricted:/);
}, 120_000);

test('changesettings keeps to the ceilings and the floors, and only an owner changes the mode', async () => {
  const { community, owner, ann, bob, stranger } = await team(deployment);
  await owner.call('assignrole', ann.pubkey, 'admin');
  await ann.call('changesettings', { contact: 'mailto:a@example.com', limits: { maxTags: 5, maxStorageMb: 10 } });
  await ann.call('changesettings', { contact: '', limits: { maxFilters: 7 } });
  const shown = await ann.call('getsettings');
  expect(shown).toMatchObject({
    mode: 'members',
    limits: { maxTags: 5, maxFilters: 7 },
    ceilings: { maxTags: 10_000 },
  });
  expect(shown.contact).toBeUndefined();
  for (const [by, change, error] of [
    [bob, { name: 'Mine' }, /^restricted:/],
    [ann, { mode: 'open' }, /^restricted:/],
    [owner, { limits: { maxStorageMb: 11 } }, /only the operator/],
    [owner, { limits: { maxMessageBytes: 10 } }, /at least/],
    [owner, { ceilings: { maxTags: 1e6 } }, /^invalid:/],
  ] as const)
    expect((await by.rpc('changesettings', change)).error).toMatch(error);
  expect((await bob.rpc('getsettings')).error).toMatch(/^restricted:/);
  expect((await stranger.rpc('claimowner', '0'.repeat(32))).error).toMatch(/^restricted:/);

  await owner.create('secret', CLOSED_TO_OTHERS);
  const until = Date.now() / 1000 + 2;
  await owner.call('addgrant', bob.pubkey, 'member', { channel: 'secret' });
  await owner.call('addgrant', bob.pubkey, 'member', { until });
  await expect.poll(async () => (await owner.call('can', bob.pubkey, 'read')).allowed, SOON).toBe(false);
  const asOf = Date.now() / 1000;
  await owner.call('changesettings', { mode: 'open' });
  expect(await stranger.try(1)).toMatchObject({ ok: true });
  expect((await owner.call('can', bob.pubkey, 'read', 'secret')).allowed).toBe(false);
  expect((await owner.call('who', 'read', null, { asOf })).anyone).toBe(false);
  expect((await owner.call('who', 'read', null, { asOf: asOf + 3600 })).anyone).toBe(true);

  const anonymous = await community.connect();
  await anonymous.subscribe('all', { kinds: [1] });
  await owner.call('changesettings', { mode: 'members' });
  await anonymous.take(([verb]) => verb === 'CLOSED');
});

test("a repository's files and commits, for those who may clone it", async () => {
  const people = await forge(deployment);
  const { community, ann, stranger } = people;
  const odd = '--all é\n:x';
  const { path } = await repository(people, 'tool', {
    First: { 'src/main.c': 'old', [odd]: 'odd', logo: new Uint8Array([1, 0]), big: 'x'.repeat(2 ** 20 + 1) },
    Second: { 'src/main.c': 'new' },
  });
  const get = (what: string, query = {}, { key } = ann, root = path) =>
    community.call(`${root}/${what}?${new URLSearchParams(query)}`, {
      headers: { authorization: nip98(key, `http://${community.host}/git`, 'GET') },
    });
  const found = async (what: string, query = {}) => (await get(what, query)).json.found;

  const top = (await get('files')).json;
  expect(top).toMatchObject({ at: 'refs/heads/main', refs: ['refs/heads/main'] });
  expect(top.found.entries.map(({ name }) => name)).toEqual([odd, 'big', 'logo', 'src']);
  const { commits, more } = await found('commits');
  expect([commits, more]).toMatchObject([[{ subject: 'Second', author: 'Test' }, { subject: 'First' }], false]);
  expect((await found('commits', { skip: '1' })).commits).toEqual(commits.slice(1));
  for (const [query, text] of [
    [{ path: 'src/main.c' }, 'new'],
    [{ path: 'src/main.c', at: commits[1].id }, 'old'],
    [{ path: odd }, 'odd'],
    [{ path: 'logo' }, null],
    [{ path: 'big' }, null],
  ] as const)
    expect((await found('files', query)).text).toBe(text);
  for (const query of [{ path: '../config' }, { path: 'absent' }, { at: '--all' }, { at: 'f'.repeat(40) }])
    expect((await get('files', query)).status).toBe(400);
  expect((await get('commits', { skip: '-1' })).status).toBe(400);
  expect([(await get('files', {}, stranger)).status, (await community.call(`${path}/commits`)).status]).toEqual([
    403, 401,
  ]);
  const empty = await people.announce(ann, 'empty');
  expect((await get('files', {}, ann, empty.path)).json.found).toBeNull();
});
