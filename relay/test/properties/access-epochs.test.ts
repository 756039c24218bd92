import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { asAccepted } from '../../core/access/accepted-event.ts';
import { delivered, EVENTUALLY, publishAll, reason, refused } from '../support/acceptance.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { idsOf, type Key, newKey } from '../support/keys.ts';
import { operatorOf } from '../support/operator.ts';
import { startRelay } from '../support/relay-process.ts';

let deployment: Deployment;
beforeAll(async () => {
  deployment = await deploy({ MERIDIAN_CONSUMERS: 'none' });
});
afterAll(() => deployment.stop());

const ROOM = { channel: 'room' };
const say = (key: Key, more = {}) => key.sign({ kind: 9, tags: [['h', 'room']], ...more });

/** A private channel with one member. This process is the operator, so the relay is not told what `operate` does. */
async function workspace(on = deployment, mode: 'members' | 'open' = 'members') {
  const community = await on.community(mode);
  const { owner } = community;
  const { access, operate } = await operatorOf(on, community);
  const admin = await community.connect(owner);
  await publishAll(admin, owner.sign({ kind: 9007, tags: [['h', 'room'], ['private'], ['restricted']] }));
  const member = newKey();
  await operate('addgrant', member.pubkey, 'member');
  await operate('addgrant', member.pubkey, 'member', ROOM);
  const client = await community.connect(member);
  await client.query({ '#h': ['room'] });
  return { community, owner, admin, member, client, access, operate };
}

/** Runs `work` while a lock is held, and lets it wait until some of the relay's statements are stuck behind that lock. */
function holding<T>(lock: string, work: (stuck: (count: number) => Promise<void>) => Promise<T>) {
  const { admin } = deployment.database;
  const waiting = async () =>
    (await admin`select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`).length;
  return admin.begin(async (sql) => {
    await sql.unsafe(lock);
    return work((count) => expect.poll(waiting, EVENTUALLY).toBeGreaterThanOrEqual(count));
  });
}

describe('a removal by another process', () => {
  test('refuses a write that was decided before it and waits to commit', async () => {
    const { community, admin, member, client, operate } = await workspace();
    const event = say(member);
    // The removal has the community's lock, and is kept from finishing until the write has queued behind it.
    const [removal, answer] = await holding('lock table grants in share mode', async (stuck) => {
      const removal = operate('revokegrant', member.pubkey, ROOM);
      await stuck(1);
      const answer = community.connect(member).then((writer) => writer.publish(event));
      const { admin: sql } = deployment.database;
      const commits = () => sql`select from pg_stat_activity
        where datname = current_database() and wait_event_type = 'Lock' and query like '%put_events%'`;
      await expect.poll(commits, EVENTUALLY).not.toHaveLength(0);
      return [{ done: removal }, { done: answer }];
    });
    await removal.done;
    expect(await answer.done).toEqual(refused('restricted'));
    expect(await admin.query({ ids: [event.id] })).toEqual([]);
    expect(await client.publish(say(member))).toEqual(refused('restricted'));
  });

  test('keeps later events from every way of reading, before the relay has polled', async () => {
    const { community, owner, member, client, access, operate } = await workspace();
    const ways = {
      req: async () => (await client.query({ kinds: [9] })).length,
      count: () => client.count({ kinds: [9] }),
      http: async () => (await community.call('/query', { body: [{ kinds: [9] }], as: member })).json.length,
    };
    await client.subscribe('live', { kinds: [9] });
    for (const [way, read] of Object.entries(ways)) {
      const event = say(owner);
      await operate('addgrant', member.pubkey, 'member', ROOM);
      await client.query({ '#h': ['room'] });
      await operate('revokegrant', member.pubkey, ROOM);
      const { view, store } = access;
      await store.commit(view.epoch, [asAccepted(event, serializeEvent(event), view, view.channel('room'))]);
      const seen = await read();
      expect(seen, way).toBe(0);
      expect(idsOf(await delivered(client, 'live'))).not.toContain(event.id);
    }
  });

  test('closes a subscription whose query is under way, with nothing sent', async () => {
    const { owner, admin, member, client, operate } = await workspace();
    await publishAll(admin, say(owner));
    // A list that the relay was still to sign would stick at the lock too, and keep the removal from the community's.
    const members = async () => JSON.stringify(await admin.query({ kinds: [39_002], '#d': ['room'] }));
    await expect.poll(members, EVENTUALLY).toContain(member.pubkey);
    await holding('lock table postings', async (stuck) => {
      client.send('REQ', 'slow', { '#h': ['room'] });
      await stuck(1);
      await operate('revokegrant', member.pubkey, ROOM);
      expect(await client.take(([, id]) => id === 'slow')).toEqual(['CLOSED', 'slow', reason('restricted')]);
    });
    await client.query({ kinds: [9] });
    expect(client.frames).toEqual([]);
  });
});

test('history pages and live events that wait for a slow reader are dropped by a removal', async () => {
  const { community, owner, admin, member, client } = await workspace();
  // More than the sockets between them can take in.
  const content = 'x'.repeat(250_000);
  const history = Array.from({ length: 80 }, (_, n) => say(owner, { content, created_at: nowSeconds() - 100 + n }));
  const oldest = owner.sign({ kind: 1, created_at: nowSeconds() - 200 });
  await publishAll(admin, oldest, ...history);
  client.socket.once('message', () => client.socket.pause());
  client.send('REQ', 'broad', { kinds: [1, 9] });
  await client.next('broad');

  const [heldMessage, heldNote] = [say(owner), owner.sign()];
  await publishAll(admin, heldMessage, heldNote);
  const { json } = await community.call('/', {
    body: { method: 'revokegrant', params: [member.pubkey, ROOM] },
    as: owner,
  });
  expect(json.result.role).toBe('removed');
  const [laterMessage, laterNote] = [say(owner), owner.sign()];
  await publishAll(admin, laterMessage, laterNote);
  client.socket.resume();
  await client.take(([verb]) => verb === 'EOSE');
  const got = idsOf(await delivered(client, 'broad'));
  expect([history[0], heldMessage, laterMessage].map(({ id }) => got.includes(id))).toEqual([false, false, false]);
  expect(got.slice(-3)).toEqual(idsOf([oldest, heldNote, laterNote]));
});

test('a grant that ends while no pod runs has ended when one starts', async () => {
  const own = await deploy({ MERIDIAN_CONSUMERS: 'none' });
  const { community, owner, admin, member, operate } = await workspace(own);
  await publishAll(admin, say(owner));
  await own.relay.stop();
  const until = Date.now() + 2000;
  await operate('addgrant', member.pubkey, 'member', { ...ROOM, until: until / 1000 });
  await sleep(until - Date.now() + 1);
  const relay = await startRelay(own.env);
  try {
    const client = await community.connect(member, { port: relay.port });
    expect(await client.query({ kinds: [9] })).toEqual([]);
    expect(await client.publish(say(member))).toEqual(refused('restricted'));
  } finally {
    await Promise.all([relay.stop(), own.stop()]);
  }
});

test('an agent falls with its owner in an open community too', async () => {
  const { community, member, operate } = await workspace(deployment, 'open');
  const agent = newKey();
  await operate('addgrant', agent.pubkey, 'agent', { owner: member.pubkey, kinds: [9] });
  await operate('addgrant', agent.pubkey, 'bot', ROOM);
  const client = await community.connect(agent);
  expect((await client.subscribe('live', { '#h': ['room'] })).closed).toBeUndefined();
  await operate('revokegrant', member.pubkey);
  expect(await client.take(([verb]) => verb === 'CLOSED')).toEqual(['CLOSED', 'live', reason('restricted')]);
  expect(await client.publish(say(agent, { kind: 11 }))).toEqual(refused('restricted'));
});

test("a second key on an agent's connection lets it send no more kinds", async () => {
  const { community, member, operate } = await workspace();
  const agent = newKey();
  await operate('addgrant', agent.pubkey, 'agent', { owner: member.pubkey, kinds: [9] });
  const wrap = newKey().sign({ kind: 1059, tags: [['p', member.pubkey]] });
  expect(await (await community.connect([newKey(), agent])).publish(wrap)).toEqual(refused('restricted', 'agent'));
  await publishAll(await community.connect([agent, member]), wrap);
});

test('a guest is out once the channel that let them in is deleted', async () => {
  const { community, owner, admin, operate } = await workspace();
  const guest = newKey();
  await operate('addgrant', guest.pubkey, 'member', ROOM);
  const client = await community.connect(guest);
  expect((await client.subscribe('live', { kinds: [0] })).closed).toBeUndefined();
  await publishAll(admin, owner.sign({ kind: 9008, tags: [['h', 'room']] }));
  expect(await client.publish(guest.sign({ kind: 0 }))).toEqual(refused('restricted', 'not a relay member'));
  expect(await client.take(([verb]) => verb === 'CLOSED')).toEqual(['CLOSED', 'live', reason('restricted')]);
});
