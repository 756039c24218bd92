import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { WINDOW_MS } from '../../../schema/limits.ts';
import { ACCEPTED, EVENTUALLY, reason, refused } from '../support/acceptance.ts';
import { nip98 } from '../support/http.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { EPHEMERAL, send, upTo, useTwoPods } from './helpers.ts';

const pair = useTwoPods({ env: { MERIDIAN_RATE_LIMITS: 'on', MERIDIAN_CONSUMERS: 'none' } });

/** A community with two channels, and its owner on each pod. */
async function workspace(mode: 'open' | 'members' = 'members') {
  const community = await pair.cluster.community(mode);
  const { owner } = community;
  const [onA, onB] = await Promise.all([pair.a, pair.b].map((pod) => community.connect(pod, owner)));
  for (const id of ['x', 'y']) await send(onA, owner, 9007, ['h', id], ['private'], ['restricted']);
  await send(onB, owner, 11, ['h', 'y']);
  const prefix = `meridian:${community.id}-${community.self.slice(0, 16)}:`;
  const topics = async () =>
    ((await pair.cluster.redis.command('pubsub', 'channels', `${prefix}*`)) as string[])
      .map((topic) => topic.slice(prefix.length))
      .filter((name) => name !== 'calls')
      .sort();
  return { community, owner, onA, onB, topics, prefix };
}

describe('as one relay', () => {
  test('stored and ephemeral events come once each on both pods, whichever topics a pod holds', async () => {
    const { community, owner, onA } = await workspace();
    const kinds = [1, 9, EPHEMERAL];
    const listeners = await Promise.all([pair.a, pair.b].map((pod) => community.connect(pod, owner)));
    for (const listener of listeners) {
      await listener.subscribe('all', { kinds, limit: 0 });
      await listener.subscribe('x', { kinds, '#h': ['x'], limit: 0 });
    }
    const places = [[], [['h', 'x']], [['h', 'y']]];
    const events = Array.from({ length: 36 }, (_, i) => owner.sign({ kind: kinds[i % 3], tags: places[(i >> 2) % 3] }));
    expect(await Promise.all(events.map((event) => onA.publish(event)))).toEqual(events.map(() => ACCEPTED));
    // Long enough for the log to bring them a second time, were it to.
    await sleep(750);
    const last = await send(onA, owner, EPHEMERAL, ['h', 'x']);
    const inX = events.filter(({ tags }) => tags[0]?.[1] === 'x');
    for (const listener of listeners) {
      expect(idsOf(await upTo(listener, 'all', last)).sort()).toEqual(idsOf([...events, last]).sort());
      expect(idsOf(await upTo(listener, 'x', last))).toEqual(idsOf([...inX, last]));
    }
  });

  test('of two versions with one time, on two pods, in either order or at once, the lower id stays', async () => {
    const { owner, onA, onB } = await workspace('open');
    const created_at = owner.sign().created_at;
    for (const d of ['low first', 'high first', 'at once']) {
      const version = () => owner.sign({ kind: 30_078, created_at, tags: [['d', d]] });
      const [low, high] = [version(), version()].sort((p, q) => (p.id < q.id ? -1 : 1));
      const first = onA.publish(d === 'low first' ? low : high);
      if (d !== 'at once') await first;
      await Promise.all([first, onB.publish(d === 'low first' ? high : low)]);
      for (const client of [onA, onB]) expect(await client.query({ '#d': [d] })).toEqual([low]);
    }
  });

  test('a member added on one pod writes at once on the other, and once removed cannot', async () => {
    const { community, owner, onA } = await workspace();
    for (const kind of [9, EPHEMERAL, 9, EPHEMERAL]) {
      const key = newKey();
      const client = await community.connect(pair.b, key);
      await send(onA, owner, 9030, ['p', key.pubkey]);
      await send(onA, owner, 9000, ['h', 'x'], ['p', key.pubkey]);
      await send(client, key, kind, ['h', 'x']);
      const late = key.sign({ kind, tags: [['h', 'x']] });
      await send(onA, owner, 9001, ['h', 'x'], ['p', key.pubkey]);
      expect(await client.publish(late)).toEqual(refused('restricted'));
      expect((await client.subscribe('x', { '#h': ['x'], kinds: [9] })).closed).toEqual(reason('restricted'));
    }
  });

  test('a key removed from a curated community cannot send ephemeral events on the other pod', async () => {
    const community = await pair.cluster.community('curated');
    const [key, onA] = [newKey(), await community.connect(pair.a, community.owner)];
    const client = await community.connect(pair.b, key);
    await send(onA, community.owner, 9030, ['p', key.pubkey]);
    await send(client, key, EPHEMERAL);
    const late = key.sign({ kind: EPHEMERAL });
    await send(onA, community.owner, 9031, ['p', key.pubkey]);
    expect(await client.publish(late)).toEqual(refused('restricted'));
  });

  test('presence is shared', async () => {
    const { community, owner, onA } = await workspace();
    const body = [{ kinds: [20_001], authors: [owner.pubkey] }];
    const onB = async () => (await community.call(pair.b, '/query', { body, as: owner })).json.map((e) => e.content);
    await onA.publish(owner.sign({ kind: 20_001, content: 'away' }));
    await expect.poll(onB, EVENTUALLY).toEqual(['away']);
    await onA.publish(owner.sign({ kind: 20_001, content: 'offline' }));
    await expect.poll(onB, EVENTUALLY).toEqual([]);
  });

  test('what a key spends on one pod counts on the other', async () => {
    const window = () => Math.floor(Date.now() / WINDOW_MS);
    // A window that ends in the middle of the attempt starts the count again.
    for (let began = 0; began !== window(); ) {
      const community = await pair.cluster.community();
      await pair.cluster.store.directory.change(community.id, () => ({ settings: { limits: { rateEvents: 20 } } }));
      const key = newKey();
      const [onA, onB] = await Promise.all([pair.a, pair.b].map((pod) => community.connect(pod, key)));
      began = window();
      await Promise.all(Array.from({ length: 19 }, () => onA.publish(key.sign())));
      let accepted = 0;
      while (accepted < 19 && (await onB.publish(key.sign())).ok) await sleep(150, accepted++);
      if (began === window()) expect(accepted).toBeLessThan(19);
    }
  });

  test('a token is good once, on whichever pod', async () => {
    const community = await pair.cluster.community('members');
    const body = '[{}]';
    const headers = { authorization: nip98(community.owner, `http://${community.host}/query`, 'POST', body) };
    const answers = await Promise.all(
      [pair.a, pair.b, pair.a, pair.b].map((pod) => community.call(pod, '/query', { body, headers })),
    );
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 401, 401, 401]);
  });
});

describe('topics', () => {
  test('one is held only while a subscription needs it', async () => {
    const { onB, topics } = await workspace();
    expect(await topics()).toEqual([]);
    await onB.subscribe('one', { kinds: [9], '#h': ['x'] });
    await onB.subscribe('two', { kinds: [9], '#h': ['x', 'y'] });
    await onB.subscribe('profiles', { kinds: [0] });
    expect(await topics()).toEqual(['channel:x', 'channel:y', 'events']);
    onB.send('CLOSE', 'two');
    await expect.poll(topics, EVENTUALLY).toEqual(['channel:x', 'events']);
    await onB.close();
    await expect.poll(topics, EVENTUALLY).toEqual([]);
  });

  test('made-up channel ids take no topics of their own, and one that is made later is heard', async () => {
    const { owner, onA, onB, topics } = await workspace();
    await onB.subscribe('later', { kinds: [EPHEMERAL], '#h': ['z', 'no', 'such'] });
    expect(await topics()).toEqual(['channels']);
    await send(onA, owner, 9007, ['h', 'z']);
    const event = await send(onA, owner, EPHEMERAL, ['h', 'z']);
    expect(await onB.next('later')).toEqual(event);
  });

  test('nothing is published where nobody else listens, and the event right after an EOSE still comes', async () => {
    const { owner, onA, onB, prefix } = await workspace('open');
    const published: string[] = [];
    const monitor = await pair.cluster.redis.monitor(([name, topic]) => name === 'publish' && published.push(topic));
    const count = async (name: string) => {
      const mark = `mark-${published.length}`;
      await pair.cluster.redis.command('publish', mark, 'mark');
      await expect.poll(() => published, EVENTUALLY).toContain(mark);
      return published.filter((topic) => topic === prefix + name).length;
    };
    try {
      for (let round = 0; round < 8; round++) {
        const id = `room-${round}`;
        await send(onA, owner, 9007, ['h', id]);
        await send(onB, owner, EPHEMERAL, ['h', id]);
        // The publisher's own hold on a topic is no reason to publish.
        if (round % 2 === 0) await onA.subscribe(id, { kinds: [EPHEMERAL], '#h': [id] });
        const fiveMore = async () => {
          const before = await count(`channel:${id}`);
          for (let i = 0; i < 5; i++) await send(onA, owner, EPHEMERAL, ['h', id]);
          return (await count(`channel:${id}`)) - before;
        };
        await expect.poll(fiveMore, EVENTUALLY).toBe(0);
        const event = owner.sign({ kind: EPHEMERAL, tags: [['h', id]] });
        await onB.subscribe(id, { kinds: [EPHEMERAL], '#h': [id] });
        onA.send('EVENT', event);
        expect(await onB.next(id)).toEqual(event);
      }
    } finally {
      monitor.disconnect();
    }
  });
});
