import { describe, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { delivered, publishAll, reason, useDeployment } from '../support/acceptance.ts';
import type { Client } from '../support/client.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { CLOSED_TO_OTHERS, SEALED, team } from '../workspace/team.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

const notice = async (client: Client) => (await client.take(([verb]) => verb === 'NOTICE'))[1];

describe('a notifications filter with a private kind among public ones', () => {
  async function inbox() {
    const community = await deployment.community();
    const [me, friend, writer] = [newKey(), newKey(), await community.connect()];
    let age = 100;
    const send = async (kind: number, to = me) => {
      const event = friend.sign({ kind, tags: [['p', to.pubkey]], created_at: nowSeconds() - age-- });
      await publishAll(writer, event);
      return event;
    };
    return { community, me, send, filter: { kinds: [1, 4, 7], '#p': [me.pubkey] }, client: await community.connect() };
  }

  test('gets what it may read, and after AUTH what was withheld, each once', async () => {
    const { me, send, filter, client } = await inbox();
    const [note, message] = [await send(1), await send(4)];
    expect(await client.subscribe('n', filter)).toEqual({ events: [note], hint: 'finish' });
    const [reaction, second] = [await send(7), await send(4)];
    expect(await delivered(client, 'n')).toEqual([reaction]);
    await client.auth(newKey());
    await client.auth(me);
    expect([await client.next('n'), await client.next('n')]).toEqual([second, message]);
    await client.auth(newKey());
    const third = await send(4);
    expect(await client.next('n')).toEqual(third);
    await client.query(filter);
    expect(client.frames).toEqual([]);
  });

  test('loses and repeats nothing when the AUTH comes right behind it', async () => {
    const { community, me, send, filter } = await inbox();
    const stored = [await send(1), await send(4), await send(7)];
    for (let round = 0; round < 10; round++) {
      const client = await community.connect();
      client.send('REQ', 'n', filter);
      const [, live] = await Promise.all([client.auth(me), send(4)]);
      stored.push(live);
      const got = [];
      while (got.length < stored.length) got.push(await client.next('n'));
      await client.query(filter);
      expect(idsOf([...got, ...client.events('n')]).sort()).toEqual(idsOf(stored).sort());
      expect(client.frames.map(([verb]) => verb)).toEqual(['EOSE']);
      await client.close();
    }
  });

  test('is served by COUNT and HTTP too, and private kinds alone still ask for AUTH', async () => {
    const { community, send, filter, client } = await inbox();
    const [note] = [await send(1), await send(4)];
    expect(await client.count(filter)).toBe(1);
    expect((await community.call('/query', { body: [filter] })).json).toEqual([note]);
    expect(await client.query({ kinds: [4] }, { kinds: [1] })).toEqual([note]);
    expect((await client.subscribe('p', { kinds: [4, 1059] }, { kinds: [4] })).closed).toEqual(reason('auth-required'));
    await client.auth(newKey());
    expect(await client.query(filter)).toEqual([note]);
  });
});

describe('one filter for many channels', () => {
  test('goes on for the readable ones, and is closed with the last of them', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('a');
    await ann.create('b', CLOSED_TO_OTHERS, bob);
    await ann.create('private', CLOSED_TO_OTHERS);
    await ann.create('gone');
    await ann.postIn('gone', 9008);
    const [shown] = [await ann.postIn('a', 9), await ann.postIn('private', 9)];
    const filter = { kinds: [9], '#h': ['gone', 'a', 'private', 'b'] };
    expect((await bob.client.subscribe('all', filter)).events).toEqual([shown]);
    expect(await notice(bob.client)).toMatch(/^restricted: subscription "all" .*: "gone", "private"$/);

    await ann.postIn('b', 9001, ['p', bob.pubkey]);
    expect(await notice(bob.client)).toMatch(/: "b"$/);
    const [, , live] = [await ann.postIn('b', 9), await ann.postIn('private', 9), await ann.postIn('a', 9)];
    expect(await delivered(bob.client, 'all')).toEqual([live]);
    await ann.postIn('a', 9008);
    expect(await bob.closing('all')).toEqual(reason('restricted'));
  });

  test('gets the history of a private channel once its member authenticates', async () => {
    const { community, ann, bob } = await team(deployment, 'open');
    await ann.create('a');
    await ann.create('b', CLOSED_TO_OTHERS, bob);
    const [shown, kept] = [await ann.postIn('a', 9), await ann.postIn('b', 9)];
    const client = await community.connect();
    expect((await client.subscribe('all', { kinds: [9], '#h': ['a', 'b'] })).events).toEqual([shown]);
    await client.auth(bob.key);
    expect(await client.next('all')).toEqual(kept);
  });

  test("gets the readable channels' pages over HTTP, as a whole array", async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('a');
    await ann.create('private', CLOSED_TO_OTHERS);
    const [shown] = [await ann.postIn('a', 9), await ann.postIn('private', 9)];
    const pages = (...ids: string[]) =>
      bob.http(
        '/query',
        ids.map((id) => ({ '#h': [id], top_level: true })),
      );
    for (const ids of [
      ['a', 'private', 'unknown'],
      ['private', 'a'],
    ])
      expect((await pages(...ids)).json).toMatchObject([shown, { kind: 39_006 }]);
    expect((await pages('private', 'private')).status).toBe(403);
  });

  test('is answered alike for a hidden channel and for one that does not exist', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('a');
    await ann.create('private', CLOSED_TO_OTHERS);
    const answers = async () => {
      const all = [];
      for (const other of ['a', 'private']) {
        for (const filter of [{ '#h': [other, 'x'] }, { kinds: [39_002], '#d': [other, 'x'] }]) {
          all.push(await bob.client.subscribe('s', filter), bob.client.frames.splice(0));
          bob.client.send('CLOSE', 's');
        }
      }
      return all;
    };
    const before = await answers();
    await ann.create('x', SEALED);
    await ann.postIn('x', 9);
    expect(await answers()).toEqual(before);
    expect(before[1]).toEqual([['NOTICE', expect.stringMatching(/"x"$/)]]);
  });
});
