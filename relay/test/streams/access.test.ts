import { expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { suspend } from '../../core/tenants/changes.ts';
import { ALLOW, makeChannel, peerKeyOf, share, site } from '../links/support.ts';
import { reason, useDeployment } from '../support/acceptance.ts';
import { streamsForTest, withRoom } from './support.ts';

const deployment = useDeployment('ws', { ...ALLOW, MERIDIAN_CONSUMERS: 'none' });
const NO_CHANNEL = reason('restricted', 'no channel with this id');

type Room = Awaited<ReturnType<typeof withRoom>>;

/** What a person may open in a channel. */
async function may({ connect }: Room, person, channel: string) {
  const client = await connect(person);
  const answers = [await client.read(channel), await client.write(channel)];
  return answers.flatMap(({ type }) => (type === 'closed' ? [] : type)).join(' and ');
}

test('who may open a stream', async () => {
  const room = await withRoom(deployment);
  const { owner, ann, bob, cat, stranger, person, connect } = room;
  const [guest, app] = await Promise.all([person(), person()]);
  await ann.create('square');
  await ann.create('inbox', [['private']]);
  await ann.create('news', [['restricted']]);
  await owner.call('addgrant', guest.pubkey, 'guest');
  await ann.postIn('room', 9000, ['p', guest.pubkey]);
  const opened = await ann.try(41_010, [['p', bob.pubkey]]);
  const direct = JSON.parse(opened.message.replace('response:', '')).channel_id;
  const all = (who) => Promise.all(['room', 'square', 'inbox', 'news', direct].map((id) => may(room, who, id)));
  const both = 'reading and writing';

  expect(await all(bob)).toEqual([both, both, 'writing', 'reading', both]);
  for (const outsider of [cat, owner]) expect(await all(outsider)).toEqual(['', both, 'writing', 'reading', '']);
  expect(await all(guest)).toEqual([both, '', '', '', '']);
  expect(await all(stranger)).toEqual(['', '', '', '', '']);
  await owner.call('installapp', app.pubkey, { kinds: [9], access: { write: ['square'], read: ['news'] } });
  expect(await all(app)).toEqual(['', both, '', 'reading', '']);
  await owner.call('installapp', app.pubkey, { kinds: [] });
  expect(await all(app)).toEqual(['', 'reading', '', 'reading', '']);

  const outsider = await connect(cat);
  for (const id of ['room', direct, 'none']) expect((await outsider.read(id)).message).toEqual(NO_CHANNEL);
});

test("the other side of a shared channel has none of the channel's streams", async () => {
  const [here, there] = await Promise.all([site(deployment), site(deployment)]);
  await makeChannel(here, 'joint');
  const { id } = await share(here, there, 'joint');
  const key = await peerKeyOf(deployment, there.community, id);
  const peer = await streamsForTest(deployment.relay.port, here.community.host, key);
  expect((await peer.read('joint')).message).toEqual(reason('restricted', 'not shared'));
  expect((await peer.write('joint')).message).toEqual(reason('restricted'));
});

interface Change {
  name: string;
  act(room: Room): Promise<unknown>;
  cause: unknown;
  /** Bob goes on reading. */
  reads?: boolean;
}

const CHANGES: Change[] = [
  { name: 'a removal', act: ({ ann, bob }) => ann.postIn('room', 9001, ['p', bob.pubkey]), cause: NO_CHANNEL },
  {
    name: 'leaving the community',
    act: ({ owner, bob }) => owner.post(9031, [['p', bob.pubkey]]),
    cause: reason('restricted', 'not a relay member'),
  },
  { name: 'a ban', act: ({ owner, bob }) => owner.call('banpubkey', bob.pubkey), cause: reason('blocked', 'banned') },
  {
    name: 'the end of a term',
    act: ({ ann, bob }) => ann.call('addgrant', bob.pubkey, 'member', { channel: 'room', until: nowSeconds() + 2 }),
    cause: NO_CHANNEL,
  },
  {
    name: 'a time-out',
    act: ({ owner, bob }) =>
      owner.post(9042, [
        ['p', bob.pubkey],
        ['expiration', `${nowSeconds() + 600}`],
      ]),
    cause: reason('restricted', 'timed out'),
    reads: true,
  },
  {
    name: 'a role that only reads',
    act: ({ ann, bob }) => ann.postIn('room', 9000, ['p', bob.pubkey, 'guest']),
    cause: reason('restricted', 'insufficient'),
    reads: true,
  },
];

test.each(CHANGES)("$name ends what it should, and the sender's values with it", async ({ act, cause, reads }) => {
  const room = await withRoom(deployment);
  const [a, b] = await Promise.all([room.connect(room.ann), room.connect(room.bob)]);
  const [annReads, annWrites] = [await a.read('room'), await a.write('room', 's', 'conflated')];
  const [bobReads, bobWrites] = [await b.read('room'), await b.write('room', 's', 'conflated')];
  await bobWrites.send(['k', 'before']);
  await annReads.gets('before');

  await act(room);
  expect(await bobWrites.ended()).toEqual(cause);
  await bobWrites.send(['k', 'too late']);
  await annWrites.send(['k', 'after']);
  await annReads.gets('before', 'after');
  await (await (await room.connect(room.ann)).read('room')).gets('after');
  if (!reads) expect(await bobReads.ended()).toEqual(cause);
  await b.ping();
  await bobReads.gets('before', ...(reads ? ['after'] : []));
});

test('archiving a channel closes its writers, deleting it its readers, and suspending the community its sockets', async () => {
  const { ann, bob, community, connect } = await withRoom(deployment);
  const b = await connect(bob);
  const [reader, writer] = [await b.read('room'), await b.write('room')];
  await ann.postIn('room', 9002, ['archived', 'true']);
  expect(await writer.ended()).toEqual(reason('invalid', 'archived'));
  expect(b.said.filter(({ type }) => type === 'closed')).toHaveLength(1);
  await ann.postIn('room', 9002, ['archived', 'false']);
  await ann.postIn('room', 9008);
  expect(await reader.ended()).toEqual(NO_CHANNEL);
  await deployment.store.directory.change(community.id, suspend);
  await b.closed;
  expect(await b.error()).toEqual(reason('blocked', 'no longer served'));
});
