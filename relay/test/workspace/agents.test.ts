import { expect, test } from 'vitest';
import type { Mode } from '../../../schema/community.ts';
import { forge } from '../git/forge.ts';
import { blossom } from '../media/blossom.ts';
import { delivered, reason, refused, useDeployment } from '../support/acceptance.ts';
import { eventually } from '../support/consumers.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { ON_MESSAGE, say, yamlOf } from '../support/workflows.ts';
import { CLOSED_TO_OTHERS, type Person, SEALED, team } from './team.ts';

const d = useDeployment('auto');
const KINDS = [0, 1, 9, 1059, 9007, 9021, 41_010];
const h = (id: string) => [['h', id]];

async function enrol(inviter: Person, agent: Person, terms = {}) {
  const { code } = await inviter.call('createinvite', { class: 'agent', kinds: KINDS, ...terms });
  return agent.try(28_934, [['claim', code]]);
}

const channelsRead = async (key: Person) =>
  [...new Set((await key.client.query({ kinds: [9] })).map(({ tags }) => tags[0][1]))].sort();

test.each<Mode>(['members', 'curated', 'open'])(
  'in the mode %s, an agent has only the channels named',
  async (mode) => {
    const { owner, ann, stranger: agent } = await team(d, mode);
    for (const id of ['mine', 'watched', 'other']) await ann.create(id);
    const profile = await ann.post(0, [], '{"name":"Ann"}');
    expect(await enrol(owner, agent, { access: { read: ['watched'], write: ['mine'] } })).toMatchObject({ ok: true });
    await agent.client.subscribe('live', { kinds: [1, 9], limit: 0 });
    const said = [];
    for (const id of ['mine', 'watched', 'other']) said.push(await ann.post(9, h(id), 'a walrus'));
    await ann.post(1, [], 'a walrus at large');

    const named = idsOf(said.slice(0, 2)).sort();
    expect(idsOf(await delivered(agent.client, 'live')).sort()).toEqual(named);
    expect(await agent.client.count({ kinds: [1, 9] })).toBe(2);
    await eventually(async () => expect(await ann.client.query({ search: 'walrus' })).toHaveLength(4));
    expect(idsOf(await agent.client.query({ search: 'walrus' })).sort()).toEqual(named);
    expect(await agent.client.query({ kinds: [0] })).toEqual([profile]);
    expect((await agent.rpc('listmembers', 'other')).error).toBeDefined();

    await agent.postIn('mine', 9);
    await agent.post(0, [], '{}');
    await agent.client
      .publish(newKey().sign({ kind: 1059, tags: [['p', ann.pubkey]] }))
      .then(({ ok }) => expect(ok).toBe(true));
    expect(await agent.tryIn('watched', 9)).toEqual(refused('restricted', 'only read'));
    for (const [kind, tags] of [
      [9, h('other')],
      [9021, h('other')],
      [9007, h('new')],
      [1, [['p', ann.pubkey]]],
    ] as const)
      expect(await agent.try(kind, [...tags] as never)).toEqual(refused('restricted', 'channels that its grant names'));
    expect((await ann.rpc('addgrant', agent.pubkey, 'bot', { channel: 'other' })).error).toMatch(/does not name/);

    const direct = JSON.parse((await agent.try(41_010, [['p', ann.pubkey]])).message.slice(9)).channel_id;
    await agent.postIn(direct, 9);
    await agent.client.subscribe('watched', { '#h': ['watched'] });
    await owner.call('setagent', agent.pubkey, { access: { write: ['mine'] } });
    expect(await agent.closing('watched')).toEqual(reason('restricted'));
    // An omission widens nothing.
    await owner.call('addgrant', agent.pubkey, 'agent', { owner: owner.pubkey, kinds: [9] });
    expect(await channelsRead(agent)).toEqual([direct, 'mine'].sort());
  },
);

test('files, repositories and workflows of other public channels are closed to it too', async () => {
  const site = await forge(d, 'members');
  const { community, owner, ann, stranger: agent } = site;
  for (const id of ['mine', 'other']) await ann.create(id);
  await enrol(owner, agent, { access: { read: ['mine'] } });
  const media = blossom(d.relay.port, community);
  const work = await site.init();
  await work.commit();
  const reach = async (id: string) => {
    const file = await media.upload(ann.key, Buffer.from(id));
    await ann.post(9, [...h(id), ['imeta', `url ${file.url}`]]);
    const { url } = await site.announce(ann, id, ['h', id]);
    await work.git(['push', '-q', url, 'main'], { as: ann });
    const { workflow_id } = await ann.call('applyworkflow', yamlOf(ON_MESSAGE, [say('hi', { if: 'false' })]), {
      channel: id,
    });
    return {
      file: (await media.get(`/${file.sha256}`, agent.key)).status === 200,
      git: await work.git(['ls-remote', url], { as: agent }).then(
        () => true,
        () => false,
      ),
      workflow: !(await agent.rpc('getworkflow', workflow_id)).error,
    };
  };
  expect(await reach('mine')).toEqual({ file: true, git: true, workflow: true });
  expect(await reach('other')).toEqual({ file: false, git: false, workflow: false });
});

test('an app that names a channel is confined to it, and one from before keeps what it had until it does', async () => {
  const { community, owner, ann, stranger: app, person } = await team(d);
  for (const id of ['one', 'two']) await ann.create(id).then(() => ann.postIn(id, 9));
  await owner.call('installapp', app.pubkey, { interest: { channels: ['one'] }, kinds: [9] });
  expect([await channelsRead(app), (await app.tryIn('two', 9)).ok]).toEqual([['one'], false]);
  await owner.call('installapp', app.pubkey, { interest: { channels: null } });
  expect(await channelsRead(app)).toEqual(['one', 'two']);

  const old = await person();
  const row = {
    subject: old.pubkey,
    scope: 0,
    role: 'app',
    justification: '',
    kinds: [9],
    interest: { channels: ['one'] },
  };
  const { community: stored, epoch } = await d.store.directory.access(community.id, 0);
  await d.store.of(stored).change(epoch, { actor: 'operator', grants: [row] }, []);
  await owner.call('installapp', old.pubkey, { kinds: [7, 9] });
  expect([await channelsRead(old), (await old.tryIn('two', 9)).ok]).toEqual([['one', 'two'], true]);
  const run = async (...args: string[]) => (await d.meridian(['agents', ...args, '--host', community.host])).stdout;
  expect(await run('list')).toContain('all public (only its feed is kept to one)');
  expect(await run('set', old.pubkey, '--read-only', 'two')).toContain('two (read only)');
  await owner.call('installapp', old.pubkey, { interest: { channels: null } });
  expect([await channelsRead(old), (await old.tryIn('two', 9)).ok]).toEqual([['two'], false]);
});

test('a member adds an agent by its consent, to channels that they hold, and the channel is told', async () => {
  const { owner, ann, bob, cat, stranger: agent, person } = await team(d);
  await ann.create('ours', CLOSED_TO_OTHERS, bob);
  await ann.create('theirs', CLOSED_TO_OTHERS);
  await ann.create('hidden', SEALED);
  const invite = async (as: Person, terms: object) =>
    (await as.rpc('createinvite', { class: 'agent', kinds: [9], ...terms })).error;
  expect(await invite(bob, { channels: ['theirs'] })).toMatch(/you may not read "theirs"/);
  expect(await invite(bob, { channels: ['hidden'] })).toEqual(await invite(bob, { channels: ['none'] }));
  expect(await invite(bob, { owner: cat.pubkey })).toEqual(reason('restricted'));
  expect((await bob.rpc('createinvite', {})).error).toEqual(reason('restricted'));
  expect((await bob.rpc('setagent', cat.pubkey, {})).error).toEqual(reason('restricted'));
  expect((await enrol(bob, cat)).message).toMatch(/^duplicate/);

  await enrol(bob, agent, { channels: ['ours'] });
  expect(await invite(agent, {})).toEqual(reason('restricted'));
  await agent.postIn('ours', 9);
  await eventually(async () => expect((await ann.roles('ours'))[agent.pubkey]).toBe('bot'));
  expect((await ann.client.query({ kinds: [40_099] }))[0].content).toContain(agent.pubkey);
  expect(await bob.call('listagents')).toMatchObject([{ subject: agent.pubkey, withinOwner: true, changeable: true }]);
  expect(await cat.call('listagents')).toEqual([]);

  await agent.client.subscribe('ours', { '#h': ['ours'] });
  await ann.postIn('ours', 9001, ['p', bob.pubkey]);
  expect(await agent.closing('ours')).toEqual(reason('restricted', 'no more than its owner'));
  await eventually(async () => expect(Object.keys(await ann.roles('ours'))).toEqual([ann.pubkey]));
  // What it had as an agent does not stay with its key.
  await owner.call('addgrant', agent.pubkey, 'member');
  expect((await agent.tryIn('ours', 9)).ok).toBe(false);
  await owner.call('revokegrant', agent.pubkey);
  expect(await enrol(bob, agent)).toEqual(refused('restricted', 'someone else has removed'));

  const keys = await Promise.all(Array.from({ length: 10 }, () => person()));
  for (const key of keys) await enrol(cat, key);
  expect(await invite(cat, {})).toMatch(/may have 10 agents/);
  await cat.call('revokegrant', keys[0].pubkey);
  const { code } = await cat.call('createinvite', { class: 'agent', kinds: [9] });
  await owner.call('changesettings', { adminOnlyAgents: true });
  expect(await invite(cat, {})).toMatch(/only admins/);
  expect((await keys[0].try(28_934, [['claim', code]])).ok).toBe(false);
});

test("a channel's moderator who asks about an agent is not told of its hidden channels", async () => {
  const { ann, bob, stranger: agent } = await team(d);
  await ann.create('hidden', SEALED);
  await bob.create('open');
  await enrol(ann, agent, { channels: ['hidden'] });
  expect((await bob.call('why', agent.pubkey, 'read', 'open')).grant.access).toEqual({ read: [], write: [] });
});

test('a member who is blocked does not get through by an agent of their own', async () => {
  const { ann, bob, cat, stranger: agent } = await team(d);
  await enrol(bob, agent);
  const direct = JSON.parse((await agent.try(41_010, [['p', ann.pubkey]])).message.slice(9)).channel_id;
  await agent.postIn(direct, 9);
  await ann.post(10_000, [['p', bob.pubkey]]);
  expect(await agent.tryIn(direct, 9)).toEqual(refused('blocked', 'blocked you'));
  expect(await agent.try(41_010, [['p', ann.pubkey]])).toEqual(refused('blocked', 'blocked you'));
  await agent.post(41_010, [['p', cat.pubkey]]);
});
