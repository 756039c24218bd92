import { describe, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { sweep } from '../../../subsystems/store/erasure/sweep.ts';
import { EVENTUALLY, openCommunity, publishAll, refused, useDeployment } from '../support/acceptance.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { exportText, importText } from '../support/transfer.ts';
import { ON_MESSAGE, say, yamlOf } from '../support/workflows.ts';
import { newWord, scene } from './planting.ts';
import { inTables, placesWith } from './traces.ts';

const d = useDeployment('auto');
const other = newKey();
const repostOf = (event, tags = [['e', event.id]]) => other.sign({ kind: 6, tags, content: JSON.stringify(event) });

describe.concurrent('a repost', () => {
  test.each([
    ['its id', (event) => ({ kind: 5, tags: [['e', event.id]] })],
    ['its address', (event) => ({ kind: 5, tags: [['a', `30023:${event.pubkey}:\0"é`]] })],
    ['its author', () => ({ kind: 62, tags: [['relay', 'ALL_RELAYS']] })],
  ])('of an event that was never here goes with %s, and stays out', async (_, request) => {
    const { client, key } = await openCommunity(d);
    const article = (created_at: number) => key.sign({ kind: 30_023, tags: [['d', '\0"é']], created_at });
    const [original, later] = [article(nowSeconds() - 10), article(nowSeconds() + 10)];
    const [repost, ofLater] = [repostOf(original), repostOf(later)];
    await publishAll(client, repost, ofLater);
    await publishAll(client, key.sign(request(original)));
    expect(await client.query({ kinds: [6] })).toEqual([ofLater]);
    for (const late of [repost, repostOf(original, [])])
      expect(await client.publish(late)).toEqual(refused('blocked', 'deleted'));
  });

  test("stays if it holds no copy, if its original is only replaced, or if the deletion is a stranger's", async () => {
    const { client, key } = await openCommunity(d);
    const [note, deleted] = [key.sign(), key.sign()];
    const profile = key.sign({ kind: 0, created_at: nowSeconds() - 1 });
    const reposts = [
      repostOf(note),
      repostOf(profile),
      other.sign({ kind: 6, tags: [['e', deleted.id]], content: '' }),
    ];
    await publishAll(client, note, deleted, profile, ...reposts);
    await publishAll(client, key.sign({ kind: 0 }), key.sign({ kind: 5, tags: [['e', deleted.id]] }));
    await publishAll(client, newKey().sign({ kind: 5, tags: [['e', note.id]] }));
    expect(idsOf(await client.query({ kinds: [6] })).sort()).toEqual(idsOf(reposts).sort());
  });

  test('that the released version stored goes by its e tag', async () => {
    const { community, client, key } = await openCommunity(d);
    const note = key.sign();
    await publishAll(client, note, repostOf(note));
    await d.database.admin`
      delete from postings where term in (select unnest(terms[2:]) from events where community = ${community.id} and kind = 6)`;
    await publishAll(client, key.sign({ kind: 5, tags: [['e', note.id]] }));
    expect(await client.query({ kinds: [6] })).toEqual([]);
  });
});

test.concurrent('an import of an erased message brings back none of its copies, in any order', async () => {
  const s = await scene(d);
  const { author, message, word } = await s.plant('imported');
  const before = await exportText(d, s.community);
  await author.post(5, [['e', message.id]]);
  const lines = before.trim().split('\n');
  await importText(d, s.community, [...lines.toReversed(), ...lines].join('\n'));
  expect(placesWith(await s.inAnswers([word]), word)).toEqual([]);
});

test.concurrent('an upload stays until the last message that has it goes', async () => {
  const { ann, media } = await scene(d);
  const { url, path } = await media.upload(ann.key);
  const messages = [await ann.post(9, [['h', 'room']], url), await ann.post(1, [], url)];
  const statuses: unknown[] = [];
  for (const { id } of messages) {
    await ann.post(5, [['e', id]]);
    statuses.push(...(await media.statuses(path, ann.key)));
  }
  expect(statuses).toEqual([200, 404]);
  expect(await ann.call('blobusage', ann.pubkey)).toMatchObject({ used: 0 });
});

test.concurrent("a workflow's post stays if it repeats nothing, and its source goes with its event", async () => {
  const s = await scene(d);
  const [thanks, unsaid] = [newWord('thanks'), newWord('unsaid')];
  const source = yamlOf(ON_MESSAGE, [say(`${thanks} {{trigger.author}}`), say(unsaid, { if: 'false' })]);
  const workflow = await s.owner.post(
    30_620,
    [
      ['h', 'room'],
      ['d', 'polite'],
    ],
    source,
  );
  const message = await s.ann.post(9, [['h', 'room']], 'Hello');
  await s.posted(thanks, 9);
  await s.ann.post(5, [['e', message.id]]);
  await s.posted(thanks, 9);
  expect(placesWith(await inTables(d), unsaid)).toContain('workflow_versions.source');
  await s.owner.post(5, [['e', workflow.id]]);
  expect(placesWith(await inTables(d), unsaid)).toEqual([]);
});

test.concurrent('a request for approval that the released version stored goes with its trigger', async () => {
  const s = await scene(d);
  const { author, message, word } = await s.plant('released');
  await d.database.admin`
    delete from postings where card in (select card from events where community = ${s.community.id} and kind = 46010)`;
  await author.post(5, [['e', message.id]]);
  expect(placesWith(await s.inAnswers([word]), word)).toEqual([]);
});

test.concurrent("an author may delete her workflow's post, and nobody else", async () => {
  const s = await scene(d);
  const { word } = await s.plant('posted');
  const [post] = await s.owner.client.query({ kinds: [9], authors: [s.community.self] });
  await s.bob.post(5, [['e', post.id]]);
  await s.posted(word, 9);
  await s.owner.post(5, [['e', post.id]]);
  expect(await s.owner.client.count({ ids: [post.id] })).toBe(0);
});

test.concurrent("an agent's deletion takes its owner's edit, whether it names the message or the edit", async () => {
  const { owner, person, bob } = await scene(d);
  const [agent, h] = [await person(), ['h', 'room']];
  const { code } = await owner.call('createinvite', { class: 'agent', kinds: [9] });
  await agent.post(28_934, [['claim', code]]);
  await owner.postIn('room', 9000, ['p', agent.pubkey]);
  const messages = [await agent.post(9, [h]), await agent.post(9, [h])];
  const edits = await Promise.all(messages.map(({ id }) => owner.post(40_003, [h, ['e', id]])));
  const request = [
    ['e', messages[0].id],
    ['e', edits[1].id],
  ];
  await bob.post(5, request);
  expect(await owner.client.count({ kinds: [40_003] })).toBe(2);
  await agent.post(5, request);
  expect(await owner.client.query({ ids: idsOf([...messages, ...edits]) })).toEqual([messages[1]]);
});

test.concurrent("a run's outbox goes with the message that set it off", async () => {
  const s = await scene(d);
  const { author, message, word } = await s.plant('outbox');
  await d.database
    .admin`update jobs set outbox = ${JSON.stringify([{ content: word }])} where community = ${s.community.id}`;
  await author.post(5, [['e', message.id]]);
  expect(placesWith(await inTables(d), word).filter((place) => !place.startsWith('search'))).toEqual([]);
  await s.posted('the event that set it off was deleted', 46_007);
});

test.concurrent('an event is not erased before its second', async () => {
  const { community, client, key } = await openCommunity(d);
  const second = nowSeconds() + 3;
  await publishAll(client, key.sign({ tags: [['expiration', String(second)]] }));
  const removal = async () => {
    await sweep(d.store.control, async () => false);
    return d.database.admin`select at from acts where community = ${community.id} and action = 'expired'`;
  };
  await expect.poll(removal, EVENTUALLY).toHaveLength(1);
  expect((await removal())[0].at.getTime()).toBeGreaterThanOrEqual(second * 1000);
});
