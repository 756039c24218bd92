import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Kind } from '../../schema/kinds.ts';
import {
  commandFrame,
  communityOf,
  createCommunity,
  inPieces,
  OWNER,
  person,
  sendAll,
  type Workspace,
} from '../load/community.ts';
import type { Connections } from '../load/connections.ts';
import { sum } from '../load/statistics.ts';
import type { OwnRelay } from '../relays/meridian.ts';
import { withStore } from '../relays/store.ts';
import { Broadcast, gather } from '../workloads/audience.ts';
import type { Play } from '../workloads/workload.ts';
import type { Trial } from './trial.ts';

const LARGE = 10_000;
const HUGE = 250_000;
const SMALL = 100;
const MESSAGES = 3;
/** Few, so that the small channel stays small. A round lasts long enough to meet the signing of a long list. */
const ADDS = 8;
const ADD_EVERY_MS = 140;
/** Each version of a list is dated a second after the last, and one that gets a minute ahead is held back. */
const VISITORS = 25;

/** Every member is connected and listening. A round's figure is its slowest message. */
async function prepareReach(traffic: Workspace, connections: Connections): Promise<Play> {
  const audience = await gather({ traffic, connections }, 1, LARGE);
  return async () => {
    let lastAt = 0;
    const broadcast: Broadcast = new Broadcast(audience, audience.source.sign(MESSAGES), () => {
      if (broadcast.undelivered === 0) lastAt = performance.now();
    });
    let slowest = 0;
    while (broadcast.published < MESSAGES) {
      const sentAt = performance.now();
      broadcast.publishTo(broadcast.published + 1);
      await connections.until('deliveries', () => broadcast.drained);
      slowest = Math.max(slowest, lastAt - sentAt);
    }
    return { value: slowest, operations: broadcast.delivered, checked: broadcast.verify() };
  };
}

export const reach: Trial = {
  name: 'reach',
  unit: 'ms to the last member',
  operation: 'frame',
  better: 'lower',
  bound: { figure: 200 },
  contenders: ({ workspace }) => [
    {
      name: `${LARGE} members`,
      relay: workspace.relay,
      prepare: (connections) => prepareReach(workspace, connections),
    },
  ],
};

/** The owner adds members of the community to the channel, one at a time. */
async function prepareAdds(
  workspace: Workspace,
  connections: Connections,
  size: number,
  rounds: number,
): Promise<Play> {
  const channel = `hall-${size}`;
  const seats = Array.from({ length: size + (rounds + 1) * ADDS }, (_, n) => ({
    key: person(n),
    topics: n < size ? [channel] : [],
  }));
  await workspace.enrol(seats);
  const [owner] = await workspace.connect(connections, 1, () => ({ key: OWNER, topics: [] }));
  let next = size;
  return async () => {
    const delays: number[] = [];
    for (let sent = 1; sent <= ADDS; sent++) {
      const frame = commandFrame(Kind.putUser, [
        ['h', channel],
        ['p', person(next++).pubkey],
      ]);
      const sentAt = performance.now();
      owner.onAccepted = () => delays.push(performance.now() - sentAt);
      owner.send(frame);
      await sleep(ADD_EVERY_MS);
      await connections.until('OK', () => delays.length === sent);
    }
    return { value: sum(delays) / ADDS, operations: ADDS };
  };
}

export const addMember: Trial = {
  name: 'addMember',
  unit: 'ms mean',
  operation: 'member',
  better: 'lower',
  bound: { ratio: 2 },
  contenders: ({ workspace, rounds }) =>
    [LARGE, SMALL].map((size) => ({
      name: `${size} members`,
      relay: workspace.relay,
      prepare: (connections) => prepareAdds(workspace, connections, size, rounds),
    })),
};

/** How many bytes the relay's Postgres writes to its write-ahead log for some work, and for the state that it outdates. */
function walBytesOf({ dataDir }: OwnRelay, work: () => Promise<void>): Promise<number> {
  return withStore(dataDir, async ({ tables: sql }) => {
    const settled = async (): Promise<number> => {
      while ((await sql`select from publications where wanted > done limit 1`).length > 0) await sleep(100);
      const [{ bytes }] = await sql`select pg_wal_lsn_diff(pg_current_wal_insert_lsn(), '0/0')::float8 as bytes`;
      return bytes;
    };
    const before = await settled();
    await work();
    return (await settled()) - before;
  });
}

/** Keys join an open channel and leave it. It has a community of its own, so that the community's size counts too. */
async function prepareJoins(
  own: OwnRelay,
  connections: Connections,
  name: string,
  size: number,
  rounds: number,
): Promise<Play> {
  await createCommunity(own, name, 'open');
  const clients = await connections.open(1);
  // A small channel's list runs ahead of the clock with each change, so it has a new channel for each round.
  const halls = Array.from({ length: size === SMALL ? rounds + 1 : 1 }, (_, n) => ['h', `hall-${n}`]);
  const keys = Array.from({ length: size - 1 }, () => randomBytes(32).toString('hex'));
  for (const frame of halls.flatMap((h) => [
    commandFrame(Kind.createGroup, [h]),
    ...inPieces(Kind.putUser, [h], keys),
  ])) {
    await sendAll(connections, clients, [frame]);
  }
  let round = 0;
  const visit = async (): Promise<void> => {
    const h = halls[round++ % halls.length];
    for (let visitor = 0; visitor < VISITORS; visitor++) {
      const key = person(round * VISITORS + visitor);
      for (const kind of [Kind.joinGroup, Kind.leaveGroup])
        await sendAll(connections, clients, [commandFrame(kind, [h], key)]);
    }
  };
  return async () => ({ value: (await walBytesOf(own, visit)) / (2 * VISITORS), operations: 2 * VISITORS });
}

const JOINS = { class: 'kinds 9021 and 9022 in an open channel', authentication: 'none', stored: true };

export const join: Trial = {
  name: 'join',
  unit: 'bytes of write-ahead log',
  operation: 'join or leave',
  better: 'lower',
  bound: { ratio: 1 },
  contenders: ({ own, rounds }) =>
    [HUGE, SMALL].map((size) => ({
      name: `${size} members`,
      relay: communityOf(own, `hall-${size}`),
      traffic: { profile: JOINS },
      prepare: (connections) => prepareJoins(own, connections, `hall-${size}`, size, rounds),
    })),
};
