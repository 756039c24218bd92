import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { useDeployment } from './support/acceptance.ts';
import { idsOf, newKey } from './support/keys.ts';
import { exportText, importText } from './support/transfer.ts';
import { ON_MESSAGE, say as reply, yamlOf } from './support/workflows.ts';
import { far } from './sync/far.ts';
import { CLOSED_TO_OTHERS, team } from './workspace/team.ts';

const deployment = useDeployment('auto');

const jsonl = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join('');

async function run({ host }, args: string[], input?: string) {
  const { status, stdout, stderr } = await deployment.meridian([...args, '--json', '--host', host], input);
  return { status, stderr, ...(stdout && JSON.parse(stdout)) };
}
const load = (community, lines, ...gated: string[]) => importText(deployment, community, jsonl(lines), { gated });
/** What makes the command exit with 0. */
const CLEAN = { bad: 0, spared: 0 };

async function dump(community) {
  return (await exportText(deployment, community))
    .trimEnd()
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
/** As the first release wrote an export. */
const withoutNotes = (lines) => lines.filter(({ record }) => !record).map(({ readers: _, ...line }) => line);
const FORMATS = [
  ['an export', (lines) => lines],
  ['an export without notes', withoutNotes],
] as const;

/** Those of these events that a community holds. */
async function held(community, events) {
  const ids = new Set(idsOf(await dump(community)));
  return events.filter(({ id }) => ids.has(id));
}

async function openDirect(from, to) {
  const { message } = await from.try(41_010, [['p', to.pubkey]]);
  return JSON.parse(message.replace('response:', '')).channel_id;
}

describe('who may read', () => {
  test.each(FORMATS)('a direct channel stays direct in %s', async (_, format) => {
    const { community, ann, bob } = await team(deployment);
    const id = await openDirect(ann, bob);
    const message = await ann.postIn(id, 9);
    const copy = await team(deployment);
    expect(await load(copy.community, format(await dump(community)))).toMatchObject(CLEAN);
    const letIn = [
      ['h', id],
      ['p', copy.owner.pubkey],
      ['reason', 'curious'],
    ];
    expect((await copy.owner.try(9000, letIn, 'curious')).ok).toBe(false);
    expect(await copy.owner.client.query({ ids: [message.id] })).toEqual([]);
    expect(
      await run(copy.community, ['grant', 'add', copy.ann.pubkey, '--role', 'member', '--channel', id]),
    ).toMatchObject({ status: 0 });
    await expect.poll(() => copy.ann.client.query({ ids: [message.id] })).toEqual([message]);
    expect(await dump(copy.community)).toContainEqual({ ...message, readers: 'direct' });
  });

  test.each(FORMATS)('a private history in %s enters a more open channel only if that is named', async (_, format) => {
    const { community, ann, bob } = await team(deployment);
    const copy = await team(deployment);
    const history = [];
    for (const id of ['public', "some one's"]) {
      await ann.create(id, CLOSED_TO_OTHERS, bob);
      await copy.cat.create(id, id === 'public' ? [] : CLOSED_TO_OTHERS);
      const message = await ann.postIn(id, 9);
      history.push(message, await bob.post(7, [['e', message.id]]), await bob.post(1985, [['e', message.id]]));
    }
    // Its state comes last, and nothing says which channel a reaction was in.
    const lines = format(await dump(community))
      .map(({ channel: _, ...line }) => line)
      .sort((a, b) => a.kind - b.kind);
    const refused = await load(copy.community, lines);
    expect(refused.bad).toBeGreaterThanOrEqual(history.length);
    expect(refused.told).toMatch(/is not\..* --gated channel:public\n/);
    expect(refused.told).toMatch(/has other members\..* --gated 'channel:some one'\\''s'\n/);
    expect(await held(copy.community, history)).toEqual([]);
    const named = await load(copy.community, lines, 'channel:public', "channel:some one's");
    expect([named.bad, await held(copy.community, history)]).toEqual([0, history]);
  });

  test.each(FORMATS)("a members' history in %s enters an open community only if that is named", async (_, format) => {
    const { community, ann } = await team(deployment);
    await ann.create('general');
    const events = [await ann.post(1), await ann.postIn('general', 9), await ann.post(1984, [['p', newKey().pubkey]])];
    const copy = await team(deployment, 'open');
    await copy.cat.create('general');
    const lines = format(await dump(community));
    const visible = async () => idsOf(await copy.stranger.client.query({ ids: idsOf(events) })).sort();
    expect(await load(copy.community, lines)).toMatchObject({
      bad: expect.toSatisfy((count) => count >= 2),
      told: expect.stringContaining('--gated community'),
    });
    expect(await visible()).toEqual([]);
    expect(await load(copy.community, lines, 'community')).toMatchObject(CLEAN);
    await expect.poll(visible).toEqual(idsOf(events.slice(0, 2)).sort());
  });

  test('an export of format 1 shows nothing in an open community, though its lists of members come last', async () => {
    const fixture = (name: string) => readFileSync(new URL(`format-1/fixtures/${name}`, import.meta.url), 'utf8');
    const { events } = JSON.parse(fixture('written.json'));
    const folder = mkdtempSync(join(tmpdir(), 'meridian-import-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const file = join(folder, 'export.jsonl');
    writeFileSync(file, `${jsonl([events.note])}${'\n'.repeat(3000)}${fixture('export.jsonl')}`);
    const copy = await deployment.community();
    expect(await run(copy, ['import', file])).toMatchObject({ status: 1 });
    expect(await run(copy, ['import'], readFileSync(file, 'utf8'))).toMatchObject({ status: 1 });
    expect(await (await copy.connect()).query({ ids: idsOf(Object.values(events)) })).toEqual([]);
    expect(await run(copy, ['import', file, '--gated', 'community'])).toMatchObject({ status: 0 });
    expect(await dump(copy)).toEqual(expect.arrayContaining([events.note, { ...events.inDirect, readers: 'direct' }]));
  });

  test("an open community's export needs no flag, and can be imported again once its channels have owners", async () => {
    const { community, ann } = await team(deployment, 'open');
    await ann.create('secret', CLOSED_TO_OTHERS);
    await ann.post(1);
    const [copy, lines] = [await deployment.community(), await dump(community)];
    expect(await load(copy, lines)).toMatchObject(CLEAN);
    await run(copy, ['grant', 'add', newKey().pubkey, '--role', 'owner', '--channel', 'secret']);
    expect(await load(copy, lines)).toMatchObject({ ...CLEAN, stored: 0 });
  });

  test("a public relay's dump needs no flag for a stranger's event of a membership kind", async () => {
    const lines = [newKey().sign({ kind: 8000 }), newKey().sign()];
    expect(await load(await deployment.community(), lines)).toMatchObject({ ...CLEAN, stored: 1 });
  });

  test('a pull leaves out an event of a private channel that names none and has outlived its target', async () => {
    const [there, here] = [await team(deployment), await team(deployment)];
    const { pubkey } = await run(here.community, ['sync', '--show-key']);
    await there.owner.post(9030, [['p', pubkey]]);
    await there.ann.create('plans', CLOSED_TO_OTHERS, { pubkey });
    await there.ann.create('others', CLOSED_TO_OTHERS);
    const [message, note] = [await there.ann.postIn('plans', 9), await there.ann.post(1)];
    const about = async ({ id }) => [await there.ann.post(1985, [['e', id]]), await there.ann.post(5, [['e', id]])];
    const [hidden, shown] = [await about(message), await about(note)];
    const { url } = await far(deployment, there.community);
    expect(await run(here.community, ['sync', url, '--filter', '{"kinds":[5,1985]}'])).toMatchObject({ status: 0 });
    expect(await held(here.community, [...hidden, ...shown])).toEqual(shown);
  });

  test('a dump that breaks off before it describes a channel leaves that channel out', async () => {
    const key = newKey();
    const message = key.sign({ kind: 9, tags: [['h', 'talk']] });
    const input = `${jsonl([message, key.sign({ kind: 7, tags: [['e', message.id]] }), key.sign()])}{"id":"`;
    expect(await run(await deployment.community(), ['import'], input)).toMatchObject({
      stored: 1,
      bad: 3,
      stderr: expect.stringContaining('--gated channel:talk'),
    });
  });

  test('a pull widens neither a community nor a channel, and keeps a direct one direct', async () => {
    const [there, here] = [await team(deployment), await team(deployment, 'open')];
    const { pubkey } = await run(here.community, ['sync', '--show-key']);
    await there.owner.post(9030, [['p', pubkey]]);
    await there.ann.create('plans', CLOSED_TO_OTHERS, { pubkey });
    await here.cat.create('plans');
    const direct = await openDirect(there.ann, { pubkey });
    const [note, message, aside] = [
      await there.ann.post(1),
      await there.ann.postIn('plans', 9),
      await there.ann.postIn(direct, 9),
    ];
    const events = [note, message, await there.ann.post(7, [['e', message.id]])];
    const { url } = await far(deployment, there.community);
    const pull = (...names: string[]) =>
      run(here.community, ['sync', url, ...names.flatMap((name) => ['--gated', name])]);

    expect(await pull()).toMatchObject({ status: 1, stored: 0, stderr: expect.stringContaining('--gated community') });
    expect(await pull('community', 'channels', 'private')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('--gated channel:plans'),
    });
    expect(await held(here.community, events)).toEqual([note]);
    expect(await dump(here.community)).toContainEqual({ ...aside, readers: 'direct' });
    expect(await pull('community', 'channel:plans')).toMatchObject({ status: 0 });
    expect(await held(here.community, events)).toEqual(events);
  });
});

describe('deletions', () => {
  const [relay, founder, moderator, author, stranger] = [1, 2, 3, 4, 5].map(() => newKey());
  const h = ['h', 'room'];
  const say = (content: string, ...tags) => author.sign({ kind: 9, content, tags: tags.length > 0 ? tags : [h] });
  const remove = (by, { id }) => by.sign({ kind: 9005, tags: [h, ['e', id]] });
  const admins = (by, key) =>
    by.sign({
      kind: 39_001,
      tags: [
        ['d', 'room'],
        ['p', key.pubkey, 'moderator'],
      ],
    });
  const appointment = [
    founder.sign({ kind: 9007, tags: [h] }),
    founder.sign({ kind: 9000, tags: [h, ['p', moderator.pubkey, 'moderator']] }),
  ];

  test.each([
    ["its relay's list", [admins(relay, moderator)]],
    ["its creator's word", appointment],
  ])("the source's moderator by %s is obeyed in either order, and nobody else", async (_, authority) => {
    const [spam, regretted, innocent, elsewhere] = [say('spam'), say('oops'), say('fine'), say('far', ['h', 'other'])];
    const edit = author.sign({ kind: 40_003, tags: [h, ['e', spam.id]] });
    const reaction = stranger.sign({ kind: 7, tags: [['e', spam.id]] });
    const messages = [spam, edit, regretted, innocent, elsewhere];
    const requests = [
      remove(moderator, spam),
      remove(author, regretted),
      remove(stranger, innocent),
      remove(moderator, elsewhere),
    ];
    const lines = [...authority, ...messages, reaction, ...requests];
    for (const order of [lines, lines.toReversed()]) {
      const community = await deployment.community();
      expect(await load(community, order)).toMatchObject({ ...CLEAN, deleted: 2 });
      expect(await held(community, messages)).toEqual([innocent, elsewhere]);
      expect(await (await community.connect()).query({ kinds: [7] })).toEqual([]);
    }
  });

  test("a later dump erases what the same source brought, and a stranger's list of moderators erases nothing", async () => {
    const community = await deployment.community();
    const messages = [say('one'), say('two')];
    const edit = author.sign({ kind: 40_003, tags: [h, ['e', messages[0].id]] });
    await load(community, [admins(relay, moderator), ...messages, edit]);
    const forged = [admins(stranger, stranger), remove(stranger, messages[1])];
    expect(await load(community, forged)).toMatchObject({ spared: 1 });
    await load(community, [admins(relay, moderator), ...forged]);
    await load(community, [admins(relay, moderator), remove(moderator, messages[0])]);
    expect(await held(community, [...messages, edit])).toEqual([messages[1]]);
  });

  test('a moderator here is obeyed before or after the target comes, but a refused command is not', async () => {
    const { community, ann, bob, cat } = await team(deployment, 'open');
    await ann.create('room');
    const [early, spared, late] = [await bob.postIn('room', 9), await bob.postIn('room', 9), bob.sign(9, [h])];
    const refused = remove(cat.key, spared);
    expect((await cat.client.publish(refused)).ok).toBe(false);
    await ann.postIn('room', 9000, ['p', cat.pubkey, 'moderator']);
    await load(community, [remove(ann.key, early), remove(ann.key, late), refused]);
    await load(community, [late]);
    expect(await held(community, [early, spared, late])).toEqual([spared]);
    for (const event of [early, late]) expect((await bob.client.publish(event)).ok).toBe(false);
  });

  test('a deletion that the dump carries out by its own request is not reported as spared', async () => {
    const { community, ann } = await team(deployment, 'open');
    const copy = await team(deployment, 'open');
    for (const person of [ann, copy.ann]) await person.create('room');
    const message = await ann.postIn('room', 9);
    await load(copy.community, [message]);
    await ann.postIn('room', 5, ['e', message.id]);
    expect(await load(copy.community, await dump(community))).toMatchObject(CLEAN);
    expect(await held(copy.community, [message])).toEqual([]);
  });

  test('what was deleted with no kept request stays deleted through exports and imports', async () => {
    const { community, owner, ann, bob, cat } = await team(deployment, 'open');
    const [taken, banned, vanished, kept] = [
      await ann.post(1),
      await bob.post(1),
      await cat.post(1),
      await bob.post(1),
    ];
    const events = [taken, banned, vanished, kept];
    const before = await dump(community);
    await owner.post(9040, [['p', ann.pubkey]]);
    await (await community.connect()).publish(ann.sign(5, [['e', taken.id]]));
    await owner.call('banevent', banned.id);
    await cat.post(62, [['relay', `ws://${community.host}`]]);
    const after = await dump(community);
    expect([after.filter(({ kind }) => kind === 5), await held(community, events)]).toEqual([[], [kept]]);

    const [joined, next, stepwise] = await Promise.all([1, 2, 3].map(() => deployment.community()));
    expect(await load(joined, [...before, ...after])).toMatchObject(CLEAN);
    await load(next, await dump(joined));
    expect(await load(next, before)).toMatchObject({ ...CLEAN, deleted: 3 });
    expect((await (await next.connect()).publish(taken)).ok).toBe(false);
    // Anyone can write a record, so it erases what was here before only on the operator's word.
    await load(stepwise, before);
    expect(await run(stepwise, ['import'], jsonl(after))).toMatchObject({
      status: 1,
      spared: 3,
      stderr: expect.stringContaining('--trust-deletions'),
    });
    expect(await run(stepwise, ['import', '--trust-deletions'], jsonl(after))).toMatchObject({ status: 0 });
    for (const copy of [joined, next, stepwise]) expect(await held(copy, events)).toEqual([kept]);

    await owner.call('allowevent', banned.id);
    await load(community, [...before, ...after]);
    expect(await held(community, events)).toEqual([banned, kept]);
  });
});

test('a workflow that was applied by method is exported, and arrives paused', async () => {
  const { community, ann } = await team(deployment);
  await ann.create('ops');
  const source =
    'name: Echo\ntrigger:\n  on: message_posted\nsteps:\n  - id: say\n    action: send_message\n    text: heard\n';
  const { workflow_id: id } = await ann.call('applyworkflow', source, { channel: 'ops' });
  const [copy, lines] = [await team(deployment), await dump(community)];
  await copy.owner.post(9030, [['p', ann.pubkey]]);
  const owner = await copy.person(ann.key);
  await owner.create('ops');
  expect(await load(copy.community, lines)).toMatchObject({
    ...CLEAN,
    told: expect.stringContaining('1 workflows, which are paused'),
  });
  expect(await load(copy.community, lines)).toMatchObject({ ...CLEAN, stored: 0 });
  expect(await owner.call('getworkflow', id)).toMatchObject({ source, owner: ann.pubkey, enabled: false });
  expect((await owner.rpc('runworkflow', id, {})).error).toMatch(/not enabled/);
  await owner.call('applyworkflow', source, { id });
  await owner.postIn('ops', 9);
  await expect
    .poll(async () => (await owner.messages('ops')).filter(({ content }) => content === 'heard'), { timeout: 10_000 })
    .toHaveLength(1);
});

test('an old export brings back no workflow that its owner has erased', async () => {
  const { community, ann, bob } = await team(deployment);
  for (const [id, person] of Object.entries({ ann, bob })) {
    await person.create(id);
    await person.call('applyworkflow', yamlOf(ON_MESSAGE, [reply('heard')]), { id, channel: id });
  }
  const records = (await dump(community)).filter(({ record }) => record);
  await ann.post(5, [['a', `30620:${ann.pubkey}:ann`]]);
  await bob.post(62, [['relay', 'ALL_RELAYS']]);
  expect(await load(community, records)).toMatchObject({ ...CLEAN, stored: 0, deleted: 2 });
  expect((await dump(community)).filter(({ kind }) => kind === 30_620)).toEqual([]);
});
