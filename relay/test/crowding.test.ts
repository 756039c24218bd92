import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, test } from 'vitest';
import { expectStored, openCommunity, publishAll, reason, useDeployment } from './support/acceptance.ts';
import { TRANSPORTS } from './support/deployment.ts';

const values = (count) => Array.from({ length: count }, (_, i) => i.toString(36));

describe.each(TRANSPORTS)('what one client may hold, on %s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none', MERIDIAN_RATE_LIMITS: undefined });

  /** A `POST /query` on a socket of its own, whose body is the caller's to send. */
  async function beginQuery(client, length) {
    const socket = connect(Number(new URL(client.socket.url).port), '127.0.0.1').on('error', () => {});
    await once(socket, 'connect');
    socket.write(`POST /query HTTP/1.1\r\nHost: ${client.host}\r\nContent-Length: ${length}\r\n\r\n`);
    return socket;
  }

  test('HTTP clients that leave before their answer do the relay no harm', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const event = key.sign();
    await publishAll(client, event);
    for (let i = 0; i < 40; i++) {
      const socket = await beginQuery(client, 4);
      socket.write('[{}]', () => socket.destroy());
      await once(socket, 'close');
    }
    await expectStored(community, [{}], [event]);
  });
});

describe('long lists', () => {
  const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none', MERIDIAN_RATE_LIMITS: undefined });

  test("a connection's filters hold 250,000 values, and CLOSE frees them", async () => {
    const { client } = await openCommunity(deployment);
    const half = new Array(25).fill({ '#t': values(5000), limit: 0 });
    for (const id of ['a', 'b', 'b']) expect((await client.subscribe(id, ...half)).closed).toBeUndefined();
    expect((await client.subscribe('c', { kinds: [1] })).closed).toEqual(reason('blocked', '250000 values'));
    await expect(client.count({ kinds: [1] })).rejects.toThrow('250000 values');
    client.send('CLOSE', 'a');
    expect(await client.count({ kinds: [1] })).toBe(0);
  });

  test('tags and filter values count towards the rate limits', async () => {
    const { community, client, key } = await openCommunity(deployment, { limits: { rateEvents: 5, rateRequests: 5 } });
    const body = [{ '#t': values(2000), limit: 0 }];
    const tags = values(2000).map((value) => ['t', value]);
    // A window's first use always passes, and a new window may begin between two.
    const thrice = async (attempt) => [await attempt(), await attempt(), await attempt()];
    expect(await thrice(async () => (await client.publish(key.sign({ tags }))).ok)).toContain(false);
    expect(await thrice(async () => (await client.subscribe('s', ...body)).closed)).toContainEqual(
      reason('rate-limited'),
    );
    expect(await thrice(async () => (await community.call('/count', { body })).status)).toContain(429);
  });

  test('a message of more arrays than its tags could be is refused, by socket and by HTTP', async () => {
    const { community, client } = await openCommunity(deployment);
    const filters = new Array(40_000).fill({});
    const tooMany = reason('invalid', '30000 arrays and objects');
    expect((await client.subscribe('s', ...filters)).closed).toEqual(tooMany);
    expect((await community.call('/query', { body: filters })).json.error).toEqual(tooMany);
  });

  test('a note passes large events that wait for their commits', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const other = await community.connect();
    const tags = values(3000).map((value) => ['t', value]);
    const answered = [];
    const large = values(10).map((content) =>
      client.publish(key.sign({ content, tags })).then(() => answered.push('large')),
    );
    await large[0];
    await Promise.all([...large, other.publish(key.sign()).then(() => answered.push('note'))]);
    expect(answered.at(-1)).toBe('large');
  });

  test('a key with many tags vanishes at once, and its postings follow', async () => {
    const { client, key } = await openCommunity(deployment);
    const tags = values(10_000).map((value) => ['t', value]);
    await publishAll(client, ...[1, 2, 3].map((created_at) => key.sign({ created_at, tags })));
    const postings = async () => (await deployment.database.admin`select count(*)::int from postings`)[0].count;
    const stored = await postings();
    await publishAll(client, key.sign({ kind: 62, tags: [['relay', 'ALL_RELAYS']] }));
    expect(await client.count({ kinds: [1] })).toBe(0);
    await expect.poll(postings).toBeLessThan(stored - 29_990);
  });

  test('fifty filters each bring their own events', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const events = values(50).map((value) => key.sign({ tags: [['t', value]] }));
    await publishAll(client, ...events);
    await expectStored(
      community,
      values(50).map((value) => ({ '#t': [value] })),
      events,
    );
  });
});
