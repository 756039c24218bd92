import { expect, test } from 'vitest';
import { refused, useDeployment } from '../support/acceptance.ts';
import { idsOf } from '../support/keys.ts';
import { SEALED, team } from '../workspace/team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

async function setUp() {
  const people = await team(deployment, 'open');
  const { community, ann, bob } = people;
  await ann.create('g', SEALED, bob);
  const message = await ann.postIn('g', 9);
  await ann.postIn('g', 30_023, ['d', 'plan']);
  const anyone = await community.connect();
  const isPublic = async ({ id }) => (await anyone.query({ ids: [id] })).length > 0;
  return { ...people, message, address: `30023:${ann.pubkey}:plan`, anyone, isPublic };
}

test('an event about a private one is in its channel, by id or by address, stored and live', async () => {
  const { ann, bob, cat, message, address, anyone } = await setUp();
  await anyone.subscribe('live', { authors: [bob.pubkey] });
  const about = [await bob.post(16, [], JSON.stringify(message)), await bob.post(1, [['q', message.id]])];
  for (const kind of [1, 6, 7, 16, 1111, 1621, 1985, 9735, 9802, 31_925])
    about.push(
      await bob.post(kind, [['e', message.id]]),
      await bob.post(kind, [
        ['a', address],
        ['d', 'other'],
      ]),
    );
  about.push(await bob.post(1111, [['E', message.id]]), await bob.post(1111, [['A', address]]));
  for (const outsider of [anyone, cat.client]) expect(await outsider.query({ authors: [bob.pubkey] })).toEqual([]);
  expect(anyone.events('live')).toEqual([]);
  expect(idsOf(await ann.client.query({ '#h': ['g'], authors: [bob.pubkey] })).sort()).toEqual(idsOf(about).sort());
  expect(await cat.try(1985, [['e', message.id]])).toEqual(refused('restricted'));
});

test('a report about a private message, and a deletion by address, stay private once the target is gone too', async () => {
  const { owner, ann, bob, message, address, isPublic } = await setUp();
  const report = await bob.post(1984, [['e', message.id, 'spam']]);
  const deletion = await ann.post(5, [['a', address]]);
  await ann.post(5, [['e', message.id]]);
  const late = [await ann.post(5, [['a', address]]), await bob.post(1984, [['e', message.id]])];
  for (const event of [report, deletion, ...late]) expect(await isPublic(event)).toBe(false);
  expect(await bob.client.query({ kinds: [30_023, 5], ids: [deletion.id] })).toEqual([deletion]);
  expect(await owner.client.query({ ids: [report.id] })).toEqual([report]);
});

test('a reaction to an encrypted message is for its parties, and a report about one for the moderators', async () => {
  const { community, owner, ann, bob, cat } = await team(deployment, 'open');
  const message = await ann.post(4, [['p', bob.pubkey]]);
  const tags = [
    ['e', message.id],
    ['p', ann.pubkey],
    ['k', '4'],
  ];
  const [reaction, report] = [await bob.post(7, tags), await bob.post(1984, tags)];
  const shown = (client) => client.query({ kinds: [7, 1984] });
  for (const outsider of [await community.connect(), cat.client]) expect(await shown(outsider)).toEqual([]);
  expect([await shown(ann.client), await shown(owner.client)]).toEqual([[reaction], [report]]);
});

test('an event about a public one stays public', async () => {
  const { ann, bob, isPublic } = await setUp();
  await ann.create('open', [['restricted']]);
  for (const { id } of [await ann.post(1), await ann.postIn('open', 9)])
    for (const kind of [1, 6, 1984, 9735]) expect(await isPublic(await bob.post(kind, [['e', id]]))).toBe(true);
});

test('with targets in several channels it takes the private one, and two private ones are refused', async () => {
  const { ann, bob, message, isPublic } = await setUp();
  await ann.create('open');
  await ann.create('other', SEALED);
  const [open, other] = [await ann.postIn('open', 9), await ann.postIn('other', 9)];
  const on = (...events) => events.map(({ id }) => ['e', id]);
  expect(await isPublic(await ann.post(1985, on(open, message)))).toBe(false);
  expect(await ann.try(1985, on(message, other))).toEqual(refused('invalid', 'several'));
  expect(await ann.tryIn('open', 16, ...on(message))).toEqual(refused('invalid', 'another channel'));
  expect(await ann.try(5, on(open, message, other))).toEqual({ ok: true, message: expect.stringMatching(/not kept/) });
  expect(await ann.client.query({ kinds: [9] })).toEqual([]);
  expect(await bob.client.query({ kinds: [5] })).toEqual([]);
});

test('a replaceable kind is refused for a private channel', async () => {
  const { ann } = await setUp();
  await ann.create('open');
  for (const kind of [0, 3, 10_003]) expect(await ann.tryIn('g', kind)).toEqual(refused('invalid', 'replaceable'));
  await ann.postIn('open', 10_003);
});

test('an import keeps it private, in either order and without its target', async () => {
  const { community, ann, bob, message } = await setUp();
  const about = [await bob.post(1985, [['e', message.id]]), await bob.post(1984, [['e', message.id]])];
  await ann.post(5, [['e', message.id]]);
  const exported = (await deployment.meridian(['export', '--host', community.host])).stdout;
  const newestFirst = [...about, message].map((event) => `${JSON.stringify(event)}\n`).join('');
  for (const dump of [exported, newestFirst]) {
    const copy = await deployment.community();
    expect(await deployment.meridian(['import', '--host', copy.host], dump)).toMatchObject({ status: 0 });
    expect(await (await copy.connect()).query({ ids: idsOf(about) })).toEqual([]);
    const kept = (await deployment.meridian(['export', '--host', copy.host])).stdout;
    for (const { id } of about) expect(kept).toContain(id);
  }
});
