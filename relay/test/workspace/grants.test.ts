import { npubEncode } from 'nostr-tools/nip19';
import { describe, expect, test } from 'vitest';
import { delivered, EVENTUALLY, expectStored, reason, refused, useDeployment } from '../support/acceptance.ts';
import { inProcess } from '../support/in-process.ts';
import { newKey } from '../support/keys.ts';
import { SEALED, team } from './team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

async function command({ host }, args: string[], stdin?: string) {
  const { status, stdout, stderr } = await inProcess([...args, '--host', host, '--json'], deployment.env, stdin);
  return { status, stderr, json: stdout && JSON.parse(stdout) };
}

describe('dated grants', () => {
  test('one starts and ends on an open connection, and the signed list follows', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('g', SEALED);
    await bob.client.subscribe('broad', { kinds: [9] });
    const since = Date.now() / 1000 + 2;
    await ann.call('addgrant', bob.pubkey, 'member', { channel: 'g', since });
    const early = await ann.postIn('g', 9);
    const wasEarly = Date.now() / 1000 < since;
    await expect.poll(() => ann.roles('g'), EVENTUALLY).toHaveProperty(bob.pubkey);
    expect(Date.now() / 1000).toBeGreaterThanOrEqual(since);
    const during = await bob.postIn('g', 9);
    const live = await delivered(bob.client, 'broad');
    expect(live).toContainEqual(during);
    if (wasEarly) expect(live).not.toContainEqual(early);

    await bob.client.subscribe('g', { '#h': ['g'] });
    const until = Date.now() / 1000 + 2;
    await ann.call('addgrant', bob.pubkey, 'member', { channel: 'g', until });
    expect(await bob.closing('g')).toEqual(reason('restricted'));
    expect(Date.now() / 1000).toBeGreaterThanOrEqual(until);
    await ann.postIn('g', 9);
    expect(await delivered(bob.client, 'broad')).toEqual([]);
    expect(await bob.tryIn('g', 9)).toEqual(refused('restricted'));
    await expect.poll(() => ann.roles('g'), EVENTUALLY).not.toHaveProperty(bob.pubkey);
  });

  test('an admin for a day cannot make anyone, themselves included, a moderator for longer', async () => {
    const { community, owner, bob, stranger } = await team(deployment);
    const until = Math.floor(Date.now() / 1000) + 86_400;
    await owner.call('addgrant', bob.pubkey, 'admin', { until });
    const grant = async (...params) =>
      (await community.call('/', { as: bob.key, body: { method: 'addgrant', params } })).json;
    expect((await grant(bob.pubkey, 'moderator')).error).toMatch(/your own role ends/);
    expect((await grant(stranger.pubkey, 'moderator', { until: until + 1 })).error).toMatch(/your own role ends/);
    expect((await grant(stranger.pubkey, 'moderator', { until })).result).toMatchObject({ role: 'moderator' });
  });

  test('opening the community does not give a private channel back to a guest whose time ran out', async () => {
    const { community, owner, ann, stranger: guest } = await team(deployment);
    await ann.create('g', SEALED);
    await owner.call('addgrant', guest.pubkey, 'guest');
    await ann.call('addgrant', guest.pubkey, 'member', { channel: 'g' });
    const mayRead = async () => (await owner.call('can', guest.pubkey, 'read', 'g')).allowed;
    expect(await mayRead()).toBe(true);
    await owner.call('addgrant', guest.pubkey, 'guest', { until: Date.now() / 1000 + 2 });
    await expect.poll(mayRead, EVENTUALLY).toBe(false);
    expect((await deployment.meridian(['community', 'set', community.host, '--mode', 'open'])).status).toBe(0);
    expect(await mayRead()).toBe(false);
  });

  test('a lapsed member gets their channels back by a renewal, and not as a guest of another', async () => {
    const { owner, ann, bob, cat } = await team(deployment);
    await ann.create('g', SEALED, bob, cat);
    await ann.create('other');
    const until = Date.now() / 1000 + 2;
    for (const { pubkey } of [bob, cat]) await owner.call('addgrant', pubkey, 'member', { until });
    const mayRead = async ({ pubkey }) => (await owner.call('can', pubkey, 'read', 'g')).allowed;
    await expect.poll(() => mayRead(cat), EVENTUALLY).toBe(false);
    await owner.call('addgrant', bob.pubkey, 'member');
    await owner.call('addgrant', cat.pubkey, 'member', { channel: 'other' });
    expect([await mayRead(bob), await mayRead(cat)]).toEqual([true, false]);
  });

  test('grant, can, why and who: a guest for a week, and the proof afterwards', async () => {
    const { community, ann, stranger: guest } = await team(deployment);
    const run = (...args) => command(community, args);
    await ann.create('g', SEALED);
    const before = new Date().toISOString();
    const terms = ['--role', 'member', '--channel', 'g', '--until', '7d', '--justification', 'audit'];
    const { json: row } = await run('grant', 'add', npubEncode(guest.pubkey), ...terms);
    expect(row).toMatchObject({ subject: guest.pubkey, channel: 'g', granter: 'operator', justification: 'audit' });
    expect((Date.parse(row.until) - Date.parse(row.since)) / 86_400_000).toBeCloseTo(7);
    await guest.postIn('g', 9);
    const during = new Date().toISOString();
    await guest.client.subscribe('g', { '#h': ['g'] });
    expect((await run('grant', 'list', '--key', guest.pubkey)).json).toEqual([row]);

    const { json: removal } = await run('grant', 'revoke', guest.pubkey, '--channel', 'g');
    expect(await guest.closing('g')).toEqual(reason('restricted'));
    const [then, earlier, why, who] = await Promise.all([
      run('can', guest.pubkey, 'read', 'g', '--as-of', during),
      run('can', guest.pubkey, 'write', 'g', '--as-of', before),
      run('why', guest.pubkey, 'read', 'g'),
      inProcess(['who', 'read', 'g', '--as-of', during, '--host', community.host], deployment.env),
    ]);
    expect(then).toMatchObject({ status: 0, json: { allowed: true, class: 'guest', grant: { row: row.row } } });
    expect(earlier).toMatchObject({ status: 1, json: { allowed: false, grant: null } });
    expect(why.json).toMatchObject({
      allowed: false,
      grant: { row: removal.row },
      rows: [{ row: row.row }, { row: removal.row }],
    });
    expect(who.stdout.match(/^[0-9a-f]{64}/gm)).toEqual([ann.pubkey, guest.pubkey]);
  });

  test('invite create, list and revoke, and mistakes that exit with 2', async () => {
    const { community, ann, stranger } = await team(deployment);
    const run = (...args) => command(community, args);
    await ann.create('g', SEALED);
    const { json } = await run('invite', 'create', '--class', 'guest', '--channel', 'g', '--max-uses', '2');
    await stranger.post(28_934, [['claim', json.code]]);
    await stranger.postIn('g', 9);
    expect((await run('invite', 'list')).json).toMatchObject([{ id: json.id, class: 'guest', uses_remaining: 1 }]);
    expect((await run('invite', 'revoke', json.id)).status).toBe(0);
    const mistakes = await Promise.all([
      run('invite', 'revoke', json.id),
      run('grant', 'add', ann.pubkey, '--role', 'member', '--until', '2001-01-01'),
      run('who', 'read', 'nowhere'),
    ]);
    expect(mistakes).toMatchObject(
      [/no such invite/, /after now/, /no such channel/].map((cause) => ({
        status: 2,
        stderr: expect.stringMatching(cause),
      })),
    );
  });
});

describe('imported channel history', () => {
  const lines = (events) => events.map((event) => JSON.stringify(event)).join('\n');

  test('it never becomes public, in either order, and is read once it has an owner', async () => {
    const { community, ann } = await team(deployment, 'open');
    const [author, relay] = [newKey(), newKey()];
    const sign = (kind, ...tags) => author.sign({ kind, tags, created_at: 1_600_000_000 });
    const message = sign(9, ['h', 'old']);
    const [newer, older] = [0, 1].map(() => sign(7, ['e', message.id]));
    const history = [
      newer,
      sign(9007, ['h', 'old']),
      message,
      older,
      sign(9000, ['h', 'old'], ['p', ann.pubkey, 'owner']),
    ];
    const note = sign(1);
    const others = [sign(7, ['e', note.id]), note];
    const state = relay.sign({
      kind: 39_002,
      tags: [
        ['d', 'old'],
        ['p', ann.pubkey],
      ],
    });
    await ann.client.subscribe('live', { authors: [author.pubkey] });
    const { json, stderr } = await command(community, ['import'], lines([...history, ...others, state]));
    expect(json).toMatchObject({ stored: 7, skipped: 1, bad: 0 });
    expect(stderr).toContain('meridian grant add');
    const theirs = [{ authors: [author.pubkey] }];
    for (const key of [undefined, ann.key, author]) await expectStored(community, theirs, others, key);
    await ann.client.next('live');
    await ann.client.next('live');
    expect(await delivered(ann.client, 'live')).toEqual([]);
    await command(community, ['grant', 'add', ann.pubkey, '--role', 'owner', '--channel', 'old']);
    await expectStored(community, [{ ...theirs[0], '#h': ['old'] }], history, ann.key);
  });

  test('a reaction and a deletion whose target is gone stay private through export and import', async () => {
    const { community, ann } = await team(deployment, 'open');
    await ann.create('g', SEALED);
    const { id } = await ann.postIn('g', 9);
    await ann.post(7, [['e', id]]);
    await ann.post(5, [['e', id]], 'a private reason');
    const { stdout } = await deployment.meridian(['export', '--host', community.host]);
    const copy = await deployment.community();
    expect((await command(copy, ['import'], stdout)).json).toMatchObject({ stored: 4, bad: 0 });
    await expectStored(copy, [{}], []);
  });

  test('it never changes access, even when the real owner signed it', async () => {
    const { community, owner, ann, bob, stranger } = await team(deployment);
    await owner.create('g', SEALED, ann);
    const grants = await owner.call('listgrants', { all: true });
    const h = ['h', 'g'];
    const commands = [
      owner.sign(9000, [h, ['p', bob.pubkey]]),
      owner.sign(9001, [h, ['p', ann.pubkey]]),
      owner.sign(9009, [h, ['code', 'old']]),
      owner.sign(9002, [h]),
      owner.sign(9008, [h]),
      owner.sign(9030, [['p', stranger.pubkey]]),
      owner.sign(9040, [
        ['p', ann.pubkey],
        ['reason', 'for moderators only'],
      ]),
    ];
    expect((await command(community, ['import'], lines(commands))).json).toMatchObject({ stored: 5, skipped: 2 });
    expect(await owner.call('listgrants', { all: true })).toEqual(grants);
    await ann.postIn('g', 9);
    expect(await bob.tryIn('g', 9021, ['code', 'old'])).toEqual(refused('restricted'));
    expect(await bob.client.query({ authors: [owner.pubkey] })).toEqual([]);
  });
});
