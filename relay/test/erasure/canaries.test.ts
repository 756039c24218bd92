import { expect, onTestFinished, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { plant } from '../canaries/plant.ts';
import { findRequests } from '../canaries/routes.ts';
import { sweep } from '../canaries/sweep.ts';
import { useDeployment } from '../support/acceptance.ts';
import { archive, archiveBefore, DAY } from '../support/archive.ts';
import { caughtUp } from '../support/consumers.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { withPatchedBuild } from '../support/patched.ts';
import { importText } from '../support/transfer.ts';
import { eventually, ON_MESSAGE, say, yamlOf } from '../support/workflows.ts';
import { far, fill } from '../sync/far.ts';
import { newWord, type Planted, type Scene, scene } from './planting.ts';
import { inBackup, inExport, inObjects, inTables, type Places, placesWith } from './traces.ts';

const d = useDeployment('auto', { MERIDIAN_AUDIT_SECONDS: '0', MERIDIAN_CEILINGS: 'maxChannelPastSeconds=100000000' });

/** For a look at every table, or a check of the whole chain. */
const SELDOM = { timeout: 45_000, interval: 500 };
const VANISH = [['relay', 'ALL_RELAYS']];
const deletionOf = ({ author, message }: Planted) => author.sign(5, [['e', message.id]]);

/** The ways in which a client's own request erases a message. Nothing of it may be shown after the answer. */
const REQUESTS: Record<string, (s: Scene, planted: Planted) => Promise<unknown>> = {
  'by id': (_, { author, message }) => author.post(5, [['e', message.id]]),
  'by a 9005': ({ owner }, { message }) => owner.postIn('room', 9005, ['e', message.id]),
  'by banevent': ({ owner }, { message }) => owner.call('banevent', message.id),
  'by vanishing': (_, { author }) => author.post(62, VANISH),
};

async function stored(d: Deployment, s: Scene, words: string[]): Promise<Places> {
  return [...(await inTables(d)), ...(await inObjects(d, s.community, words))];
}

async function everywhere(d: Deployment, s: Scene, words: string[]): Promise<Places> {
  await caughtUp(d, 'search', s.community.id);
  const { community } = s;
  return (
    await Promise.all([s.inAnswers(words), stored(d, s, words), inExport(d, community), inBackup(d, community)])
  ).flat();
}

const finds = (places: Places, words: string[]) =>
  words.flatMap((word) => placesWith(places, word).map((place) => `${word} in ${place}`));

async function expectFound(s: Scene, expected: Record<string, string[]>) {
  const places = await everywhere(d, s, Object.keys(expected));
  for (const [word, names] of Object.entries(expected))
    expect(placesWith(places, word), word).toEqual(expect.arrayContaining(names));
}

/** Objects and the search index follow within seconds. The chain must hold after it all. */
async function expectGone(s: Scene, words: string[], kept: string) {
  await expect.poll(async () => finds(await stored(d, s, words), words), SELDOM).toEqual([]);
  const places = await everywhere(d, s, [...words, kept]);
  expect(finds(places, words)).toEqual([]);
  expect(placesWith(places, kept)).toEqual(expect.arrayContaining(['query', 'search', 'download', 'export', 'object']));
  await expect.poll(() => s.owner.call('verifyaudit', {}), SELDOM).toMatchObject({ status: 'valid' });
}

async function eraseByRequests(s: Scene, planted: Planted[]) {
  for (const [i, erase] of Object.values(REQUESTS).entries()) {
    await erase(s, planted[i]);
    expect(finds(await s.inAnswers([planted[i].word]), [planted[i].word])).toEqual([]);
  }
}

const COMMON = ['query', 'search', 'download', 'export', 'backup', 'search index', 'object'];

test('however a message is erased, no copy of it is left anywhere', async () => {
  const s = await scene(d);
  const { community, owner } = s;
  const topic = newWord('topic');
  await s.channel('doomed', [['topic', topic]]);
  const requested = await Promise.all(Object.keys(REQUESTS).map((name) => s.plant(name)));
  const [kept, ...others] = await Promise.all([
    s.plant('kept'),
    s.plant('by address', { kind: 30_023, tags: [['d', 'essay']] }),
    s.plant('by expiry', { tags: [['expiration', String(nowSeconds() + DAY)]] }),
    s.plant('by retention', { date: nowSeconds() - 30 * DAY }),
    s.plant('with its channel', { h: 'doomed' }),
    s.plant('in an import'),
    s.plant('in a sync'),
  ]);
  const [article, expiring, , , imported, synced] = others;
  const words = [...requested, ...others].map(({ word }) => word);
  await expectFound(s, {
    ...Object.fromEntries(words.map((word) => [word, [...COMMON, 'events.body']])),
    [topic]: ['query', 'channels.state', 'backup'],
  });

  await eraseByRequests(s, requested);
  await article.author.post(5, [['a', `30023:${article.author.pubkey}:essay`]]);
  expect(finds(await s.inAnswers([article.word]), [article.word])).toEqual([]);
  await d.database.admin`update events set expires_at = 1 where strpos(body, ${expiring.message.id}) = 8`;
  await owner.postIn('doomed', 9008);
  const there = await d.community();
  await fill(there, [deletionOf(synced)]);
  const commands = await Promise.all([
    importText(d, community, JSON.stringify(deletionOf(imported))),
    d.meridian(['sync', '--host', community.host, (await far(d, there)).url]),
  ]);
  expect(commands).toMatchObject([{ stored: 1, bad: 0 }, { status: 0 }]);
  expect(finds(await s.inAnswers([imported.word, synced.word]), [imported.word, synced.word])).toEqual([]);
  await archive(d, community, 'set', '--keep', '10d');
  await expectGone(s, [...words, topic], kept.word);
});

test('nor if the message and its copies are in the archive', async () => {
  const s = await scene(d, { waiting: false });
  const [kept, ...planted] = await Promise.all(['kept', ...Object.keys(REQUESTS)].map((name) => s.plant(name)));
  const words = planted.map(({ word }) => word);
  await caughtUp(d, 'search', s.community.id);
  await eventually(async () => {
    await archiveBefore(d, s.community, nowSeconds());
    expect(finds(await inTables(d), words).filter((find) => find.endsWith('events.body'))).toEqual([]);
  });
  await expectFound(s, Object.fromEntries(words.map((word) => [word, [...COMMON, 'segment']])));
  await eraseByRequests(s, planted);
  await expectGone(s, words, kept.word);
});

test('an author who vanishes leaves none of her words, and her workflows stop', async () => {
  const s = await scene(d);
  const { owner, ann, bob, cat } = s;
  await owner.call('addgrant', ann.pubkey, 'admin');
  const kept = await s.plant('kept');
  const expected: Record<string, string[]> = {};
  const word = (name: string, ...places: string[]) => {
    const made = newWord(name);
    expected[made] = places;
    return made;
  };

  await ann.create('hers', [], bob);
  await ann.post(
    9000,
    [
      ['h', 'hers'],
      ['p', cat.pubkey],
    ],
    word('grant', 'grants.justification', 'listgrants'),
  );
  await ann.post(9002, [['h', 'hers'], ['restricted']], word('edit', 'channels.justification'));
  await ann.call('banpubkey', s.stranger.pubkey, word('ban', 'grants.justification', 'listbannedpubkeys'));
  await ann.call('banevent', 'a'.repeat(64), word('mark', 'marks.detail', 'listbannedevents'));
  await ann.call('banblob', 'b'.repeat(64), word('takedown', 'marks.detail', 'listbannedblobs'));
  await ann.call('changerelaydescription', word('description', 'acts.detail'));
  await owner.call('changerelaydescription', 'Ours');
  for (const setting of ['banner', 'termsOfService', 'privacyPolicy']) {
    await ann.call('changesettings', { [setting]: `https://example.com/${word(setting, 'acts.detail')}` });
    await owner.call('changesettings', { [setting]: '' });
  }
  await s.media.upload(ann.key, Buffer.from(word('upload', 'object')));
  const essay = await ann.post(30_023, [['d', 'essay']], word('first draft', 'events.body'), nowSeconds() - 9);
  await s.repost(essay);
  await ann.post(30_023, [['d', 'essay']], 'The second draft');

  const [id, text] = [word('id', 'workflows.id', 'acts.detail'), word('text', 'workflow_versions.source', 'query')];
  await ann.call('applyworkflow', yamlOf(ON_MESSAGE, [say(text)], { name: word('name', 'workflows.name') }), {
    id,
    channel: 'hers',
  });
  await bob.post(9, [['h', 'hers']], 'Hello');
  await s.posted(text, 9);

  // Another's workflow, to which she gives an input in one run and a note in a second.
  const ask = (message: string) => ({ action: 'request_approval', from: ann.pubkey, message });
  const steps = [ask('{{trigger.wish}}'), say('{{steps.s0.output.note}}'), { action: 'delay', duration: '1d' }];
  await owner.call('addgrant', ann.pubkey, 'admin', { channel: 'room' });
  await owner.call('applyworkflow', yamlOf({ on: 'webhook' }, steps), { id: 'wishes', channel: 'room' });
  const [wish, note] = ['input', 'note'].map((name) => word(name, 'workflow_runs.state', 'query'));
  await ann.call('runworkflow', 'wishes', { wish });
  await owner.call('runworkflow', 'wishes', { wish: 'ownerswish' });
  await Promise.all([s.posted(wish, 46_010), s.posted('ownerswish', 46_010)]);
  const asked = (await owner.client.query({ kinds: [46_010] })).find(({ content }) => content.includes('ownerswish'));
  await ann.post(
    46_030,
    asked.tags.filter(([name]) => name === 'd'),
    note,
  );
  await s.posted(note, 9);

  const words = Object.keys(expected);
  await expectFound(s, expected);
  await caughtUp(d, 'audit', s.community.id);
  const held = () => d.database.admin`
    select seq, subject, scope, role, granter, since, until from grants where community = ${s.community.id} order by seq`;
  const before = [...(await held())];
  await ann.post(62, VANISH);
  expect(finds(await s.inAnswers(words), words)).toEqual([]);
  await bob.post(9, [['h', 'hers']], 'Hello again');
  await caughtUp(d, 'workflows', s.community.id);
  await expectGone(s, words, kept.word);
  expect([...(await held())]).toEqual(before);

  // The chain still vouches for all that a redacted grant says.
  await d.database.admin`update grants set role = 'owner' where granter = ${ann.pubkey} and subject = ${cat.pubkey}`;
  expect(await owner.call('verifyaudit', {})).toMatchObject({ status: 'invalid' });
});

test('no method, route or filter gives an insider back what she had written before she vanished', async () => {
  const planted = await plant(d, 'members');
  const { insider } = planted;
  const requests = await findRequests(planted, d.relay.port);
  const { client } = insider;
  const isNotice = ([verb, , event]: (typeof client.frames)[0]) => verb === 'EVENT' && event.kind === 20_005;
  const found = async () => {
    // A removal notice gives a channel's readers the ids of what has just gone, which they could read until then.
    client.frames.splice(0, Number.POSITIVE_INFINITY, ...client.frames.filter((frame) => !isNotice(frame)));
    const { findings } = await sweep(d, planted, insider, requests);
    return [...new Set(findings.map(({ canary }) => canary))].sort();
  };
  expect(await found()).toEqual(expect.arrayContaining(['a message', 'an edit', 'a file', "a run's input"]));
  // Notices are made only while someone asks for them, as a sweep does for a moment.
  await client.subscribe('notices', { kinds: [20_005] });
  expect(await client.publish(insider.key.sign({ kind: 62, tags: VANISH }))).toMatchObject({ ok: true });
  const notice = await client.take((frame) => frame[1] === 'live' && isNotice(frame));
  expect(notice[2]).toMatchObject({ content: '', tags: expect.arrayContaining([['e', expect.any(String)]]) });
  // What her live subscription was sent before.
  client.frames.length = 0;
  const ofChannels = ['a hidden channel', 'a direct channel', 'its name', 'its topic', "a public channel's name"];
  const ofRepository = ['a repository', 'a branch', 'a commit', "a repository's file"];
  const ofOthers = ['a justification', 'a reaction', 'the id of a reaction', 'the id of a message'];
  // Her typing is stored nowhere, and lapses by itself.
  const typing = [{ '#h': planted.known.channels.slice(0, 1), kinds: [20_002], authors: [insider.key.pubkey] }];
  const ask = async () => (await planted.community.call('/query', { as: insider.key, body: typing })).json;
  await expect.poll(ask, SELDOM).toEqual([]);
  const left = [...ofChannels, ...ofRepository, ...ofOthers].sort();
  await expect.poll(found, SELDOM).toEqual(left);
});

test('the sweep finds what a build that forgets reposts leaves', async () => {
  const patch = { file: 'schema/copies.js', from: 'Kind.repost, Kind.genericRepost,', to: '' };
  await withPatchedBuild(patch, async (main) => {
    const broken = await deploy({}, undefined, { main });
    onTestFinished(() => broken.stop());
    const s = await scene(broken);
    const planted = await s.plant('by id');
    await REQUESTS['by id'](s, planted);
    expect(placesWith(await everywhere(broken, s, [planted.word]), planted.word)).toEqual(
      expect.arrayContaining(['query', 'export', 'backup', 'events.body']),
    );
  });
});
