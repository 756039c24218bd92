import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Seats } from '../../subsystems/huddle/index.ts';
import { EVENTUALLY, useDeployment } from './support/acceptance.ts';
import { type Cluster, startCluster } from './support/cluster.ts';
import { TRANSPORTS } from './support/deployment.ts';
import { joinHuddle } from './support/huddle.ts';
import { newKey } from './support/keys.ts';
import { SEALED, team, valuesOf } from './workspace/team.ts';

const QUIET = { MERIDIAN_CONSUMERS: 'none' };

const frame = (size = 80) => randomBytes(8 + size);
const from = (speaker, bytes) => Buffer.concat([Buffer.of(speaker.first.peer_index), bytes]);
const moves = (speaker) => speaker.said.map(({ type, pubkey }) => [type, pubkey]);

describe.each(TRANSPORTS)('huddles on %s', (transport) => {
  const deployment = useDeployment(transport, QUIET);
  /** For what does not depend on the transport. */
  const once = transport === TRANSPORTS[0] ? test : () => {};

  /** Ann starts a huddle in a private channel that Bob is in and Cat is not. */
  async function start() {
    const people = await team(deployment);
    const { ann, bob, community } = people;
    await ann.create('parent', SEALED, bob);
    await ann.create('talk/1', [...SEALED, ['ttl', '3600']]);
    await ann.post(48_100, [['h', 'parent']], JSON.stringify({ ephemeral_channel_id: 'talk/1' }));
    const join = ({ key }, extra = {}) =>
      joinHuddle(deployment.relay.port, community.host, 'talk/1', key, { parent_channel_id: 'parent', ...extra });
    return { ...people, join };
  }

  once('a pod that dies just after it gave a seat loses none of the events', async () => {
    const { ann, bob, community } = await start();
    const { store, database } = deployment;
    await new Seats(store.router(community.id).writes, community.id).take(1, bob.pubkey, 1);
    await database.admin`update seats set seen = now() - interval '1 minute' where community = ${community.id}`;
    const told = async () =>
      (await ann.client.query({ kinds: [48_101, 48_102, 48_103], '#p': [bob.pubkey] })).map(({ kind }) => kind).sort();
    await expect.poll(told, EVENTUALLY).toEqual([48_101, 48_102, 48_103]);
  });

  once('a confined app joins the huddle of a channel that it may write, for as long as it may', async () => {
    const { owner, stranger: app, join } = await start();
    const confine = (access: object) => owner.call('installapp', app.pubkey, { access });
    await confine({ read: ['parent'] });
    expect((await join(app)).first.type).toBe('error');
    await confine({ write: ['parent'] });
    const speaker = await join(app);
    expect(speaker.first.type).toBe('joined');
    await confine({ read: ['parent'] });
    await speaker.closed;
  });

  test('from the first join to the archived channel, with audio forwarded as it came and never stored', async () => {
    const { ann, bob, community, join } = await start();
    const a = await join(ann);
    const b = await join(bob);
    const peers = [
      { pubkey: ann.pubkey, peer_index: a.first.peer_index },
      { pubkey: bob.pubkey, peer_index: b.first.peer_index },
    ];
    expect(b.first).toEqual({ type: 'joined', ...peers[1], peers });
    await expect.poll(() => a.said, EVENTUALLY).toEqual([b.first]);
    expect(await ann.roles('talk/1')).toHaveProperty(bob.pubkey, 'member');

    const spoken = [frame(1), frame(4088)];
    for (const bytes of [frame(0), spoken[0], frame(4089), spoken[1]]) a.socket.send(bytes);
    await expect.poll(() => b.heard, EVENTUALLY).toEqual(spoken.map((bytes) => from(a, bytes)));
    b.socket.send(JSON.stringify({ type: 'leave' }));
    await expect.poll(() => a.said.at(-1), EVENTUALLY).toEqual({ type: 'left', ...peers[1] });
    expect(a.heard).toEqual([]);
    a.socket.terminate();

    const story = async () => {
      const events = await bob.client.query({
        kinds: [48_101, 48_102, 48_103],
        authors: [community.self],
        '#h': ['parent'],
      });
      return events.map((event) => `${event.kind} ${valuesOf(event, 'p')} ${event.content}`).sort();
    };
    const told = (kind, { pubkey }) => `${kind} ${pubkey} {"ephemeral_channel_id":"talk/1"}`;
    const whole = [told(48_101, ann), told(48_101, bob), told(48_102, ann), told(48_102, bob), told(48_103, ann)];
    await expect.poll(story, EVENTUALLY).toEqual(whole.sort());
    expect((await join(ann)).first).toMatchObject({ type: 'error', code: 'room_ended' });
    expect(await ann.client.count({ '#h': ['talk/1'], kinds: [9, 48_100, 48_101] })).toBe(0);
  });

  once('a leave that cannot be told keeps its seat, and is told once it can be', async () => {
    const { ann, community, join } = await start();
    const { admin } = deployment.database;
    const a = await join(ann);
    await admin`alter table events add constraint untold check (kind <> 48103) not valid`;
    a.socket.terminate();
    await expect.poll(deployment.relay.output, EVENTUALLY).toContain('untold');
    await admin`alter table events drop constraint untold`;
    await admin`update seats set seen = '-infinity' where community = ${community.id}`;
    await expect.poll(() => ann.client.count({ kinds: [48_102, 48_103] }), EVENTUALLY).toBe(2);
  });

  test('who is refused, and why', async () => {
    const { ann, bob, cat, stranger, join } = await start();
    expect((await join(ann, { protocol_version: 3 })).first.code).toBe('unsupported_version');
    const a = await join(ann);
    expect((await join(bob, { protocol_version: 1 })).first.code).toBe('upgrade_required');
    expect((await join(stranger)).first.message).toBe('restricted: not a relay member');
    expect((await join(bob, { event: bob.key.sign({ kind: 22242 }) })).first.message).toMatch(/challenge/);
    await cat.create('mine');
    await cat.post(48_100, [['h', 'mine']], JSON.stringify({ ephemeral_channel_id: 'talk/1' }));
    expect((await join(cat, { parent_channel_id: 'mine' })).first.message).toBe('restricted: not a channel member');
    expect(a.said).toEqual([]);
    a.socket.send('{"type":');
    await a.closed;
    expect(a.said).toMatchObject([{ type: 'error', message: expect.stringMatching(/^invalid:/) }]);
  });

  once("a stranger's 48100 does not make their channel the parent of a private one", async () => {
    const { ann, cat, community } = await team(deployment);
    await ann.create('secret', SEALED);
    await cat.create('mine');
    await cat.post(48_100, [['h', 'mine']], JSON.stringify({ ephemeral_channel_id: 'secret' }));
    const { first } = await joinHuddle(deployment.relay.port, community.host, 'secret', cat.key, {
      parent_channel_id: 'mine',
    });
    expect(first.message).toBe('restricted: not a channel member');
  });

  once('one who may post in a private channel and not read it hears neither its room nor its huddles', async () => {
    const { ann, cat, community } = await team(deployment);
    await ann.create('inbox', [['private']]);
    await ann.create('talk', SEALED);
    await ann.post(48_100, [['h', 'inbox']], JSON.stringify({ ephemeral_channel_id: 'talk' }));
    await cat.postIn('inbox', 9);
    for (const id of ['inbox', 'talk']) {
      const { first } = await joinHuddle(deployment.relay.port, community.host, id, cat.key, {
        parent_channel_id: 'inbox',
      });
      expect(first.message).toBe('restricted: not a channel member');
    }
  });

  test.each(['talk/1', 'parent'])('a member who is removed from %s is cut off, and stays out', async (channel) => {
    const { ann, bob, join } = await start();
    const [a, b] = [await join(ann), await join(bob)];
    await ann.postIn(channel, 9001, ['p', bob.pubkey]);
    a.socket.send(frame());
    await b.closed;
    expect(b.said).toMatchObject([{ type: 'error', message: 'restricted: not a channel member' }]);
    expect(b.heard).toEqual([]);
    await expect.poll(() => moves(a).at(-1), EVENTUALLY).toEqual(['left', bob.pubkey]);
    expect((await join(bob)).first.type).toBe('error');
    a.socket.terminate();
  });

  once("the huddle's text closes to a member who is removed from its parent", async () => {
    const { ann, bob, join } = await start();
    const peers = [await join(ann), await join(bob)];
    await bob.client.subscribe('text', { kinds: [9], '#h': ['talk/1'] });
    await ann.postIn('parent', 9001, ['p', bob.pubkey]);
    expect(await bob.closing('text')).toMatch(/^restricted: /);
    expect(await bob.tryIn('talk/1', 9)).toMatchObject({ ok: false });
    for (const { socket } of peers) socket.terminate();
  });

  once("the community's owner cannot enter a private channel by calling it a huddle", async () => {
    const { owner, join } = await start();
    await owner.create('door');
    await owner.post(48_100, [['h', 'door']], JSON.stringify({ ephemeral_channel_id: 'talk/1' }));
    expect((await join(owner, { parent_channel_id: 'door' })).first.type).toBe('error');
  });

  test('a room holds 25, and a slow peer loses audio but no join or leave', async () => {
    const community = await deployment.community('open');
    const client = await community.connect();
    await client.publish(community.owner.sign({ kind: 9007, tags: [['h', 'hall']] }));
    const join = (key = newKey()) => joinHuddle(deployment.relay.port, community.host, 'hall', key);
    const slow = await join();
    slow.socket.pause();
    const others = await Promise.all(Array.from({ length: 25 }, () => join()));
    expect(others.filter(({ first }) => first.code === 'room_full')).toHaveLength(1);
    const [quick, ...talkers] = others.filter(({ first }) => first.type === 'joined');
    expect(new Set([slow, quick, ...talkers].map(({ first }) => first.peer_index)).size).toBe(25);
    for (const { socket } of talkers.splice(10)) socket.terminate();
    // More than the sockets' own buffers hold, in steps that a reader can keep up with.
    for (const { socket } of talkers) socket.pause();
    const bytes = frame(4000);
    for (let sent = 10; sent <= 3000; sent += 10) {
      for (const { socket } of talkers) socket.send(bytes);
      while (quick.heard.length < sent) await new Promise((resolve) => quick.socket.once('message', resolve));
    }
    quick.socket.send(JSON.stringify({ type: 'leave' }));
    await quick.closed;
    slow.socket.resume();
    await expect.poll(() => moves(slow), EVENTUALLY).toContainEqual(['left', quick.first.pubkey]);
    expect(moves(slow).filter(([type]) => type === 'joined')).toHaveLength(24);
    await expect.poll(() => moves(slow).filter(([type]) => type === 'left'), EVENTUALLY).toHaveLength(14);
    expect(slow.heard.length).toBeLessThan(3000);
    for (const { socket } of [slow, ...talkers]) socket.terminate();
  });
});

describe('a huddle across pods', () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster.stop());

  test('audio, joins and leaves cross; a removal cuts; a dead pod leaves; the roster outlives the bus', async () => {
    const [one, two] = await cluster.addPods(2, { env: QUIET });
    const community = await cluster.community('members');
    const { owner, host } = community;
    const [bob, cat] = [newKey(), newKey()];
    const client = await community.connect(one, owner);
    const command = async (kind, ...tags) =>
      expect((await client.publish(owner.sign({ kind, tags: [['h', 'g'], ...tags] }))).ok).toBe(true);
    await command(9007, ...SEALED);
    await command(9000, ['p', bob.pubkey], ['p', cat.pubkey]);
    const a = await joinHuddle(one.process.port, host, 'g', owner);
    const b = await joinHuddle(two.process.port, host, 'g', bob);
    await expect.poll(() => a.said, EVENTUALLY).toEqual([b.first]);
    const bytes = frame();
    // A frame is dropped while a pod is unsure of its view, as it can be on a loaded machine.
    const hears = (speaker, listener) => () => {
      speaker.socket.send(bytes);
      return listener.heard.at(-1);
    };
    await expect.poll(hears(a, b), EVENTUALLY).toEqual(from(a, bytes));
    await expect.poll(hears(b, a), EVENTUALLY).toEqual(from(b, bytes));

    await command(9001, ['p', bob.pubkey]);
    const secret = frame();
    a.socket.send(secret);
    await b.closed;
    expect(b.heard).not.toContainEqual(from(a, secret));
    await expect.poll(() => moves(a).at(-1), EVENTUALLY).toEqual(['left', bob.pubkey]);

    await cluster.redis.kill();
    await joinHuddle(two.process.port, host, 'g', cat);
    await expect.poll(() => moves(a).at(-1), EVENTUALLY).toEqual(['joined', cat.pubkey]);
    await two.process.kill();
    await cluster.database.admin`update seats set seen = now() - interval '1 minute' where pubkey = ${cat.pubkey}`;
    await expect.poll(() => moves(a).at(-1), EVENTUALLY).toEqual(['left', cat.pubkey]);
    await expect.poll(() => client.count({ kinds: [48_102], '#p': [cat.pubkey] }), EVENTUALLY).toBe(1);
    a.socket.terminate();
  });
});
