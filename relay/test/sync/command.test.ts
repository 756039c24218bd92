import { once } from 'node:events';
import { finalizeEvent } from 'nostr-tools/pure';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { unseal } from '../../runtime/seal.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { inProcess } from '../support/in-process.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { launch } from '../support/relay-process.ts';
import { CLOSED_TO_OTHERS, team } from '../workspace/team.ts';
import { far, fill, notes, plain } from './far.ts';

const DAY = 86_400;
const SOON = { timeout: 30_000 };

let deployment: Deployment;
beforeAll(async () => {
  deployment = await deploy({ MERIDIAN_CONSUMERS: 'none' });
});
afterAll(() => deployment.stop());

async function sync({ host }, ...args) {
  const { status, stdout, stderr } = await inProcess(['sync', '--json', '--host', host, ...args], deployment.env);
  return { status, stderr, ...(stdout && JSON.parse(stdout)) };
}

const pair = () => Promise.all([deployment.community(), deployment.community()]);
const held = async (community, filter = { kinds: [1] }) =>
  idsOf(await (await community.connect()).query({ ...filter, limit: 2000 })).sort();
const offered = (stand) => stand.sent.filter(([verb]) => verb === 'EVENT').map(([, event]) => event.id);

describe('with negentropy', () => {
  test('only the difference crosses, both ways, and arrives as imported', async () => {
    const [here, there] = await pair();
    // Ours are more than one batch of a push.
    const [shared, ours, theirs] = [notes(100), notes(210), notes(40)];
    const deletion = newKey();
    const regretted = deletion.sign();
    await fill(here, [...shared, ...ours, regretted]);
    await fill(there, [...shared, ...theirs, deletion.sign({ kind: 5, tags: [['e', regretted.id]] })]);
    const stand = await far(deployment, there);
    const both = [stand.url, '--direction', 'both'];
    expect(await sync(here, ...both)).toMatchObject({
      status: 0,
      method: 'negentropy',
      stored: 41,
      duplicate: 0,
      sent: 210,
    });
    expect(await held(here)).toEqual(idsOf([...shared, ...ours, ...theirs]).sort());
    expect(await held(there)).toEqual(await held(here));
    const [{ imported }] = await deployment.store.reads`
      select count(*) as imported from events where community = ${here.id} and imported`;
    expect(imported).toBe(41);
  });

  test('history is stored oldest first, so that the order of acceptance reads rightly', async () => {
    const [here, there] = await pair();
    const start = nowSeconds() - DAY;
    // More than one page.
    const events = notes(560, (i) => start + i);
    await fill(there, events);
    await sync(here, (await far(deployment, there)).url);
    const copied = await (await here.connect()).query({ kinds: [1], order: 'accepted', after: 0, limit: 2000 });
    expect(idsOf(copied)).toEqual(idsOf(events));
  });

  test('it divides a set that is too big, and waits out short pages and rate limits', async () => {
    const [here, there] = await pair();
    const start = nowSeconds() - 400 * DAY;
    const events = notes(300, (i) => start + i * DAY);
    await fill(there, events);
    await fill(here, [...events.filter((_, i) => i % 3 > 0), ...notes(5)]);
    const slowed = new Set();
    const stand = await far(deployment, there, {
      up(frame, answer) {
        const [verb, subject, filter] = frame;
        const inside = ({ created_at }) =>
          created_at >= (filter.since ?? 0) && created_at <= (filter.until ?? Infinity);
        if (verb === 'NEG-OPEN' && events.filter(inside).length > 150)
          return void answer('NEG-ERR', subject, 'blocked: too many');
        if (['EVENT', 'REQ', 'NEG-MSG'].includes(verb) && slowed.size < slowed.add(verb).size) {
          const head = { EVENT: ['OK', subject.id, false], REQ: ['CLOSED', subject], 'NEG-MSG': ['NEG-ERR', subject] }[
            verb
          ];
          return void answer(...head, 'rate-limited: slow down');
        }
        return verb === 'REQ' ? [verb, subject, { ...filter, limit: 7 }] : frame;
      },
    });
    expect(await sync(here, stand.url, '--direction', 'both')).toMatchObject({ status: 0, stored: 100, sent: 5 });
    expect(slowed.size).toBe(3);
    expect(await held(here)).toEqual(await held(there));
  });

  test('what is forged, unasked for or withheld is counted and not stored', async () => {
    const [here, there] = await pair();
    const [good, forged, withheld] = notes(3);
    await fill(there, [good, forged, withheld]);
    const stand = await far(deployment, there, {
      down(frame, answer) {
        if (frame[0] !== 'EVENT') return frame;
        if (frame[2].id === good.id) answer('EVENT', frame[1], newKey().sign({ kind: 7 }));
        if (frame[2].id === forged.id) return ['EVENT', frame[1], { ...forged, content: 'altered' }];
        return frame[2].id === withheld.id ? undefined : frame;
      },
    });
    const result = await sync(here, stand.url, '--filter', '{"kinds":[1]}');
    expect(result).toMatchObject({ status: 1, stored: 1, bad: 1, missing: 1, skipped: 1 });
    expect(result.stderr).toContain(`event ${forged.id} is left out: the id is not the hash`);
    expect(await held(here, { kinds: [1, 7] })).toEqual([good.id]);
  });
});

describe('with paging', () => {
  test('pages that end within a second lose nothing, and the next run starts at the cursor', async () => {
    const [here, there] = await pair();
    const start = nowSeconds() - 30 * DAY;
    const [ours, theirs] = [notes(210), notes(140, (i) => start + Math.floor(i / 37))];
    await Promise.all([fill(here, ours), fill(there, theirs)]);
    const stand = await far(deployment, there, plain(50));
    const both = [stand.url, '--direction', 'both'];
    expect(await sync(here, ...both)).toMatchObject({ status: 0, method: 'paging', stored: 140, sent: 210 });
    expect(await held(here)).toEqual(await held(there));

    const [wrapped, ancient, oldOfOurs] = [2 * DAY, 20 * DAY, 20 * DAY].map(
      (age) => notes(1, () => nowSeconds() - age)[0],
    );
    await Promise.all([fill(there, [wrapped, ancient]), fill(here, [oldOfOurs])]);
    expect(await sync(here, ...both)).toMatchObject({ status: 0, stored: 1, sent: 1 });
    expect(await sync(here, stand.url, '--full')).toMatchObject({ status: 0, stored: 1 });
    await fill(
      there,
      notes(1, () => start),
    );
    await deployment.store.writes`update sync_cursors set walked = walked - ${8 * DAY} where community = ${here.id}`;
    expect(await sync(here, stand.url)).toMatchObject({ status: 0, stored: 1 });
    expect(await held(here)).toEqual(await held(there));
  });

  test('the cursors stay behind a broken run, a second that does not fit a page, and a refusal', async () => {
    const [here, there] = await pair();
    const crowded = nowSeconds() - 30 * DAY;
    await fill(there, [...notes(60, () => crowded), ...notes(70), ...notes(5, () => crowded - 9)]);
    let pages = 0;
    const stand = await far(deployment, there, {
      ...plain(50),
      // Without AUTH there are no other connections, whose answers would count as pages.
      down: (frame) =>
        frame[0] === 'AUTH'
          ? undefined
          : frame[0] === 'EOSE' && ++pages === 2
            ? void stand.cut()
            : plain(50).down(frame),
    });
    expect(await sync(here, stand.url)).toMatchObject({
      status: 75,
      stderr: expect.stringContaining('safe to run again'),
    });
    const partial = await sync(here, stand.url);
    expect(partial).toMatchObject({ status: 1, gaps: 1, stderr: expect.stringContaining(`dated ${crowded}`) });
    expect(await held(here)).toHaveLength(125);
    stand.habits = plain(100);
    expect(await sync(here, stand.url)).toMatchObject({ status: 0, stored: 10 });

    const [owed] = notes(1);
    await fill(here, [owed, ...notes(1)]);
    stand.habits = {
      up: (frame, answer) =>
        frame[1].id === owed.id
          ? void answer('OK', owed.id, false, 'restricted: \x1b[2Jpay')
          : plain(50).up(frame, answer),
    };
    const refused = await sync(here, stand.url, '--direction', 'push');
    expect(refused).toMatchObject({ status: 1, refused: 1, stderr: expect.stringContaining('restricted:  [2Jpay') });
    stand.habits = plain(50);
    expect(await sync(here, stand.url, '--direction', 'push')).toMatchObject({ status: 0, sent: 2 });
    expect(await held(there)).toContain(owed.id);
  });
});

describe('access', () => {
  test('nothing gated leaves unless it is named, not even as an id', async () => {
    const { community: here, ann, bob } = await team(deployment, 'open');
    await ann.create('secret', CLOSED_TO_OTHERS, bob);
    await ann.create('other', CLOSED_TO_OTHERS, bob);
    const [note, secret, other] = [await ann.post(1), await ann.postIn('secret', 9), await ann.postIn('other', 9)];
    const [reaction, message] = [await bob.post(7, [['e', secret.id]]), await ann.post(4, [['p', bob.pubkey]])];
    await ann.post(1, [['-']]);
    const there = await deployment.community();
    // With 32 or more there, this side answers with its ids.
    await fill(there, notes(40));
    const stand = await far(deployment, there);
    const push = async (...args) => {
      stand.sent.length = 0;
      await sync(here, stand.url, '--direction', 'push', ...args);
      return offered(stand).sort();
    };
    expect(await push()).toEqual([note.id]);
    const said = JSON.stringify(stand.sent.filter(([verb]) => verb === 'NEG-MSG'));
    expect([note, secret, other, reaction, message].filter(({ id }) => said.includes(id))).toEqual([note]);
    expect(await push('--gated', 'channel:secret')).toEqual(idsOf([secret, reaction]).sort());
    expect(await push('--gated', 'private', '--filter', '{"kinds":[4]}')).toEqual([message.id]);
    stand.habits = plain(50);
    expect(await push()).toEqual([note.id]);
  });

  test("the other relay's events grant nothing, and reach no closed channel and no banned key's name", async () => {
    const { community: here, owner, ann, bob, stranger } = await team(deployment, 'open');
    await ann.create('secret', CLOSED_TO_OTHERS);
    await owner.post(9040, [['p', bob.pubkey]]);
    const there = await deployment.community();
    const [maker, intruder] = [await there.connect(ann.key), await there.connect(stranger.key)];
    const put = async (client, event) => {
      expect(await client.publish(event)).toMatchObject({ ok: true });
      return event;
    };
    for (const id of ['secret', 'theirs']) await put(maker, ann.sign(9007, [['h', id]]));
    await put(
      maker,
      ann.sign(9000, [
        ['h', 'secret'],
        ['p', stranger.pubkey],
      ]),
    );
    const [, foreign] = [
      await put(intruder, stranger.sign(9, [['h', 'secret']])),
      await put(maker, ann.sign(9, [['h', 'theirs']])),
    ];
    await put(intruder, stranger.sign(7, [['e', foreign.id]]));
    await put(
      maker,
      ann.sign(30_617, [
        ['d', 'repo'],
        ['maintainers', stranger.pubkey],
      ]),
    );
    await put(maker, bob.sign(1));
    const own = await put(maker, ann.sign(9, [['h', 'secret']]));
    const stand = await far(deployment, there);

    expect(await sync(here, stand.url)).toMatchObject({ status: 0, stored: 1 });
    expect(idsOf(await ann.messages('secret'))).toEqual([own.id]);
    await expect(stranger.messages('secret')).rejects.toThrow(/^restricted:/);
    const named = await sync(here, stand.url, '--gated', 'channel:theirs');
    expect(named).toMatchObject({
      status: 0,
      stored: 2,
      stderr: expect.stringContaining('nobody can read yet ("theirs")'),
    });
    // Until the pod has heard of the channel, it answers as for one that does not exist.
    const answer = () => ann.messages('theirs').catch(({ message }) => message);
    await expect.poll(answer, SOON).not.toEqual([]);
    expect(await answer()).toMatch(/^restricted:/);
  });

  test("the other relay edits nobody's message, and brings back nothing that was removed here", async () => {
    const { community: here, owner, ann, bob, cat } = await team(deployment, 'open');
    await ann.create('secret', CLOSED_TO_OTHERS, bob);
    const h = ['h', 'secret'];
    const edit = (by, { id }) => by.sign(40_003, [h, ['e', id]]);
    const [regretted, moderated] = [await bob.postIn('secret', 9), await bob.postIn('secret', 9)];
    await bob.postIn('secret', 40_003, ['e', regretted.id]);
    await ann.postIn('secret', 9005, ['e', moderated.id]);
    const [message, banned, lapsed] = [ann.sign(9, [h]), bob.sign(1), bob.sign(1, [], '', nowSeconds() - 40 * DAY)];
    const takenBack = await cat.post(1);
    await owner.post(9040, [['p', cat.pubkey]]);
    await owner.call('banevent', banned.id);
    await owner.call('setretention', { keepDays: 30 });
    const [honest, forged] = [edit(ann, message), edit(bob, message)];
    const reaction = bob.sign(7, [['e', moderated.id]]);
    const removed = [moderated, banned, lapsed];
    const deletions = [bob.sign(5, [['e', regretted.id]]), cat.sign(5, [['e', takenBack.id]])];
    const { sealedKey, self } = await deployment.store.directory.get(here.id);
    const key = unseal(Buffer.from(deployment.env.MERIDIAN_SECRET, 'hex'), sealedKey, self);
    const ofCopy = finalizeEvent({ kind: 30_618, created_at: nowSeconds(), tags: [['d', 'code']], content: '' }, key);
    const page = [honest, forged, message, reaction, ...removed, ...deletions, ofCopy];
    // A relay that checks only signatures.
    const stand = await far(deployment, await deployment.community(), {
      up(frame, answer) {
        if (frame[0] !== 'REQ') return plain(50).up(frame, answer);
        for (const event of page) answer('EVENT', frame[1], event);
        return void answer('EOSE', frame[1], ['finish']);
      },
    });
    const result = await sync(here, stand.url);
    expect(idsOf(await ann.client.query({ kinds: [1, 7, 9, 30_618, 40_003] })).sort()).toEqual(
      idsOf([message, honest, reaction]).sort(),
    );
    expect(await owner.client.query({ kinds: [7] })).toEqual([]);
    expect(result).toMatchObject({ status: 0, stored: 4, deleted: 1, skipped: 5 });
  });

  test('it authenticates with a key that the other operator can let in', async () => {
    const [here, { community: there, owner, ann }] = await Promise.all([
      deployment.community('members'),
      team(deployment),
    ]);
    await ann.post(1);
    const stand = await far(deployment, there);
    const { pubkey, npub } = await sync(here, '--show-key');
    expect(pubkey).not.toBe(here.self);
    expect(await sync(here, stand.url)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(`let ${npub} read`),
    });
    await owner.post(9030, [['p', pubkey]]);
    expect(await sync(here, stand.url)).toMatchObject({ status: 0, method: 'negentropy', stored: 1 });
    expect(await sync(here, stand.url, '--direction', 'push')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('--gated community'),
    });
  });
});

test.each([
  ['negentropy', {}],
  ['paging', plain(50)],
])('--follow keeps a filtered link by %s through a lost connection', async (method, habits) => {
  const [here, there] = await pair();
  const [before, fromThere, fromHere, meanwhile] = [notes(3), notes(2), notes(2), notes(2)];
  await fill(there, before);
  const stand = await far(deployment, there, habits);
  const args = [
    'sync',
    '--json',
    '--host',
    here.host,
    stand.url,
    '--follow',
    '--direction',
    'both',
    '--filter',
    '{"kinds":[1]}',
  ];
  const child = launch(args, deployment.env);
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  await expect.poll(() => output, SOON).toContain(`Caught up by ${method} (3 stored`);

  const [near, distant] = [await here.connect(), await there.connect()];
  const agree = (count) =>
    expect
      .poll(() => Promise.all([near, distant].map((client) => client.count({ kinds: [1] }))), SOON)
      .toEqual([count, count]);
  const unwanted = () => newKey().sign({ kind: 7 });
  await Promise.all([fill(there, [unwanted(), ...fromThere]), fill(here, [unwanted(), ...fromHere])]);
  await agree(7);
  expect(offered(stand).sort()).toEqual(idsOf(fromHere).sort());
  stand.cut();
  await Promise.all([fill(there, [meanwhile[0]]), fill(here, [meanwhile[1]])]);
  await agree(9);
  expect([await near.count({ kinds: [7] }), await distant.count({ kinds: [7] })]).toEqual([1, 1]);
  child.kill('SIGINT');
  expect(await once(child, 'close')).toEqual([0, null]);
  expect(output).toContain('"stored":6');
});

test('a wrong URL or filter is named before anything is dialled', async () => {
  const here = await deployment.community();
  const stand = await far(deployment, here);
  const results = await Promise.all([
    sync(here, 'ftp://127.0.0.1'),
    sync(here, stand.url, '--filter', '{"kinds":["1"]}'),
    sync(here, stand.url, '--filter', '{"limit":5}'),
    sync(here, stand.url, '--direction', 'push', '--gated', 'channel:typo'),
  ]);
  expect(results).toMatchObject(
    ["relay's URL", 'kinds must be', 'every match', 'no channel here'].map((text) => ({
      status: 2,
      stderr: expect.stringContaining(text),
    })),
  );
  expect(stand.sent).toEqual([]);
});
