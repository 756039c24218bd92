import { describe, expect, onTestFinished, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { blossom } from '../media/blossom.ts';
import { delivered, EVENTUALLY, reason, refused, useDeployment } from '../support/acceptance.ts';
import { caughtUp } from '../support/consumers.ts';
import { joinHuddle } from '../support/huddle.ts';
import { say, yamlOf } from '../support/workflows.ts';
import { type Person, SEALED, team, valuesOf } from '../workspace/team.ts';

const deployment = useDeployment('auto', { MERIDIAN_AUDIT_SECONDS: '0' });

const queueOf = async (person: Person) =>
  (await person.call('listeventsneedingmoderation')).map(({ report }) => report);
const errorOf = async (person: Person, method: string, ...params: unknown[]) =>
  (await person.rpc(method, ...params)).error;
const about = (id: string, ...keys: string[]) => [['e', id, 'spam'], ...keys.map((key) => ['p', key])];

describe('a report', () => {
  test.each([
    ['names him', true],
    ['names only his message', false],
  ])('that %s is not for the owner of its channel, nor gone with the channel', async (_, named) => {
    const { owner, ann, bob } = await team(deployment, 'open');
    await ann.create('g', SEALED, bob);
    const message = await ann.postIn('g', 9);
    await ann.client.subscribe('live', { kinds: [1984, 5] });
    const report = await bob.post(1984, [['h', 'g'], ...about(message.id, ...(named ? [ann.pubkey] : []))], 'rude');
    expect(await delivered(ann.client, 'live')).toEqual([]);
    expect(await ann.client.query({ kinds: [1984] }, { ids: [report.id] })).toEqual([]);
    expect(await ann.client.count({ kinds: [1984] })).toBe(0);
    expect(await ann.tryIn('g', 9005, ['e', report.id])).toMatchObject({ ok: false });
    await ann.postIn('g', 9001, ['p', bob.pubkey]);
    await ann.postIn('g', 9008);
    const holding = () => deployment.database.admin`select from events where body like ${`{"id":"${message.id}%`}`;
    await expect.poll(holding, EVENTUALLY).toHaveLength(0);
    expect(await owner.call('listeventsneedingmoderation')).toMatchObject([{ report: report.id, reason: 'rude' }]);
    for (const reader of [owner, bob]) expect(await reader.client.query({ kinds: [1984] })).toEqual([report]);
    expect(await ann.client.query({ kinds: [1984] })).toEqual([]);
  });

  test('that names nobody is not for an accused who is promoted later', async () => {
    const { owner, ann, bob } = await team(deployment);
    await ann.create('g', [], bob);
    const report = await ann.post(1984, [['h', 'g'], ...about((await bob.postIn('g', 9)).id)]);
    await expect.poll(nowSeconds, EVENTUALLY).toBeGreaterThan(report.created_at + 1);
    await ann.postIn('g', 9000, ['p', bob.pubkey, 'moderator']);
    await owner.call('assignrole', bob.pubkey, 'moderator');
    expect(await bob.client.query({ kinds: [1984] })).toEqual([]);
    expect(await owner.client.query({ kinds: [1984] })).toEqual([report]);
  });

  test('is not removed by a moderator whom the accused appoints, and its withdrawal is not shown', async () => {
    const { owner, ann, bob, cat } = await team(deployment);
    await ann.create('g', [], bob);
    await ann.postIn('g', 9000, ['p', cat.pubkey, 'moderator']);
    const report = await bob.postIn('g', 1984, ['p', ann.pubkey]);
    expect(await cat.tryIn('g', 9005, ['e', report.id])).toEqual(refused('restricted', 'community'));
    await bob.post(5, [['e', report.id]]);
    expect(await queueOf(owner)).toEqual([]);
    expect(await ann.client.query({ kinds: [5] })).toEqual([]);
  });

  test('about an admin is not his to read, dismiss, settle or trace, and outlasts a ban of its author', async () => {
    const { community, owner, ann, bob } = await team(deployment);
    await owner.call('assignrole', ann.pubkey, 'admin');
    const note = await ann.post(1);
    const { sha256 } = await blossom(deployment.relay.port, community).upload(ann.key);
    const reports = [];
    for (const tags of [[['p', ann.pubkey]], about(note.id), [['x', sha256]]])
      reports.push((await bob.post(1984, tags)).id);
    await ann.call('allowpubkey', ann.pubkey);
    await ann.call('allowevent', note.id);
    await ann.call('allowblob', sha256);
    await ann.post(5, [['e', note.id]]);
    expect(await queueOf(ann)).toEqual([]);
    expect(await ann.client.query({ kinds: [1984] })).toEqual([]);
    for (const id of reports) {
      expect(await ann.try(9044, [['report', id]])).toEqual(refused('invalid'));
      expect(await errorOf(ann, 'banevent', id)).toEqual(reason('restricted'));
    }
    await caughtUp(deployment, 'audit', community.id);
    const acts = (await ann.call('listaudit', { limit: 100 })).entries.flatMap(({ log }) => log);
    expect(acts.filter(({ detail }) => detail?.actor === bob.pubkey)).toEqual([]);
    await ann.call('banpubkey', bob.pubkey);
    expect(await queueOf(owner)).toEqual(reports);
  });
});

test("staff cannot erase the relay's own records", async () => {
  const { community, owner, ann, bob } = await team(deployment);
  await ann.create('g', [], bob);
  const records = await owner.client.query({ authors: [community.self] });
  expect(records.map(({ kind }) => kind)).toEqual(expect.arrayContaining([39_000, 39_002, 13_534, 9000]));
  for (const { id } of records) {
    expect(await errorOf(owner, 'banevent', id)).toEqual(reason('restricted', 'own records'));
    expect(await ann.tryIn('g', 9005, ['e', id])).toMatchObject({ ok: false });
  }
  expect(await owner.client.query({ authors: [community.self] })).toEqual(records);
});

test("a workflow's post names its owner, and is moderated as that key's message", async () => {
  const { owner, ann, bob, cat } = await team(deployment);
  await ann.create('g', [], bob, cat);
  const source = yamlOf({ on: 'webhook' }, [say('one'), say('two'), say('three')]);
  const { workflow_id } = await bob.call('applyworkflow', source, { channel: 'g' });
  await bob.call('runworkflow', workflow_id);
  await expect.poll(() => ann.messages('g'), EVENTUALLY).toHaveLength(3);
  const [first, second, third] = await ann.messages('g');
  expect(valuesOf(first, 'p')).toEqual([bob.pubkey]);
  expect(await cat.tryIn('g', 9005, ['e', first.id])).toEqual(refused('restricted'));
  await owner.call('assignrole', bob.pubkey, 'moderator');
  await cat.post(1984, about(first.id));
  expect([await queueOf(bob), await queueOf(owner)]).toEqual([[], [expect.any(String)]]);
  await owner.call('assignrole', bob.pubkey, 'member');
  await ann.postIn('g', 9005, ['e', first.id]);
  await bob.postIn('g', 9005, ['e', second.id]);
  await owner.call('banevent', third.id);
  expect(await ann.messages('g')).toEqual([]);
});

describe('a direct channel', () => {
  async function talk() {
    const people = await team(deployment, 'open');
    const { ann, stranger } = people;
    const { message } = await ann.try(41_010, [['p', stranger.pubkey]]);
    const id = JSON.parse(message.replace('response:', '')).channel_id;
    const api = blossom(deployment.relay.port, people.community);
    const blob = await api.upload(ann.key);
    return { ...people, id, blob, message: await ann.post(9, [['h', id]], blob.url) };
  }

  test('is in no answer to staff, and the audit chain verifies for them', async () => {
    const { community, owner, ann, stranger, id, blob, message } = await talk();
    const last = await owner.post(1);
    await expect.poll(() => errorOf(owner, 'proveaudit', last.id), EVENTUALLY).toBeUndefined();
    const head = JSON.parse((await owner.call('proveaudit', last.id)).leaf)[1];
    const answers = await Promise.all([
      owner.call('listgrants', { all: true }),
      owner.call('listgrants', { key: stranger.pubkey, asOf: nowSeconds() + 60 }),
      owner.call('who', 'read'),
      owner.call('listaudit', { limit: 100 }),
      owner.call('listblobs', ann.pubkey),
      ...Array.from({ length: 40 }, (_, i) => owner.rpc('proveaudit', Math.max(1, head - i))),
    ]);
    for (const secret of [id, stranger.pubkey, message.id, blob.sha256])
      expect(JSON.stringify(answers)).not.toContain(secret);
    expect(await errorOf(owner, 'who', 'read', id)).toBe(await errorOf(owner, 'who', 'read', 'nowhere'));
    expect(await errorOf(owner, 'proveaudit', message.id)).toEqual(reason('invalid'));
    expect((await owner.call('blobusage', ann.pubkey)).used).toBe(0);
    expect((await ann.call('blobusage', ann.pubkey)).used).toBeGreaterThan(0);
    expect(await stranger.call('listgrants', { key: stranger.pubkey })).toMatchObject([{ channel: id }]);
    expect(await owner.call('verifyaudit')).toMatchObject({ status: 'valid' });
    const operator = await deployment.meridian(['audit', 'log', '--host', community.host, '--acts']);
    expect(operator.stdout).toContain(stranger.pubkey);
  });

  async function huddle(tags = SEALED) {
    const people = await talk();
    const { community, ann, stranger, id } = people;
    await ann.create('talk', tags);
    await ann.post(48_100, [['h', id]], JSON.stringify({ ephemeral_channel_id: 'talk' }));
    const { first, socket } = await joinHuddle(deployment.relay.port, community.host, 'talk', stranger.key, {
      parent_channel_id: id,
    });
    onTestFinished(() => socket.terminate());
    expect(first.type).toBe('joined');
    return people;
  }

  test("keeps staff out of its huddle's channel, and out of that channel's grants once it is deleted", async () => {
    const { owner, ann, stranger } = await huddle();
    for (const [kind, tag] of [
      [9000, ['p', owner.pubkey]],
      [9002, ['public']],
      [9009, ['code', 'x']],
    ] as const)
      expect(await owner.try(kind, [['h', 'talk'], [...tag]], 'an audit')).toEqual(refused('restricted'));
    expect(await errorOf(owner, 'createinvite', { channels: ['talk'] })).toEqual(reason('invalid'));
    await ann.postIn('talk', 9008);
    expect(await owner.call('listgrants', { key: stranger.pubkey, all: true })).toEqual([]);
  });

  test.each([
    ['is public', [], false],
    ['has other people', SEALED, true],
  ])('does not take a channel that %s from staff by calling it a huddle', async (_, tags, others) => {
    const { owner, ann, bob, id } = await huddle(tags);
    if (others) await ann.postIn('talk', 9000, ['p', bob.pubkey]);
    await owner.call('banevent', (await ann.postIn('talk', 9)).id);
    expect(await ann.messages('talk')).toEqual([]);
    expect(JSON.stringify(await owner.call('listgrants', { channel: 'talk' }))).not.toContain(id);
  });

  test('has a message or a file erased by staff only when a party has reported it', async () => {
    const { owner, ann, stranger, id, blob, message } = await talk();
    const bans = async () => [
      await errorOf(owner, 'banevent', message.id),
      await errorOf(owner, 'banblob', blob.sha256),
    ];
    const tags = [...about(message.id), ['x', blob.sha256]];
    await owner.post(1984, tags);
    expect(await bans()).toEqual([reason('restricted', 'reported'), reason('restricted', 'reported')]);
    expect(await ann.messages(id)).toEqual([message]);
    await stranger.post(1984, tags);
    expect(await bans()).toEqual([undefined, undefined]);
    expect(await ann.messages(id)).toEqual([]);
  });
});

test('an explanation shows no row of a channel that the caller does not moderate', async () => {
  const { owner, ann, stranger } = await team(deployment);
  await owner.create('secret', SEALED);
  const until = nowSeconds() + 100;
  await owner.call('addgrant', stranger.pubkey, 'member', { channel: 'secret', until, justification: 'the merger' });
  await ann.create('mine');
  const question = [stranger.pubkey, 'read', 'mine', { asOf: until + 1 }];
  for (const method of ['can', 'why']) {
    expect(await ann.call(method, ...question)).toMatchObject({ allowed: false, grant: null });
    expect((await owner.call(method, ...question)).grant).toMatchObject({ channel: 'secret' });
  }
});

test('a command shows no hidden relative, and no code of a channel, to those who are outside it', async () => {
  const { owner, ann, bob } = await team(deployment);
  await ann.create('top', SEALED);
  await ann.create('g', [['parent', 'top']]);
  await ann.postIn('top', 9009, ['code', 'sesame']);
  expect(await ann.client.count({ kinds: [9007, 9009] })).toBe(3);
  for (const outsider of [owner, bob]) expect(await outsider.client.query({ kinds: [9007, 9009] })).toEqual([]);
});
