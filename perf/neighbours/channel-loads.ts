import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Key } from '../../relay/test/support/keys.ts';
import { nowSeconds } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import type { Contract } from '../../schema/streams.ts';
import { batchOf } from '../load/batches.ts';
import { newcomer, owner, publish, times, type Venue } from '../load/venue.ts';
import { emptyCommunity, openCommunity } from './communities.ts';
import { type Load, load, type Stage } from './load.ts';
import type { Noise, NoisySocket } from './noise.ts';
import { manyTags } from './socket-loads.ts';

const HALL = ['h', 'hall'];
const KEYS_PER_COMMAND = 1000;

/** A community with one channel, to which its owner has added this many keys. */
async function withHall(stage: Stage, members: number): Promise<Venue> {
  const venue = await openCommunity(stage);
  const client = await venue.connect(owner);
  await publish(client, [owner.sign({ kind: Kind.createGroup, tags: [HALL] })]);
  for (let added = 0; added < members; added += KEYS_PER_COMMAND) {
    const keys = times(KEYS_PER_COMMAND, () => ['p', randomBytes(32).toString('hex')]);
    await publish(client, [owner.sign({ kind: Kind.putUser, tags: [HALL, ...keys], content: '' })]);
  }
  return venue;
}

/** The writers are the owner, since a key with a grant has no rate limit on frames. Every other reader stops reading. */
function floodStream(noise: Noise, contract: Contract, batch: Buffer): Promise<unknown> {
  const open = async (index: number, key: Key, request: object): Promise<NoisySocket> => {
    const peer = await noise.connect(index, undefined, '/streams');
    await peer.ask({ type: 'auth', event: peer.proof(key) });
    await peer.insist({ id: 1, channel: HALL[1], name: 'flood', ...request });
    return peer;
  };
  return Promise.all([
    noise.clients(4, async (index) => {
      const writer = await open(index, owner, { type: 'write', contract });
      while (noise.playing) await writer.send(batch);
    }),
    noise.clients(100, async (index) => {
      const reader = await open(index, newcomer(), { type: 'read' });
      if (index % 2) reader.socket.pause();
      await noise.hold();
    }),
  ]);
}

const WORKFLOW = `name: Busy
trigger:
  on: webhook
steps:
  - id: say
    if: "!trigger_note.matches('([0-9a-f]+[0-7]){30}x')"
    action: send_message
    text: "{{trigger.note | truncate(1000)}}"
`;

export const CHANNEL_LOADS: Load[] = [
  load({
    name: 'large-channel',
    about: 'keys join a channel of 250,000, while a client follows its member list',
    prepare: async (stage) => ({ host: (await withHall(stage, 250_000)).host }),
    play: (noise) =>
      Promise.all([
        noise.sockets(4, (socket) => socket.ask(['EVENT', newcomer().sign({ kind: Kind.joinGroup, tags: [HALL] })])),
        noise.sockets(1, (socket) =>
          socket.insist(['REQ', 's', { kinds: [Kind.groupMembers] }]).then(() => noise.hold()),
        ),
      ]),
  }),
  load({
    name: 'cold-start',
    about: '50 clients connect at once to a community of 250,000 that the pod has not loaded',
    prepare: async (stage) => ({
      host: (await withHall(stage, 250_000)).host,
      bystanderHost: (await emptyCommunity(stage)).host,
    }),
    play: (noise) => noise.sockets(50, (socket) => socket.insist(['REQ', 's', { limit: 1 }]).then(() => noise.hold())),
  }),
  load({
    name: 'churn',
    about: '20 strangers create channels, and others join and leave them',
    prepare: emptyCommunity,
    play: (noise) =>
      noise.sockets(20, async (socket) => {
        const [tags, joiner] = [[['h', randomUUID()]], newcomer()];
        await socket.insist(['EVENT', newcomer().sign({ kind: Kind.createGroup, tags })]);
        for (const kind of [Kind.joinGroup, Kind.leaveGroup]) await socket.ask(['EVENT', joiner.sign({ kind, tags })]);
      }),
  }),
  load({
    name: 'listings',
    about: 'an owner calls `who` and `listgrants` from 8 clients, in a community of 50,000 keys',
    prepare: async (stage) => ({ host: (await withHall(stage, 50_000)).host }),
    play(noise) {
      const calls = [
        { method: 'who', params: ['read', HALL[1]] },
        { method: 'listgrants', params: [{ all: true, asOf: nowSeconds() }] },
      ];
      return noise.clients(8, (index) => noise.call(index, '/', { as: owner, body: JSON.stringify(calls[index % 2]) }));
    },
  }),
  load({
    name: 'huddles',
    about: '8 huddles of 25 peers send frames of 4,096 bytes, up to 400 a second each',
    async prepare(stage) {
      const venue = await openCommunity(stage);
      const rooms = times(8, (room) => owner.sign({ kind: Kind.createGroup, tags: [['h', `room-${room}`]] }));
      await publish(await venue.connect(), rooms);
      return { host: venue.host };
    },
    play: (noise) =>
      noise.clients(200, async (index) => {
        const peer = await noise.connect(index, undefined, `/huddle/room-${index % 8}/audio`);
        if (!(await peer.ask({ type: 'auth', event: peer.proof(newcomer()) }))) return;
        const frame = Buffer.alloc(4096);
        while (noise.playing) await Promise.all([peer.send(frame), sleep(3)]);
      }),
  }),
  load({
    name: 'streams',
    about: '4 sockets flood a stream with frames of 256 bytes, and half of its 100 readers stop reading',
    prepare: async (stage) => ({ host: (await withHall(stage, 0)).host }),
    play: (noise) => floodStream(noise, 'volatile', batchOf(1, Array(1000).fill(Buffer.alloc(256)))),
  }),
  load({
    name: 'stream-values',
    about: 'the same with a conflated stream, in batches of 4,096 keys',
    prepare: async (stage) => ({ host: (await withHall(stage, 0)).host }),
    play: (noise) => floodStream(noise, 'conflated', batchOf(1, Array(4096).fill(Buffer.alloc(32)), String)),
  }),
  load({
    name: 'hooks',
    about: '30 clients call the hook of a workflow with a costly condition',
    async prepare(stage) {
      const venue = await withHall(stage, 0);
      const { workflow_id, webhook_secret } = await venue.manage<Record<string, string>>('applyworkflow', WORKFLOW, {
        channel: HALL[1],
      });
      return { host: venue.host, path: `/hooks/${workflow_id}?secret=${webhook_secret}` };
    },
    play(noise, { path }) {
      const body = JSON.stringify({ note: randomBytes(4000).toString('hex') });
      return noise.clients(30, (index) => noise.call(index, path, { body }));
    },
  }),
  // The erasure outlasts its trial, so this is the last on its data.
  load({
    name: 'large-deletion',
    about: 'a kind 5 names 600 events of 10,000 tags, with rate limits off',
    settings: { MERIDIAN_RATE_LIMITS: 'off' },
    async prepare(stage) {
      const venue = await openCommunity(stage);
      const [client, ids] = [await venue.connect(), [] as string[]];
      while (ids.length < 600) {
        const events = times(2, () => owner.sign({ tags: manyTags() }));
        await publish(client, events);
        ids.push(...events.map(({ id }) => id));
      }
      return { host: venue.host, ids };
    },
    play: (noise, { ids }) =>
      noise.sockets(1, async (socket) => {
        await socket.insist(['EVENT', owner.sign({ kind: Kind.deletion, tags: ids.map((id) => ['e', id]) })]);
        await noise.hold();
      }),
  }),
  load({
    name: 'silent-bucket',
    about: "20 strangers react to archived notes while the archive's bucket does not answer",
    stallsBucket: true,
    async prepare(stage) {
      const venue = await withHall(stage, 0);
      const notes = times(1000, (age) => owner.sign({ created_at: nowSeconds() - 10 * 86_400 - age }));
      await publish(await venue.connect(), notes);
      await venue.caughtUp();
      for (const args of [['set', '--hot', '1d'], ['run']])
        await stage.relay.command('archive', ...args, '--host', venue.host);
      return { host: venue.host, ids: notes.map(({ id }) => id) };
    },
    play: (noise, { ids }) =>
      noise.sockets(20, async (socket, index) => {
        await socket.send(['EVENT', newcomer().sign({ kind: Kind.reaction, tags: [['e', ids[index]]], content: '+' })]);
        await sleep(100);
      }),
  }),
];
