import { describe, expect, test } from 'vitest';
import { nowSeconds } from '../../schema/event.ts';
import {
  ACCEPTED,
  expectStored,
  openCommunity,
  publishAll,
  reason,
  refused,
  useDeployment,
} from './support/acceptance.ts';
import { TRANSPORTS } from './support/deployment.ts';

const LOWERED = {
  maxMessageBytes: 4000,
  maxContentLength: 50,
  maxTags: 3,
  maxSubscriptions: 4,
  maxFilters: 2,
  maxFilterValues: 5,
  maxSubidLength: 20,
  defaultLimit: 2,
  maxLimit: 3,
  maxFutureSeconds: 60,
};

describe.each(TRANSPORTS)('a limit shown in NIP-11 is exactly the limit enforced, on %s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_CONSUMERS: 'none' });

  async function limited(limits) {
    const opened = await openCommunity(deployment, { limits });
    return { ...opened, shown: (await opened.community.call('/info')).json.limitation };
  }

  test('the defaults', async () => {
    expect((await limited({})).shown).toEqual({
      max_message_length: 1_048_576,
      max_content_length: 262_144,
      max_event_tags: 10_000,
      max_subscriptions: 1024,
      max_filters: 50,
      max_filter_values: 5000,
      max_subid_length: 256,
      default_limit: 500,
      max_limit: 2000,
      created_at_upper_limit: 900,
      min_pow_difficulty: 0,
      auth_required: false,
      restricted_writes: false,
      payment_required: false,
    });
  });

  describe.each([
    ['by default', {}],
    ['when lowered', LOWERED],
  ])('%s', (_name, limits) => {
    test('max_message_length, in bytes', async () => {
      const { community, client, key, shown } = await limited(limits);
      const event = key.sign({ content: 'é😀' });
      const padded = (value, extra) => {
        const text = JSON.stringify(value);
        return text + ' '.repeat(shown.max_message_length + extra - Buffer.byteLength(text));
      };
      client.socket.send(padded(['EVENT', event], 1));
      expect(await client.ok(event.id)).toEqual(refused('invalid', shown.max_message_length));
      client.socket.send(padded(['EVENT', event], 0));
      expect(await client.ok(event.id)).toEqual(ACCEPTED);
      expect((await community.call('/events', { body: padded(event, 0) })).status).toBe(200);
      expect((await community.call('/events', { body: padded(event, 1) })).status).toBe(413);
    });

    test('max_content_length, in characters', async () => {
      const { client, key, shown } = await limited(limits);
      const content = `😀é${'x'.repeat(shown.max_content_length - 2)}`;
      await publishAll(client, key.sign({ content }));
      expect(await client.publish(key.sign({ content: `${content}x` }))).toEqual(refused('invalid', 'content'));
    });

    test('max_event_tags', async () => {
      const { client, key, shown } = await limited(limits);
      const tags = Array.from({ length: shown.max_event_tags }, (_, i) => ['t', `${i}`]);
      await publishAll(client, key.sign({ tags }));
      expect(await client.publish(key.sign({ tags: [...tags, ['x']] }))).toEqual(refused('invalid', 'tags'));
    });

    test('created_at_upper_limit', async () => {
      const { client, key, shown } = await limited(limits);
      await publishAll(client, key.sign({ created_at: nowSeconds() + shown.created_at_upper_limit }));
      // The answer counts only if the clock did not tick while the event was on its way.
      for (;;) {
        const now = nowSeconds();
        const answer = await client.publish(key.sign({ created_at: now + shown.created_at_upper_limit + 1 }));
        if (nowSeconds() === now) return void expect(answer).toEqual(refused('invalid', 'created_at'));
      }
    });

    test('max_subscriptions, where replacing takes no place and CLOSE frees one', async () => {
      const { client, shown } = await limited(limits);
      const open = (id) => client.subscribe(id, { limit: 0 });
      for (let i = 0; i < shown.max_subscriptions; i++) client.send('REQ', `s${i}`, { limit: 0 });
      for (let i = 0; i < shown.max_subscriptions; i++) await client.take(([verb]) => verb === 'EOSE');
      expect((await open('extra')).closed).toEqual(reason('blocked', shown.max_subscriptions));
      expect((await open('s0')).closed).toBeUndefined();
      client.send('CLOSE', 's1');
      expect((await open('extra')).closed).toBeUndefined();
    });

    test.each([
      ['max_filters', (n) => Array(n).fill({})],
      ['max_filter_values', (n) => [{ kinds: [1], '#t': Array.from({ length: n - 1 }, (_, i) => `${i}`) }]],
    ])('%s', async (name, filters) => {
      const { community, client, shown } = await limited(limits);
      await expectStored(community, filters(shown[name]), []);
      const body = filters(shown[name] + 1);
      await expect(client.query(...body)).rejects.toThrow(/^invalid: /);
      await expect(client.count(...body)).rejects.toThrow(/^invalid: /);
      for (const path of ['/query', '/count']) expect((await community.call(path, { body })).status).toBe(400);
    });

    test('max_subid_length', async () => {
      const { client, shown } = await limited(limits);
      const id = 'x'.repeat(shown.max_subid_length);
      expect((await client.subscribe(id, {})).hint).toBe('finish');
      expect((await client.subscribe(`${id}x`, {})).closed).toEqual(reason('invalid'));
    });
  });

  test('default_limit and max_limit', async () => {
    const { community, client, key, shown } = await limited(LOWERED);
    await publishAll(client, ...[1, 2, 3, 4].map(() => key.sign()));
    expect(await client.query({})).toHaveLength(shown.default_limit);
    expect(await client.query({ limit: 1000 })).toHaveLength(shown.max_limit);
    expect((await client.subscribe('s', { limit: 1000 })).hint).toBe('more');
    expect((await community.call('/query', { body: [{ limit: 1000 }] })).json).toHaveLength(shown.max_limit);
  });

  test("a community's choice stops at the operator's ceiling", async () => {
    expect((await limited({ maxLimit: 5000 })).shown.max_limit).toBe(2000);
  });
});
